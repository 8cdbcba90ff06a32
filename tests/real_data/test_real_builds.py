import csv
import json

import polars as pl
import pytest
import shapely

from kg_build.build_report import BuildReport
from kg_build.regions.boundary_file import read_outlines
from kg_build.sources.osm.source import OsmSource
from kg_build.sources.overture.source import OvertureSource
from tests.support.processes import run_cli


@pytest.fixture
def run_on_store(store):
    return lambda *arguments: run_cli(*arguments, "--store", store.path).stdout


@pytest.fixture
def build(run_on_store, data):
    def run_build(city, extract, *options):
        files = ("--osm", data / f"osm/{extract}.osm.pbf", "--brand-index", data / "brand-index")
        return json.loads(
            run_on_store("build", "--city", city, *files, "--offline", "--format", "json", *options)
        )

    return run_build


@pytest.mark.parametrize(
    ("extract", "brand"),
    [
        ("manhattan-midtown", "Starbucks"),
        ("macau-2026", "McDonald's"),
        ("tokyo-center", "7-Eleven"),
        ("moscow-2020", "Сбербанк"),
        ("newport-2023", "Greggs"),
    ],
)
def test_build_real_extract_gives_ranked_named_regions(build, run_on_store, extract, brand):
    assert build("Here", extract)["sites_by_method"]["tag"] > 50
    regions = json.loads(
        run_on_store(
            "recommend", "--city", "here", "--brand", brand, "--top", 10, "--format", "json"
        )
    )["regions"]
    assert len({region["region"] for region in regions}) == 10
    assert not any(region["region_id"] in region["region"] for region in regions)


def test_build_government_boundaries_become_regions_and_areas(build, run_on_store, data):
    files = (
        "--regions",
        data / "boundaries/nycd.csv",
        "--business-areas",
        data / "boundaries/nybb_16a.zip",
    )
    counts = build("nyc", "manhattan-midtown", *files, "--region-id", "borocd")["counts"]
    assert (counts["regions"], counts["business_areas"]) == (71, 5)
    assert '\n105,"105 (' in run_on_store("regions", "--city", "nyc", "--format", "csv")


def test_build_two_dates_are_both_queryable(build, run_on_store):
    later = build("monaco", "monaco-2026", "--as-of", "2026-03-10")["counts"]
    earlier = build("monaco", "monaco-2021", "--as-of", "2021-04-21")["counts"]
    count = ("query", "SELECT (COUNT(*) AS ?n) { ?p a skg:POI }", "--format", "csv")
    assert run_on_store(*count).split() == ["n", str(later["pois"])]
    assert run_on_store(*count, "--as-of", "2022-01-01").split() == ["n", str(earlier["pois"])]
    changes = list(
        csv.DictReader(run_on_store("changes", "--city", "monaco", "--format", "csv").splitlines())
    )
    assert {change["change"] for change in changes} == {"opened", "closed"}
    assert len(changes) < later["sites"]
    assert run_on_store("validate", "--city", "monaco", "--format", "json").strip() == "[]"
    assert "closed or vacant" in run_on_store("build-report", "--city", "monaco")


@pytest.mark.parametrize(
    "name",
    [
        *("andorra-2025", "chicago-loop", "macau-2026", "manhattan-midtown", "monaco-2021"),
        *("monaco-2026", "moscow-2020", "newport-2023", "tokyo-center"),
    ],
)
def test_tag_rules_real_extract_categorize_97_percent(data, name):
    pois = OsmSource(data / f"osm/{name}.osm.pbf").read_pois(BuildReport()).pois
    pois = pois.filter(pl.col("kinds").list.join(" ").str.contains("shop/|amenity/"))
    assert pois["category"].is_in(["other_place", "other_shop"]).mean() <= 0.03


@pytest.mark.parametrize(
    ("name", "data_date"), [("evanston", "2026-08-14"), ("baku", "2026-10-15")]
)
def test_overture_real_file_categorizes_95_percent(data, name, data_date):
    result = OvertureSource(data / f"overture/{name}.parquet", 0.5).read_pois(BuildReport())
    assert (result.pois["category"] == "other_place").mean() <= 0.05
    assert result.sources[0].date == data_date


@pytest.mark.parametrize(
    ("file", "count", "key", "name"),
    [
        ("chicago-community-areas.zip", 77, "32", "LOOP"),
        ("nybb_16a.zip", 5, "1", "Manhattan"),
        ("nyc-modzcta.topo.json", 178, "10003", "10003"),
        ("nycd.csv", 71, "105", "105"),
    ],
)
def test_read_outlines_real_file_needs_no_options(data, file, count, key, name):
    rows = read_outlines(data / "boundaries" / file, BuildReport())
    assert rows.height == count
    assert rows.filter(id=key)["name"].item() == name
    assert shapely.box(-88, 40, -73, 43).contains(shapely.from_wkt(rows["outline"][0]))
