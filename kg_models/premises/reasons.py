"""The reasons for a site score: each topic's factor, with the facts behind it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_models.base import Reason
from kg_models.explanation.phrases import format_count, format_distance, join_phrases
from kg_models.premises.scorer import TOPICS, PointBatch, PointScorer
from kg_models.premises.surroundings import NEIGHBOUR_COUNT, OCCUPANT_METRES, SCALES

_MAX_REASONS_FOR = 3
_MAX_REASONS_AGAINST = 2
_MIN_LOG_FACTOR = 0.05
_MIN_AFFINITY = 0.1
_MAX_NAMED_NEIGHBOURS = 3
_LOCAL_METRES = 300
_OWN_STORE_METRES = 1000


class SiteReasonFormatter:
    """`labels` names every POI of `city`."""

    def __init__(self, city: City, labels: Sequence[str], scorer: PointScorer) -> None:
        self._scorer, self._labels = scorer, labels
        self._index = index = scorer.model.statistics.index
        target, own_rows = scorer.sites.target, scorer.sites.own_rows
        self._stores = "its stores" if scorer.features.own_tree.n else "comparable stores"
        broads = index.parents[index.parents]
        self._broad_label = city.categories["name"][int(broads[target.category])]
        broad_xy = index.xy[(broads == broads[target.category])[index.categories]]
        self._broad_tree = KDTree(broad_xy, balanced_tree=False, compact_nodes=False)
        rows = own_rows if len(own_rows) else np.flatnonzero(index.categories == target.category)
        counts = _count_within(index.tree, index.xy[rows], _LOCAL_METRES)
        self._median_count = round(np.median(counts)) if len(rows) else None

    def list_reasons(self, batch: PointBatch) -> list[list[Reason]]:
        """Return each point's strongest reasons for and against, in descending order of factor."""
        factors = self._scorer.compute_factors(batch.table)
        is_positive = dict(zip(TOPICS, (factors > 1).T.tolist(), strict=True))
        xy, features = batch.surroundings.xy, batch.features
        texts = {
            "own_sites": _describe_stores(features.own_tree, xy, "own store", _OWN_STORE_METRES),
            "competitors": _describe_stores(
                features.competitor_tree, xy, "competitor", _LOCAL_METRES
            ),
            "similar_shops": (
                f"{format_count(count, self._broad_label).capitalize()} within {_LOCAL_METRES} m"
                for count in _count_within(self._broad_tree, xy, _LOCAL_METRES).tolist()
            ),
            "neighbours": self._describe_neighbours(batch, is_positive["neighbours"]),
            "activity": self._describe_activity(xy),
            "setting": (
                f"The layout and mix of places nearby are {'like' if flag else 'unlike'} those at "
                + self._stores
                for flag in is_positive["setting"]
            ),
        }
        point_texts = zip(*(texts[topic] for topic in TOPICS), strict=True)
        return list(map(_select_reasons, factors.tolist(), point_texts))

    def _describe_activity(self, xy: FloatArray) -> Iterator[str]:
        median = self._median_count
        comparison = "" if median is None else f", against a median of {median:,} at {self._stores}"
        for count in _count_within(self._index.tree, xy, _LOCAL_METRES).tolist():
            yield f"{format_count(count).capitalize()} within {_LOCAL_METRES} m{comparison}"

    def _describe_neighbours(self, batch: PointBatch, is_positive: Sequence[bool]) -> Iterator[str]:
        surroundings = batch.surroundings
        pois = surroundings.nodes[:, :NEIGHBOUR_COUNT]
        affinities = batch.features.get_affinities(pois) * np.where(is_positive, 1, -1)[:, None]
        strengths = affinities * surroundings.weights[:, SCALES.index(100), :NEIGHBOUR_COUNT]
        strengths[(affinities < _MIN_AFFINITY) | (surroundings.distances > _LOCAL_METRES)] = 0
        order = np.argsort(-strengths, axis=1, kind="stable")[:, :_MAX_NAMED_NEIGHBOURS]
        for point, flag in enumerate(is_positive):
            rows = pois[point, order[point][strengths[point, order[point]] > 0]]
            if names := list(dict.fromkeys(self._labels[row] for row in rows)):
                frequency = "common" if flag else "uncommon"
                yield f"Near {join_phrases(names)}, {frequency} beside {self._stores}"
            else:
                yield (
                    f"The wider area has {'more' if flag else 'fewer'} of the brands and "
                    f"categories that are common beside {self._stores}"
                )


def _select_reasons(factors: Sequence[float], texts: Sequence[str]) -> list[Reason]:
    reasons = [
        Reason(topic, float(f"{factor:.3g}"), text)
        for factor, topic, text in sorted(zip(factors, TOPICS, texts, strict=True), reverse=True)
        if abs(np.log(factor)) >= _MIN_LOG_FACTOR
    ]
    return [
        *[reason for reason in reasons if reason.factor > 1][:_MAX_REASONS_FOR],
        *[reason for reason in reasons if reason.factor < 1][-_MAX_REASONS_AGAINST:],
    ]


def _describe_stores(tree: KDTree, xy: FloatArray, noun: str, metres: int) -> Iterator[str]:
    occupant_counts = tree.query_ball_point(xy, OCCUPANT_METRES, return_length=True)
    distances = np.empty(len(xy))
    for count in np.unique(occupant_counts).tolist():
        distances[occupant_counts == count] = tree.query(xy[occupant_counts == count], [count + 1])[
            0
        ][:, 0]
    for distance, count in zip(distances.tolist(), _count_within(tree, xy, metres), strict=True):
        if distance == np.inf:
            yield f"No other {noun} in the city"
        else:
            density = f", with {count} within {format_distance(metres / 1000)}" * int(count > 1)
            yield f"The nearest {noun} is {format_distance(distance / 1000)} away{density}"


def _count_within(tree: KDTree, xy: FloatArray, metres: float) -> IntArray:
    """Return the number of POIs within `metres` of each point, other than its occupants."""
    total, occupants = (
        tree.query_ball_point(xy, radius, return_length=True)
        for radius in (metres, OCCUPANT_METRES)
    )
    return np.asarray(total - occupants)
