"""Region data: which column is the key, which are measures, and how regions are looked up."""

from dataclasses import replace

import h3
import polars as pl
import pytest
import shapely

import sitekg
from kg_build.regions.h3_grid import AREA_RESOLUTION
from kg_core.schemas import AREAS, REGIONS, build_table
from tests.support.cities import CELL, make_city
from tests.support.stores import read_city, write_file

SITES = [("Nook", 0), ("Nook", 1), ("Other", 1)]
TRACT_NAMES = ["101", "102.01", "103", "1", "7", "700"]


def make_tract_city(ids=None):
    """Six regions that are named as census tracts, in two districts."""
    city = make_city(SITES, 6)
    regions = city.regions.with_columns(
        name=pl.Series(TRACT_NAMES), district=pl.Series(["Uptown"] * 3 + ["Downtown"] * 3)
    )
    if ids:
        mapping = dict(zip(regions["id"], ids, strict=True))
        regions = build_table(REGIONS, regions.with_columns(id=pl.Series(ids)))
        city = replace(
            city,
            pois=city.pois.with_columns(pl.col("region").replace(mapping)),
            near_by=city.near_by.clear(),
            similar=city.similar.clear(),
        )
    return replace(city, regions=regions)


GEOIDS = [f"36061{code}" for code in ("010100", "010201", "010300", "000100", "000700", "070000")]


@pytest.fixture
def add_table(store, tmp_path):
    def add_text(text, city, **options):
        """Return the summary, and (measure, region name, value) for each figure."""
        store.put_city(city)
        summary = sitekg.add_region_data(
            store, "testville", write_file(tmp_path / "data.csv", text), **options
        )
        names = dict(city.regions.select("id", "name").iter_rows())
        rows = (
            read_city(store)
            .measures.select("name", pl.col("region").replace(names), "value")
            .rows()
        )
        return summary, sorted(rows)

    return add_text


@pytest.mark.parametrize(
    "text",
    [
        "region_id,sites,Income\n0,1,1234.5\n1,2,n/a\n2,0,20000\n",
        'Region,Note,Income\ncell 0,x,"$1,234.50"\nCell 1,y,\nCELL 2,z,"20,000"\nCell 99,z,5\n',
        "Census\nREGION_ID;Income\n00;1.234,5\n2;20 000 €\n",
    ],
)
def test_add_region_data_saved_forms_give_the_same_figures(add_table, text):
    _, figures = add_table(text, make_city(SITES, 6))
    assert figures == [("Income", "Cell 0", 1234.5), ("Income", "Cell 2", 20000)]


@pytest.mark.parametrize("ids", [None, GEOIDS])
@pytest.mark.parametrize(
    ("text", "key_header"),
    [
        ("id,tract,income\n1,102.01,5\n2,7,9\n", "tract"),
        ("income,year,state,county,tract\n5,2022,36,061,010201\n9,2022,36,061,000700\n", "tract"),
        ("income,state,county,tract\n5,36,61,10201\n9,36,61,700\n", "tract"),
        ("GEOID,income\n36061010201,5\n36061000700,9\n36047000700,1\n", "GEOID"),
        (
            "GEO_ID,NAME,income,margin\nGeography,Area,Estimate!!Income,Margin of Error!!Income\n"
            "0100000US,United States,3,1\n1400000US36061010201,Tract,5,1\n1400000US36061000700,Tract,9,1\n",
            "GEO_ID",
        ),
    ],
)
def test_add_region_data_tract_keys_join_by_evidence(add_table, text, key_header, ids):
    summary, figures = add_table(text, make_tract_city(ids))
    assert figures == [("income", "102.01", 5), ("income", "7", 9)]
    assert any(f"key column is {key_header!r}" in note for note in summary.notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("region_id;Income\n0;1.234\n", "line 2.*--decimal"),
        ("region_id,Income\n0,1\n1,2\n2,lots\n", "line 4: Income must be a number"),
        ("region_id,Income\n0,1\n0,2\n", "line 3: a region must not repeat"),
        ("region,Income\nAtlantis,1\n", "sitekg regions"),
        ("region_id,Note\n0,fine\n", "0 columns of numbers"),
        ("id,income\n2,5\n3,9\n", "--column region_id=HEADER"),
        ("region_id,name,income\n4,Uptown,5\n0,Downtown,9\n", "districts or business areas"),
        ("region_id,tract,income\n0,103,5\n2,101,9\n", "line 2.*'101'.*'103'"),
    ],
)
def test_add_region_data_unclear_table_is_refused_with_its_cause(add_table, text, cause):
    with pytest.raises(sitekg.InputError, match=cause):
        add_table(text, make_tract_city())


def test_add_region_data_named_key_column_is_used(add_table):
    _, figures = add_table("zone,income\n2,5\n", make_tract_city(), columns={"region_id": "zone"})
    assert figures == [("income", "103", 5)]


def test_add_region_data_sheet_from_regions_command_round_trips(store, add_table):
    store.put_city(city := make_tract_city())
    sheet = sitekg.regions(store, "testville").to_polars().with_columns(rent=pl.int_range(6))
    _, figures = add_table(sheet.write_csv(), city)
    assert figures == sorted(("rent", name, index) for index, name in enumerate(TRACT_NAMES))


def test_where_exact_measure_name_wins_and_an_ambiguous_one_is_refused(store, add_table):
    add_table("tract,Income ($),Income (%)\n103,50000,3\n7,60000,4\n", make_tract_city())

    def list_regions(condition):
        limits = sitekg.Limits(where=[condition])
        ranking = sitekg.recommend(store, "testville", "Nook", model="popularity", limits=limits)
        return [region.region for region in ranking.regions]

    assert list_regions("Income (%) > 3") == ["7"]
    with pytest.raises(sitekg.InputError, match="several measures"):
        list_regions("income > 3")


def test_region_name_that_is_another_regions_id_is_refused(store):
    store.put_city(make_tract_city())
    with pytest.raises(sitekg.InputError, match="name:1 or id:1"):
        sitekg.region(store, "testville", "1")
    names = [sitekg.region(store, "testville", key).region for key in ("name:1", "id:1", "7", "2")]
    assert names == ["1", "102.01", "7", "103"]


def test_plan_region_mostly_outside_is_marked_and_not_picked(store):
    city = make_city([("Nook", 0), *[("Other", 29)] * 5, ("Other", 28), ("Other", 19)], 30)
    # The business area lacks most of regions 19 and 29. Only the POI of 19 lies inside it.
    outline = shapely.box(0, 0, 10 * CELL, 3 * CELL) - shapely.box(9.2 * CELL, CELL, 1, 1)
    pois = city.pois.with_columns(area=pl.when(pl.col("region") != "29").then(pl.lit("a")))
    areas = build_table(AREAS, {"id": ["a"], "name": ["Town"], "outline": [outline.wkt]})
    store.put_city(replace(city, pois=pois, areas=areas))
    ranking = sitekg.recommend(store, "testville", "Nook", 3, "popularity")
    assert [(r.region_id, r.mostly_outside) for r in ranking.regions] == [
        ("29", True),
        ("19", False),
        ("28", False),
    ]
    for include_outside, expected in ((False, False), (True, True)):
        plan = sitekg.plan(
            store, "testville", "Nook", 1, "popularity", include_outside=include_outside
        )
        assert (plan.regions[0].region_id == "29") == expected


def test_ranker_informative_measure_is_used_and_cited(store, add_table):
    rich = set(range(0, 100, 3))
    chains = [
        (f"Chain {n}", region)
        for n in range(40)
        for region in sorted(rich)[n % 7 :: 7][:5]
        if region < 60
    ]
    city = make_city([*chains, *((None, region) for region in range(100))] * 2, 100)
    add_table(
        "region_id,Income\n"
        + "".join(f"{n},{90000 if n in rich else 20000}\n" for n in range(100)),
        city,
    )
    sitekg.train(store, "testville")
    high, low = (sitekg.explain(store, "testville", "Chain 0", region) for region in ("81", "82"))
    high_reason, low_reason = (
        next(r for r in e.reasons if r.topic == "data0") for e in (high, low)
    )
    assert "90,000" in high_reason.text
    assert high_reason.factor > low_reason.factor
    assert high.score > low.score


def test_regions_beyond_grid_business_areas_are_not_outside(store):
    city = make_city([("Nook", 0), ("Other", 29)], 30)
    outline = shapely.box(0, 0, 10 * CELL, 3 * CELL) - shapely.box(9.2 * CELL, 2 * CELL, 1, 1)
    cell = h3.latlng_to_cell(0, 0, AREA_RESOLUTION)
    areas = build_table(AREAS, {"id": [cell], "name": ["Town"], "outline": [outline.wkt]})
    store.put_city(replace(city, areas=areas))
    assert not any(region.mostly_outside for region in sitekg.regions(store, "testville").items)
