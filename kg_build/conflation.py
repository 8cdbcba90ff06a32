"""Merging the POIs that two sources both have. The earlier source's attributes take precedence."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from kg_build.build_report import BuildReport
from kg_build.duplicates import map_distinct, merge_pairs
from kg_build.sources.osm.tag_rules import load_tag_settings
from kg_core.array_types import IntArray
from kg_core.names import split_words
from kg_core.spatial.point_matching import find_close_pairs, match_points
from kg_core.spatial.projection import LocalProjection
from kg_core.taxonomy import load_taxonomy

SAME_CATEGORY_METRES = 150
SIMILAR_METRES = 75

_MIN_PREFIX_BYTES = 3
_MAX_PREFIX_WORDS = 4
_REASON = "place that two sources have"


def conflate_sources(tables: Sequence[pl.DataFrame], report: BuildReport) -> pl.DataFrame:
    """Concatenate `SOURCE_POIS` tables, and merge nearby POIs of different tables by name.

    Adds `source_indices`, the indices of the tables that have each POI.
    """
    pois = pl.concat(
        table.with_columns(source_indices=pl.lit([index], pl.List(pl.UInt8)))
        for index, table in enumerate(tables)
    )
    if len(tables) == 1:
        return pois
    full_names, prefixes = _list_name_keys(pois)
    category = pl.col("category")
    # Sources often disagree on a category, but a machine must not absorb the shop of its name.
    machines = [name for name in load_tag_settings().minor if name != "unspecified_shop"]
    is_machine = category.is_in(machines)
    broad_category = pl.when(is_machine).then(category).otherwise(_get_broad_category(category))
    # A prefix on either side matches only a full name on the other.
    prefix_group = pl.struct(broad_category, side=pl.col("is_prefix") ^ pl.col("is_left"))
    rounds = [
        (full_names, category, SAME_CATEGORY_METRES),
        (full_names, is_machine, SIMILAR_METRES),
        (pl.concat([full_names, prefixes]), prefix_group, SIMILAR_METRES),
    ]
    return _merge_matches(pois, rounds, report)


def conflate_brand_sites(
    pois: pl.DataFrame, site_metres: Sequence[float], report: BuildReport
) -> pl.DataFrame:
    """Merge nearby sites of one brand that have different names.

    `site_metres` has each source's `SourceData.site_metres`.
    """
    brands = pois.select("id", "category", key="brand").drop_nulls()
    rounds = [
        (brands, pl.col("category"), SAME_CATEGORY_METRES),
        (brands, _get_broad_category(pl.col("category")), SIMILAR_METRES),
    ]
    pois = _merge_matches(pois, rounds, report)
    for source_index, radius in enumerate(site_metres):
        if radius:
            pairs = _find_repeated_sites(pois, source_index, radius)
            pois = merge_pairs(pois, *pairs, "site listed under more than one name", report)
    return pois


def _find_repeated_sites(
    pois: pl.DataFrame, source_index: int, radius: float
) -> tuple[IntArray, IntArray]:
    """Return the row pairs of one source with one brand and category, within `radius` metres."""
    source_indices = pl.col("source_indices").list
    sites = (
        pois.with_row_index("row")
        .filter(pl.col("brand").is_not_null(), source_indices.contains(source_index))
        .select(
            *("row", "lon", "lat"),
            key=pl.struct("brand", "category").rank("dense").cast(pl.Int64),
            is_confirmed=source_indices.len() > 1,
        )
    )
    rows = sites["row"].to_numpy()
    if not len(rows):
        return rows, rows
    lon_lat = sites.select("lon", "lat").to_numpy()
    xy = LocalProjection(lon_lat).to_metres(lon_lat)
    left, right = find_close_pairs(xy, sites["key"].to_numpy(), radius)
    # Two sites that another source also lists separately are distinct.
    is_confirmed = sites["is_confirmed"].to_numpy()
    is_repeat = ~(is_confirmed[left] & is_confirmed[right])
    return rows[left[is_repeat]], rows[right[is_repeat]]


def _merge_matches(
    pois: pl.DataFrame, rounds: Iterable[tuple[pl.DataFrame, pl.Expr, float]], report: BuildReport
) -> pl.DataFrame:
    """Match each source one to one with the earlier sources, in order of `rounds`.

    A round is a table with an `id` and a `key` per row, an expression over that table and
    `is_left` that must also be equal, and a radius in metres.
    """
    source_indices = pl.col("source_indices").list
    for keys, group, radius in rounds:
        for source_index in range(1, pois.select(source_indices.max().max()).item() + 1):
            candidates = (
                pois.with_row_index("row")
                .select(
                    "row",
                    "id",
                    "lon",
                    "lat",
                    is_left=source_indices.max() < source_index,
                    is_right=source_indices.min() == source_index,
                )
                .join(keys, on="id")
                .with_columns(group=group)
            )
            pois = merge_pairs(pois, *_match_candidates(candidates, radius), _REASON, report)
    return pois


def _match_candidates(candidates: pl.DataFrame, radius: float) -> tuple[IntArray, IntArray]:
    """Return the `row` of each matched left and right candidate."""
    key_columns = ("key", "group")
    candidates = candidates.filter(
        pl.col("is_left").any().over(key_columns), pl.col("is_right").any().over(key_columns)
    ).with_columns(key=pl.struct(key_columns).rank("dense"))
    if candidates.is_empty():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    projection = LocalProjection(candidates.select("lon", "lat").to_numpy())
    left, right = (
        candidates.filter(side)
        .group_by("row", "lon", "lat")
        .agg(pl.col("key").unique())
        .sort("row")
        for side in ("is_left", "is_right")
    )
    matches = match_points(
        projection.to_metres(left.select("lon", "lat").to_numpy()),
        projection.to_metres(right.select("lon", "lat").to_numpy()),
        radius,
        left["key"].to_list(),
        right["key"].to_list(),
    )
    return left["row"].to_numpy()[matches.left], right["row"].to_numpy()[matches.right]


def _get_broad_category(category: pl.Expr) -> pl.Expr:
    parents = {item.id: item.parent for item in load_taxonomy()}
    return category.replace_strict(parents).replace_strict(parents)


def _list_name_keys(pois: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per normalized name or Wikidata item, and a row per prefix of a name's words."""
    names = pois.select("id", "category", name=pl.concat_list("names", "brand_names"))
    names = names.explode("name").drop_nulls()
    names = names.with_columns(map_distinct(names["name"], _join_words))
    full_names = pl.concat(
        [
            names.select("id", "category", key=pl.col("name").str.replace_all(" ", "")),
            pois.select("id", "category", key="wikidata").drop_nulls(),
        ]
    )
    words = pl.col("name").str.split(" ")
    prefixes = pl.concat(
        names.filter(words.list.len() > word_count).select(
            "id", "category", key=words.list.head(word_count).list.join("")
        )
        for word_count in range(1, _MAX_PREFIX_WORDS + 1)
    ).filter(pl.col("key").str.len_bytes() >= _MIN_PREFIX_BYTES)
    return full_names.with_columns(is_prefix=False), prefixes.with_columns(is_prefix=True)


def _join_words(name: str) -> str:
    return " ".join(split_words(name)).removeprefix("the ") or name
