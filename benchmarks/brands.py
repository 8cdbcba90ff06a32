"""Brand resolution with the `brand*` tags hidden, scored against each POI's `brand:wikidata`.

    python -m benchmarks.brands DATA

DATA contains `osm/*.osm.pbf` and `brand-index/`. Precision and recall are over the named POIs that
have the tag, since the others have no label. A prediction is correct if it is the tagged item,
after the index's own replacements.
"""

import sys
from collections import Counter
from collections.abc import Collection
from datetime import date
from pathlib import Path

import polars as pl

from kg_build.brands.locations import locate_pois
from kg_build.brands.name_keys import is_wikidata_id
from kg_build.brands.nsi_index import BrandIndex
from kg_build.brands.resolver import MATCHERS, build_poi_records, resolve_brands
from kg_build.build_report import BuildReport
from kg_build.sources.osm import geography
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.pois import extract_pois, list_element_keys

TUNING_EXTRACTS = ("macau", "manhattan", "monaco", "moscow", "newport", "tokyo")
MACHINE_KINDS = [
    f"amenity/{kind}"
    for kind in (
        "bicycle_rental",
        "charging_station",
        "parcel_locker",
        "vending_machine",
        "atm",
        "car_sharing",
    )
]


def read_named_pois(path: Path) -> tuple[pl.DataFrame, Collection[str]]:
    """Return the extract's named POIs and its local words."""
    extract = Extract(path)
    elements = extract.tagged([*list_element_keys(), *geography.KEYS])
    pois, _ = extract_pois(extract, elements, BuildReport(), date.today())
    pois = pois.filter(pl.col("names").list.len() > 0)
    return pois, geography.extract_geography(extract, elements).local_words(pois)


def count_outcomes(
    pois: pl.DataFrame, local_words: Collection[str], index_directory: Path
) -> dict[str, Counter[str]]:
    """Return each matcher's counts of `correct`, `incorrect` and `missed` tagged POIs."""
    locations = locate_pois(pois)
    index = BrandIndex(index_directory, locations)
    untagged_pois = [
        poi._replace(brand_names=[], wikidata=None, not_wikidata=[])
        for poi in build_poi_records(pois, locations)
    ]
    is_machine = pl.col("kinds").list.first().is_in(MACHINE_KINDS).fill_null(False)
    labels = pois.filter(~is_machine).select("id", "wikidata").drop_nulls().rows()
    counts: dict[str, Counter[str]] = {matcher: Counter() for matcher in MATCHERS}
    for matcher in MATCHERS:
        matches = resolve_brands(untagged_pois, index, local_words, matcher=matcher).matches
        for poi_id, item in labels:
            if poi_id not in matches or not is_wikidata_id(matches[poi_id].brand):
                counts[matcher]["missed"] += 1
            elif matches[poi_id].brand == index.replacements.get(item, item):
                counts[matcher]["correct"] += 1
            else:
                counts[matcher]["incorrect"] += 1
    return counts


def compute_precision_recall(counts: Counter[str]) -> tuple[float, float]:
    correct_count = counts["correct"]
    return correct_count / (correct_count + counts["incorrect"]), correct_count / counts.total()


def main(data_directory: Path) -> None:
    rows = {
        path.name.removesuffix(".osm.pbf"): count_outcomes(
            *read_named_pois(path), data_directory / "brand-index"
        )
        for path in sorted((data_directory / "osm").glob("*.osm.pbf"))
    }
    tuning_names = [name for name in rows if name.startswith(TUNING_EXTRACTS)]
    pools = {"Tuned on": tuning_names, "Held out": rows.keys() - tuning_names, "All": list(rows)}
    for title, names in filter(lambda pool: pool[1], pools.items()):
        rows[f"**{title}**"] = {
            matcher: sum((rows[name][matcher] for name in names), Counter()) for matcher in MATCHERS
        }
    print("| Extract | Tagged POIs | Default | The paper's matcher |\n|---|--:|---|---|")
    for name, counts in rows.items():
        cells = ("{:.3f} / {:.3f}".format(*compute_precision_recall(counts[m])) for m in MATCHERS)
        print(f"| {name} | {counts[MATCHERS[0]].total():,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
