"""The benchmark's metrics for predictions that another tool made."""

import logging
import os
import time
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from kg_core.array_types import IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.tabular import RecordList
from kg_core.triples import list_entity_labels
from kg_models.evaluation.metrics import measure_predictions
from kg_models.evaluation.results import BenchmarkResult, summarize_runs
from kg_models.evaluation.run_cache import Run
from kg_models.evaluation.splits import (
    find_protocol,
    split_for_test,
    split_for_validation,
)
from kg_services.split_export import read_shareable_city
from kg_services.store import Store

_COLUMNS = {"brand": ("brand", "brand_id"), "region_id": ("region_id",), "score": ("score",)}

log = logging.getLogger("sitekg")


def evaluate(
    store: Store,
    predictions: str | os.PathLike[str],
    city: str,
    protocol: str,
    seed: int = 0,
    as_of: date | None = None,
    *,
    validation: bool = False,
    include_private: bool = False,
) -> RecordList[BenchmarkResult]:
    """Measure a file with the columns `brand`, `region_id` and `score` on an exported split.

    `protocol`, `seed`, `as_of` and `include_private` must be those of the export. A pair that the
    file omits is not retrieved. With `validation`, the answers are the validation sites.
    """
    start_time = time.perf_counter()
    path, protocol = Path(predictions), find_protocol(protocol)
    tables = read_shareable_city(store, city, as_of, include_private)
    split = (split_for_validation if validation else split_for_test)(tables, protocol, seed)
    score_ranks = _read_score_ranks(path, tables)
    missing_count = int((score_ranks[split.brands].count_nonzero(axis=1) == 0).sum())
    if missing_count:
        log.warning(
            "%s has no row for %d of the %d brands with held-out sites. Each counts as recall 0.",
            *(path, missing_count, len(split.brands)),
        )
    recall, ndcg = measure_predictions(score_ranks, split)
    seconds = time.perf_counter() - start_time
    run = Run(split.brands.tolist(), recall.tolist(), ndcg.tolist(), seconds, {})
    result = summarize_runs(tables, protocol, path.name, [run], None, [])
    return RecordList(BenchmarkResult, [result])


def _read_score_ranks(path: Path, city: City) -> sparse.csr_array:
    """Return (brands, regions) dense ranks of the scores, from 1 for the lowest. 0 is no score."""
    from kg_build.readers.tables import read_table, reject_rows

    rows = read_table(path, _COLUMNS)
    if rows.is_empty():
        raise InputError(f"{path} has no predictions below its header.")
    names = city.brands["name"]
    # A CSV export puts an apostrophe before a name that a spreadsheet would evaluate.
    brand_keys = [list_entity_labels(city, "brand"), names, city.brands["id"], "'" + names]
    brands = _find_rows(rows["brand"], brand_keys)
    rule = f"`brand` must be the name, id or label of a brand of {city.id}"
    reject_rows(path, rows, pl.Series(brands < 0), "brand", rule)
    regions = _find_rows(
        rows["region_id"], [list_entity_labels(city, "region"), city.regions["id"]]
    )
    rule = f"`region_id` must be the id or label of a region of {city.id}"
    reject_rows(path, rows, pl.Series(regions < 0), "region_id", rule)
    is_repeated = ~pl.Series(brands * city.regions.height + regions).is_first_distinct()
    reject_rows(path, rows, is_repeated, "region_id", "`region_id` must not repeat for one brand")
    scores = rows["score"].str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    reject_rows(path, rows, scores.is_nan().fill_null(True), "score", "`score` must be a number")
    # Recommenders mask a candidate with a score of -inf.
    ranks = np.where(scores.to_numpy() == -np.inf, 0, scores.rank("dense").to_numpy())
    return sparse.csr_array(
        (ranks.astype(np.float64), (brands, regions)),
        shape=(city.brands.height, city.regions.height),
    )


def _find_rows(values: pl.Series, key_columns: list[pl.Series]) -> IntArray:
    """Return each value's row in the first of `key_columns` that has it, or -1."""
    rows = {key: row for keys in reversed(key_columns) for row, key in enumerate(keys)}
    matches = values.replace_strict(rows, default=None, return_dtype=pl.Int64)
    stripped_matches = values.str.strip_chars().replace_strict(
        rows, default=-1, return_dtype=pl.Int64
    )
    return matches.fill_null(stripped_matches).to_numpy()
