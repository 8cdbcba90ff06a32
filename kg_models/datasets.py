"""The published dataset that a city's graph was built from."""

from kg_core.city import City

_OPENSITEREC = "opensiterec"


def identify_dataset(city: City) -> str | None:
    """Return a key such as `opensiterec-nyc`, or None for a city that was built from other data."""
    return f"{_OPENSITEREC}-{city.id}" if _OPENSITEREC in city.sources["id"] else None
