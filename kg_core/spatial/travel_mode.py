"""The travel modes, apart from `travel_cost` so that parsing options imports no SciPy."""

from typing import Literal

TravelMode = Literal["walk", "drive", "radius"]
