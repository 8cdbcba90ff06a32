"""What a report says about each recommended site.

Everything comes from the scoring context's city, which holds only the user data that the report
may show.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse

from kg_core.array_types import FloatArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.spatial.catchments import compute_catchments
from kg_core.spatial.travel_cost import TravelCost
from kg_models.explanation.phrases import format_region_name
from kg_services.analyses.districts import compute_district_outlines
from kg_services.city_context import CityContext
from kg_services.demand.market import HuffMarket, get_huff_market
from kg_services.demand.settings import HuffOptions
from kg_services.demographics import get_demographics
from kg_services.ranking.expansion_plan import PlannedStore
from kg_services.ranking.recommendation import RankedRegion
from kg_services.ranking.scoring_context import ScoringContext
from kg_services.report.basemap import ReportBasemap
from kg_store.snapshot import Snapshot

CATCHMENT_MINUTES = 10

_MAX_LANDMARK_METRES = 800
_MAX_DISTRICT_KM = 5
_MAX_LISTED_LOSSES = 3
_MIN_SHARE_LOST = 0.01


@dataclass(frozen=True)
class SiteCatchment:
    outline_km: shapely.Geometry
    poi_count: int
    competitor_count: int
    own_count: int
    measures: dict[str, float]


@dataclass(frozen=True)
class ReportSite:
    """`landmark` is the nearest named POI. `losses` holds each own store's name and share lost."""

    region: RankedRegion
    name: str
    lon: float
    lat: float
    km: FloatArray
    street: str | None
    landmark: str | None
    landmark_metres: int
    catchment: SiteCatchment | None
    from_own: float
    losses: list[tuple[str, float]]


def get_walking_cost(scoring: ScoringContext) -> TravelCost:
    return TravelCost.from_city(scoring.context.city, "walk", "minutes")


def build_report_sites(
    snapshot: Snapshot,
    scoring: ScoringContext,
    basemap: ReportBasemap,
    regions: Sequence[RankedRegion],
) -> list[ReportSite]:
    context = scoring.context
    names = context.city.pois["name"].fill_null("")
    is_named = (names != "").to_numpy()
    sites = []
    for region in regions:
        raise_if_cancelled()
        lon_lat = np.array([_get_location(scoring, region)])
        km = context.geometry.to_km(lon_lat)[0]
        metres = np.where(is_named, 1000 * np.linalg.norm(context.poi_km - km, axis=1), np.inf)
        landmark_row = int(metres.argmin())
        has_landmark = metres[landmark_row] <= _MAX_LANDMARK_METRES
        if isinstance(region, PlannedStore):
            from_own = region.from_own
            losses = [
                (f"{loss.name} in {loss.region}", loss.share_lost) for loss in region.takes_from
            ]
        else:
            market = get_huff_market(scoring, snapshot, None, HuffOptions())
            from_own, losses = _compute_cannibalization(scoring, market, lon_lat)
        sites.append(
            ReportSite(
                region=region,
                name=_format_site_name(context, region, lon_lat[0]),
                lon=float(lon_lat[0, 0]),
                lat=float(lon_lat[0, 1]),
                km=km,
                street=basemap.find_street_name(km),
                landmark=names[landmark_row] if has_landmark else None,
                landmark_metres=round(metres[landmark_row] / 10) * 10 if has_landmark else 0,
                catchment=_compute_catchment(snapshot, scoring, lon_lat),
                from_own=from_own,
                losses=losses[:_MAX_LISTED_LOSSES],
            )
        )
    return sites


def _format_site_name(context: CityContext, region: RankedRegion, lon_lat: FloatArray) -> str:
    """A region that has only a number and no district is named after the nearest district."""
    if region.district or any(map(str.isalpha, region.region)):
        return format_region_name(region.region, region.district)
    names, outlines = compute_district_outlines(context)
    outlines_km = shapely.transform(outlines, context.geometry.to_km)
    point_km = shapely.Point(context.geometry.to_km(lon_lat[None])[0])
    nearest_rows = shapely.STRtree(outlines_km).query_nearest(point_km, _MAX_DISTRICT_KM)
    return f"{region.region}, near {names[nearest_rows[0]]}" if nearest_rows.size else region.region


def _get_location(scoring: ScoringContext, region: RankedRegion) -> tuple[float, float]:
    if isinstance(region, PlannedStore):
        return region.lon, region.lat
    if region.spot:
        return region.spot.lon, region.spot.lat
    context = scoring.context
    lon, lat = context.geometry.centre_lon_lat[context.region_rows[region.region_id]].tolist()
    return lon, lat


def _compute_catchment(
    snapshot: Snapshot, scoring: ScoringContext, lon_lat: FloatArray
) -> SiteCatchment | None:
    """Return None if the point reaches no street."""
    context = scoring.context
    (outline,) = compute_catchments(get_walking_cost(scoring), lon_lat, CATCHMENT_MINUTES)
    if outline.is_empty:
        return None
    measures = {}
    if context.measures:
        columns = get_demographics(snapshot, context.city.id).compute_values([outline])
        measures = {name: float(value) for name, (value,) in columns.items() if not np.isnan(value)}
    poi_rows = context.poi_tree.query(outline, "intersects")
    return SiteCatchment(
        outline_km=shapely.transform(outline, context.geometry.to_km),
        poi_count=len(poi_rows),
        competitor_count=int(scoring.is_competitor[poi_rows].sum()),
        own_count=int(scoring.is_own[poi_rows].sum()),
        measures=measures,
    )


def _compute_cannibalization(
    scoring: ScoringContext, market: HuffMarket, lon_lat: FloatArray
) -> tuple[float, list[tuple[str, float]]]:
    """Return the share of a single new store's demand that own stores lose, and their losses."""
    context, added = scoring.context, market.compute_new_attraction(lon_lat, np.ones(1))
    before = market.model.allocate_demand(market.attraction)[market.is_own]
    after = market.model.allocate_demand(sparse.vstack([market.attraction, added], format="csr"))
    lost = before - after[:-1][market.is_own]
    shares = np.divide(lost, before, out=np.zeros(len(lost)), where=before > 0)
    poi_rows = market.poi_rows[market.is_own].tolist()
    losses = []
    for index in np.argsort(-shares, kind="stable")[: (shares >= _MIN_SHARE_LOST).sum()]:
        name, region_id = (
            context.poi_labels[poi_rows[index]],
            context.city.pois["region"][poi_rows[index]],
        )
        if region_id:
            name = f"{name} in {context.regions[context.region_rows[region_id]].region}"
        losses.append((name, float(shares[index])))
    return (float(lost.sum() / after[-1]) if after[-1] else 0.0), losses
