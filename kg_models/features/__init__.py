"""Features of regions, brands and (brand, region) pairs."""
