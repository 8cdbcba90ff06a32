"""Forecasts for a chain whose sales are 1,000 times its size, doubled in the east, with 5% noise."""

import csv
import io
import json
import math

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import sitekg
from sitekg.cli import app
from tests.support.cities import make_city
from tests.support.stores import find_files_containing, write_file

CANDIDATES = """name,lat,lon,Size,landlord
West small,0.0151,0.0102,100,Ada
West large,0.0151,0.0102,300,Ada
East large,0.0151,0.0902,300,Bo
Unknown size,0.0151,0.0102,,Bo
Abroad,41.88,-87.63,100,Cy
"""


def make_stores(count=60):
    rng = np.random.default_rng(0)
    lon, lat, size = rng.uniform((0, 0, 60), (0.1, 0.03, 400), (count, 3)).T
    sales = 1000 * size.round() * np.where(lon > 0.05, 2, 1) * rng.lognormal(0, 0.05, count)
    sales[0] /= 4
    names = [f"Branch {index}" for index in range(count)]
    return pl.DataFrame(
        {"name": names, "lat": lat, "lon": lon, "size": size.round(), "sales": sales.round()}
    ).with_columns(manager=pl.format("M{}", "name"))


def create_chain_store(path, stores):
    store = sitekg.Store(path)
    store.put_city(make_city([("Nook", region) for region in range(0, 30, 2)], 30))
    sitekg.add_stores(store, "testville", stores, "Ours", name="ours")
    return store


@pytest.fixture(scope="module")
def chain_store(tmp_path_factory):
    return create_chain_store(tmp_path_factory.mktemp("chain"), make_stores())


@pytest.fixture(scope="module")
def candidates(tmp_path_factory):
    return write_file(tmp_path_factory.mktemp("candidates") / "sites.csv", CANDIDATES)


@pytest.fixture(scope="module")
def result(chain_store, candidates):
    return sitekg.forecast(chain_store, "testville", "ours", candidates, "Sales")


@pytest.fixture(scope="module")
def sites(result):
    return {site.name: site for site in result.sites}


def test_forecast_planted_size_and_location_effects_are_recovered(result, sites):
    expected = {"East large": 600_000, "West large": 300_000, "West small": 100_000}
    assert {name: sites[name].forecast for name in expected} == pytest.approx(expected, rel=0.15)
    assert all(sites[name].low < amount < sites[name].high for name, amount in expected.items())
    assert result.sites[0].name == "East large"
    model, *baselines = result.validation
    assert model.r_squared > 0.8 > max(baseline.r_squared for baseline in baselines)


def test_forecast_drivers_multiply_to_the_median(result, sites):
    site = sites["West small"]
    assert site.drivers[0].name == "size"
    product = math.prod(driver.factor for driver in site.drivers)
    assert result.typical * product == pytest.approx(site.forecast, rel=0.005)


def test_forecast_analogues_have_similar_sizes(sites):
    sizes = dict(make_stores().select("name", "size").iter_rows())
    assert all(sizes[store.name] < 150 for store in sites["West small"].analogues)
    assert all(sizes[store.name] > 200 for store in sites["West large"].analogues)


def test_forecast_missing_size_widens_the_interval(sites):
    unknown, known = sites["Unknown size"], sites["West large"]
    assert unknown.high / unknown.low > 1.5 * known.high / known.low
    assert "size is missing" in unknown.note


def test_forecast_site_far_from_the_city_has_no_figure(result):
    assert (result.sites[-1].name, result.sites[-1].forecast) == ("Abroad", None)


def test_forecast_planted_weak_store_is_named(result):
    store = result.stores[0]
    assert (store.name, store.performance) == ("Branch 0", "under")
    assert store.ratio == pytest.approx(0.25, rel=0.3)


def test_forecast_sales_are_stored_only_in_the_dataset(chain_store, result):
    paths = find_files_containing(chain_store, str(int(make_stores()["sales"][1])))
    assert [path.name for path in paths] == ["attributes.parquet"]


def test_forecast_candidates_own_target_column_is_ignored(chain_store, sites):
    frame = pl.read_csv(io.StringIO(CANDIDATES)).with_columns(sales=1)
    actual = sitekg.forecast(chain_store, "testville", "Ours", frame, "sales").sites[0]
    assert actual.forecast == sites["East large"].forecast


def test_forecast_command_writes_the_fixed_columns(chain_store, candidates, sites):
    options = ["--city", "testville", "--brand", "Ours", "--target", "sales", "--format", "csv"]
    arguments = ["forecast", str(candidates), *options, "--store", str(chain_store.path)]
    outcome = CliRunner().invoke(app, arguments)
    row, expected = next(csv.DictReader(io.StringIO(outcome.stdout))), sites["East large"]
    assert (row["name"], row["landlord"]) == ("East large", "Bo")
    for column in ("forecast", "low", "high"):
        assert float(row[column]) == getattr(expected, column)
    assert "untested on retail sales" in outcome.stderr


def test_forecast_route_matches_python_and_validates_its_body(chain_store, sites):
    client = TestClient(sitekg.create_app(chain_store), base_url="http://localhost")
    url = "/v1/cities/testville/forecast?brand=Ours&target=sales"
    site = {"name": "East large", "lat": 0.0151, "lon": 0.0902, "size": 300}
    response = client.post(url, json={"sites": [site]})
    assert response.json()["sites"][0]["forecast"] == sites["East large"].forecast
    for body, status_code in (
        (json.dumps({"sites": [{"name": "No position"}]}), 400),
        (json.dumps({"sites": 3}), 400),
        ("{", 400),
        (" " * (2 << 20), 413),
    ):
        assert client.post(url, content=body).status_code == status_code


@pytest.mark.parametrize(
    ("brand", "target", "cause"),
    [("Nook", "sales", "add stores"), ("Ours", "profit", "sales"), ("Ours", "manager", "numbers")],
)
def test_forecast_unusable_target_is_refused(chain_store, brand, target, cause):
    with pytest.raises(sitekg.SitekgError, match=cause):
        sitekg.forecast(chain_store, "testville", brand, None, target)


def test_forecast_too_few_stores_is_refused(tmp_path):
    store = create_chain_store(tmp_path, make_stores(19))
    with pytest.raises(sitekg.InputError, match=r"Too few stores.* has 19 .* from 20"):
        sitekg.forecast(store, "testville", "Ours", None, "sales")


def test_forecast_figures_as_typed_are_read_and_gaps_reported(tmp_path):
    stores = make_stores(23)
    cells = [f"${amount:,.0f}" for amount in stores["sales"][:20]] + ["opens in May", "0", None]
    store = create_chain_store(tmp_path, stores.with_columns(sales=pl.Series(cells)))
    result = sitekg.forecast(store, "testville", "Ours", [("A", 0.01, 0.01)], "sales")
    assert sorted(store.actual for store in result.stores) == sorted(stores["sales"][:20])
    assert "lines 22, 23, 24" in result.notes[0]


def test_forecast_stores_with_one_name_are_told_apart_by_their_ids(tmp_path):
    stores = make_stores(20).with_row_index("store id").with_columns(name=pl.lit("Ours"))
    result = sitekg.forecast(
        create_chain_store(tmp_path, stores), "testville", "ours", None, "sales"
    )
    assert {item.name for item in result.stores} == {f"Ours (store {n})" for n in range(20)}
