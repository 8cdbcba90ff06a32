"""An Overture Places file as a `PoiSource`."""

from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote

import polars as pl

from kg_build.build_report import BuildReport
from kg_build.duplicates import merge_duplicates
from kg_build.sources.base import (
    NEIGHBOURHOODS,
    SOURCE_POIS,
    Geography,
    SourceData,
    describe_rows,
)
from kg_build.sources.overture.categories import map_categories
from kg_build.sources.overture.parquet import read_place_batches
from kg_build.sources.provenance import OVERTURE, Source
from kg_core import licences
from kg_core.errors import InputError

# Most places are geocoded from an address, so two providers' points for one place differ more
# than two mappers' do.
DUPLICATE_METRES = 50

_IRI_PREFIX = "urn:overture:place:"
_LICENCES_BY_SPDX_ID = {
    "CDLA-Permissive-2.0": licences.CDLA_PERMISSIVE,
    "Apache-2.0": licences.APACHE,
    "CC0-1.0": licences.CC0,
    "ODbL-1.0": licences.ODBL,
}
# Files from before `sources.license` was added name only the provider.
_SPDX_IDS_BY_DATASET = {"foursquare": "Apache-2.0", "alltheplaces": "CC0-1.0"}
_LOCALITY_CELL_DEGREES = 0.005
_MIN_STREET_ADDRESSES = 3
_HOUSE_NUMBER = r"\d+[A-Za-z]?(?:[-/]\d+[A-Za-z]?)?"
_UNIT = r"(?i)\s+(?:#|(?:ste|suite|unit|apt|fl|floor|rm|room)\b|\d+\w\w (?:fl|floor)\b).*$"


class OvertureSource:
    """Places with a `confidence` below `min_confidence` are skipped."""

    def __init__(self, path: Path, min_confidence: float) -> None:
        self._path = path
        self._min_confidence = min_confidence

    def read_pois(self, report: BuildReport) -> SourceData:
        batches, providers = [], []
        for batch in read_place_batches(self._path):
            places = self._filter_places(batch, report)
            providers.append(places.group_by("datasets", "licences").agg(pl.col("date").max()))
            batches.append(_convert_to_pois(places))
        # Merging keeps the first record of each duplicate, which is the most certain.
        pois = pl.concat(batches).sort(-pl.col("confidence"), "id", nulls_last=True)
        del batches
        if pois.is_empty():
            raise InputError(
                f"{self._path} holds no open, named place with a confidence of at least "
                f"{self._min_confidence:g} (--min-confidence).{report.describe_skipped()}"
            )
        is_repeated = ~pl.col("id").is_first_distinct()
        report.add_issue("skipped", "repeated Overture id", describe_rows(pois.filter(is_repeated)))
        pois = merge_duplicates(pois.filter(~is_repeated), DUPLICATE_METRES, report).sort("id")
        # An address that few places share is usually a building's name or a typo.
        is_common_street = pl.len().over("street") >= _MIN_STREET_ADDRESSES
        pois = pois.with_columns(street=pl.when(is_common_street).then("street"))
        return SourceData(
            pois.select(SOURCE_POIS.names()),
            Geography(neighbourhoods=_sample_localities(pois)),
            _list_sources(pl.concat(providers)),
            site_metres=DUPLICATE_METRES,
        )

    def _filter_places(self, places: pl.DataFrame, report: BuildReport) -> pl.DataFrame:
        places = places.hstack(map_categories(places["lineage"])).with_columns(
            name=pl.concat_list("names", "brand_names").list.first(),
            is_valid_id=pl.col("id").str.contains(r"^[A-Za-z0-9._:-]{1,100}$").fill_null(False),
            id="overture/" + pl.col("id").fill_null(""),
        )
        for reason, is_skipped in {
            "Overture place with no name": pl.col("name").is_null(),
            "Overture place with no valid id": ~pl.col("is_valid_id"),
            "Overture place with no valid location": pl.col("lon").is_null(),
            "closed Overture place": pl.col("status") != "open",
            f"Overture place with a confidence below {self._min_confidence:g}": (
                pl.col("confidence") < self._min_confidence
            ),
            "Overture place that is a natural feature or a path": pl.col("category").is_null(),
        }.items():
            mask = places.select(is_skipped.fill_null(False)).to_series()
            skipped = places.select("id", pl.col("name").fill_null("")).filter(mask)
            report.add_issue("skipped", reason, describe_rows(skipped))
            places = places.filter(~mask)
        return places


def _convert_to_pois(places: pl.DataFrame) -> pl.DataFrame:
    street = (
        pl.col("address")
        .str.replace(_UNIT, "")
        .str.split(",")
        .list.eval(pl.element().str.strip_chars().filter(pl.element().str.contains(r"\p{L}{3}")))
        .list.last()
        .str.replace_all(rf"^(?:{_HOUSE_NUMBER}\s+)+|\s+{_HOUSE_NUMBER}$", "")
    )
    return places.with_columns(
        pl.lit(None, pl.String).alias(name) for name in ("branch", "level", "ref")
    ).select(
        *("id", "name", "names", "category", "kinds", "brand_names", "wikidata", "lon", "lat"),
        *("branch", "level", "ref", "confidence", "locality"),
        street=street,
        not_wikidata=pl.lit([], pl.List(pl.String)),
        origins=pl.concat_list(_IRI_PREFIX + pl.col("id").str.strip_prefix("overture/")),
    )


def _sample_localities(pois: pl.DataFrame) -> pl.DataFrame:
    """Return a point per grid cell, named by the locality that most of its addresses have."""
    cell = (pl.col("lon", "lat") // _LOCALITY_CELL_DEGREES).name.suffix("_cell")
    return (
        pois.drop_nulls("locality")
        .group_by(cell, name="locality")
        .agg(pl.col("lon", "lat").median(), pl.len())
        .sort("len", "name", "lon", "lat", descending=True)
        .unique(["lon_cell", "lat_cell"], keep="first", maintain_order=True)
        .filter(pl.col("len") >= _MIN_STREET_ADDRESSES)
        .with_columns(kind=pl.lit("quarter"))
        .select(NEIGHBOURHOODS.names())
    )


def _list_sources(providers: pl.DataFrame) -> list[Source]:
    """Return Overture, and one source for each other licence that its providers use."""
    datasets_by_spdx_id: dict[str, set[str]] = {}
    for datasets, spdx_ids in providers.select("datasets", "licences").iter_rows():
        for dataset, spdx_id in zip_longest(datasets or (), spdx_ids or ()):
            if dataset and (spdx_id := spdx_id or _SPDX_IDS_BY_DATASET.get(dataset.lower())):
                datasets_by_spdx_id.setdefault(spdx_id, set()).add(dataset)
    latest_date = providers["date"].str.to_date("%Y-%m-%d", strict=False).max()
    sources = [OVERTURE._replace(date=str(latest_date) if latest_date else None)]
    for spdx_id, dataset_names in sorted(datasets_by_spdx_id.items()):
        licence = _LICENCES_BY_SPDX_ID.get(spdx_id) or licences.Licence(
            spdx_id, f"https://spdx.org/licenses/{quote(spdx_id, safe='')}"
        )
        if licence.url != OVERTURE.licence:
            name = f"{' and '.join(sorted(dataset_names))} via Overture"
            source_id = f"{OVERTURE.id}-{spdx_id.lower()}"
            sources.append(
                Source(source_id, name, f"{name}, {licence.name}", OVERTURE.url, licence.url)
            )
    return sources
