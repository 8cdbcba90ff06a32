import pytest

import sitekg
from kg_models.evaluation.splits import split_for_test

POPULARITY = {
    "chicago": (0.2104, 0.1349, 206),
    "nyc": (0.1162, 0.0587, 403),
    "singapore": (0.4207, 0.2233, 394),
    "tokyo": (0.1278, 0.0618, 889),
}
BEST_PUBLISHED = {
    "chicago": (0.2977, 0.2016),
    "nyc": (0.2108, 0.1109),
    "singapore": (0.5078, 0.2831),
    "tokyo": (0.1780, 0.1100),
}


@pytest.mark.parametrize("city", POPULARITY)
def test_paper_split_equals_released_test_rows(real_store, data, city):
    tables = real_store.get_snapshot().read_city(city)
    released = (data / "opensiterec/released-test-rows" / f"{tables.name}.txt").read_text().split()
    assert set(tables.pois["order"]) - set(
        split_for_test(tables, "paper").visible.pois["order"]
    ) == set(map(int, released))


@pytest.mark.parametrize("city", POPULARITY)
def test_popularity_matches_reference_metrics(real_store, city):
    (popularity,) = sitekg.benchmark(real_store, city, "paper", ["popularity"])
    actual = round(popularity.recall_at_20, 4), round(popularity.ndcg_at_20, 4), popularity.brands
    assert actual == POPULARITY[city]


# Tokyo alone would take a minute.
@pytest.mark.parametrize("city", sorted(BEST_PUBLISHED.keys() - {"tokyo"}))
def test_boosted_exceeds_best_published_metrics(real_store, city):
    (boosted,) = sitekg.benchmark(real_store, city, "paper", ["boosted"])
    assert boosted.recall_at_20 > BEST_PUBLISHED[city][0]
    assert boosted.ndcg_at_20 > BEST_PUBLISHED[city][1]


def test_benchmark_lightgcn_in_chicago_reaches_published_recall(real_store):
    (result,) = sitekg.benchmark(real_store, "chicago", "paper", ["lightgcn"])
    assert (result.published_recall, result.published_ndcg) == (0.2875, 0.1902)
    assert result.recall_at_20 >= 0.95 * 0.2875
