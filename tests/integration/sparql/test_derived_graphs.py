"""Recommendations and changes in the graph."""

from datetime import date

import pytest

import sitekg
from tests.support.cities import make_city
from tests.support.processes import run_mock_server
from tests.support.stores import write_store_list

SITES = [("Nook", 0), ("Nook", 1), ("Nook", 1), ("Other", 3), ("Other", 3), ("Solo", 4)]
RECOMMENDATIONS = """
SELECT ?brand ?model ?rank ?region ?score {
  [] a skg:Recommendation ; skg:forBrand/rdfs:label ?brand ; skg:model ?model ; skg:rank ?rank ;
     skg:recommendedRegion/dcterms:identifier ?region ; skg:score ?score
} ORDER BY ?rank
"""


def list_published_graphs(store, **options):
    with run_mock_server(lambda _: (204, {}, b"")) as (url, _):
        return [
            item.graph.removeprefix("https://w3id.org/sitekg/")
            for item in sitekg.publish(store, url, **options)
        ]


@pytest.mark.parametrize("city", [None, "testville"])
def test_train_stores_each_chains_ranking_until_the_city_changes(store, city):
    digest = store.put_city(make_city(SITES, 6)).digest
    for _ in range(2):
        sitekg.train(store, "testville")
    expected = [
        ("Nook", "boosted", region.rank, region.region_id, region.score)
        for region in sitekg.recommend(store, "testville", "Nook").regions
    ]
    assert [tuple(row.values()) for row in sitekg.query(store, RECOMMENDATIONS, city)] == expected
    assert store.get_snapshot().get_build("testville").digest == digest
    store.put_city(make_city(SITES[1:], 6))
    assert sitekg.query(store, RECOMMENDATIONS, city) == []


def test_recommendations_with_user_data_are_not_published_by_default(store, tmp_path):
    store.put_city(make_city(SITES, 6))
    sitekg.train(store, "testville")
    assert "recommendations/testville" in list_published_graphs(store)
    sitekg.add_stores(store, "testville", write_store_list(tmp_path / "s.csv", "A"), "Nook")
    assert sitekg.query(store, RECOMMENDATIONS) == []
    sitekg.train(store, "testville")
    assert "recommendations/testville" not in list_published_graphs(store)
    assert "recommendations/testville" in list_published_graphs(store, include_private=True)


def test_changes_between_dated_builds_can_be_queried(store):
    query = """SELECT ?type ?name ?region ?after ?by {
      [] a ?type ; skg:brandName ?name ; skg:changedRegion/dcterms:identifier ?region ;
        skg:after ?after ; skg:by ?by
    } ORDER BY ?type"""
    store.put_city(make_city(SITES, 6), as_of=date(2020, 1, 1))
    store.put_city(make_city([*SITES[:-1], ("Nook", 5)], 6), as_of=date(2024, 1, 1))
    rows = [
        (row["type"].rpartition("#")[2], *list(row.values())[1:])
        for row in sitekg.query(store, query)
    ]
    assert rows == [
        ("Closure", "Solo", "4", "2020-01-01", "2024-01-01"),
        ("Opening", "Nook", "5", "2020-01-01", "2024-01-01"),
    ]
    store.remove("testville", date(2020, 1, 1))
    assert sitekg.query(store, query) == []
