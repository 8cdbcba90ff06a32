import pytest

from kg_core.licences import APACHE, BSD, CC0, CDLA_PERMISSIVE, ODBL, get_effective_licence

UNKNOWN_URL = "https://example.org/terms"


@pytest.mark.parametrize(
    ("urls", "expected_url"),
    [
        ([BSD.url, ODBL.url, CC0.url, None], ODBL.url),
        ([CDLA_PERMISSIVE.url, BSD.url, CC0.url], CDLA_PERMISSIVE.url),
        ([CDLA_PERMISSIVE.url, APACHE.url], APACHE.url),
        ([CC0.url, UNKNOWN_URL], UNKNOWN_URL),
        ([ODBL.url, UNKNOWN_URL], ODBL.url),
    ],
)
def test_get_effective_licence_several_sources_gives_most_restrictive(urls, expected_url):
    assert get_effective_licence(urls).url == expected_url


def test_get_effective_licence_no_licensed_source_gives_none():
    assert get_effective_licence([None]) is None
