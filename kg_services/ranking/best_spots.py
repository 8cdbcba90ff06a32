"""The commercial location with the highest site score in a region."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import shapely
from scipy.spatial import KDTree

from kg_models.premises.scorer import PointScorer
from kg_models.premises.surroundings import OCCUPANT_METRES
from kg_services.ranking.point_context import get_point_context
from kg_services.ranking.recommendation import RankedRegion, Spot
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import ScoringContext
from kg_services.ranking.site_limits import check_point_limits


class SpotFinder:
    """A spot is a POI that is commercial or of the target's category, other than its own stores.

    It satisfies the request's limits.
    """

    def __init__(
        self, scoring: ScoringContext, request: RankingRequest, clearance_metres: float = 0
    ) -> None:
        self._clearance_metres = max(clearance_metres, OCCUPANT_METRES)
        self._scoring, self._request, context = scoring, request, scoring.context
        self._points = get_point_context(context)
        self._scorer = PointScorer(self._points.model, scoring.target)
        self._own_tree = KDTree(context.poi_km[scoring.is_own])
        self._is_commercial = context.poi_category_rows == scoring.target.category
        self._is_commercial[self._points.commercial_rows] = True

    def find_spots(self, region_rows: Sequence[int]) -> list[Spot | None]:
        """Return each region's best spot, or None where it has none."""
        context = self._scoring.context
        spots: list[Spot | None] = [None] * len(region_rows)
        if not spots:
            return spots
        region_pois = [context.market.get_region_pois(row) for row in region_rows]
        indices = np.concatenate(region_pois)
        groups = np.repeat(np.arange(len(spots)), list(map(len, region_pois)))
        rows, lon_lat = context.market.rows[indices], context.geometry.poi_lon_lat[indices]
        poi_regions = context.market.region[indices]
        own_metres = self._own_tree.query(context.poi_km[rows])[0] * 1000
        is_allowed = self._is_commercial[rows] & (own_metres >= self._clearance_metres)
        # A POI in a gap between outlines belongs to the nearest region, but is not inside it.
        is_allowed &= shapely.intersects_xy(context.geometry.outlines[poi_regions], lon_lat)
        checks = check_point_limits(self._scoring, self._request, lon_lat, poi_regions, own_metres)
        for is_satisfied in checks.values():
            is_allowed &= is_satisfied
        if not is_allowed.any():
            return spots
        groups, rows, lon_lat = groups[is_allowed], rows[is_allowed], lon_lat[is_allowed]
        index = self._points.model.statistics.index
        scores = self._scorer.score_points(index.find_surroundings(context.poi_km[rows] * 1000))
        order = np.argsort(-scores, kind="stable")
        for best in order[np.unique(groups[order], return_index=True)[1]].tolist():
            lon, lat = lon_lat[best].tolist()
            label = self._points.labels[rows[best]]
            spots[groups[best]] = Spot(lon, lat, float(f"{scores[best]:.5g}"), label)
        return spots


def add_best_spots(
    scoring: ScoringContext, request: RankingRequest, regions: Sequence[RankedRegion]
) -> list[RankedRegion]:
    """Return copies of `regions` with `spot` set."""
    rows = [scoring.context.region_rows[region.region_id] for region in regions]
    copies = list(map(copy, regions))
    for region, spot in zip(copies, SpotFinder(scoring, request).find_spots(rows), strict=True):
        # `replace` would drop the region's lazily loaded outline.
        object.__setattr__(region, "spot", spot)
    return copies
