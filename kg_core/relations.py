"""Relations derived from a city's tables."""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.schemas import (
    BRANDS,
    LINKS,
    build_table,
    compute_group_modes,
    get_row_indices,
    make_symmetric,
)
from kg_core.spatial.projection import WGS84, LocalProjection

NEAR_METRES = 500
SIMILAR_PERCENT = 90
MAX_NEIGHBOURS = 50
_MIN_IMPORTED_CHAIN_SITES = 3

# Projected distances within this fraction of the threshold are measured again on the ellipsoid.
_PROJECTION_TOLERANCE = 0.02
_CELLS_PER_BLOCK = 2_000_000
_COSINE_TOLERANCE = 1e-4


def compute_near_by(regions: pl.DataFrame) -> pl.DataFrame:
    """Return pairs of regions whose outlines are at most `NEAR_METRES` apart."""
    if regions.is_empty():
        return build_table(LINKS)
    outlines = shapely.from_wkt(regions["outline"].to_numpy())
    projection = LocalProjection.from_geometries(outlines)
    shapes = projection.project_geometries(outlines)
    shapely.prepare(shapes)
    search_radius = NEAR_METRES * (1 + _PROJECTION_TOLERANCE)
    boxes = shapely.box(*(shapely.bounds(shapes) + search_radius * np.array([-1, -1, 1, 1])).T)
    a, b = shapely.STRtree(shapes).query(boxes)
    a, b = a[a < b], b[a < b]

    is_near = shapely.dwithin(shapes[a], shapes[b], NEAR_METRES * (1 - _PROJECTION_TOLERANCE))
    borderline = np.flatnonzero(~is_near)
    borderline = borderline[
        shapely.dwithin(shapes[a[borderline]], shapes[b[borderline]], search_radius)
    ]
    gaps = shapely.shortest_line(shapes[a[borderline]], shapes[b[borderline]])
    endpoints = projection.to_degrees(shapely.get_coordinates(gaps))
    is_near[borderline] = WGS84.inv(*endpoints[0::2].T, *endpoints[1::2].T)[2] <= NEAR_METRES
    return _build_links(regions, pl.DataFrame({"a": a[is_near], "b": b[is_near]}))


def compute_similar(regions: pl.DataFrame, pois: pl.DataFrame) -> pl.DataFrame:
    """Return pairs of regions whose counts by narrow category have a cosine of at least 0.9."""
    located_pois = pois.filter(pl.col("region").is_not_null())
    if located_pois.is_empty():
        return build_table(LINKS)
    region_rows, row = np.unique(
        get_row_indices(located_pois["region"], regions).to_numpy(), return_inverse=True
    )
    column = located_pois["category"].rank("dense").to_numpy() - 1
    counts = np.zeros((len(region_rows), column.max() + 1), np.int32)
    np.add.at(counts, (row, column), 1)

    # Sparse regions mostly repeat a few category mixtures, so each distinct vector is compared once.
    counts //= np.gcd.reduce(counts, axis=1, keepdims=True)
    distinct, group_indices = np.unique(counts, axis=0, return_inverse=True)
    members = pl.DataFrame({"group": group_indices.ravel(), "a": region_rows})
    eligible_members = (
        members.group_by("group").head(MAX_NEIGHBOURS + 1).select(other="group", b="a")
    )
    vectors = distinct.astype(np.float64)
    squared_norms = (vectors**2).sum(axis=1)
    unit_vectors = (vectors / np.sqrt(squared_norms)[:, None]).astype(np.float32)

    top_candidates = []
    block_size = max(1, _CELLS_PER_BLOCK // len(vectors))
    for start in range(0, len(vectors), block_size):
        approximate_cosines = unit_vectors[start : start + block_size] @ unit_vectors.T
        group, other = _find_candidate_pairs(approximate_cosines)
        # The threshold and ties use exact integer products, so rounding cannot affect them.
        columns = np.unique(other)
        dot_products = (vectors[start : start + block_size] @ vectors[columns].T)[
            group, np.searchsorted(columns, other)
        ]
        norms = squared_norms[group + start] * squared_norms[other]
        candidates = pl.DataFrame(
            {"group": group + start, "other": other, "priority": dot_products**2 / norms}
        ).filter(dot_products**2 * 100**2 >= norms * SIMILAR_PERCENT**2)
        top_candidates.append(_select_top_candidates(candidates.join(eligible_members, on="other")))
    return _build_links(regions, _select_neighbours(members, pl.concat(top_candidates)))


def compute_competitive(
    brands: pl.DataFrame, pois: pl.DataFrame, min_sites: int = 0
) -> pl.DataFrame:
    """Return pairs of brands with the same main category, each with its largest competitors.

    A brand with fewer than `min_sites` sites selects none, unless it is the user's own.
    """
    site_brands = get_row_indices(pois["brand"].drop_nulls(), brands).to_numpy()
    members = pl.DataFrame(
        {
            "group": brands["category"],
            "a": np.arange(brands.height),
            "priority": np.bincount(site_brands, minlength=brands.height),
        }
    )
    top_candidates = _select_top_candidates(members.rename({"a": "b"}))
    selecting = members.filter(
        (pl.col("priority") >= min_sites) | brands["id"].str.starts_with("~")
    )
    return _build_links(brands, _select_neighbours(selecting.drop("priority"), top_candidates))


def replace_pois(city: City, pois: pl.DataFrame) -> City:
    """Return `city` with `pois`, and with every table that depends on them recomputed.

    A brand left with no site keeps its category. `competitive` links that a source supplied stay
    beside those by category.
    """
    main_categories = compute_group_modes(pois, "brand", "category").rename({"brand": "id"})
    brands = build_table(BRANDS, city.brands.update(main_categories, on="id"))
    if any("competitive" in relations for relations in city.sources["supplies"]):
        # An import calls every named shop a brand, and links for all would double its graph.
        by_category = compute_competitive(brands, pois, _MIN_IMPORTED_CHAIN_SITES)
        competitive = make_symmetric(pl.concat([city.competitive, by_category]))
    else:
        competitive = compute_competitive(brands, pois)
    return replace(
        city,
        pois=pois,
        brands=brands,
        similar=compute_similar(city.regions, pois),
        competitive=competitive,
    )


def _find_candidate_pairs(cosines: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the rows and columns that may pass the threshold and be among their row's highest."""
    is_candidate = cosines > SIMILAR_PERCENT / 100 - _COSINE_TOLERANCE
    top_count = MAX_NEIGHBOURS + 1
    entry_rows = np.flatnonzero(is_candidate) // cosines.shape[1]
    if len(rows := np.flatnonzero(np.bincount(entry_rows) > top_count)):
        lowest = np.partition(cosines[rows], -top_count, axis=1)[:, [-top_count]]
        is_candidate[rows] &= cosines[rows] > lowest - _COSINE_TOLERANCE
    return np.divmod(np.flatnonzero(is_candidate), cosines.shape[1])


def _select_top_candidates(candidates: pl.DataFrame) -> pl.DataFrame:
    """Return each group's top `MAX_NEIGHBOURS + 1` candidates, since one may be a self-loop."""
    ranked = candidates.sort("priority", "b", descending=[True, False])
    return ranked.group_by("group").head(MAX_NEIGHBOURS + 1).select("group", "b", "priority")


def _select_neighbours(members: pl.DataFrame, top_candidates: pl.DataFrame) -> pl.DataFrame:
    others = members.join(top_candidates, on="group").filter(pl.col("a") != pl.col("b"))
    return others.sort("priority", "b", descending=[True, False]).group_by("a").head(MAX_NEIGHBOURS)


def _build_links(nodes: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    ids = nodes["id"]
    return make_symmetric(pl.DataFrame({"a": ids.gather(pairs["a"]), "b": ids.gather(pairs["b"])}))
