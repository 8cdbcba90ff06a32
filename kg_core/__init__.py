"""`City` and its schemas, the taxonomy, names, geometry, errors and small I/O."""
