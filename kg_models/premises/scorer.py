"""Site scores of any points for one target."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg_core.array_cache import NO_CACHE, ArrayCache
from kg_core.array_types import FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.city import City
from kg_models.base import RankingTarget
from kg_models.features.point_features import FEATURE_NAMES, PointFeatures, TargetSites
from kg_models.premises.network import load_network
from kg_models.premises.site_statistics import CityStatistics, sample_evenly
from kg_models.premises.surroundings import NEIGHBOUR_COUNT, OCCUPANT_METRES, Surroundings

SITE_SCORE_MEANING = (
    "How well the surroundings suit the brand, where 1 is the city's average commercial location. "
    "It is learned from where chains already are, and is not a forecast of sales or footfall."
)

_FEATURE_TOPICS = [name.partition("/")[0] for name in FEATURE_NAMES]
TOPICS = tuple(dict.fromkeys(topic for topic in _FEATURE_TOPICS if topic != "target"))

_TOPIC_MEMBERSHIP = np.equal.outer(_FEATURE_TOPICS, TOPICS).astype(np.float32)
_REFERENCE_COUNT = 1000
_BATCH_SIZE = 1000


class PointModel:
    """The pretrained network with one city's indexes. `reference_rows` are commercial POIs."""

    def __init__(self, city: City, reference_rows: IntArray, cache: ArrayCache = NO_CACHE) -> None:
        self.network = load_network(city)
        self.statistics = CityStatistics(city, cache)
        index = self.statistics.index
        rows = reference_rows if len(reference_rows) else np.arange(index.poi_count)
        self.reference = index.find_surroundings(index.xy[sample_evenly(rows, _REFERENCE_COUNT)])


@dataclass(frozen=True, eq=False)
class PointBatch:
    """The features of the points at `indices`, which share one `PointFeatures`."""

    indices: IntArray
    surroundings: Surroundings
    features: PointFeatures
    table: FloatArray


class PointScorer:
    """A point's score does not depend on the other points."""

    def __init__(self, model: PointModel, target: RankingTarget) -> None:
        self.model = model
        self.sites = TargetSites.from_target(model.statistics, target)
        self.features = PointFeatures(model.statistics, self.sites)

    def score_points(self, surroundings: Surroundings) -> FloatArray:
        """Return (points,) positive scores, whose mean over the reference locations is 1."""
        scores = np.empty(len(surroundings.xy))
        for batch in self.iter_batches(surroundings):
            scores[batch.indices] = self.compute_scores(batch.table)
        return scores

    def iter_batches(self, surroundings: Surroundings) -> Iterator[PointBatch]:
        """A point on one of the target's sites is scored as if that site had never existed."""
        pois = surroundings.nodes[:, :NEIGHBOUR_COUNT]
        point_rows, ranks = np.nonzero(surroundings.distances < OCCUPANT_METRES)
        is_own = np.isin(pois[point_rows, ranks], self.sites.own_rows)
        own_occupants: dict[int, list[int]] = {}
        for point, rank in zip(point_rows[is_own].tolist(), ranks[is_own], strict=True):
            own_occupants.setdefault(point, []).append(pois[point, rank])
        groups: dict[tuple[int, ...], list[int]] = {
            (): np.setdiff1d(np.arange(len(pois)), point_rows[is_own]).tolist()
        }
        for point, rows in own_occupants.items():
            groups.setdefault(tuple(sorted(rows)), []).append(point)
        statistics = self.model.statistics
        for vacated_rows, points in groups.items():
            features = self.features
            if vacated_rows:
                sites = self.sites.vacate_sites(statistics, np.array(vacated_rows))
                features = PointFeatures(statistics, sites)
            for start in range(0, len(points), _BATCH_SIZE):
                raise_if_cancelled()
                indices = np.array(points[start : start + _BATCH_SIZE])
                selection = surroundings.select_points(indices)
                yield PointBatch(indices, selection, features, features.compute_table(selection))

    def compute_scores(self, table: FloatArray) -> FloatArray:
        logits = self.model.network.compute_logits(table).astype(np.float64)
        return np.exp(logits - self._reference_logit)

    def compute_factors(self, table: FloatArray) -> FloatArray:
        """Return (points, `TOPICS`) factors, relative to the reference locations' mean features."""
        attributions = self.model.network.compute_attributions(table, self._baseline)
        return np.exp(attributions @ _TOPIC_MEMBERSHIP)

    @cached_property
    def _reference_table(self) -> FloatArray:
        """The target's own sites are left out, since its features were derived from them."""
        reference = self.model.reference
        is_other = ~np.isin(reference.nodes[:, 0], self.sites.own_rows)
        table = self.features.compute_table(reference)
        return table[is_other] if is_other.any() else table

    @cached_property
    def _baseline(self) -> FloatArray:
        return np.asarray(self._reference_table.mean(axis=0))

    @cached_property
    def _reference_logit(self) -> float:
        logits = self.model.network.compute_logits(self._reference_table).astype(np.float64)
        return float(np.logaddexp.reduce(logits) - np.log(len(logits)))
