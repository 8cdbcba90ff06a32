import math

import pytest

import sitekg
from tests.support.cities import BOOKS, make_city

BRAND = "Blue Heron Coffee"


def test_recommend_all_regions_scores_sum_to_one(sample_store):
    regions = sitekg.recommend(
        sample_store, "sampleton", BRAND, top=256, include_existing=True
    ).regions
    assert sum(region.score for region in regions) == pytest.approx(1, abs=1e-4)


def test_explain_factors_times_reference_equal_score(sample_store):
    explanations = [
        sitekg.explain(sample_store, "sampleton", BRAND, region)
        for region in ("0", "180", "Block M13")
    ]
    for explanation in explanations:
        factors = math.prod(reason.factor for reason in explanation.reasons)
        assert explanation.score == pytest.approx(
            explanations[0].reference_score * factors, rel=0.01
        )


def test_recommend_reasons_are_the_strongest_of_explain(sample_store):
    for ranked in sitekg.recommend(
        sample_store, "sampleton", BRAND, top=5, include_existing=True
    ).regions:
        explanation = sitekg.explain(sample_store, "sampleton", BRAND, ranked.region_id)
        favourable = sorted(
            (reason for reason in explanation.reasons if reason.factor > 1),
            key=lambda reason: -reason.factor,
        )
        against = sorted(
            (reason for reason in explanation.reasons if reason.factor < 1),
            key=lambda reason: reason.factor,
        )
        assert [reason.text for reason in ranked.reasons] == [
            reason.text
            for reason in favourable[:3] + against[:1]
            if "none stands out" not in reason.text
        ]
        assert (explanation.rank, explanation.score) == (ranked.rank, ranked.score)


def list_districts(ranking):
    return [region.district for region in ranking.regions]


def test_recommend_category_prefers_its_district(sample_store):
    book_districts, hotel_districts = (
        list_districts(sitekg.recommend(sample_store, "sampleton", category=category, top=10))
        for category in ("book shop", "Hotel")
    )
    assert book_districts.count("Campus") >= hotel_districts.count("Campus") + 3
    assert hotel_districts.count("Harbour") >= book_districts.count("Harbour") + 3
    with pytest.raises(sitekg.NotFoundError, match="Coffee and Tea Shop"):
        sitekg.recommend(sample_store, "sampleton", category="Beverage Shop")


def test_recommend_like_uses_preferences_without_own_sites(sample_store):
    ranking = sitekg.recommend(sample_store, "sampleton", like="Blue Heron Fuel", top=256)
    assert len(ranking.regions) == 256
    assert list_districts(ranking)[:5].count("Ring Road") >= 3
    assert not any(reason.topic == "own" for region in ranking.regions for reason in region.reasons)


def test_recommend_brand_of_another_city_uses_its_category(store):
    store.put_city(
        make_city([("Local", 0), ("Local", 0), ("Pages", 2, BOOKS), ("Pages", 2, BOOKS)])
    )
    store.put_city(make_city([("Abroad", 0, BOOKS)], name="Elsewhere"))
    ranking = sitekg.recommend(store, "testville", "abroad")
    assert (ranking.brand, ranking.regions[0].region_id) == ("Abroad", "2")
    assert "no site here" in ranking.note
