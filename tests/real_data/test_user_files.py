"""An analyst's real files in OpenSiteRec's Chicago."""

import numpy as np
import polars as pl
import pytest

import sitekg
from kg_core.spatial.projection import WGS84


@pytest.fixture(scope="module")
def chicago(data, tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("chicago"))
    sitekg.import_opensiterec(store, "chicago", data / "opensiterec")
    return store


def measure_nearest_metres(picks, lon, lat):
    return min(
        WGS84.inv(np.full(len(lon), pick.lon), np.full(len(lat), pick.lat), lon, lat)[2].min()
        for pick in picks
    )


def test_grocery_list_plan_has_no_pick_beside_a_listed_aldi(chicago, data):
    path = data / "stores/chicago-grocery-stores-2013.csv"
    summary = sitekg.add_stores(chicago, "chicago", path)
    assert not [name for name in summary.new_brands if name.upper().startswith(("ALDI", "JEWEL"))]
    rows = pl.read_csv(path, infer_schema_length=None).filter(
        pl.col("STORE NAME").str.starts_with("ALDI")
    )
    plan = sitekg.plan(chicago, "chicago", "Aldi", 5)
    assert (rows.height, len(plan.regions)) == (36, 5)
    lon, lat = rows.select("LONGITUDE", "LATITUDE").to_numpy().T
    assert measure_nearest_metres(plan.regions, lon, lat) > 500


def test_national_list_plan_keeps_its_distance_from_stores_outside_the_city(chicago, data):
    path = data / "stores/dunkin-us.csv"
    summary = sitekg.add_stores(chicago, "chicago", path, "Dunkin' Donuts")
    assert (summary.matched + summary.added, summary.new_brands) == (196, [])
    assert summary.matched > summary.added
    rows = pl.read_csv(path, infer_schema_length=None)
    plan = sitekg.plan(
        chicago, "chicago", "Dunkin'", 10, "popularity", limits=sitekg.Limits(min_distance=800)
    )
    assert len(plan.regions) == 10
    assert (
        measure_nearest_metres(plan.regions, rows["lng"].to_numpy(), rows["lat"].to_numpy()) > 800
    )


def test_census_download_joins_by_geoid(chicago, data):
    sitekg.add_region_data(chicago, "chicago", data / "demographics/cook-acs-2023-income.csv")
    assert sitekg.region(chicago, "chicago", "name:101").data == {"B19013_001E": 69460}


def test_regions_mostly_outside_are_the_suburban_tracts_and_not_the_lakefront(chicago):
    names = {
        region.region
        for region in sitekg.regions(chicago, "chicago").items
        if region.mostly_outside
    }
    assert {"7706.02", "8233.04"} <= names
    assert "814.03" not in names


def test_import_competitors_include_the_category(chicago):
    rows = sitekg.query(chicago, sitekg.example("competitors", "Starbucks").query)
    assert len(rows) > 10
