import polars as pl
import pytest

from kg_build.brands.locations import LocationSets, locate_pois
from kg_core.errors import InputError

PRISTINA = (21.166, 42.663)


def locate_point(lon, lat, country=None):
    return locate_pois(pl.DataFrame({"lon": [lon], "lat": [lat]}), country)[0]


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        pytest.param((105.85, 21.03), "vn", id="Hanoi"),
        pytest.param((103.97, 22.48), "vn", id="Lao Cai"),
        pytest.param((100.5, 13.75), "th", id="Bangkok"),
        pytest.param(PRISTINA, "xk", id="Pristina"),
        pytest.param((20.46, 44.81), "rs", id="Belgrade"),
        pytest.param((7.425, 43.738), "mc", id="Monaco"),
        pytest.param((7.43, 43.752), "fr", id="Beausoleil"),
        pytest.param((-83.03, 42.31), "ca", id="Windsor"),
        pytest.param((113.54, 22.19), "mo", id="Macau"),
    ],
)
def test_locate_pois_returns_country(point, expected):
    assert locate_point(*point).country == expected


def test_locate_pois_accepts_kosovo_as_part_of_europe():
    location = locate_point(*PRISTINA, country="XK")
    scores = [
        LocationSets([]).score_location({"include": [code]}, location) > 0
        for code in ("xk", "150", "rs")
    ]
    assert scores == [True, True, False]


def test_locate_pois_invalid_country_names_option_and_value():
    with pytest.raises(InputError, match=r"--country .* got 'Australia'"):
        locate_point(0.0, 0.0, country="Australia")
