"""The public names, grouped by what they import. lazy-loader follows only relative imports."""
