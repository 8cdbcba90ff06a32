"""POI tables for the brand stage, and a small brand index in the published format."""

import json

import polars as pl

from kg_build.brands.rules import load_kind_categories
from kg_build.brands.stage import assign_brands
from kg_build.build_report import BuildReport
from kg_build.options import BuildOptions
from tests.support.extracts import CHICAGO

METRES_PER_DEGREE = 111_200
_TEXTS = pl.List(pl.String)
_SCHEMA = {
    **dict.fromkeys(["id", "name", "category", "wikidata", "branch"], pl.String),
    **dict.fromkeys(["names", "kinds", "brand_names", "not_wikidata", "origins"], _TEXTS),
    **dict.fromkeys(["lon", "lat"], pl.Float64),
}


def make_poi(name, kinds="shop/clothes", north=None, *, brand=None, wikidata=None, names=()):
    """`kinds` is space-separated. `north` is in metres, by default 1 km after the previous POI."""
    return {
        "name": name,
        "names": [name, *names],
        "kinds": kinds.split(),
        "category": load_kind_categories()[kinds.split()[0]],
        "brand_names": [brand] if brand else [],
        "wikidata": wikidata,
        "north": north,
    }


def run_brand_stage(pois, origin=CHICAGO, local_words=(), **options):
    """Return the POIs with a `brand_name` column, and the report. A string stands for a shop."""
    rows = []
    for index, poi in enumerate(make_poi(poi) if isinstance(poi, str) else poi for poi in pois):
        north = 1000 * index if poi["north"] is None else poi["north"]
        position = {"lon": origin[0], "lat": origin[1] + north / METRES_PER_DEGREE}
        rows.append(poi | position | {"id": str(index), "not_wikidata": [], "origins": []})
    report = BuildReport()
    table, brands, _, _ = assign_brands(
        pl.DataFrame(rows, _SCHEMA), local_words, BuildOptions(offline=True, **options), report
    )
    names = brands.select(brand="id", brand_name="name")
    return table.join(names, on="brand", how="left", maintain_order="left"), report


def resolve_brand_names(pois, **options):
    return run_brand_stage(pois, **options)[0]["brand_name"].to_list()


def write_brand_index(directory, entries, exclude=None):
    """`entries` are `(kind, name, item, countries)`, and `exclude` has patterns by kind."""
    categories = {}
    for kind, name, item, countries in entries:
        properties = {"exclude": {"named": (exclude or {}).get(kind, [])}}
        category = categories.setdefault(f"brands/{kind}", {"properties": properties, "items": []})
        tags = {"brand": name, "name": name, "brand:wikidata": item}
        category["items"].append(
            {"displayName": name, "locationSet": {"include": countries}, "tags": tags}
        )
    files = {
        "nsi": {"_meta": {"version": "1"}, "nsi": categories},
        "featureCollection": {"features": []},
        "genericWords": {"genericWords": ["^(shops?|stores?)$"]},
        "matchGroups": {"matchGroups": {"food": ["amenity/fast_food", "amenity/restaurant"]}},
        "replacements": {"replacements": {}},
    }
    (directory / "json").mkdir(parents=True)
    for name, content in files.items():
        (directory / "json" / f"{name}.min.json").write_text(json.dumps(content))
    return directory
