import pytest

import sitekg
from kg_models.premises import site_statistics
from kg_models.premises.surroundings import CACHE_PREFIX
from tests.support.cities import make_city
from tests.support.stores import write_store_list

SITES = [("Offer", 0.01234, 0.00456), ("Other", 0.02468, 0.00642)]


def score_sites(store):
    return sitekg.score_sites(store, "testville", "Acme", SITES).sites


def list_cache_files(store):
    return sorted(store.path.rglob(f"{CACHE_PREFIX}-*"))


@pytest.fixture(autouse=True)
def town(store):
    store.put_city(make_city([("Acme", index % 3) for index in range(60)] + [("Bolt", 1)]))


def test_score_sites_cached_statistics_give_equal_answers_without_recomputing(store, monkeypatch):
    expected = score_sites(store)
    monkeypatch.delattr(site_statistics.CityStatistics, "_sum_surroundings")
    assert score_sites(sitekg.Store(store.path)) == expected


def test_score_sites_damaged_cache_is_derived_again(store):
    expected = score_sites(store)
    sizes = {path: path.stat().st_size for path in list_cache_files(store)}
    assert len(sizes) == 4
    for path in sizes:
        path.write_bytes(path.read_bytes()[:-9])
    assert score_sites(sitekg.Store(store.path)) == expected
    assert {path: path.stat().st_size for path in list_cache_files(store)} == sizes


def test_score_sites_read_only_store_writes_no_cache(store):
    sites = score_sites(sitekg.Store(store.path, read_only=True))
    assert (list_cache_files(store), sites) == ([], score_sites(store))


def test_remove_addition_deletes_the_statistics_that_saw_it(store, tmp_path):
    expected = score_sites(store)
    path = write_store_list(tmp_path / "ours.csv", "One", "Two", lon=0.013)
    sitekg.add_stores(store, "testville", path, "Acme")
    public_files = set(list_cache_files(store))
    assert score_sites(store) != expected
    private_files = set(list_cache_files(store)) - public_files
    assert private_files
    store.remove_addition("testville", "ours.csv")
    assert score_sites(store) == expected
    assert private_files.isdisjoint(list_cache_files(store))
