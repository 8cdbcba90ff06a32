"""Features that a holdout of sites does not change: geometry, measures and brand names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.city import City
from kg_core.market import build_count_matrix, get_region_measures
from kg_core.names import split_words
from kg_core.schemas import get_row_indices
from kg_models.features.transforms import scale_rows

NEIGHBOUR_COUNT = 32
EDGE_SCALES_KM = (0.03, 0.15)
_EDGE_RADIUS_KM = 0.4
_RING_SCALE_KM = 0.4
_ADJACENT_POI_COUNT = 12
_ADJACENCY_SCALE_KM = 0.06
_ADJACENCY_RADIUS_KM = 0.25
_MIN_NAME_COSINE = 0.15
# An n-gram in more names than this, such as "ing", is ignored.
_MAX_NGRAM_FREQUENCY = 300


@dataclass(frozen=True, eq=False)
class StaticFeatures:
    """Lengths are in km. Brands are followed by one *concept* for each category, with no sites."""

    poi_km: FloatArray
    poi_brand: IntArray
    poi_category: IntArray
    context_rows: IntArray
    """The POIs that lie in no region. They count only towards distances and nearby POIs."""
    poi_has_brand_name: BoolArray
    poi_proximity: sparse.csr_array
    """(POIs, POIs) proximity to the nearest POIs, decaying from 1."""
    edge_proximity: sparse.csr_array
    wide_edge_proximity: sparse.csr_array
    """(POIs, regions) a site's proximity to each outline, at the two `EDGE_SCALES_KM`."""
    region_km: FloatArray
    region_area: FloatArray
    region_perimeter: FloatArray
    measure_names: NDArray[np.str_]
    measure_ranks: FloatArray
    """(measures, regions) ranks with a range of 2, where 0 is the median or a missing value."""
    neighbours: IntArray
    """(regions, NEIGHBOUR_COUNT) the nearest regions, starting with the region itself."""
    transitions: sparse.csr_array
    """(regions, regions) the transition probabilities of a random walk."""
    ring_regions: FloatArray
    """(regions,) the summed proximity to the other regions."""
    category_ids: NDArray[np.str_]
    category_parent: IntArray
    brand_category: IntArray
    brand_in_wikidata: BoolArray
    brand_in_latin: BoolArray
    name_similarity: sparse.csr_array

    @cached_property
    def reverse_transitions(self) -> sparse.csr_array:
        """The transpose of `transitions`: it moves (regions, n) distributions one step."""
        return self.transitions.T.tocsr()

    @property
    def brand_count(self) -> int:
        return len(self.brand_category)


def compute_static_features(city: City) -> StaticFeatures:
    import shapely

    outlines = city.geometry.outlines_km
    poi_km = city.geometry.all_poi_km
    region_km = shapely.get_coordinates(shapely.centroid(outlines))
    poi_count, region_count = len(poi_km), len(outlines)

    region_distances, neighbours = KDTree(region_km).query(
        region_km, [*range(1, min(NEIGHBOUR_COUNT, region_count) + 1)]
    )
    starts = np.repeat(np.arange(region_count), neighbours.shape[1])
    steps = np.broadcast_to(compute_step_probabilities(neighbours.shape[1]), neighbours.shape)
    ring = np.exp(-region_distances / _RING_SCALE_KM) * (
        neighbours != np.arange(region_count)[:, None]
    )

    site_brand = get_row_indices(city.pois["brand"], city.brands).to_numpy()
    sites = np.flatnonzero(site_brand >= 0)
    points, simplified_outlines = shapely.points(poi_km[sites]), shapely.simplify(outlines, 0.01)
    region, site = shapely.STRtree(points).query(simplified_outlines, "dwithin", _EDGE_RADIUS_KM)
    edge_distances = shapely.distance(simplified_outlines[region], points[site])
    edge_proximity, wide_edge_proximity = (
        build_count_matrix(
            sites[site], region, poi_count, region_count, np.exp(-edge_distances / scale)
        )
        for scale in EDGE_SCALES_KM
    )

    poi_distances, nearest_pois = KDTree(poi_km).query(
        poi_km, _ADJACENT_POI_COUNT + 1, distance_upper_bound=_ADJACENCY_RADIUS_KM
    )
    is_adjacent = np.isfinite(poi_distances) & (nearest_pois != np.arange(poi_count)[:, None])
    proximity = np.exp(-poi_distances[is_adjacent] / _ADJACENCY_SCALE_KM)

    names = city.brands["name"].to_list()
    concept_count = city.categories.height
    names_with_unbranded = [*names, None]
    measures = get_region_measures(city)
    return StaticFeatures(
        poi_km=poi_km,
        poi_brand=site_brand,
        poi_category=get_row_indices(city.pois["category"], city.categories).to_numpy(),
        context_rows=np.setdiff1d(np.arange(poi_count), city.market.rows),
        poi_has_brand_name=np.array(
            [
                name == names_with_unbranded[brand]
                for name, brand in zip(city.pois["name"], site_brand, strict=True)
            ],
            bool,
        ),
        poi_proximity=build_count_matrix(
            np.nonzero(is_adjacent)[0], nearest_pois[is_adjacent], poi_count, poi_count, proximity
        ),
        edge_proximity=edge_proximity,
        wide_edge_proximity=wide_edge_proximity,
        region_km=region_km,
        region_area=shapely.area(outlines),
        region_perimeter=shapely.length(outlines),
        measure_names=np.array(list(measures), np.str_),
        measure_ranks=np.reshape(
            [_compute_ranks(values) for values in measures.values()], (-1, region_count)
        ),
        neighbours=neighbours,
        transitions=build_count_matrix(
            starts, neighbours.ravel(), region_count, region_count, steps.ravel()
        ),
        ring_regions=ring.sum(axis=1),
        category_ids=np.array(city.categories["id"].to_list(), np.str_),
        category_parent=get_row_indices(city.categories["parent"], city.categories).to_numpy(),
        brand_category=np.r_[
            get_row_indices(city.brands["category"], city.categories), :concept_count
        ],
        brand_in_wikidata=np.r_[
            city.brands["wikidata"].is_not_null(), np.ones(concept_count, bool)
        ],
        brand_in_latin=np.array([name.isascii() for name in names] + [True] * concept_count),
        name_similarity=_compute_name_similarity(names, len(names) + concept_count),
    )


def compute_step_probabilities(count: int) -> FloatArray:
    """Return the (count,) probabilities of a step to each neighbour, nearest first."""
    weights = 1 / (np.arange(count) + 1.5)
    return weights / weights.sum()


def _compute_ranks(values: FloatArray) -> FloatArray:
    sorted_values = np.sort(values[~np.isnan(values)])
    queries = np.append(values, np.median(sorted_values))
    midranks = (
        np.searchsorted(sorted_values, queries, "left")
        + np.searchsorted(sorted_values, queries, "right")
    ) / len(sorted_values)
    return np.where(np.isnan(values), 0, midranks[:-1] - midranks[-1]).astype(np.float32)


def _compute_name_similarity(names: list[str], brand_count: int) -> sparse.csr_array:
    """Return the (brands, brands) cosine similarity of the names' IDF-weighted n-grams."""
    ngram_columns: dict[str, int] = {}
    rows, columns = [], []
    for row, name in enumerate(names):
        text = f" {' '.join(split_words(name))} "
        ngrams = {text[start : start + 3] for start in range(len(text) - 2)}
        ngrams |= {
            pair
            for start in range(len(text) - 1)
            if not (pair := text[start : start + 2]).isascii()
        }
        rows += [row] * len(ngrams)
        columns += [ngram_columns.setdefault(ngram, len(ngram_columns)) for ngram in sorted(ngrams)]
    name_ngrams = build_count_matrix(
        np.array(rows, int), np.array(columns, int), brand_count, len(ngram_columns) + 1
    )
    frequencies = name_ngrams.sum(axis=0).clip(1)
    unit_vectors = scale_rows(
        name_ngrams @ sparse.diags_array(np.log(brand_count / frequencies)), 2
    )[:, frequencies <= _MAX_NGRAM_FREQUENCY]
    cosines = (unit_vectors @ unit_vectors.T).tocoo()
    is_similar = (cosines.row != cosines.col) & (cosines.data > _MIN_NAME_COSINE)
    return build_count_matrix(
        cosines.row[is_similar],
        cosines.col[is_similar],
        brand_count,
        brand_count,
        cosines.data[is_similar],
    )
