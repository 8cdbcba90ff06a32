"""A brand's affinity with categories and with other brands, used by features and by reasons."""

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_models.features.aggregates import PoiAggregates
from kg_models.features.static_features import StaticFeatures
from kg_models.features.transforms import compute_log, get_dense_rows, multiply_rows


def compute_adjacency_lift(
    aggregates: PoiAggregates, brands: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return two (brands, categories) lifts of adjacency over the city's average.

    The first is for the brand's category, and the second for the brand, shrunk towards the first.
    """
    category = (
        get_dense_rows(aggregates.brand_mix, brands) @ aggregates.category_adjacency
        + 20 * aggregates.adjacency_prior
    )
    category /= category.sum(axis=1, keepdims=True)
    brand = get_dense_rows(aggregates.brand_category_adjacency, brands) + 4 * category
    brand /= brand.sum(axis=1, keepdims=True)
    return category / aggregates.adjacency_prior, brand / aggregates.adjacency_prior


def compute_peer_weights(
    static: StaticFeatures, aggregates: PoiAggregates, brands: IntArray, walks: FloatArray
) -> dict[str, FloatArray]:
    """Return (brands, all brands) similarity weights by name, with 0 for the brand itself.

    `walks` is (brands, regions): each brand's `shares` after one step of the random walk.
    """
    footprint, category = (
        multiply_rows(unit_rows, get_dense_rows(unit_rows, brands))
        for unit_rows in (aggregates.footprint, aggregates.unit_mix)
    )
    # The cosine of two walks, as factors, since the matrix of all walks is 30 times as large.
    unit_walks = walks * aggregates.walk_weights / aggregates.walk_norms[brands, None]
    wide = multiply_rows(aggregates.shares, multiply_rows(static.transitions, unit_walks))
    wide /= aggregates.walk_norms
    sizes, logs = aggregates.brand_sizes, compute_log(aggregates.brand_sizes)
    environment = np.maximum(aggregates.environment[brands] @ aggregates.environment.T, 0)
    size_gap, size_weights = logs[brands, None] - logs, np.minimum(sizes, 5)
    weights = {
        "footprint": footprint,
        "wide_footprint": wide * wide * wide * (sizes >= 2),
        "category": category * size_weights,
        "setting": np.square(np.square(environment)),
        "all_round": (category + 0.03)
        * np.exp(3 * environment + 2 * wide - size_gap * size_gap / 2)
        * size_weights,
    }
    for weight_table in weights.values():
        weight_table[np.arange(len(brands)), brands] = 0
        weight_table /= weight_table.sum(axis=1, keepdims=True) + 1e-6
    return weights
