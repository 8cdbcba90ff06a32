import json

import pytest

from tests.support.extracts import make_square, write_geojson
from tests.support.processes import run_cli

CITY_PATH = "/v1/cities/sampleton"
CITY_OPTION = ("--city", "sampleton")
BRAND_OPTION = ("--brand", "Blue Heron Bank")


@pytest.fixture
def get_stdout(sample_store):
    return lambda *arguments: run_cli(*arguments, "--store", sample_store.path).stdout


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        (
            ("plan", *CITY_OPTION, *BRAND_OPTION, "--stores", 3, "--min-distance", 300),
            f"{CITY_PATH}/plan?brand={BRAND_OPTION[1]}&stores=3&min_distance=300",
        ),
        (
            ("recommend", *CITY_OPTION, "--category", "Hotel", "--area", "Campus"),
            f"{CITY_PATH}/recommendations?category=Hotel&area=Campus",
        ),
        (
            ("explain", *CITY_OPTION, *BRAND_OPTION, "--region", 180),
            f"{CITY_PATH}/explanation?brand={BRAND_OPTION[1]}&region=180",
        ),
        (("profile", *CITY_OPTION, "--region", 180), f"{CITY_PATH}/regions/180"),
        (("centres", *CITY_OPTION), f"{CITY_PATH}/centres"),
        (("statistics", *CITY_OPTION), f"{CITY_PATH}/statistics"),
        (("shares",), "/v1/shares"),
    ],
)
def test_command_json_equals_rest_response_and_table_has_rows(get_stdout, server, arguments, path):
    assert json.loads(get_stdout(*arguments, "--format", "json")) == server.get(path).json()
    assert len(get_stdout(*arguments).splitlines()) > 3


def test_commands_read_sites_and_polygon_from_files(get_stdout, server, tmp_path):
    (tmp_path / "offers.csv").write_text("Name,Lat,Lon\nOffer,10.046,-29.982\n")
    parameters = {"brand": BRAND_OPTION[1], "site": "10.046, -29.982, Offer"}
    output = get_stdout(
        "score", tmp_path / "offers.csv", *CITY_OPTION, *BRAND_OPTION, "--format", "json"
    )
    assert json.loads(output) == server.get(f"{CITY_PATH}/candidates", params=parameters).json()
    polygon_path = write_geojson(tmp_path / "zone.geojson", {"Zone": make_square(-30, 10, 0.004)})
    ranking = json.loads(
        get_stdout(
            "recommend", *CITY_OPTION, *BRAND_OPTION, "--polygon", polygon_path, "--format", "json"
        )
    )
    assert [region["region"] for region in ranking["regions"]] == ["Block A1"]


def test_rest_with_curved_polygon_returns_400(server):
    parameters = {"brand": BRAND_OPTION[1], "polygon": "CURVEPOLYGON((0 0, 4 0, 4 4, 0 0))"}
    for route in ("recommendations", "plan", "map"):
        response = server.get(f"{CITY_PATH}/{route}", params=parameters)
        assert (response.status_code, "`polygon`" in response.json()["detail"]) == (400, True)
