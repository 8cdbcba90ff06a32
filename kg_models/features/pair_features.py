"""Features of (brand, region) pairs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray
from kg_models.features.aggregates import PREFERENCE_TOPICS, PoiAggregates
from kg_models.features.brand_affinity import compute_adjacency_lift, compute_peer_weights
from kg_models.features.measure_features import compute_measure_features, compute_measure_means
from kg_models.features.site_distances import compute_site_distances
from kg_models.features.static_features import StaticFeatures
from kg_models.features.transforms import (
    compute_log,
    get_dense_rows,
    multiply_rows,
    multiply_rows_at,
)

# Added before the logarithm.
_PEER_OFFSETS = {
    "peers/footprint": 0.02,
    "peers/name": 0.005,
    "peers/name_around": 0.001,
    "peers/all_round_around": 0.0001,
    "companions/partners": 0.001,
    "companions/neighbours": 0.02,
}

_NamedColumns = Iterator[tuple[str, FloatArray]]


@dataclass(frozen=True, eq=False)
class CategoryTables:
    """(regions, categories) transforms of the POI counts in narrow categories."""

    counts: sparse.csr_array
    root_counts: sparse.csr_array
    root_shares: sparse.csr_array
    transposed_root_shares: sparse.csr_array
    region_pois: FloatArray


@dataclass(eq=False)
class PairBatch:
    """Brands and their (brands, candidates) `regions`, or None for all regions.

    Every feature is (brands, candidates). `competitors` are brand rows that replace the narrow
    category in the `rivals` features. With `is_lookalike`, the brand's own sites are competitors.
    """

    static: StaticFeatures
    aggregates: PoiAggregates
    category_tables: CategoryTables
    measure_ranks: Mapping[str, FloatArray]
    brands: IntArray
    regions: IntArray | None = None
    competitors: tuple[int, ...] = ()
    is_lookalike: bool = False

    def compute_table(self) -> FloatArray:
        """Return (features, brands, candidates)."""
        return np.array(list(self.compute_columns().values()), np.float32)

    def compute_columns(self) -> dict[str, FloatArray]:
        preference_features = [
            self.select_regions(self.aggregates.region_features[f"{topic}/{name}"])
            for name, topic in PREFERENCE_TOPICS.items()
        ]
        ranks = [self.select_regions(values) for values in self.measure_ranks.values()]
        return dict(
            [
                *self._iter_own_site_features(),
                *self._iter_competitor_features(),
                *self._iter_colocation_features(),
                *self._iter_peer_features(),
                *self.iter_preference_features(np.array(preference_features), ranks),
            ]
        )

    def select_candidates(self, by_region: FloatArray) -> FloatArray:
        """Return the candidates' entries of a (brands, regions) array."""
        if self.regions is None:
            return by_region
        return np.take_along_axis(by_region, self.regions, axis=1)

    def select_regions(self, values: FloatArray) -> FloatArray:
        """Return the candidates' entries of a (regions,) array."""
        if self.regions is None:
            return values[None].repeat(len(self.brands), axis=0)
        return values[self.regions]

    def iter_preference_features(
        self, preference_features: FloatArray, ranks: list[FloatArray]
    ) -> _NamedColumns:
        """Yield deviations from the means over the brand's sites.

        `preference_features` is (PREFERENCE_TOPICS, brands, candidates). `ranks` has one entry per measure.
        """
        means, deviations = (
            table[self.brands].T[:, :, None]
            for table in (self.aggregates.preference_mean, self.aggregates.preference_std)
        )
        z_scores = (preference_features - means) / deviations
        clipped, squared = z_scores.clip(-5, 5), np.log(1 + z_scores * z_scores)
        for index, (name, topic) in enumerate(PREFERENCE_TOPICS.items()):
            yield f"{topic}/{name}_against_usual", clipped[index]
            yield f"{topic}/{name}_unusual", squared[index]
        for (name, all_ranks), values in zip(self.measure_ranks.items(), ranks, strict=True):
            means = compute_measure_means(self.aggregates, self.brands, all_ranks[None])
            yield from compute_measure_features(name, values, means).items()

    @cached_property
    def site_counts(self) -> FloatArray:
        """(brands, regions)"""
        return self._get_rows(self.aggregates.brand_regions)

    @cached_property
    def adjacency_lifts(self) -> tuple[FloatArray, FloatArray]:
        return compute_adjacency_lift(self.aggregates, self.brands)

    @cached_property
    def category_profile(self) -> FloatArray:
        """(brands, categories) unit rows: the mean profile of the brand's regions, less its own."""
        profile = multiply_rows(self.category_tables.transposed_root_shares, self._shares)
        profile *= self._other_categories
        return np.asarray(profile / (np.sqrt(np.square(profile).sum(axis=1, keepdims=True)) + 1e-6))

    @cached_property
    def peer_weights(self) -> dict[str, FloatArray]:
        """(brands, all brands) weights on each brand's `shares`, by feature name."""
        weights = compute_peer_weights(self.static, self.aggregates, self.brands, self._walks)
        region_counts = self.aggregates.brand_region_counts
        adjacency = self._get_rows(self.aggregates.brand_adjacency)
        name_similarity = self._get_rows(self.static.name_similarity)
        return {f"peers/{name}": table for name, table in weights.items()} | {
            "peers/footprint": weights["footprint"] * region_counts,
            "peers/name": name_similarity * name_similarity * name_similarity,
            "companions/partners": adjacency * adjacency / self._sizes,
            "companions/neighbours": adjacency * region_counts / self._sizes,
        }

    @cached_property
    def _sizes(self) -> FloatArray:
        return np.maximum(self.aggregates.brand_sizes[self.brands, None], 1)

    @cached_property
    def _other_categories(self) -> FloatArray:
        return np.maximum(1 - self._get_rows(self.aggregates.brand_mix), 0)

    @cached_property
    def _shares(self) -> FloatArray:
        return self._get_rows(self.aggregates.shares)

    @cached_property
    def _walks(self) -> FloatArray:
        return multiply_rows(self.static.reverse_transitions, self._shares)

    @cached_property
    def _nearby_site_counts(self) -> FloatArray:
        return self._get_rows(self.aggregates.brand_nearby)

    def _get_rows(self, matrix: sparse.csr_array) -> FloatArray:
        return get_dense_rows(matrix, self.brands)

    def _compute_site_distances(self) -> FloatArray:
        """Return (nearest sites, brands, candidates) km."""
        aggregates, tables = self.aggregates, []
        for index, brand in enumerate(self.brands.tolist()):
            regions = slice(None) if self.regions is None else self.regions[index]
            if len(rows := np.flatnonzero(aggregates.large_brands == brand)):
                tables.append(aggregates.large_brand_distances[rows[0]][:, regions])
            else:
                site_km = aggregates.get_site_km(brand)
                tables.append(compute_site_distances(site_km, aggregates.poi_centroid[regions]))
        return np.stack(tables, axis=1)

    def _iter_own_site_features(self) -> _NamedColumns:
        aggregates, sizes = self.aggregates, self._sizes
        own_counts = self.select_candidates(self.site_counts)
        distances_km = self._compute_site_distances()
        spacing = aggregates.brand_features["spacing"][self.brands, None]
        yield "own/sites", compute_log(own_counts)
        yield "own/any", np.minimum(own_counts, 1)
        yield "own/share", own_counts / sizes
        yield "own/nearby", compute_log(self.select_candidates(self._nearby_site_counts))
        for rank in (0, 1, 2, 5):
            yield f"own/to_site_{rank}", compute_log(distances_km[rank], 0.05)
        yield "own/against_spacing", compute_log(distances_km[0], 0.05) - spacing
        for scale in (0.25, 0.8, 2.5):
            # The lower limit avoids subnormal numbers, which are slow.
            kernel = np.exp(np.maximum(distances_km / -scale, -30))
            yield f"own/density_{scale}", compute_log(kernel.sum(axis=0) / sizes, 0.002)
        width = np.exp(spacing) + 0.05
        kernel = 1 / (1 + np.square(distances_km / width))
        density = (kernel * np.sqrt(kernel)).sum(axis=0) / (sizes * width**2)
        yield "own/density", compute_log(density, 1e-4)
        for name, proximity in (
            ("at_edge", aggregates.edge_proximity),
            ("near_edge", aggregates.wide_edge_proximity),
        ):
            outside = self.select_candidates(self._get_rows(proximity)) - own_counts
            yield f"own/{name}", compute_log(np.maximum(outside, 0), 0.05)
        yield "own/walk", compute_log(self.select_candidates(self._walks), 0.001)

    def _iter_competitor_features(self) -> _NamedColumns:
        """Yield counts in the narrow category, and in the rest of the medium and broad ones."""
        aggregates, parents = self.aggregates, self.static.category_parent
        narrow = self.static.brand_category[self.brands]
        for scope, table, sites, own_counts, off_category in (
            (
                "here",
                aggregates.region_categories,
                aggregates.brand_regions,
                self.site_counts,
                aggregates.off_category_regions,
            ),
            (
                "around",
                aggregates.nearby_categories,
                aggregates.brand_nearby,
                self._nearby_site_counts,
                aggregates.off_category_nearby,
            ),
        ):
            counts = competitor_counts = table[narrow]
            if self.competitors:
                total = get_dense_rows(sites, np.unique(self.competitors)).sum(axis=0)
                competitor_counts = np.broadcast_to(total, counts.shape)
            elif not self.is_lookalike:
                competitor_counts = counts - own_counts + self._get_rows(off_category)
            yield (
                f"rivals/narrow_{scope}",
                compute_log(self.select_candidates(competitor_counts), 0.3),
            )
            for name, categories in (
                ("medium", parents[narrow]),
                ("broad", parents[parents[narrow]]),
            ):
                related_counts = self.select_candidates(np.maximum(table[categories] - counts, 0))
                yield f"kindred/{name}_{scope}", compute_log(related_counts, 0.3)

    def _iter_colocation_features(self) -> _NamedColumns:
        """Yield the region's match with the categories that are adjacent to the brand's sites."""
        tables = self.category_tables
        others = self._other_categories
        cosines = multiply_rows(tables.root_shares, self.category_profile)
        yield "companions/mix", self.select_candidates(cosines)
        pois = self.select_candidates(tables.region_pois - self.site_counts)
        for level, lift in zip(("category", "brand"), self.adjacency_lifts, strict=True):
            total = multiply_rows(tables.root_counts, np.sqrt(lift * others))
            evidence = multiply_rows(tables.counts, np.log(lift) * others)
            yield f"companions/{level}_total", compute_log(self.select_candidates(total), 0.3)
            yield f"companions/{level}_mean", self.select_candidates(evidence) / (pois + 2)

    def _iter_peer_features(self) -> _NamedColumns:
        """Yield the presence of similar and of adjacent brands, in the region and around it."""
        weights, region_shares = self.peer_weights, self.aggregates.region_shares
        presences = multiply_rows_at(region_shares, list(weights.values()), self.regions)
        for name, presence in zip(weights, presences, strict=True):
            yield name, compute_log(presence, _PEER_OFFSETS.get(name, 0.0003))
            if (around_name := f"{name}_around") in _PEER_OFFSETS:
                if self.regions is not None:  # A candidate's neighbours are not candidates.
                    presence = multiply_rows(region_shares, weights[name])
                [around] = multiply_rows_at(
                    self.static.reverse_transitions, [presence], self.regions
                )
                yield around_name, compute_log(around, _PEER_OFFSETS[around_name])
