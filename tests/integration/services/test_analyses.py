from dataclasses import replace

import polars as pl
import pytest
import shapely

import sitekg
from tests.support.cities import BOOKS, make_city


def test_region_profile_lists_twins_and_missing_brands(store):
    sites = [("A", 0), ("A", 0), ("A", 1), ("A", 1), ("Pages", 1, BOOKS), ("Bank", 2, "bank")]
    store.put_city(make_city(sites))
    profile = sitekg.region(store, "testville", "Cell 0")
    assert (profile.brands, profile.categories) == ({"A": 2}, {"Coffee and Tea Shop": 2})
    assert profile.twins == [sitekg.Twin("1", "Cell 1", round(2 / 5**0.5, 3))]
    assert (profile.lacks_brands, profile.lacks_categories) == ({"Pages": 1}, {"Book Shop": 1})


def test_brand_shares_are_relative_to_the_given_categories(store):
    store.put_city(make_city([("A", 0), ("A", 1), ("A", 1), ("B", 1), ("Pages", 1, BOOKS)]))
    food, shopping = sitekg.brand_shares(store), sitekg.brand_shares(store, ["shopping"])
    assert [(share.brand, share.percent) for share in food] == [("A", 75), ("B", 25)]
    assert [(share.brand, share.percent) for share in shopping] == [("Pages", 100)]


def test_entrants_rank_brands_of_the_most_overlapping_city_first(store):
    near_sites, far_sites = ([(f"{name} {n}", 0) for n in range(10)] for name in ("Near", "Far"))
    store.put_city(make_city(near_sites, name="Similar"))
    store.put_city(make_city(far_sites * 2, name="Disjoint"))
    store.put_city(make_city(near_sites[:8]))
    forecast = sitekg.entrants(store, "testville", 3)
    first, second, third = forecast.entrants
    assert {first.brand, second.brand} == {"Near 8", "Near 9"}
    assert (first.sites_elsewhere, first.region_ids[0]) == ({"similar": 1}, "0")
    assert second.score > third.score
    assert forecast.to_polars()["sites_elsewhere"].struct.unnest().to_dict(as_series=False) == {
        "similar": [1, 1, None],
        "disjoint": [None, None, 2],
    }


def test_centres_of_the_sample_are_contiguous_disjoint_and_in_its_business_areas(sample_store):
    result = sitekg.centres(sample_store, "sampleton")
    region_ids = [region_id for centre in result.centres for region_id in centre.region_ids]
    assert len(region_ids) == len(set(region_ids))
    for centre in result.centres:
        assert shapely.geometry.shape(centre.geometry).buffer(1e-5).geom_type == "Polygon"
    main_areas = {next(iter(centre.official_areas)) for centre in result.centres[:3]}
    assert main_areas == {"Old Town", "Campus", "Harbour"}
    assert [quality.concentration > 2 for quality in result.quality] == [True, True]


@pytest.mark.parametrize(
    ("source", "station_regions", "expected"),
    [("osm", [0], 1), ("osm", [9], 0), ("osm", [], None), ("opensiterec", [0], None)],
)
def test_centres_hubs_are_null_where_the_source_omits_stations(
    store, source, station_regions, expected
):
    city = make_city([("A", 0)] * 5 + [(None, n, "station") for n in station_regions], 10)
    store.put_city(replace(city, sources=city.sources.with_columns(id=pl.lit(source))))
    assert sitekg.centres(store, "testville").centres[0].hubs == expected


def test_statistics_sum_to_the_site_count_in_each_grouping(sample_store):
    statistics = sitekg.statistics(sample_store, "sampleton")
    assert sum(statistics.sites_by_category.values()) == 1256
    assert sum(statistics.sites_by_brand) == sum(statistics.sites_by_region) == 1256


def test_entrants_are_absent_commercial_chains_counted_once(store):
    names = ("Pizza Hut", "Dealer", "Independent", "Newcomer")
    foreign_sites = [*((name, 0) for name in names), ("Public Library", 1, "library")]
    store.put_city(make_city(foreign_sites * 2, name="Metro"))
    store.put_city(make_city(foreign_sites, name="Metro Centre"))
    city = make_city([("Pizza Hut Delivery", 0), ("Motors", 1)])
    aliases = pl.Series([["Dealer"], []], dtype=pl.List(pl.String))
    store.put_city(replace(city, brands=city.brands.with_columns(aliases=aliases)))
    (entrant,) = sitekg.entrants(store, "testville").entrants
    assert (entrant.brand, entrant.sites_elsewhere) == ("Newcomer", {"metro": 2})
    ranking = sitekg.recommend(store, "testville", "Newcomer", 3)
    assert entrant.region_ids == [region.region_id for region in ranking.regions]
