import json

import pytest

import sitekg
from tests.support.cities import BOOKS, make_city

SITES = [("A", 0), ("A", 0), ("A", 1), ("B", 10), ("B", 2), ("C", 10), ("C", 2), ("C", 0)]


@pytest.fixture
def small_store(store):
    store.put_city(make_city(SITES, regions=11))
    return store


def list_scores(ranking):
    return [(region.region_id, region.score) for region in ranking.regions]


def test_recommend_excludes_own_regions_by_default_and_breaks_ties_by_numeric_id(small_store):
    options = {"top": 3, "model": "popularity"}
    assert list_scores(sitekg.recommend(small_store, "testville", "a", **options)) == [
        ("2", 2),
        ("10", 2),
        ("3", 0),
    ]
    full_ranking = sitekg.recommend(small_store, "testville", "a", include_existing=True, **options)
    assert list_scores(full_ranking) == [("0", 3), ("2", 2), ("10", 2)]
    assert full_ranking.regions[0].existing_sites == 2


def test_recommend_with_top_above_region_count_returns_all_allowed_regions(small_store):
    assert len(sitekg.recommend(small_store, "testville", "A", top=99).regions) == 9


def test_recommend_all_includes_brands_with_three_sites(small_store):
    assert [ranking.brand for ranking in sitekg.recommend_all(small_store, "testville")] == [
        "A",
        "C",
    ]


def test_recommend_retrains_a_baseline_only_when_the_graph_changes(small_store):
    def get_saved_model():
        sitekg.recommend(small_store, "testville", "A", model="lr")
        return small_store.get_snapshot().manifest.cities["testville"].models["lr"]

    first = get_saved_model()
    small_store.put_city(make_city(SITES, regions=11))
    assert get_saved_model() == first
    small_store.put_city(make_city([*SITES, ("0 New", 11)], regions=12))
    assert get_saved_model() != first
    regions = sitekg.recommend(small_store, "testville", "0 New").regions
    assert {region.region_id for region in regions} == set(map(str, range(11)))


@pytest.mark.parametrize("file", ["model.json", "arrays.npz"])
def test_recommend_with_truncated_model_names_file_and_remedy(small_store, file):
    sitekg.train(small_store, "testville")
    (path,) = small_store.path.glob(f"models/*/{file}")
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(sitekg.ModelError, match=f"{file}.*sitekg train"):
        sitekg.recommend(sitekg.Store(small_store.path), "testville", "A")
    sitekg.train(small_store, "testville")
    assert sitekg.recommend(small_store, "testville", "A").regions


def test_recommend_with_unknown_model_version_names_version_and_remedy(small_store):
    sitekg.train(small_store, "testville")
    (path,) = small_store.path.glob("models/*/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(sitekg.ModelError, match=r"model\.json has version 99.*sitekg train"):
        sitekg.recommend(sitekg.Store(small_store.path), "testville", "A")


def test_recommend_for_brand_of_another_city_uses_its_category(small_store):
    small_store.put_city(make_city([("Pagés", 0, BOOKS)], name="Other"))
    ranking = sitekg.recommend(small_store, "testville", "pages", model="popularity")
    assert (ranking.brand, ranking.note.endswith("elsewhere: Book Shop.")) == ("Pagés", True)
    small_store.remove("other")
    with pytest.raises(sitekg.NotFoundError, match="no brand named 'pages'"):
        sitekg.recommend(small_store, "testville", "pages", model="popularity")
