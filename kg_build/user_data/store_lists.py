"""A store list, merged into a city: each row matches a mapped store, or becomes a new POI."""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from kg_build.brands.rules import load_brand_rules, load_chain_categories
from kg_build.brands.store_names import resolve_store_brands
from kg_build.regions.partition import CONTEXT_METRES
from kg_build.user_data.store_tables import DEFAULT_MATCH_METRES
from kg_core.array_types import BoolArray, Float64Array, IntArray
from kg_core.city import City
from kg_core.names import normalize_name
from kg_core.relations import replace_pois
from kg_core.schemas import BRANDS, OWN_STORES, POIS, build_table
from kg_core.spatial.point_matching import match_points
from kg_core.spatial.spatial_join import build_points, locate_points, locate_points_across_gaps

UNKNOWN_CATEGORY = "unspecified_shop"
OWN_LIST_METHOD = "own list"
LARGE_STORE_MATCH_METRES = 300
"""The address of a supermarket or another large store can be this far from its mapped centroid."""
MAX_NEARER_POI_COUNT = 24
"""With more POIs nearer than the mapped store, the gap is not one large lot but several blocks."""

MATCH_ROWS = pl.Schema(
    {
        "line": pl.Int64(),
        "outcome": pl.String(),
        "store_id": pl.String(),
        "name": pl.String(),
        "brand": pl.String(),
        "distance_metres": pl.Int64(),
        "poi": pl.String(),
        "poi_name": pl.String(),
        "region_id": pl.String(),
        "lon": pl.Float64(),
        "lat": pl.Float64(),
        "note": pl.String(),
    }
)
"""One row for each line, and one with a null `line` for each mapped store that the list lacks.

`outcome` is matched, new, closed, repeated or outside; for a mapped store, unlisted or closed.
`distance_metres` is to the matched POI, or else to the nearest mapped site of the brand.
"""

SWAPPED_NOTE = "latitude and longitude look swapped"
CONTEXT_NOTE = f"within {CONTEXT_METRES / 1000:g} km of the city, so kept as context"


def apply_store_list(city: City, name: str, rows: pl.DataFrame) -> tuple[City, pl.DataFrame]:
    """Return the city with the `STORE_ROWS` of the dataset `name`, and their `MATCH_ROWS`."""
    rows = _locate_rows(city, rows)
    is_used = pl.col("is_near") & pl.col("repeats_line").is_null()
    stores, new_brands = _assign_brands(city, rows.filter(is_used))
    stores = _match_pois(city, stores)

    is_open = ~pl.col("is_closed")
    is_listed_brand = pl.col("brand").is_in(stores["brand"].drop_nulls().implode())
    unlisted = city.pois.filter(is_listed_brand, pl.col("region").is_not_null()).join(
        pl.concat([stores.select("poi"), city.own_stores.select("poi")]),
        left_on="id",
        right_on="poi",
        how="anti",
        maintain_order="left",
    )
    is_complete = bool(rows["is_complete"].any())
    closed_ids = pl.concat(
        [
            stores.filter("is_closed")["poi"],
            unlisted["id"] if is_complete else unlisted["id"].clear(),
        ]
    )
    merged = _merge_stores(city, name, stores.filter(is_open), new_brands, closed_ids.drop_nulls())
    return merged, _build_match_rows(merged, rows, stores, unlisted, is_complete)


def _locate_rows(city: City, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `region`, `area`, `is_swapped`, and `is_near`: in the city or its context."""
    geometry, points = city.geometry, build_points(rows)
    region, mirrored_region = (
        locate_points_across_gaps(candidates, city.regions, geometry.outlines)
        for candidates in (points, build_points(rows.select(lon="lat", lat="lon")))
    )
    is_near: BoolArray = region.is_not_null().to_numpy().copy()
    outside_rows = np.flatnonzero(~is_near)
    outside_km = _project_points(city, rows[outside_rows]) / 1000
    near_rows, _ = shapely.STRtree(geometry.outlines_km).query_nearest(
        shapely.points(outside_km), CONTEXT_METRES / 1000, all_matches=False
    )
    is_near[outside_rows[near_rows]] = True
    is_swapped = region.is_null() & mirrored_region.is_not_null()
    return rows.with_columns(
        region=region,
        area=locate_points(points, city.areas, geometry.areas),
        is_swapped=is_swapped,
        is_near=pl.Series(is_near) & ~is_swapped,
    )


def _project_points(city: City, rows: pl.DataFrame) -> Float64Array:
    """Return `(rows, 2)` metres. A point that cannot be projected is placed far away."""
    km = city.geometry.to_km(rows.select("lon", "lat").to_numpy())
    return np.asarray(np.nan_to_num(km * 1000, nan=1e9, posinf=1e9, neginf=1e9), np.float64)


def _assign_brands(city: City, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows with a brand id, a `brand_name` and a category, and the new brands."""
    resolved = resolve_store_brands(city, rows)
    brand_categories = resolved["brand"].replace_strict(
        city.brands["id"], city.brands["category"], default=None, return_dtype=pl.String
    )
    stores = rows.with_columns(
        resolved["brand"],
        resolved["brand_name"],
        name=pl.coalesce("name", resolved["brand_name"], "brand"),
        category=pl.coalesce("category", brand_categories, pl.lit(UNKNOWN_CATEGORY)),
    )
    new_brands = stores.filter(resolved["is_new"], ~pl.col("is_closed")).unique(
        "brand", keep="first"
    )
    return stores, build_table(BRANDS, new_brands.select(id="brand", name="brand_name"))


def _match_pois(city: City, stores: pl.DataFrame) -> pl.DataFrame:
    """Add `poi`, `poi_name` and `distance_metres`. Open and precise rows choose first."""
    poi_xy, store_xy = (_project_points(city, table) for table in (city.pois, stores))
    store_keys = [
        {
            ("brand", brand),
            *(
                (namespace, normalize_name(label))
                for label in filter(None, labels)
                for namespace in ("name", _get_name_namespace(category))
            ),
        }
        for brand, category, *labels in stores["brand", "category", "name", "brand_name"].rows()
    ]
    listed_keys = set().union(*store_keys)
    poi_keys = [
        ("brand", brand) if brand else (_get_name_namespace(category), normalize_name(name or ""))
        for brand, category, name in city.pois.select("brand", "category", "name").iter_rows()
    ]
    is_available = np.array([key in listed_keys for key in poi_keys], bool)
    poi_rows, distances = np.full(stores.height, -1), np.full(stores.height, np.nan)
    poi_tree = KDTree(poi_xy)
    for radius, max_nearer_count, indices in _list_match_passes(stores):
        store_rows, candidate_rows = indices[poi_rows[indices] < 0], np.flatnonzero(is_available)
        matches = match_points(
            store_xy[store_rows],
            poi_xy[candidate_rows],
            radius,
            [store_keys[row] for row in store_rows],
            [[poi_keys[row]] for row in candidate_rows],
        )
        store_rows, candidate_rows = store_rows[matches.left], candidate_rows[matches.right]
        is_accepted = np.ones(len(store_rows), bool)
        if max_nearer_count is not None:
            limits = poi_tree.query(store_xy[store_rows], [max_nearer_count + 1])[0][:, 0]
            is_accepted = matches.distances <= limits + 1e-6
        poi_rows[store_rows[is_accepted]] = candidate_rows[is_accepted]
        distances[store_rows[is_accepted]] = matches.distances[is_accepted]
        is_available[candidate_rows[is_accepted]] = False
    site_rows = city.pois.with_row_index().group_by("brand").agg("index")
    new_rows = stores.with_row_index().filter(poi_rows < 0).group_by("brand").agg("index")
    for _, store_indices, site_indices in new_rows.join(site_rows, on="brand").iter_rows():
        distances[store_indices] = KDTree(poi_xy[site_indices]).query(store_xy[store_indices])[0]
    matched_pois = city.pois.select(
        pl.col("id", "name").gather(pl.Series(poi_rows).replace(-1, None))
    )
    return stores.with_columns(
        poi=matched_pois["id"],
        poi_name=matched_pois["name"],
        distance_metres=pl.Series(distances, nan_to_null=True).round().cast(pl.Int64),
    )


def _get_name_namespace(category: str) -> str:
    """Return a namespace that keeps a branch named "Union Square" from matching that park.

    Businesses share one. A park, station, mall or similar matches only a row of its own category.
    """
    is_business = (
        category in load_chain_categories() or category in load_brand_rules().unspecific_categories
    )
    return "name" if is_business else f"name of {category}"


def _list_match_passes(stores: pl.DataFrame) -> list[tuple[float, int | None, IntArray]]:
    """Return each pass's `(metres, max_nearer_count, rows of stores)`, in order of precedence."""
    indexed = stores.with_row_index()
    groups = indexed.group_by("is_closed", "match_metres").agg("index")
    large_stores = indexed.filter(
        ~pl.col("is_closed"),
        pl.col("brand").is_not_null(),
        pl.col("category").is_in(list(load_brand_rules().anchor_categories)),
        pl.col("match_metres") >= DEFAULT_MATCH_METRES,
    )
    return [
        *(
            (radius, None, np.array(indices))
            for _, radius, indices in groups.sort("is_closed", "match_metres").iter_rows()
        ),
        (LARGE_STORE_MATCH_METRES, MAX_NEARER_POI_COUNT, large_stores["index"].to_numpy()),
    ]


def _merge_stores(
    city: City, name: str, stores: pl.DataFrame, new_brands: pl.DataFrame, closed_ids: pl.Series
) -> City:
    pois = city.pois.filter(~pl.col("id").is_in(closed_ids.implode()))
    # The user knows the brand of a matched POI, even where its source did not.
    rebranded = (
        stores.select("brand", id="poi", matched_by=pl.lit(OWN_LIST_METHOD))
        .drop_nulls()
        .join(pois.filter(pl.col("brand").is_null()), on="id", how="semi")
    )
    stores = stores.with_columns(id=pl.coalesce("poi", pl.format("{}:{}", pl.lit(name), "line")))
    new_pois = stores.filter(pl.col("poi").is_null()).with_columns(
        order=pl.int_range(pl.len()) + city.pois["order"].to_numpy().max(initial=-1) + 1,
        matched_by=pl.when(pl.col("brand").is_not_null()).then(pl.lit(OWN_LIST_METHOD)),
    )
    own_stores = stores.select("line", "store_id", poi="id", dataset=pl.lit(name))
    city = replace(
        city,
        brands=build_table(BRANDS, pl.concat([city.brands, new_brands])),
        own_stores=pl.concat(
            [city.own_stores, own_stores.select(OWN_STORES.names()).cast(OWN_STORES)]
        ),
    )
    return replace_pois(
        city, pl.concat([pois.update(rebranded, on="id"), build_table(POIS, new_pois)])
    )


def _build_match_rows(
    city: City, rows: pl.DataFrame, stores: pl.DataFrame, unlisted: pl.DataFrame, is_complete: bool
) -> pl.DataFrame:
    resolved = stores.select("line", "brand_name", "poi", "poi_name", "distance_metres")
    is_outside, is_repeat = pl.col("region").is_null(), pl.col("repeats_line").is_not_null()
    has_poi = pl.col("poi").is_not_null()
    listed = rows.join(resolved, on="line", how="left", maintain_order="left").with_columns(
        brand=pl.coalesce("brand_name", "brand"),
        region_id="region",
        outcome=pl.when(~pl.col("is_near"))
        .then(pl.lit("outside"))
        .when(is_repeat)
        .then(pl.lit("repeated"))
        .when("is_closed")
        .then(pl.lit("closed"))
        .when(has_poi)
        .then(pl.lit("matched"))
        .when(is_outside)
        .then(pl.lit("outside"))
        .otherwise(pl.lit("new")),
        note=pl.when("is_swapped")
        .then(pl.lit(SWAPPED_NOTE))
        .when("is_near", is_repeat)
        .then(pl.format("the same store as line {}", "repeats_line"))
        .when("is_closed", has_poi)
        .then(pl.lit("the mapped store is removed"))
        .when("is_near", is_outside, ~pl.col("is_closed"), ~has_poi)
        .then(pl.lit(CONTEXT_NOTE)),
    )
    mapped = unlisted.with_columns(
        pl.col("brand").replace_strict(
            city.brands["id"], city.brands["name"], return_dtype=pl.String
        ),
        poi="id",
        poi_name="name",
        region_id="region",
        outcome=pl.lit("closed" if is_complete else "unlisted"),
        note=pl.lit("mapped, but not in the list"),
    )
    return pl.concat(
        [pl.DataFrame(schema=MATCH_ROWS), listed, mapped], how="diagonal_relaxed"
    ).select(MATCH_ROWS.names())
