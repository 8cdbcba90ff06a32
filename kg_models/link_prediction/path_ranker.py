"""A trained NBFNet, served with NumPy on the city's current graph."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy.special import softmax

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.triples import CATEGORY_RELATION, build_entity_label
from kg_models.base import Arrays, Ranker, RankingTarget, RegionScores, Settings
from kg_models.link_prediction.bellman_ford import MessageGraph, build_message_graph, compute_logits
from kg_models.link_prediction.city_graph import TARGET_ID, build_city_graph, build_target_triples
from kg_models.link_prediction.path_attribution import attribute_paths
from kg_models.link_prediction.path_reasons import PathScores
from kg_models.top_k import iter_batches

_SYMMETRIC_RELATIONS = ("nearBy", "similar", "competitive", "related")
PATH_RELATIONS = (*_SYMMETRIC_RELATIONS, CATEGORY_RELATION)
"""The relations beside `hasSiteIn`. POIs are not nodes: they are the weights of its edges."""

_NODES_PER_BATCH = 100_000


def list_symmetric_relation_ids(relations: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(relations) if name in _SYMMETRIC_RELATIONS]


class PathRanker(Ranker):
    score_meaning = (
        "The model's probability, in percent, that the brand's next site is in the region."
    )

    def __init__(self, city: City, arrays: Arrays) -> None:
        self._city, self._arrays = city, arrays
        self._graph = build_city_graph(city, arrays["relations"].tolist())
        pairs = city.market.brand_regions.tocoo()
        brand_count, region_count = pairs.shape
        self._regions = slice(brand_count, brand_count + region_count)
        self._triples = np.concatenate(
            [build_target_triples(pairs.row, pairs.col, brand_count), self._graph.support]
        )
        self._counts = np.concatenate([pairs.data, np.ones(len(self._graph.support))])
        self._message_graph = self._build_message_graph(np.empty((0, 3), np.int64))

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        raise NotImplementedError("A PathRanker is restored from a TrainablePathRanker's arrays.")

    def score(self, brands: IntArray) -> FloatArray:
        scores = [
            self._score_nodes(self._message_graph, batch)
            for batch in iter_batches(brands, len(self._graph.entities), _NODES_PER_BATCH)
        ]
        return np.concatenate(scores) if scores else np.empty((0, self._city.regions.height))

    def score_target(self, target: RankingTarget) -> RegionScores:
        if target.is_lookalike:
            raise InputError("kge:nbfnet cannot rank a lookalike. Give --category, or use boosted.")
        graph, head = self._message_graph, target.brand
        if head is None:
            head = len(self._graph.entities)
            graph = self._build_message_graph(self._link_concept(head, target.category))
        return PathScores(
            self._score_nodes(graph, np.array([head]))[0],
            self._city,
            self._graph,
            partial(attribute_paths, graph, self._arrays, head, self._regions),
        )

    def transfer_to(self, city: City) -> Self:
        return type(self)(city, self._arrays)

    def arrays(self) -> Arrays:
        return self._arrays

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        return cls(city, arrays)

    def _link_concept(self, node: int, category: int) -> IntArray:
        """Return a new concept's triple, if the graph has its category."""
        label = self._city.categories[category].select(build_entity_label("category", "id")).item()
        category_node = self._graph.entities.index_of(label)
        if category_node is None:
            return np.empty((0, 3), np.int64)
        return np.array([[node, self._graph.relations.index(CATEGORY_RELATION), category_node]])

    def _build_message_graph(self, new_triples: IntArray) -> MessageGraph:
        """The last node is a new concept, which has edges only in `new_triples`."""
        return build_message_graph(
            np.concatenate([self._triples, new_triples]),
            np.concatenate([self._counts, np.ones(len(new_triples))]),
            len(self._graph.entities) + 1,
            len(self._graph.relations),
            list_symmetric_relation_ids(self._graph.relations),
        )

    def _score_nodes(self, graph: MessageGraph, heads: IntArray) -> FloatArray:
        relations = np.full(len(heads), TARGET_ID)
        logits = compute_logits(np, graph, self._arrays, heads, relations, self._regions)
        return np.asarray(100 * softmax(logits.astype(np.float64), axis=1))
