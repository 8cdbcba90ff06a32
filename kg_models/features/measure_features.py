"""Features of the measures that a user added to the regions."""

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_models.features.aggregates import PoiAggregates
from kg_models.features.feature_schema import format_measure_feature
from kg_models.features.transforms import get_dense_rows


def compute_measure_means(
    aggregates: PoiAggregates, brands: IntArray, ranks: FloatArray
) -> FloatArray:
    """Return the (brands, measures) mean of the (measures, regions) `ranks` at each brand's sites."""
    totals = get_dense_rows(aggregates.brand_regions, brands) @ ranks.T
    return np.asarray(totals / (aggregates.brand_sizes[brands, None] + 2), np.float32)


def compute_measure_features(
    name: str, ranks: FloatArray, brand_means: FloatArray
) -> dict[str, FloatArray]:
    """Return features by name, from (brands, candidates) `ranks` and (brands, 1) `brand_means`."""
    return {
        format_measure_feature("rank", name): ranks,
        format_measure_feature("towards_usual", name): ranks * brand_means,
        format_measure_feature("unusual", name): np.square(ranks - brand_means),
    }
