"""Downloads, atomic writes, and the CSV and GeoJSON writers."""
