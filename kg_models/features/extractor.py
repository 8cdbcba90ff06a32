"""A city's feature tables: of (brand, region) pairs, of regions and of brands."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_models.features.aggregates import PoiAggregates
from kg_models.features.feature_schema import FAMILY_PREFIX
from kg_models.features.pair_features import CategoryTables, PairBatch
from kg_models.features.static_features import StaticFeatures
from kg_models.features.transforms import build_parent_matrix, compute_log, compute_root_shares

# It is odd, so that the median of a count is a count.
_REFERENCE_REGION_COUNT = 255


class FeatureExtractor:
    """Computes feature tables from one set of aggregates.

    `names` lists the pair features, then the rows of `aggregates.region_table`, then the columns
    of `brand_table`. Only the measures in `measure_names` have features; None selects all.
    """

    def __init__(
        self,
        static: StaticFeatures,
        aggregates: PoiAggregates,
        measure_names: Sequence[str] | None = None,
    ) -> None:
        self.static, self.aggregates = static, aggregates
        self.measure_ranks = {
            name: ranks
            for name, ranks in zip(static.measure_names.tolist(), static.measure_ranks, strict=True)
            if measure_names is None or name in measure_names
        }
        parent_matrix = build_parent_matrix(static.category_parent)
        narrow_counts = aggregates.region_categories.T * ~parent_matrix.any(axis=0)
        root_shares = sparse.csr_array(compute_root_shares(narrow_counts))
        self.region_pois: FloatArray = narrow_counts.sum(axis=1)
        self.has_category = narrow_counts.any(axis=0)
        self.category_tables = CategoryTables(
            sparse.csr_array(narrow_counts),
            sparse.csr_array(np.sqrt(narrow_counts)),
            root_shares,
            root_shares.T.tocsr(),
            self.region_pois,
        )
        brand_columns = self._compute_brand_columns(parent_matrix)
        self.brand_names = list(brand_columns)
        self.brand_table = np.stack(list(brand_columns.values()), axis=1, dtype=np.float32)

    @cached_property
    def pair_names(self) -> list[str]:
        return list(self.create_batch(np.array([0]), np.array([[0]])).compute_columns())

    @cached_property
    def names(self) -> list[str]:
        """The name of each feature, as `feature_schema` defines them."""
        return [*self.pair_names, *self.aggregates.region_features, *self.brand_names]

    @cached_property
    def name_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def volume_masks(self) -> tuple[BoolArray, BoolArray]:
        """(pair features,) masks of those that grow with POI counts, and of their `_around` ones."""
        is_adjusted = np.array(
            [name.startswith(("peers/", "companions/")) for name in self.pair_names]
        )
        return is_adjusted, is_adjusted & np.char.endswith(self.pair_names, "_around")

    @cached_property
    def reference_regions(self) -> IntArray:
        """A systematic sample in proportion to POIs, whose medians define the typical region."""
        order = np.argsort(self.region_pois, kind="stable")
        cumulative = np.cumsum(self.region_pois[order] + 1e-6, dtype=np.float64)
        quantiles = (np.arange(_REFERENCE_REGION_COUNT) + 0.5) / _REFERENCE_REGION_COUNT
        return order[np.searchsorted(cumulative, quantiles * cumulative[-1])]

    @cached_property
    def region_medians(self) -> FloatArray:
        return np.asarray(
            np.median(self.aggregates.region_table[:, self.reference_regions], axis=1)
        )

    def create_batch(self, brands: IntArray, regions: IntArray | None = None) -> PairBatch:
        """`regions` is (brands, candidates), or None for all."""
        return PairBatch(
            self.static, self.aggregates, self.category_tables, self.measure_ranks, brands, regions
        )

    def compute_candidate_table(self, brands: IntArray, regions: IntArray) -> FloatArray:
        """Return (brands, candidates, pair and region features)."""
        pair_table = self.create_batch(brands, regions).compute_table()
        table = np.concatenate([pair_table, self.aggregates.region_table[:, regions]])
        return np.moveaxis(table, 0, -1)

    def _compute_brand_columns(self, parent_matrix: FloatArray) -> dict[str, FloatArray]:
        static, aggregates = self.static, self.aggregates
        parents, category_count = static.category_parent, len(static.category_ids)
        medium_mix = aggregates.brand_mix @ parent_matrix
        brand_counts = np.bincount(
            parents[static.brand_category[:-category_count]], minlength=category_count
        )
        is_medium = parent_matrix.any(axis=0) & (parents >= 0)
        poi_weights = (self.region_pois + 1e-6) / (self.region_pois + 1e-6).sum()
        city_features = {
            "region_pois": poi_weights @ compute_log(self.region_pois),
            "region_area": poi_weights @ compute_log(static.region_area, 0.002),
            "site_share": aggregates.brand_sizes.sum() / (self.region_pois.sum() + 1),
        }
        return (
            {f"brand/{name}": column for name, column in aggregates.brand_features.items()}
            | {
                FAMILY_PREFIX + static.category_ids[row]: medium_mix[:, row]
                for row in np.argsort(-brand_counts, kind="stable")
                if is_medium[row]
            }
            | {
                f"city/{name}": np.full(static.brand_count, value)
                for name, value in city_features.items()
            }
        )
