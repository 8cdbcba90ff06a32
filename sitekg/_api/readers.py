"""Files of candidate sites and polygons."""

from kg_build.readers.sites import read_sites as read_sites
from kg_build.regions.boundary_file import polygon_from_file as polygon_from_file
