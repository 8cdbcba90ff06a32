"""Brand resolution: which POIs are sites of which brand."""
