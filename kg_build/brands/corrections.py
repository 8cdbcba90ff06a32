"""The user's brand corrections, which take precedence over every other method."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kg_build.brands.matcher import PoiRecord
from kg_build.build_report import BuildReport
from kg_build.readers.tables import LINE, read_table, reject_rows
from kg_core.errors import InputError
from kg_core.names import normalize_name

_COLUMNS = {
    "name": ["name", "poi", "poi name"],
    "osm_id": ["osm_id", "id", "osm"],
    "brand": ["brand", "chain"],
    "wikidata": ["wikidata", "brand:wikidata", "qid"],
}


class Correction(NamedTuple):
    """Applies to the element `osm_id`, or else to every POI of `name`. A null `brand` clears it."""

    name: str | None
    osm_id: str | None
    brand: str | None
    wikidata: str | None
    line: int


def read_corrections(path: Path, encoding: str | None = None) -> list[Correction]:
    rows = read_table(path, _COLUMNS, optional=("name", "osm_id", "wikidata"), encoding=encoding)
    raw_rows = rows.with_columns(pl.col(pl.String).str.strip_chars())
    rows = raw_rows.with_columns(
        pl.col("osm_id").str.to_lowercase().str.extract(r"((?:node|way|relation)/-?\d+)$"),
        pl.col("wikidata").str.to_uppercase().str.extract(r"(?:^|/)(Q[1-9]\d{0,11})$"),
    )
    for column, example in (("osm_id", "node/123"), ("wikidata", "Q37158")):
        is_invalid = rows[column].is_null() & raw_rows[column].is_not_null()
        reject_rows(path, raw_rows, is_invalid, column, f"{column} must be an id such as {example}")
    lacks_target = rows["name"].is_null() & rows["osm_id"].is_null()
    reject_rows(path, rows, lacks_target, "name", "a name or an osm_id must be given")
    lacks_brand = rows["brand"].is_null() & rows["wikidata"].is_not_null()
    reject_rows(path, rows, lacks_brand, "brand", "a brand must be given with its Wikidata item")
    corrections: dict[str, Correction] = {}
    for row in rows.select(*_COLUMNS, LINE).iter_rows():
        correction = Correction(*row)
        earlier = corrections.setdefault(_get_target(correction), correction)
        if (earlier.brand, earlier.wikidata) != (correction.brand, correction.wikidata):
            raise InputError(
                f"{path}: lines {earlier.line} and {correction.line} disagree. Keep one."
            )
    return list(corrections.values())


def match_corrections(
    corrections: Sequence[Correction],
    pois: Sequence[PoiRecord],
    origins: pl.Series,
    report: BuildReport,
) -> dict[str, Correction]:
    """Return the correction of each POI that has one, by POI id. An id wins over a name."""
    if not corrections:
        return {}
    by_target = {_get_target(correction): correction for correction in corrections}
    by_poi = {}
    for poi, urls in zip(pois, origins.to_list(), strict=True):
        element_ids = ["/".join(url.split("/")[-2:]) for url in urls]
        targets = [*element_ids, *map(normalize_name, (poi.name, *poi.names, *poi.brand_names))]
        if correction := next(filter(None, map(by_target.get, targets)), None):
            by_poi[poi.id] = correction
    unused = sorted(set(corrections) - set(by_poi.values()), key=lambda row: row.line)
    report.add_issue(
        "skipped",
        "correction that matches no POI",
        (f"line {row.line} ({row.osm_id or row.name})" for row in unused),
    )
    return by_poi


def _get_target(correction: Correction) -> str:
    return correction.osm_id or normalize_name(correction.name or "")
