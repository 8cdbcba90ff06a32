"""The licences of a graph's sources, and the one that applies to the graph as a whole."""

from collections.abc import Iterable
from typing import NamedTuple


class Licence(NamedTuple):
    name: str
    url: str


ODBL = Licence("ODbL 1.0", "https://opendatacommons.org/licenses/odbl/1-0/")
APACHE = Licence("Apache 2.0", "https://www.apache.org/licenses/LICENSE-2.0")
CDLA_PERMISSIVE = Licence("CDLA Permissive 2.0", "https://cdla.dev/permissive-2-0/")
BSD = Licence("BSD 3-Clause", "https://opensource.org/license/bsd-3-clause")
CC0 = Licence("CC0 1.0", "https://creativecommons.org/publicdomain/zero/1.0/")

# ODbL is share-alike, so it covers any database derived from its data.
_MOST_RESTRICTIVE_FIRST = (ODBL, APACHE, CDLA_PERMISSIVE, BSD, CC0)


def get_effective_licence(licence_urls: Iterable[str | None]) -> Licence | None:
    """Return the most restrictive of `licence_urls`, such as `city.sources["licence"]`.

    An unknown licence ranks below ODbL and above the permissive ones. Sources with no licence,
    such as the user's own files, are ignored. Each source's attribution is still required.
    """
    urls = {url for url in licence_urls if url}
    unknown_urls = sorted(urls - {licence.url for licence in _MOST_RESTRICTIVE_FIRST})
    if unknown_urls and ODBL.url not in urls:
        return Licence(unknown_urls[0], unknown_urls[0])
    return next((licence for licence in _MOST_RESTRICTIVE_FIRST if licence.url in urls), None)
