"""Several new stores that add the most demand to a chain, with their cannibalisation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kg_core.array_types import FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import InputError
from kg_models.demand.site_selection import SiteSelectionProblem, select_sites
from kg_services.city_context import CityContext
from kg_services.demand.market import HuffMarket, get_huff_market
from kg_services.demand.settings import HuffOptions
from kg_services.ranking.best_spots import SpotFinder
from kg_services.ranking.constraints import compute_allowed_mask
from kg_services.ranking.recommendation import (
    RANKING_COLUMNS,
    RankedRegion,
    Ranking,
    Spot,
    build_ranked_regions,
)
from kg_services.ranking.request import Limits, RankingRequest, validate_metres
from kg_services.ranking.scoring_context import ScoringContext, resolve_scoring_context
from kg_services.store import Store
from kg_store.snapshot import Snapshot

MAX_STORES = 100

# The shortlist is this share of the eligible regions, within the range, and this many per store.
_SHORTLIST_SHARE = 0.05
_SHORTLIST_SIZE_RANGE = (10, 150)
_SHORTLIST_SIZE_PER_STORE = 5
_MAX_SHORTLIST_SIZE = 4000
_DEFAULT_SPACING_RANGE_KM = (0.5, 1.5)
_DEFAULT_CLEARANCE_RANGE_KM = (0.25, 1.0)
_MAX_CANNIBALIZED_STORES = 5
_MIN_SHARE_LOST = 0.01
_EPSILON = 1e-12


@dataclass(frozen=True)
class Cannibalization:
    """An existing store, and the share of its present demand that it would lose."""

    poi: str
    name: str
    region: str
    share_lost: float
    store_id: str | None


@dataclass(frozen=True)
class PlannedStore(RankedRegion):
    """`demand` is what it would draw, and `from_own` the share of that which existing stores lose.

    `net_new_demand` is the remainder. `net_new_sales` estimates its worth, and is null unless the
    model predicts the chain's sales.
    """

    lon: float
    lat: float
    demand: float
    from_own: float
    takes_from: list[Cannibalization]
    net_new_demand: float
    net_new_sales: float | None

    def to_row(self) -> dict[str, Any]:
        losses = "; ".join(
            f"{loss.name} in {loss.region} loses {loss.share_lost:.0%}" for loss in self.takes_from
        )
        return super().to_row() | {"takes_from": losses}


@dataclass(frozen=True)
class Plan(Ranking):
    """`net_new_demand` is the chain's gain from all the stores. Demand is in `demand_unit`."""

    spacing_metres: int
    assumptions: list[str]
    regions: Sequence[PlannedStore]
    net_new_demand: float
    demand_unit: str

    def list_columns(self) -> Sequence[str]:
        return (
            *(*RANKING_COLUMNS, "lon", "lat", "demand", "from_own", "takes_from"),
            *(
                "mostly_outside",
                "net_new_demand",
                "net_new_sales",
                "spot_site_score",
                "spot_occupant",
            ),
        )


@dataclass(frozen=True)
class PlanOptions:
    """The validated parameters that a plan has in addition to a `RankingRequest`."""

    stores: int
    spacing: float | None = None
    demand: str | None = None
    include_outside: bool = False
    huff: HuffOptions = field(default_factory=HuffOptions)

    def __post_init__(self) -> None:
        if not 1 <= self.stores <= MAX_STORES:
            raise InputError(f"`stores` must be between 1 and {MAX_STORES}, got {self.stores}.")
        validate_metres("spacing", self.spacing)


def plan(
    store: Store,
    city: str,
    brand: str | None,
    stores: int,
    model: str | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    limits: Limits | None = None,
    spacing: float | None = None,
    demand: str | None = None,
    as_of: date | None = None,
    include_outside: bool = False,
    competitors: Sequence[str] = (),
    huff: HuffOptions | None = None,
) -> Plan:
    """Return regions for up to `stores` new stores, at least `spacing` metres apart.

    Of the regions that the ranker scores highest, it selects those that add the most demand to the
    chain. `demand` names region data, or is "pois"; by default it is population, if that was added.
    A region that lies mostly outside the city is picked only with `include_outside`.
    """
    request = RankingRequest(
        city, brand, category, like, model, as_of, limits or Limits(), competitors=competitors
    )
    return compute_plan(
        store, request, PlanOptions(stores, spacing, demand, include_outside, huff or HuffOptions())
    )


def compute_plan(store: Store, request: RankingRequest, options: PlanOptions) -> Plan:
    store = store.pin_snapshot()
    scoring = resolve_scoring_context(store, request)
    return build_plan(scoring, request, options, store.get_snapshot())


def build_plan(
    scoring: ScoringContext,
    request: RankingRequest,
    options: PlanOptions,
    snapshot: Snapshot | None = None,
) -> Plan:
    """`snapshot` supplies the sizes and sales of the store lists."""
    raise_if_cancelled()
    context = scoring.context
    market = get_huff_market(scoring, snapshot, options.demand, options.huff)
    store_tree = KDTree(context.poi_km[scoring.is_own])
    gap_km = np.median(store_tree.query(store_tree.data, [2])[0]) if store_tree.n > 1 else 1.0
    spacing_km = round(float(np.clip(gap_km, *_DEFAULT_SPACING_RANGE_KM)), 2)
    spacing_km = spacing_km if options.spacing is None else options.spacing / 1000

    is_allowed = compute_allowed_mask(scoring, request)
    is_allowed &= ~context.is_mostly_outside | options.include_outside
    clearance_km, clearance_text = 0.0, ""
    if request.limits.min_distance is None and store_tree.n and not request.include_existing:
        clearance_km = round(float(np.clip(gap_km / 2, *_DEFAULT_CLEARANCE_RANGE_KM)), 2)
        is_allowed &= store_tree.query(context.geometry.centre_km)[0] >= clearance_km
        clearance_text = f", at least {clearance_km * 1000:.0f} m from your stores"

    eligible_rows = scoring.select_top_regions(is_allowed)
    finder = SpotFinder(scoring, request, clearance_km * 1000)
    rows, spots, shortlist_size = _select_sites(
        context, market, finder, eligible_rows, options.stores, spacing_km
    )
    metadata = vars(scoring.metadata)
    if len(rows) < options.stores:
        shortfall = (
            f"Only {len(rows)} fit within the limits at this spacing{clearance_text}, with any "
            "demand within reach."
        )
        metadata["note"] = f"{metadata['note'] or ''} {shortfall}".strip()
    planned_stores = _build_planned_stores(scoring, market, rows, spots)
    return Plan(
        **metadata,
        spacing_metres=round(spacing_km * 1000),
        assumptions=[
            *market.assumptions,
            f"A new store is at its region's best spot, or else at its centre{clearance_text}. The "
            f"plan maximises net new demand among the {shortlist_size:,} of "
            f"{len(eligible_rows):,} eligible regions that the ranker scores highest for the brand.",
        ],
        regions=planned_stores,
        net_new_demand=round(sum(store.net_new_demand for store in planned_stores), 1),
        demand_unit=market.points.unit,
    )


def _select_sites(
    context: CityContext,
    market: HuffMarket,
    finder: SpotFinder,
    eligible_rows: IntArray,
    count: int,
    spacing_km: float,
) -> tuple[IntArray, list[Spot | None], int]:
    """Return the selected region rows, their spots and the size of the shortlist.

    `eligible_rows` are in the ranker's order. The shortlist grows until `count` stores fit.
    """
    size = int(np.clip(_SHORTLIST_SHARE * len(eligible_rows), *_SHORTLIST_SIZE_RANGE))
    size = max(size, _SHORTLIST_SIZE_PER_STORE * count)
    # A region with no POI may lie beyond the extract, where demand seems to have no competitor.
    is_mapped = np.isin(eligible_rows, context.market.region)
    eligible_rows = eligible_rows[np.argsort(~is_mapped, kind="stable")]
    size = min(size, int(is_mapped.sum()) or size)
    max_size = min(len(eligible_rows), _MAX_SHORTLIST_SIZE)
    own_attraction = market.own_attraction.sum(axis=0)
    attraction = sparse.csr_array((0, len(own_attraction)))
    spots: list[Spot | None] = []
    while True:
        rows = eligible_rows[: min(size, max_size)]
        spots += finder.find_spots(rows[len(spots) :].tolist())
        lon_lat = _locate_stores(context, rows, spots)
        new_lon_lat, km = lon_lat[attraction.shape[0] :], context.geometry.to_km(lon_lat)
        new_attraction = market.compute_new_attraction(new_lon_lat, np.ones(len(new_lon_lat)))
        attraction = sparse.vstack([attraction, new_attraction], format="csr")
        conflicts = cdist(km, km) <= spacing_km
        selection = select_sites(
            SiteSelectionProblem(
                attraction, market.model.demand, own_attraction, market.total_attraction, conflicts
            ),
            count,
        )
        if len(selection) == count or size >= max_size:
            return rows[selection], [spots[index] for index in selection], len(rows)
        size *= 2


def _locate_stores(
    context: CityContext, rows: IntArray, spots: Sequence[Spot | None]
) -> FloatArray:
    """Return `(region_count, 2)` degrees: each region's spot, or else its centre."""
    lon_lat = context.geometry.centre_lon_lat[rows].round(6)
    for index, spot in enumerate(spots):
        if spot:
            lon_lat[index] = spot.lon, spot.lat
    return lon_lat


def _build_planned_stores(
    scoring: ScoringContext, market: HuffMarket, rows: IntArray, spots: Sequence[Spot | None]
) -> list[PlannedStore]:
    """Return the stores in descending order of net new demand, given that all of them open."""
    context, demand, total = scoring.context, market.model.demand, market.total_attraction
    lon_lat = _locate_stores(context, rows, spots)
    attraction = market.compute_new_attraction(lon_lat, np.ones(len(rows)))
    captured = attraction @ sparse.diags_array(demand / (total + attraction.sum(axis=0)))
    # Existing stores lose a point's captured demand in proportion to their previous shares.
    lost_demand = (captured @ sparse.diags_array(1 / total) @ market.own_attraction.T).toarray()
    previous_demand = market.own_attraction @ (demand / total)
    store_demands = captured.sum(axis=1)
    order = np.argsort(lost_demand.sum(axis=1) - store_demands, kind="stable")
    own_pois = (
        context.city.pois.select("id", context.poi_labels, "region").filter(scoring.is_own).rows()
    )
    planned_stores = []
    for region, index, row, store_demand, losses in zip(
        build_ranked_regions(scoring, rows[order]),
        *(order, rows[order], store_demands[order], lost_demand[order]),
        strict=True,
    ):
        shares_lost = losses / previous_demand.clip(_EPSILON)
        net_new_demand = float(store_demand - losses.sum())
        lon, lat = lon_lat[index].tolist()
        planned_store = PlannedStore(
            **vars(region) | {"spot": spots[index]},
            lon=lon,
            lat=lat,
            demand=round(float(store_demand), 1),
            from_own=round(float(losses.sum() / max(store_demand, _EPSILON)), 3),
            takes_from=[
                Cannibalization(
                    poi=own_pois[index][0],
                    name=own_pois[index][1],
                    region=_get_region_name(context, own_pois[index][2]),
                    store_id=context.store_ids.get(own_pois[index][0]),
                    share_lost=round(float(shares_lost[index]), 3),
                )
                for index in np.argsort(-shares_lost, kind="stable")[:_MAX_CANNIBALIZED_STORES]
                if shares_lost[index] >= _MIN_SHARE_LOST
            ],
            net_new_demand=round(net_new_demand, 1),
            net_new_sales=market.convert_to_sales(net_new_demand),
        )
        planned_stores.append(planned_store._attach_factory(partial(context.get_outline, row)))
    return planned_stores


def _get_region_name(context: CityContext, region_id: str | None) -> str:
    return (
        context.regions[context.region_rows[region_id]].region
        if region_id
        else "the city's surroundings"
    )
