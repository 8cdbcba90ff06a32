"""Census files and station ridership. Expected overlays are from tobler 0.13 and exactextract 0.3."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely

import sitekg
from kg_services.demographics import get_demographics
from tests.support.cities import make_city

LAS_PALMAS_CELL = shapely.from_wkt(
    "POLYGON ((-15.43858718 28.13476882, -15.4400377 28.13329244, -15.43934126 28.13146368, "
    "-15.43719439 28.13111128, -15.43574388 28.13258761, -15.43644024 28.13441638, "
    "-15.43858718 28.13476882))"
)


@pytest.fixture(scope="module")
def chicago(data, tmp_path_factory):
    store = sitekg.Store(tmp_path_factory.mktemp("chicago"))
    sitekg.import_opensiterec(store, "chicago", data / "opensiterec")
    sitekg.add_region_data(store, "chicago", data / "demographics/chicago-tracts-2020.gpkg")
    return store


def test_add_region_data_2020_tracts_in_2010_tracts_match_tobler(chicago):
    city = chicago.get_snapshot().read_city("chicago")
    totals = dict(city.measures.group_by("name").agg(pl.col("value").sum()).iter_rows())
    assert totals == pytest.approx({"population": 2_707_215.85, "jobs": 1_459_831.94}, abs=0.1)
    region_id = city.regions.filter(name="8424")["id"].item()
    population = city.measures.filter(name="population", region=region_id)["value"].item()
    assert population == pytest.approx(2854.30, abs=0.01)


def test_add_region_data_census_download_joins_its_outlines(chicago, data):
    table, geometry = (
        data / "demographics" / name
        for name in ("cook-acs-2023-income.csv", "chicago-tracts-2020.gpkg")
    )
    summary = sitekg.add_region_data(chicago, "chicago", table, geometry=geometry, dry_run=True)
    assert summary.added == 797
    assert "Means, averaged by overlap: 'B19013_001E'." in summary.notes


def test_add_region_data_mollweide_raster_matches_exactextract(store, data):
    city = make_city([("Nook", 0)], 1)
    regions = city.regions.with_columns(outline=pl.lit(LAS_PALMAS_CELL.wkt))
    store.put_city(replace(city, regions=regions))
    path = data / "demographics/las-palmas-ghs-pop-2025.tif"
    sitekg.add_region_data(store, "testville", path, count="population")
    polygons = [LAS_PALMAS_CELL, shapely.box(-16, 27, -15, 29)]
    values = get_demographics(store.get_snapshot(), "testville").compute_values(polygons)
    assert values["population"] == pytest.approx([5560.10, 485_053], rel=1e-5)


def test_forecast_held_out_stations_beats_both_baselines(chicago, data):
    stations = pl.read_csv(data / "performance/chicago-cta.csv", schema_overrides={"id": pl.String})
    sitekg.add_stores(chicago, "chicago", stations[::2], "CTA", name="stations")
    result = sitekg.forecast(chicago, "chicago", "CTA", stations[1::2], "entries_2022")
    rows = result.to_polars().with_columns(pl.col("entries_2022").cast(pl.Float64))
    actual, forecast = np.log(rows.select("entries_2022", "forecast").to_numpy().T)
    # Either baseline averages 0.45 over the splits of benchmarks/forecast.py.
    assert 1 - np.mean((actual - forecast) ** 2) / actual.var() > 0.45
