"""What a merge of a store list did, in sentences for the user to review."""

from collections import Counter

import numpy as np
import polars as pl

from kg_build.brands.rules import get_lineage
from kg_build.readers.messages import format_lines, format_list
from kg_build.user_data.store_lists import CONTEXT_NOTE, SWAPPED_NOTE, UNKNOWN_CATEGORY
from kg_build.user_data.store_tables import DEFAULT_MATCH_METRES
from kg_core.city import City
from kg_core.spatial.point_matching import match_points

SAME_SITE_METRES = 40
"""A new brand's store this near a known brand's site stands on it."""


def describe_merge(
    before: City, after: City, name: str, rows: pl.DataFrame, matches: pl.DataFrame
) -> list[str]:
    """`before` is the city without user data, and `matches` the `MATCH_ROWS` of the dataset `name`."""
    outcome, note = pl.col("outcome"), pl.col("note")
    notes = []
    for condition, template in (
        (note == SWAPPED_NOTE, "Latitude and longitude look swapped on {}. They were left out."),
        (
            note == CONTEXT_NOTE,
            "Outside every region, but near enough to count for distances and cannibalisation: {}.",
        ),
        ((outcome == "outside") & note.is_null(), "Outside every region, and left out: {}."),
        (outcome == "closed", "Closed, and not counted as stores: {}."),
        (outcome == "repeated", "Repeats of a store in another row, counted once: {}."),
    ):
        if lines := matches.filter(condition)["line"].drop_nulls().to_list():
            notes.append(template.format(format_lines(lines)))
    matched = matches.filter(outcome == "matched")
    if matched.height:
        notes.append(
            "Matched stores have a mapped one of the same brand or name within "
            f"{matched['distance_metres'].to_numpy().max():,} m."
        )
    coarse = rows.filter(pl.col("precision_metres") > DEFAULT_MATCH_METRES)
    if lines := coarse.join(matches.filter(outcome == "new"), on="line", how="semi")[
        "line"
    ].to_list():
        notes.append(
            f"Coordinates have too few decimals to place a store exactly: {format_lines(lines)}."
        )
    if removed_count := matches.filter(outcome == "closed")["poi"].count():
        notes.append(f"Mapped stores removed as closed: {removed_count:,}.")
    if unlisted_count := (matches["outcome"] == "unlisted").sum():
        notes.append(
            f"Mapped stores of these brands that the list lacks: {unlisted_count:,}. They stay, unless "
            "--complete says that the list is the whole chain. --matches lists them."
        )
    own_ids = after.own_stores.filter(dataset=name)["poi"].implode()
    stores = after.pois.filter(pl.col("id").is_in(own_ids))
    notes += _describe_brands(before, after, stores)
    if UNKNOWN_CATEGORY in stores["category"]:
        notes.append(
            "Some stores have no category, so they are nobody's competitors. Give --category."
        )
    return notes


def _describe_brands(before: City, after: City, stores: pl.DataFrame) -> list[str]:
    names = dict(after.brands.select("id", "name").iter_rows())
    counts = Counter(stores["brand"].drop_nulls())
    known_ids = set(before.brands["id"])
    new_sites = stores.filter(pl.col("brand").is_not_null(), ~pl.col("brand").is_in(known_ids))
    hosts = _count_host_brands(before, new_sites)
    broad_categories = {
        brand: get_lineage(category)[2] for brand, category in after.brands["id", "category"].rows()
    }
    known = [
        f"{names[brand]} ({count:,})" for brand, count in counts.most_common() if brand in known_ids
    ]
    new = []
    for brand, count in counts.most_common():
        if brand not in known_ids:
            shared = ", ".join(
                f"{host_count} on {names[host]} sites"
                for host, host_count in hosts.get(brand, Counter()).most_common(2)
                # One store beside a bank or a bicycle dock does not suggest a renamed chain.
                if broad_categories[host] == broad_categories[brand] or 2 * host_count > count
            )
            new.append(f"{names[brand]} ({count:,}{shared and f'; {shared}'})")
    return [
        *([f"Known brands: {format_list(known, 30)}."] if known else []),
        *([f"New brands: {format_list(new, len(new))}."] if new else []),
    ]


def _count_host_brands(city: City, new_sites: pl.DataFrame) -> dict[str, Counter[str]]:
    """Return, for each new brand, how many of its stores stand on a site of each known brand."""
    sites = city.pois.drop_nulls("brand")
    site_xy, store_xy = (
        np.asarray(city.geometry.to_km(table.select("lon", "lat").to_numpy()) * 1000, np.float64)
        for table in (sites, new_sites)
    )
    matches = match_points(
        store_xy, site_xy, SAME_SITE_METRES, [[0]] * len(store_xy), [[0]] * len(site_xy)
    )
    hosts: dict[str, Counter[str]] = {}
    for brand, host in zip(
        new_sites["brand"][matches.left], sites["brand"][matches.right], strict=True
    ):
        hosts.setdefault(brand, Counter())[host] += 1
    return hosts
