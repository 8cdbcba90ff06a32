"""A server that cannot retrain uses the current graph for constraints, maps and names."""

import pytest
from fastapi.testclient import TestClient

import sitekg
from tests.support.cities import CELL, make_city

SITES = [("A", 0), ("A", 0), ("B", 4), ("C", 4), ("D", 4), ("B", 8), ("C", 8), ("D", 2)]
MODELS = ["boosted", "category-popularity", "lr"]


@pytest.fixture(params=MODELS)
def model(request, store):
    if request.param == "lr":
        pytest.importorskip("sklearn")
    store.put_city(make_city(SITES, regions=10))
    sitekg.train(store, "testville", request.param)
    return request.param


@pytest.fixture
def get_json(store, model):
    with TestClient(sitekg.create_app(store), base_url="http://localhost") as client:
        yield (
            lambda route, **parameters: (
                client.get(f"/v1/cities/testville/{route}", params={"model": model, **parameters})
                .raise_for_status()
                .json()
            )
        )


def add_store(store, directory, brand, region):
    path = directory / "stores.csv"
    path.write_text(f"name,lat,lon\nNew store,{CELL / 2},{(int(region) + 0.5) * CELL}\n")
    sitekg.add_stores(store, "testville", path, brand=brand, category="Coffee and Tea Shop")


def test_plan_after_adding_a_store_obeys_min_distance(store, model, get_json, tmp_path):
    parameters = {"brand": "A", "stores": 10, "spacing": 0, "min_distance": 800, "metres": 9000}
    first_id = int(get_json("plan", **parameters)["regions"][0]["region_id"])
    add_store(store, tmp_path, "A", first_id)
    plan = get_json("plan", **parameters)
    region_ids = {int(region["region_id"]) for region in plan["regions"]}
    assert (plan["model"], plan["stale"]) == (model, True)
    # Cells are 1.1 km wide, so a store at a cell's centroid is 556 m from both neighbours.
    assert set(range(2, 10)) - region_ids == {first_id - 1, first_id, first_id + 1} & set(
        range(2, 10)
    )
    assert "New store" in [name for name, *_ in get_json("map", brand="A")["own"]]


def test_where_with_region_data_added_after_training_filters(store, model, get_json, tmp_path):
    (tmp_path / "rents.csv").write_text("region_id,rent\n5,10\n6,20\n")
    sitekg.add_region_data(store, "testville", tmp_path / "rents.csv")
    ranking = get_json("recommendations", brand="A", where="rent > 15")
    assert (ranking["model"], ranking["stale"]) == (model, True)
    assert [region["region_id"] for region in ranking["regions"]] == ["6"]


def test_brand_added_after_training_falls_back_only_under_per_id_factors(store, model):
    store.put_city(make_city([("0 New", 6)] * 3 + SITES, regions=10))
    reader = sitekg.Store(store.path, read_only=True)
    ranking = sitekg.recommend(reader, "testville", "0 New", model=model)
    assert ranking.model == ("popularity" if model == "lr" else model)
    assert ("newer than the lr model" in ranking.note) == (model == "lr")
    assert {region.region_id for region in ranking.regions} == set("012345789")
    assert sitekg.recommend_all(reader, "testville", model=model) == [ranking]
