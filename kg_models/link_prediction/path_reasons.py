"""NBFNet's reasons: the metapaths that change a region's score most, each with an example path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.triples import CATEGORY_RELATION, TARGET_RELATION
from kg_models.base import Reason, RegionScores
from kg_models.link_prediction.city_graph import CityGraph
from kg_models.link_prediction.path_attribution import Metapath, PathAttribution

_MAX_POSITIVE_REASONS = 3
_MAX_LISTED_METAPATHS = 10
_MIN_LOG_FACTOR = 0.01

# By relation and whether the edge is its inverse: the predicate, and a noun for any object.
_EDGE_PHRASES = {
    (TARGET_RELATION, False): ("has a site in {}", "a region"),
    (TARGET_RELATION, True): ("has a site of {}", "a brand"),
    (CATEGORY_RELATION, False): ("is in {}", "a category"),
    (CATEGORY_RELATION, True): ("includes {}", "a brand"),
    ("nearBy", False): ("is near {}", "a region"),
    ("similar", False): ("is similar to {}", "a region"),
    ("competitive", False): ("competes with {}", "a brand"),
    ("related", False): ("is related to {}", "a brand"),
}


@dataclass(frozen=True, eq=False)
class PathScores(RegionScores):
    """Factors compare a region with the city's regions, each weighted by its POIs."""

    city: City
    graph: CityGraph
    compute_attribution: Callable[[], PathAttribution]

    def get_reasons(self, regions: IntArray, every: bool = False) -> list[list[Reason]]:
        get_region_reasons = self._list_all_reasons if every else self._list_top_reasons
        return [get_region_reasons(int(region)) for region in regions]

    @cached_property
    def _attribution(self) -> PathAttribution:
        return self.compute_attribution()

    @cached_property
    def _metapaths(self) -> list[Metapath]:
        """The empty metapath stands for the region's degrees."""
        return [(), *self._attribution.contributions]

    @cached_property
    def _log_factors(self) -> FloatArray:
        """(regions, metapaths)."""
        attribution, market = self._attribution, self.city.market
        logits = np.column_stack([attribution.degree_logits, *attribution.contributions.values()])
        poi_counts = np.bincount(market.region, minlength=market.region_count)
        weights = poi_counts if poi_counts.any() else None
        return np.asarray(logits - np.average(logits, axis=0, weights=weights))

    def _list_top_reasons(self, region: int) -> list[Reason]:
        log_factors = self._log_factors[region]
        order = np.argsort(-log_factors, kind="stable")
        columns = [
            column
            for column in order[:_MAX_POSITIVE_REASONS]
            if log_factors[column] > _MIN_LOG_FACTOR
        ]
        if log_factors[order[-1]] < -_MIN_LOG_FACTOR:
            columns.append(order[-1])
        return [self._build_reason(region, column) for column in columns]

    def _list_all_reasons(self, region: int) -> list[Reason]:
        log_factors = self._log_factors[region]
        order = np.argsort(-np.abs(log_factors), kind="stable")
        listed, others = np.split(order, [_MAX_LISTED_METAPATHS])
        reasons = [self._build_reason(region, column) for column in listed]
        if len(others):
            text = f"{len(others)} other kinds of evidence, each weaker than those listed."
            reasons.append(Reason("other", _format_factor(log_factors[others].sum()), text))
        return sorted(reasons, key=lambda reason: -reason.factor)

    def _build_reason(self, region: int, column: int) -> Reason:
        factor = _format_factor(self._log_factors[region, column])
        if not (metapath := self._metapaths[column]):
            site_count = self.city.market.region_sites[region]
            text = f"The region's own links, which include {site_count:,} of the city's sites."
            return Reason("links", factor, text)
        head = self._attribution.head
        nodes = self._attribution.find_example_path(metapath, self.city.brands.height + region)
        phrases = [
            _EDGE_PHRASES[self.graph.relations[edge_type // 2], bool(edge_type % 2)]
            for edge_type in metapath
        ]
        objects = (
            [self._get_node_name(node) for node in nodes[1:-1]]
            if nodes
            else [noun for _, noun in phrases[:-1]]
        )
        clauses = ", which ".join(
            predicate.format(name)
            for (predicate, _), name in zip(phrases, [*objects, "this region"], strict=True)
        )
        sentence = f"{self._get_node_name(head)} {clauses}."
        if not nodes:
            return Reason("path", factor, f"No such path: {sentence}")
        return Reason(
            "path", factor, sentence if len(metapath) == 1 else f"Paths such as: {sentence}"
        )

    def _get_node_name(self, node: int) -> str:
        brands, regions = self.city.brands, self.city.regions
        if node < brands.height:
            return str(brands["name"][node])
        if node < brands.height + regions.height:
            return str(regions["name"][node - brands.height])
        if node == len(self.graph.entities):
            return "The new concept"
        category_id = self.graph.entities[node].removeprefix("category:")
        return f"the category {self.city.categories.filter(id=category_id)['name'].item()}"


def _format_factor(log_factor: float) -> float:
    return float(f"{math.exp(log_factor):.4g}")
