"""GeoSPARQL: literals, units and functions, and the spatial index behind filters."""
