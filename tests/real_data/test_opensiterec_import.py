import csv

import polars as pl
import pytest

from kg_build.sources.opensiterec import files
from kg_core.io.downloads import compute_blob_id

COUNTS = {
    "chicago": (8044, 969, 801, 77),
    "nyc": (14189, 2702, 2325, 71),
    "singapore": (9912, 1922, 2043, 387),
    "tokyo": (26765, 4861, 3036, 0),
}


def test_blob_ids_match_published_files(data):
    substitutes = {"Chicago_Region.geojson", "NYC_BA.geojson"}
    for name in files.BLOB_IDS.keys() - substitutes:
        (path,) = (data / "opensiterec").glob(f"*/{name}")
        assert compute_blob_id(path.read_bytes()) == files.BLOB_IDS[name]


@pytest.mark.parametrize("name", COUNTS)
def test_import_real_city_has_published_rows_and_every_relation(real_store, data, name):
    city = real_store.get_snapshot().read_city(name)
    counts = city.count_entities()
    assert (
        tuple(counts[k] for k in ("sites", "brands", "regions", "business_areas")) == COUNTS[name]
    )
    assert all(counts[relation] for relation in ("near_by", "similar", "competitive", "related"))
    assert "other_place" not in city.pois["category"]
    assert "ODbL" in city.credit
    with (data / "opensiterec" / city.name / f"{city.name}_KG_plus.csv").open() as file:
        expected = [
            (r["ID"], r["Brand"], r["Region_ID"], r.get("BA") or None) for r in csv.DictReader(file)
        ]
    areas = dict(city.areas.select("id", "name").iter_rows())
    actual = city.pois.select("id", "brand", "region", pl.col("area").replace(areas))
    assert actual.rows() == expected
