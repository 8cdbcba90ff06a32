"""Type aliases of NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

GeometryArray = NDArray[Any]
"""An array of shapely geometries."""


Float64Array = NDArray[np.float64]


IntArray = NDArray[np.int64]


BoolArray = NDArray[np.bool_]


FloatArray = NDArray[np.floating[Any]]
