"""The data sets that cities are built from."""
