"""Use cases about a region, a city or several cities."""
