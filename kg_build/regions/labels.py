"""Readable, unique names for grid cells and numbered tracts."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from kg_build.regions.outlines import Outlines
from kg_build.sources.base import Geography
from kg_build.sources.osm.tag_rules import load_tag_settings
from kg_core.array_types import Float64Array
from kg_core.spatial.projection import LocalProjection
from kg_core.spatial.spatial_join import build_points

_NUMBERED_NAME = re.compile(
    r"(census|tract|block|group|district|ward|zone|sector|region|area|cell|zip|relation|way|"
    r"[^\W\d_]{1,3}(?=[\W_]?\d)|[\W\d_])*+[a-z]?",
    re.IGNORECASE,
)
_LANDMARK_CATEGORIES = (
    *("station", "shopping_mall", "university", "hospital", "park", "museum", "school"),
)
# An address on a street weighs as much as this length of it.
_ADDRESS_METRES = 40
_MAX_NEAREST_METRES = 1500
_NEIGHBOURHOOD_CANDIDATES = 8
_MAX_ALTERNATIVES = 3
# Tracts are bounded by streets, so their corners may be digitised this far from the junctions.
_JUNCTION_TOLERANCE_DEGREES = 0.0002


def label_outlines(
    outlines: Outlines,
    geography: Geography,
    pois: pl.DataFrame,
    poi_outline_ids: pl.Series,
    by_street: bool = True,
) -> pl.DataFrame:
    """Return `outlines.table` with names that are unique, ignoring case.

    A label is the main street, a junction or a landmark, and then the neighbourhood. A numbered or
    repeated name gains its label in brackets. Without `by_street`, which suits large areas, the
    label is the neighbourhood alone if that is unique.
    """
    names = outlines.table["name"].to_list()
    name_counts = Counter(name.casefold() for name in names if name)
    rows = [
        row
        for row, name in enumerate(names)
        if not name
        or name_counts[name.casefold()] > 1
        or (len(name) > 1 and _NUMBERED_NAME.fullmatch(name))
        or name.isdigit()
    ]
    if not rows:
        return outlines.table
    unnamed = outlines.select_rows(rows)
    pois = pois.with_columns(outline=poi_outline_ids).drop_nulls("outline")
    candidates = _list_candidates(unnamed, geography, pois, by_street)
    labels = _choose_unique_names(unnamed.table, candidates, name_counts)
    return outlines.table.with_columns(outlines.table["name"].clone().scatter(rows, labels))


def _list_candidates(
    outlines: Outlines, geography: Geography, pois: pl.DataFrame, by_street: bool
) -> list[list[str]]:
    """Return each outline's possible labels, from the shortest to the most specific."""
    ids = outlines.table["id"]
    projection = LocalProjection.from_geometries(outlines.shapes)
    centres = shapely.get_coordinates(shapely.point_on_surface(outlines.shapes))
    if not by_street:
        # A large area is identified by where its POIs are, and its centre may be in the water.
        medians = pois.group_by(id="outline").agg(pl.col("lon", "lat").median())
        medians = ids.to_frame().join(medians, on="id", how="left", maintain_order="left")
        centres = np.where(
            medians["lon", "lat"].to_numpy() < np.inf, medians["lon", "lat"], centres
        )
    centre_xy = projection.to_metres(centres)
    street_weights = _compute_street_weights(outlines, geography.streets, pois)
    streets = _group_names(street_weights, 1)
    junctions = _group_names(
        _rank_junctions(outlines, geography.junctions, street_weights), _MAX_ALTERNATIVES
    )
    landmarks = _group_names(_rank_landmarks(pois), _MAX_ALTERNATIVES)
    features = pl.concat(table.select("name", "lon", "lat") for table in (geography.streets, pois))
    candidates = []
    for outline_id, neighbourhood, nearest_name in zip(
        ids,
        _find_neighbourhoods(geography.neighbourhoods, centre_xy, projection),
        _find_nearest_names(features, centre_xy, projection),
        strict=True,
    ):
        street = streets.get(outline_id, [])
        labels = [*street, *junctions.get(outline_id, [])]
        labels += [
            " ".join([*street, "near", landmark])
            for landmark in landmarks.get(outline_id, [nearest_name])
            if landmark and landmark not in street
        ]
        if neighbourhood:
            short_labels = [] if by_street and labels else [neighbourhood]
            labels = [*short_labels, *(f"{label}, {neighbourhood}" for label in labels)]
        candidates.append(labels)
    return candidates


def _choose_unique_names(
    table: pl.DataFrame, candidates: Sequence[list[str]], name_counts: Counter[str]
) -> list[str]:
    """Return the first unused name of each row. `name_counts` counts the case-folded given names."""
    first_label_counts = Counter(labels[0] for labels in candidates if labels)
    used_names = {name for name, count in name_counts.items() if count == 1}
    suffixes: Counter[str] = Counter()
    names = []
    for outline_id, given_name, labels in zip(table["id"], table["name"], candidates, strict=True):
        if given_name and name_counts[given_name.casefold()] == 1:
            used_names.remove(given_name.casefold())
        elif len(labels) > 1 and first_label_counts[labels[0]] > 1:
            labels = labels[1:]  # A street that crosses several cells identifies none of them.
        options = [
            f"{given_name} ({label})" if given_name else label[0].upper() + label[1:]
            for label in labels
        ] or [given_name or f"Cell {outline_id}"]
        name = next(
            (option for option in options if option.casefold() not in used_names), options[0]
        )
        while name.casefold() in used_names:
            suffixes[options[0]] += 1
            name = f"{options[0]} #{suffixes[options[0]] + 1}"
        used_names.add(name.casefold())
        names.append(name)
    return names


def _compute_street_weights(
    outlines: Outlines, streets: pl.DataFrame, pois: pl.DataFrame
) -> pl.DataFrame:
    """Return the `weight` of each street in each outline, by length, class and addresses."""
    class_weight = pl.col("kind").replace_strict(load_tag_settings().streets, default=1.0)
    lengths = streets.select(
        "name",
        outline=outlines.locate_points(build_points(streets)),
        weight=pl.col("metres") * class_weight,
    )
    addresses = pois.select(name="street", outline="outline", weight=pl.lit(float(_ADDRESS_METRES)))
    return (
        pl.concat([lengths, addresses], how="vertical_relaxed")
        .drop_nulls()
        .group_by("outline", "name")
        .agg(pl.col("weight").sum().round(3))
        .sort("weight", "name", descending=[True, False])
    )


def _rank_junctions(
    outlines: Outlines, junctions: pl.DataFrame, street_weights: pl.DataFrame
) -> pl.DataFrame:
    """Return the junctions in each outline, named `A & B`, those of its main streets first."""
    outline_rows, junction_rows = shapely.STRtree(build_points(junctions)).query(
        outlines.shapes, "dwithin", _JUNCTION_TOLERANCE_DEGREES
    )
    street_ranks = street_weights.drop("weight").with_row_index("rank")
    return (
        junctions[junction_rows]
        .select("a", "b", outline=outlines.table["id"].gather(outline_rows))
        .unique()
        .join(street_ranks.rename({"name": "a"}), on=["outline", "a"])
        .join(street_ranks.rename({"name": "b"}), on=["outline", "b"], suffix="_b")
        .filter(pl.col("rank") < pl.col("rank_b"))
        .sort("rank", "rank_b")
        .select("outline", name=pl.format("{} & {}", "a", "b"))
    )


def _rank_landmarks(pois: pl.DataFrame) -> pl.DataFrame:
    """Return the POIs by their category's prominence, and then with unbranded ones first."""
    ranks = {category: rank for rank, category in enumerate(_LANDMARK_CATEGORIES)}
    return pois.select(
        "outline",
        "name",
        rank=pl.col("category").replace_strict(ranks, default=len(ranks)),
        is_branded=pl.col("brand_names").list.len() > 0,
    ).sort("rank", "is_branded", maintain_order=True)


def _group_names(table: pl.DataFrame, limit: int) -> dict[str, list[str]]:
    """Return the first `limit` values of `name` for each `outline`."""
    return dict(table.group_by("outline").agg(pl.col("name").head(limit)).iter_rows())


def _find_neighbourhoods(
    neighbourhoods: pl.DataFrame, xy: Float64Array, projection: LocalProjection
) -> list[str | None]:
    """Return the neighbourhood that is nearest to each point, relative to its radius."""
    radii_by_kind = load_tag_settings().neighbourhoods
    neighbourhoods = neighbourhoods.filter(pl.col("kind").is_in(list(radii_by_kind)))
    if neighbourhoods.is_empty():
        return [None] * len(xy)
    tree = KDTree(projection.to_metres(neighbourhoods.select("lon", "lat").to_numpy()))
    neighbour_count = min(_NEIGHBOURHOOD_CANDIDATES, neighbourhoods.height)
    metres, rows = tree.query(xy, list(range(1, neighbour_count + 1)))
    radii = neighbourhoods["kind"].replace_strict(radii_by_kind).to_numpy()[rows]
    # The square root favours a small neighbourhood nearby over a large one farther away.
    costs = np.where(metres <= radii, metres / np.sqrt(radii), np.inf)
    names = neighbourhoods["name"].gather(rows[np.arange(len(rows)), costs.argmin(axis=1)])
    return [
        name if cost < np.inf else None for name, cost in zip(names, costs.min(axis=1), strict=True)
    ]


def _find_nearest_names(
    features: pl.DataFrame, xy: Float64Array, projection: LocalProjection
) -> list[str | None]:
    feature_xy = projection.to_metres(features.select("lon", "lat").to_numpy())
    distances, rows = KDTree(feature_xy, balanced_tree=False).query(xy)
    return [
        name if distance <= _MAX_NEAREST_METRES else None
        for name, distance in zip(features["name"].gather(rows), distances, strict=True)
    ]
