"""Points and relocations as the CLI and the REST routes receive them."""

from collections.abc import Sequence

from kg_core.errors import InputError
from kg_services.ranking.site_input import Site, parse_site


def parse_point(text: str, parameter: str) -> Site:
    """Like `parse_site`, with an error that names `parameter`."""
    try:
        return parse_site(text)
    except InputError:
        raise InputError(
            f"`{parameter}` must be a latitude and a longitude, like `41.88,-87.63`, got {text[:80]!r}."
        ) from None


def parse_relocations(texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Return the longitude and latitude of each id, from texts such as `1042=41.88,-87.63`."""
    relocations = {}
    for text in texts:
        key, _, point = text.rpartition("=")
        if not key.strip() or key in relocations:
            raise InputError(
                f"`relocate` must be like `1042=41.88,-87.63`, once for each store, got {text[:80]!r}."
            )
        relocations[key] = parse_point(point, "relocate")[1:]
    return relocations
