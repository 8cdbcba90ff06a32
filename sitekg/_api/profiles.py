"""Profiles of a region or a city."""

from kg_services.analyses.profiles import RegionProfile as RegionProfile
from kg_services.analyses.profiles import Twin as Twin
from kg_services.analyses.profiles import region as region
from kg_services.analyses.statistics import Statistics as Statistics
from kg_services.analyses.statistics import statistics as statistics
