import numpy as np
import polars as pl
import pyproj
import pytest

import sitekg


def test_validate_chicago_finds_no_violation(real_store):
    assert sitekg.validate(real_store, "chicago") == []


@pytest.mark.parametrize("name", [example.name for example in sitekg.examples()])
def test_example_query_on_chicago_has_results(real_store, name):
    assert sitekg.query(real_store, sitekg.example(name, city="chicago").query)


def test_close_rivals_in_tokyo_equal_brute_force_count(real_store):
    city = real_store.get_snapshot().read_city("tokyo")
    rival_brands = city.competitive.filter(a="7-Eleven")["b"].implode()
    sites = city.pois.filter(brand="7-Eleven").select("lon", "lat").to_numpy()
    rivals = city.pois.filter(pl.col("brand").is_in(rival_brands)).select("lon", "lat").to_numpy()
    # 0.002 degrees are over 180 m in Tokyo.
    site_rows, rival_rows = np.nonzero((np.abs(sites[:, None] - rivals) < 0.002).all(axis=2))
    metres = pyproj.Geod(ellps="WGS84").inv(*sites[site_rows].T, *rivals[rival_rows].T)[2]
    rows = sitekg.query(real_store, sitekg.example("close-rivals", "7-Eleven", "tokyo").query)
    assert len(rows) == (metres < 150.5).sum() > 1000
