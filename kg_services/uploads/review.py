"""What a staged dataset would change, as counts, rows and points for a map."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl
import shapely

from kg_services.dataset_staging import StagedDataset
from kg_services.user_data import DatasetSummary

MAX_LISTED_ROWS = 200
MAX_MAPPED_POINTS = 20_000

_STORE_OUTCOMES = ("matched", "new", "closed", "repeated", "outside", "unreadable", "missing")


@dataclass(frozen=True)
class Outcome:
    """`rows` are the first of `count` match rows. `points` are `(label, lon, lat)`."""

    outcome: str
    count: int
    rows: list[dict[str, Any]]
    points: list[tuple[str, float, float]]


@dataclass(frozen=True)
class Review:
    """A store list has `outcomes`. Region data has `values`: each measure's value in each region."""

    summary: DatasetSummary
    outcomes: list[Outcome] = field(default_factory=list)
    brands: list[str] = field(default_factory=list)
    """The brands of the open stores, most frequent first."""
    values: dict[str, list[float | None]] = field(default_factory=dict)
    bounds: list[list[float]] = field(default_factory=list)
    """The south-west and north-east corners of the regions, with `values`."""


def build_store_review(
    summary: DatasetSummary, matches: pl.DataFrame, addresses: pl.DataFrame
) -> Review:
    """A mapped store that the list lacks is "missing", whether or not it counts as closed."""
    is_missing = pl.col("line").is_null()
    matches = matches.join(addresses, "line", "left", maintain_order="left").with_columns(
        outcome=pl.when(is_missing).then(pl.lit("missing")).otherwise("outcome"),
        name=pl.coalesce("name", "brand", pl.lit("")),
    )
    outcomes = []
    for outcome in _STORE_OUTCOMES:
        rows = matches.filter(outcome=outcome)
        points = rows.select("name", "lon", "lat").drop_nulls().head(MAX_MAPPED_POINTS)
        outcomes.append(
            Outcome(outcome, rows.height, rows.head(MAX_LISTED_ROWS).to_dicts(), points.rows())
        )
    brands = matches.filter(pl.col("outcome").is_in(["matched", "new"]))["brand"].drop_nulls()
    counts = brands.value_counts().sort("count", "brand", descending=[True, False])
    return Review(summary, outcomes, counts["brand"].to_list())


def build_region_review(summary: DatasetSummary, staged: StagedDataset, names: list[str]) -> Review:
    """`names` are the dataset's measures. Values are in the order of the city's regions."""
    city = staged.merged.city
    values = {
        name: city.regions.select(region="id")
        .join(city.measures.filter(name=name), "region", "left", maintain_order="left")["value"]
        .to_list()
        for name in names
    }
    bounds = shapely.total_bounds(city.geometry.outlines).reshape(2, 2).tolist()
    return Review(summary, values=values, bounds=bounds)
