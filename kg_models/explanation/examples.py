"""The brands and categories that a reason names as examples."""

from functools import cached_property

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_models.explanation.phrases import format_count
from kg_models.features.aggregates import NEARBY_KM
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.target_features import TargetFeatures
from kg_models.features.tenants import compute_tenant_mask

_MAX_NAME_COUNT = 3
_MAX_COMPETITOR_NAME_COUNT = 2
_NAMED_REGION_COUNT = 7
_CLOSEST_PEER_COUNT = 10
_COMPANION_CATEGORY_COUNT = 12


class ExampleIndex:
    """The names and orderings that the examples of every brand share."""

    def __init__(self, city: City, extractor: FeatureExtractor) -> None:
        static, aggregates = extractor.static, extractor.aggregates
        self.market, self.category_parent = city.market, static.category_parent
        self.brand_names: list[str] = city.brands["name"].to_list()
        self.category_names: list[str] = city.categories["name"].to_list()
        self.is_tenant_category = compute_tenant_mask(static)
        self.is_tenant_brand = self.is_tenant_category[static.brand_category]
        self.poi_regions = np.full(len(static.poi_km), -1)
        self.poi_regions[self.market.rows] = self.market.region
        chain_sizes = np.where(static.poi_brand >= 0, aggregates.brand_sizes[static.poi_brand], 0)
        self.pois_by_chain_size = np.argsort(-chain_sizes, kind="stable")
        self.sorted_categories = static.poi_category[self.pois_by_chain_size]
        self._poi_names, self._poi_brands = city.pois["name"], static.poi_brand

    def get_poi_name(self, poi: int) -> str | None:
        brand = self._poi_brands[poi]
        return self.brand_names[brand] if brand >= 0 else self._poi_names[poi]


class ExampleFinder:
    """Finds the examples of one target. No brand or category of a non-tenant is a companion."""

    def __init__(self, index: ExampleIndex, target: TargetFeatures) -> None:
        self._index, self._target = index, target
        self._static, self._aggregates = target.extractor.static, target.extractor.aggregates
        self._brand_weights: dict[str, FloatArray] = {}
        self._closest_brands: dict[str, list[int]] = {}
        self._companion_categories: dict[str, IntArray] = {}

    def list_competitors(self, region: int, is_outside: bool) -> list[str]:
        """Return the names of the largest competitors in the region, or outside it and nearby."""
        pois, regions, x_km, y_km = self._competitors
        mask = regions == region
        if is_outside:
            x, y = self._aggregates.poi_centroid[region].tolist()
            mask = ~mask & (np.square(x_km - x) + np.square(y_km - y) <= NEARBY_KM**2)
        names: dict[str, None] = {}
        for poi in pois[mask].tolist():
            if name := self._index.get_poi_name(poi):
                names[name] = None
            if len(names) == _MAX_COMPETITOR_NAME_COUNT:
                break
        return list(names)

    def list_present_brands(self, feature: str, region: int, is_around: bool) -> list[str]:
        """Return the brands with the largest terms in `feature`, in the region or also around it."""
        regions = (
            self._static.neighbours[region, :_NAMED_REGION_COUNT].tolist()
            if is_around
            else [region]
        )
        names: dict[str, None] = {}
        for row in regions:
            brands = self._index.market.get_region_brands(row)
            weights = self._get_brand_weights(feature).take(brands)
            for index in (-weights).argsort(kind="stable")[:_MAX_NAME_COUNT].tolist():
                if weights.item(index) > 0:
                    names[self._index.brand_names[brands.item(index)]] = None
            if len(names) >= _MAX_NAME_COUNT:
                break
        return list(names)[:_MAX_NAME_COUNT]

    def list_absent_brands(self, feature: str, region: int) -> list[str]:
        """Return the brands with the largest weights in `feature` that the region lacks."""
        if feature not in self._closest_brands:
            weights = self._get_brand_weights(feature) * self._aggregates.brand_region_counts
            rows = np.argpartition(-weights, _CLOSEST_PEER_COUNT)[:_CLOSEST_PEER_COUNT]
            rows = rows[np.lexsort((rows, -weights[rows]))]
            self._closest_brands[feature] = rows[weights[rows] > 0].tolist()
        present = set(self._index.market.get_region_brands(region).tolist())
        absent = [row for row in self._closest_brands[feature] if row not in present]
        return [self._index.brand_names[row] for row in absent[:_MAX_COMPETITOR_NAME_COUNT]]

    def list_category_counts(self, feature: str, region: int, is_present: bool) -> list[str]:
        """Return counts of the categories that weigh most in `feature`: those present, or absent."""
        categories = self._get_companion_categories(feature)
        counts = self._aggregates.region_categories[categories, region].tolist()
        matches = [
            (row, count)
            for row, count in zip(categories.tolist(), counts, strict=True)
            if (count > 0) == is_present
        ]
        return [
            format_count(int(count), self._index.category_names[row])
            for row, count in matches[:_MAX_NAME_COUNT]
        ]

    def _get_brand_weights(self, feature: str) -> FloatArray:
        """Return the (brands,) term that one region of each citable chain adds to `feature`."""
        if feature not in self._brand_weights:
            region_counts = self._aggregates.brand_region_counts
            is_citable = self._index.is_tenant_brand & (
                region_counts >= 1 + (feature != "peers/name")
            )
            weights = self._target.batch.peer_weights[feature][0]
            self._brand_weights[feature] = weights * is_citable / np.maximum(region_counts, 1)
        return self._brand_weights[feature]

    def _get_companion_categories(self, feature: str) -> IntArray:
        if feature not in self._companion_categories:
            batch = self._target.batch
            if feature == "companions/mix":
                evidence = batch.category_profile[0].copy()
            else:
                # Each category's term in the KL divergence from the city's adjacency.
                lift = batch.adjacency_lifts["/brand" in feature][0]
                evidence = lift * self._aggregates.adjacency_prior * np.log(lift)
            evidence *= self._index.is_tenant_category & self._target.extractor.has_category
            evidence[self._static.brand_category[self._target.brand]] = 0
            rows = np.argsort(-evidence, kind="stable")[:_COMPANION_CATEGORY_COUNT]
            self._companion_categories[feature] = rows[evidence[rows] > 0]
        return self._companion_categories[feature]

    @cached_property
    def _competitors(self) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
        """The rows, regions and coordinates of the competing POIs, largest chain first."""
        index, static, target = self._index, self._static, self._target
        pois = index.pois_by_chain_size
        if target.competitors:
            pois = pois[np.isin(static.poi_brand[pois], target.competitors)]
        else:
            pois = pois[index.sorted_categories == static.brand_category[target.brand]]
            pois = pois if target.is_new else pois[static.poi_brand[pois] != target.brand]
        return pois, index.poi_regions[pois], static.poi_km[pois, 0], static.poi_km[pois, 1]
