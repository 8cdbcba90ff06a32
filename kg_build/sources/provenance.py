"""The data sets that cities are built from, with their licences and attribution."""

from typing import NamedTuple

from kg_core.licences import BSD, CC0, CDLA_PERMISSIVE, ODBL


class Source(NamedTuple):
    """A row of a city's `sources`.

    `licence` is a URL, `date` is the ISO date of the data, and `supplies` names the relations that
    are imported from the source instead of being derived.
    """

    id: str
    name: str
    credit: str
    url: str | None = None
    licence: str | None = None
    date: str | None = None
    supplies: tuple[str, ...] = ()


OSM = Source(
    "openstreetmap",
    "OpenStreetMap",
    "© OpenStreetMap contributors, ODbL 1.0",
    "https://www.openstreetmap.org/",
    ODBL.url,
)
BRAND_INDEX = Source(
    "suggestion-index",
    "name-suggestion-index",
    "brands from the name-suggestion-index, BSD 3-Clause",
    "https://github.com/osmlab/name-suggestion-index",
    BSD.url,
)
WIKIDATA = Source(
    "wikidata",
    "Wikidata",
    "Wikidata, CC0 1.0",
    "https://www.wikidata.org/",
    CC0.url,
)
OVERTURE = Source(
    "overture",
    "Overture Places",
    f"Overture Maps Foundation, {CDLA_PERMISSIVE.name}",
    "https://overturemaps.org/",
    CDLA_PERMISSIVE.url,
)
