import logging
from datetime import date

import pytest

import sitekg
from kg_models.boosted import ranker
from tests.support.cities import CELL, make_city

SITES = [("A", 0), ("B", 1), ("B", 1), ("C", 1), ("C", 2)]


@pytest.fixture
def dated_store(store):
    store.put_city(make_city(SITES, 9), as_of=date(2020, 1, 1))
    return store


def write_openings(directory, rows, header="brand,opened"):
    """Each row is `(region, *cells)`."""
    lines = [f"{(region + 0.5) * CELL},{CELL / 2},{','.join(cells)}" for region, *cells in rows]
    path = directory / "openings.csv"
    path.write_text("\n".join([f"lon,lat,{header}", *lines]))
    return path


def test_backtest_holdout_covers_each_region_and_beats_popularity(
    sample_store, sample, monkeypatch
):
    monkeypatch.delattr(ranker, "tune_weights")
    boosted, popularity = sitekg.backtest(sample_store, "sampleton", "Blue Heron Fuel")
    assert (boosted.model, popularity.model) == ("boosted", "popularity")
    region_count = sample.pois.filter(brand="Blue Heron Fuel")["region"].n_unique()
    assert boosted.regions == popularity.regions == region_count
    assert boosted.found > popularity.found
    assert boosted.low < boosted.share < boosted.high
    assert f"{boosted.found} of {region_count}" in boosted.verdict


def test_backtest_two_builds_uses_real_openings(dated_store):
    later_city = make_city([*SITES, ("A", 1), ("A", 8), ("A", 0)], 9)
    dated_store.put_city(later_city, as_of=date(2024, 1, 1))
    results = sitekg.backtest(dated_store, "testville", "A", top=1)
    results = [result for result in results if result.test.startswith("openings")]
    assert [(result.regions, result.found) for result in results] == [(2, 1), (2, 1)]
    # Wilson's interval for 1 of 2.
    assert (results[0].low, results[0].high) == (0.0945, 0.9055)


def test_backtest_openings_counts_new_regions_and_reports_the_rest(dated_store, tmp_path, caplog):
    rows = [
        *((1, "A", "2021-03-01"), (8, "a", "1 March 2022"), (7, "B", "2021")),
        *((1, "A", "2021-04-01"), (0, "A", "2021-03-01"), (2, "A", "2019-12-31")),
        *((1, "Unknown", "2021-03-01"), (500, "A", "2021-03-01"), (3, "A", "soon")),
    ]
    path = write_openings(tmp_path, rows)
    with caplog.at_level(logging.INFO, "sitekg"):
        results = sitekg.backtest(dated_store, "testville", top=9, openings=path)
    assert [(r.brand, r.top, r.regions, r.found) for r in results if r.model == "popularity"] == [
        ("all brands", 9, 3, 3),
        ("all brands", 1, 3, 1),
    ]
    for cause in ("1 not later", "1 of a brand", "1 outside", "1 in a region where", "line 10"):
        assert cause in caplog.text
    assert sitekg.backtest(dated_store, "testville", "B", openings=path)[0].regions == 1


def test_backtest_openings_uses_the_build_before_them(dated_store, tmp_path):
    dated_store.put_city(make_city([*SITES, ("A", 1)], 9), as_of=date(2024, 1, 1))
    path = write_openings(tmp_path, [(1, "2021-03-01")], header="Opening Date")
    result = sitekg.backtest(dated_store, "testville", "A", openings=path)[0]
    assert (result.test, result.regions) == ("openings after 2020-01-01", 1)


def test_backtest_openings_hides_them_from_the_users_store_list(dated_store, tmp_path):
    path = write_openings(tmp_path, [(5, "A", "2021-03-01")])
    sitekg.add_stores(dated_store, "testville", path)
    assert sitekg.backtest(dated_store, "testville", openings=path)[0].regions == 1


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("brand,when", ("A", "2021-03-01"), "--column opened=HEADER, from 'when'"),
        ("brand,opened", ("A", "soon"), "holds no date"),
        ("brand,opened", ("A", "2019-03-01"), "No opening is later than testville's data"),
        ("brand,opened", ("B", "2021-03-01"), "1 in a region where the brand had a site"),
        ("opened", ("2021-03-01",), "give --brand"),
    ],
)
def test_backtest_openings_unusable_file_names_the_cause(
    dated_store, tmp_path, header, cells, message
):
    with pytest.raises(sitekg.InputError, match=message):
        sitekg.backtest(
            dated_store, "testville", openings=write_openings(tmp_path, [(1, *cells)], header)
        )
