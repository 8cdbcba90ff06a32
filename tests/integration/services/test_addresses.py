import csv
import io
import shutil

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import sitekg
from sitekg.cli import app
from tests.support.basemap import make_coastal_town
from tests.support.cities import make_city
from tests.support.extracts import build_town
from tests.support.stores import write_file
from tests.support.streets import to_degrees

POINTS = {"1 N Oak St": (240, 240), "2 N Oak St": (740, 240), "4 N Oak St": (490, 740)}
EXPECTED = pytest.approx(to_degrees(*sorted(POINTS.values())), abs=2e-6)
AMBIGUOUS = "3 N Oak St"


@pytest.fixture(scope="module")
def town_store(tmp_path_factory):
    """A store list replaces the town's build, whose addresses must survive that."""
    store = sitekg.Store(tmp_path_factory.mktemp("addresses") / "store")
    build_town(store, make_coastal_town())
    lon, lat = to_degrees(*np.random.default_rng(0).uniform(0, 1000, (40, 2))).T
    stores = pl.DataFrame({"lat": lat, "lon": lon, "sales": (1000 + 1e6 * lon).round()})
    sitekg.add_stores(store, "town", stores, "Ours", "Book Shop", name="ours")
    store.put_city(make_city([("Ours", 0)], name="Plain"))
    return store


@pytest.fixture(scope="module")
def client(town_store):
    return TestClient(sitekg.create_app(town_store), base_url="http://127.0.0.1")


def run_command(store, *arguments, city="town"):
    options = ["--store", store.path, "--city", city, "--brand", "Ours", "--format", "csv"]
    return CliRunner().invoke(app, list(map(str, [*arguments, *options])))


def list_positions(rows):
    opened = (row for row in rows if row.get("status", "opened") == "opened")
    return np.array(sorted((float(row["lon"]), float(row["lat"])) for row in opened))


@pytest.mark.parametrize(
    "command",
    ["score", "forecast --target sales", "scenario --open", "catchment --minutes 5 --sites"],
)
def test_command_locates_a_file_of_addresses(town_store, tmp_path, command):
    path = write_file(tmp_path / "offers.csv", "\n".join(["Address", *POINTS]))
    result = run_command(town_store, *command.split(), path)
    assert list_positions(csv.DictReader(io.StringIO(result.stdout))) == EXPECTED


@pytest.mark.parametrize("command", ["score", "forecast --target sales", "scenario --open"])
def test_command_names_the_rows_of_a_plan_by_region(town_store, tmp_path, command):
    lon, lat = to_degrees((240, 240))[0]
    path = write_file(tmp_path / "plan.csv", f"rank,region,lon,lat\n1,Old Town,{lon},{lat}\n")
    result = run_command(town_store, *command.split(), path)
    assert "Old Town" in [row["name"] for row in csv.DictReader(io.StringIO(result.stdout))]


@pytest.mark.parametrize("table", ["streets", "basemap", "addresses"])
def test_validate_with_a_damaged_side_table_names_its_file(town_store, tmp_path, table):
    store_path = shutil.copytree(town_store.path, tmp_path / "store")
    (path,) = store_path.glob(f"graphs/*/{table}.parquet")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(sitekg.StoreError, match=f"{table}.parquet is missing or damaged"):
        sitekg.validate(sitekg.Store(store_path), "town")


@pytest.mark.parametrize("source", [list(POINTS), pl.DataFrame({"address": list(POINTS)})])
def test_python_functions_locate_addresses(town_store, source):
    for result in (
        sitekg.score_sites(town_store, "town", "Ours", source),
        sitekg.forecast(town_store, "town", "Ours", source, "sales"),
        sitekg.scenario(town_store, "town", "Ours", source),
        sitekg.catchments(town_store, "town", source, minutes=5),
    ):
        assert list_positions(result.to_rows()) == EXPECTED


def test_routes_locate_addresses(client):
    prefix, addresses = "/v1/cities/town", list(POINTS)
    body = {"sites": [{"address": address} for address in addresses]}
    for rows in (
        client.get(f"{prefix}/candidates", params={"brand": "Ours", "site": addresses}).json()[
            "sites"
        ],
        client.get(f"{prefix}/scenario", params={"brand": "Ours", "open": addresses}).json()[
            "stores"
        ],
        client.post(f"{prefix}/forecast?brand=Ours&target=sales", json=body).json()["sites"],
        [
            client.get(f"{prefix}/catchment", params={"at": at, "minutes": 5}).json()
            for at in addresses
        ],
    ):
        assert list_positions(rows) == EXPECTED


def test_ambiguous_address_is_reported_and_never_located(town_store, client, tmp_path, caplog):
    path = write_file(tmp_path / "offers.csv", f"address\n1 N Oak St\n{AMBIGUOUS}\n")
    assert len(sitekg.score_sites(town_store, "town", "Ours", path).sites) == 1
    assert "line 3: it is ambiguous" in caplog.text
    forecast = sitekg.forecast(town_store, "town", "Ours", path, "sales")
    assert len(forecast.sites) == 1
    assert "line 3: it is ambiguous" in " ".join(forecast.notes)
    with pytest.raises(sitekg.InputError, match="line 3: it is ambiguous"):
        sitekg.scenario(town_store, "town", "Ours", path)
    result = run_command(town_store, "catchment", "--minutes", 5, "--at", AMBIGUOUS)
    assert result.exit_code
    assert "ambiguous" in f"{result.output} {result.exception}"
    response = client.get("/v1/cities/town/candidates", params={"brand": "Ours", "site": AMBIGUOUS})
    assert response.is_client_error
    assert "Westby" in response.json()["detail"]


def test_city_column_selects_among_equal_addresses(town_store):
    sites = pl.DataFrame({"address": [AMBIGUOUS], "City": ["Eastby"]})
    (site,) = sitekg.score_sites(town_store, "town", "Ours", sites).sites
    assert (site.lon, site.lat) == pytest.approx(to_degrees((900, 740))[0], abs=1e-6)
    assert site.columns["matched_address"] == "3 North Oak Street, Eastby"


def test_city_without_addresses_names_the_option_that_locates_them(town_store, tmp_path):
    path = write_file(tmp_path / "offers.csv", "\n".join(["Address", *POINTS]))
    with pytest.raises(sitekg.InputError, match=r"plain has no addresses.*--addresses"):
        sitekg.score_sites(town_store, "plain", "Ours", path)
    extract = make_coastal_town().write(tmp_path)
    result = run_command(town_store, "score", path, "--addresses", extract, city="plain")
    assert list_positions(csv.DictReader(io.StringIO(result.stdout))) == EXPECTED
