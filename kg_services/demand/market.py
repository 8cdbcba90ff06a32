"""A brand's stores, its competitors and the demand that they share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.spatial.street_network import CostUnit
from kg_core.spatial.travel_cost import TravelCost
from kg_core.spatial.travel_mode import TravelMode
from kg_models.demand import huff
from kg_services.city_context import CityContext
from kg_services.demand.demand_points import DemandPoints, build_demand_points
from kg_services.demand.settings import HuffOptions, get_category_reach, list_commercial_categories
from kg_services.ranking.scoring_context import ScoringContext
from kg_store.snapshot import Snapshot

_CELLS_PER_REACH = 7
_MIN_CELL_METRES = 100
_DENSITY_RADIUS_KM = 0.5
# Streets are used by default only if this share of the POIs is within this distance of one.
_MIN_STREET_COVERAGE = 0.8
_STREET_COVERAGE_METRES = 250
_STREET_COVERAGE_SAMPLE_SIZE = 1000
# Demand is converted to sales only if the model explains this much of their variance.
_MIN_SALES_R_SQUARED = 0.3


@dataclass(frozen=True)
class HuffMarket:
    """Vectors have one entry for each own or competing store, whose POIs are at `poi_rows`.

    `sizes` are multiples of `typical_size`, which is that of a new store, or None if unknown.
    `sales_per_demand` is None unless the model predicts the brand's sales.
    """

    model: huff.HuffModel
    travel_cost: TravelCost
    points: DemandPoints
    poi_rows: IntArray
    is_own: BoolArray
    sizes: FloatArray
    costs: sparse.csr_array
    typical_size: float | None
    size_headers: list[str]
    sales_per_demand: float | None
    assumptions: list[str]

    @cached_property
    def attraction(self) -> sparse.csr_array:
        return self.model.compute_attraction(self.costs, self.sizes)

    @cached_property
    def own_attraction(self) -> sparse.csr_array:
        return self.attraction[self.is_own]

    @cached_property
    def total_attraction(self) -> FloatArray:
        return huff.compute_total_attraction(self.attraction)

    def compute_new_attraction(self, lon_lat: FloatArray, sizes: FloatArray) -> sparse.csr_array:
        """Return the `(store_count, point_count)` attraction of stores that do not exist yet."""
        costs = self.travel_cost.compute_matrix(self.points.lon_lat, lon_lat, self.model.reach)
        return self.model.compute_attraction(costs.T.tocsr(), sizes)

    def convert_to_sales(self, demand: float) -> float | None:
        """Return an estimate with 3 significant digits, in the unit of the sales column."""
        return self.sales_per_demand and float(f"{demand * self.sales_per_demand:.3g}")


def get_huff_market(
    scoring: ScoringContext, snapshot: Snapshot | None, demand: str | None, options: HuffOptions
) -> HuffMarket:
    """Return the target's market. Without `snapshot`, no size, sales or source geometry is read."""
    key = HuffMarket, scoring.own_brand, scoring.target, demand, options, snapshot is None
    return scoring.context.get_or_compute(
        key, lambda: _build_market(scoring, snapshot, demand, options)
    )


def _build_market(
    scoring: ScoringContext, snapshot: Snapshot | None, demand: str | None, options: HuffOptions
) -> HuffMarket:
    context = scoring.context
    travel_cost, reach, travel_text = _select_travel_cost(scoring, options)
    cell_metres = max(_MIN_CELL_METRES, reach * travel_cost.metres_per_unit / _CELLS_PER_REACH)
    points_key = DemandPoints, demand, cell_metres, snapshot is None
    points = context.get_or_compute(
        points_key, lambda: build_demand_points(context, snapshot, demand, cell_metres)
    )
    poi_rows = np.flatnonzero(scoring.is_own | scoring.is_competitor)
    store_lon_lat = context.poi_lon_lat[poi_rows]
    # The brands of one category share these costs.
    costs = context.get_or_compute(
        (points_key, travel_cost, reach, poi_rows.tobytes()),
        lambda: travel_cost.compute_matrix(points.lon_lat, store_lon_lat, reach).T.tocsr(),
    )
    decay = huff.DEFAULT_DECAY if options.decay is None else options.decay
    market = HuffMarket(
        huff.HuffModel(points.amounts, reach, decay),
        travel_cost,
        points,
        poi_rows,
        scoring.is_own[poi_rows],
        np.ones(len(poi_rows)),
        costs,
        typical_size=None,
        size_headers=[],
        sales_per_demand=None,
        assumptions=[],
    )
    size_text, sales_text = "All are equally attractive.", "Nothing is fitted to sales."
    if snapshot and (context.city.own_stores.height or options.size or options.sales):
        if options.size != "":
            market, size_text = _apply_sizes(market, snapshot, context, options.size, size_text)
        if options.sales != "":
            market, sales_text = _apply_sales(market, snapshot, context, options, sales_text)
    unit = "m" if travel_cost.unit == "metres" else "minutes"
    competitors = (
        "of the named brands" if scoring.target.competitors else "of the same narrow category"
    )
    assumptions = [
        points.description,
        f"Your stores ({market.is_own.sum():,}) and others {competitors} "
        f"({(~market.is_own).sum():,}) share it. {size_text}",
        travel_text,
        f"Attraction falls with the trip's length to the power {market.model.decay:g}, from "
        f"{reach * huff.MIN_COST_SHARE:.4g} {unit}, and ends at {reach:g} {unit}. {sales_text}",
        "Buying elsewhere, or not at all, is as attractive as one store "
        f"{reach * huff.OUTSIDE_COST_SHARE:g} {unit} away.",
    ]
    return replace(market, assumptions=assumptions)


def _select_travel_cost(
    scoring: ScoringContext, options: HuffOptions
) -> tuple[TravelCost, float, str]:
    """Return the travel cost, the reach in its unit, and a sentence that describes it."""
    context = scoring.context
    defaults = get_category_reach(context.city.categories["id"][scoring.target.category])
    mode = options.mode or _select_default_mode(scoring, defaults)
    unit: CostUnit = "metres" if mode == "radius" or options.metres else "minutes"
    travel_cost = TravelCost.from_city(context.city, mode, unit)
    if not options.mode and not _has_street_coverage(context, travel_cost):
        travel_cost = TravelCost(mode, unit) if options.minutes else TravelCost()
    reach = (
        options.minutes
        or options.metres
        or defaults["metres" if travel_cost.unit == "metres" else mode]
    )
    cause = (
        ""
        if travel_cost.network or mode == "radius"
        else f", since {context.city.id} lacks streets"
    )
    return travel_cost, reach, f"A trip is measured {travel_cost.describe_trips()}{cause}."


def _select_default_mode(scoring: ScoringContext, defaults: dict[str, Any]) -> TravelMode:
    context, is_store = scoring.context, scoring.is_own | scoring.is_competitor
    if "dense_poi_count" in defaults and context.city.streets is not None and is_store.any():
        is_commercial = context.city.pois["category"].is_in(list_commercial_categories()).to_numpy()
        poi_counts = KDTree(context.poi_km[is_commercial]).query_ball_point(
            context.poi_km[is_store], _DENSITY_RADIUS_KM, return_length=True
        )
        if np.median(poi_counts) >= defaults["dense_poi_count"]:
            return "walk"
    return defaults["mode"]


def _has_street_coverage(context: CityContext, travel_cost: TravelCost) -> bool:
    if not (network := travel_cost.network):
        return False
    rows = context.market.rows
    sample = context.poi_lon_lat[rows[:: 1 + len(rows) // _STREET_COVERAGE_SAMPLE_SIZE]]
    positions = network.snap_points(network.projection.to_metres(sample), _STREET_COVERAGE_METRES)
    return bool(np.isfinite(positions.offset_metres).mean() >= _MIN_STREET_COVERAGE)


def _apply_sizes(
    market: HuffMarket, snapshot: Snapshot, context: CityContext, header: str | None, text: str
) -> tuple[HuffMarket, str]:
    """Return the market with sizes, and their description or else `text`."""
    from kg_services.demand.store_columns import read_store_column

    sizes, headers, notes = read_store_column(
        snapshot, context, market.poi_rows.tolist(), "size", header
    )
    is_known = np.isfinite(sizes)
    if not is_known.any():
        return market, " ".join([text, *notes])
    brands, overall_median = context.poi_brand_rows[market.poi_rows], np.median(sizes[is_known])
    for brand in set(brands[is_known]) - {-1}:
        sizes[(brands == brand) & ~is_known] = np.median(sizes[(brands == brand) & is_known])
    sizes[np.isnan(sizes)] = overall_median
    typical_size = float(np.median(sizes[market.is_own]) if market.is_own.any() else overall_median)
    text = (
        f"Attraction is proportional to {' or '.join(map(repr, headers))}, known for "
        f"{is_known.sum():,} of them. Any other store, and a new one, has the median of its brand, "
        "or else of all."
    )
    market = replace(
        market, sizes=sizes / typical_size, typical_size=typical_size, size_headers=headers
    )
    return market, " ".join([text, *notes])


def _apply_sales(
    market: HuffMarket, snapshot: Snapshot, context: CityContext, options: HuffOptions, text: str
) -> tuple[HuffMarket, str]:
    """Return the market fitted to sales, and a description of the fit or else `text`."""
    from kg_services.demand.store_columns import read_store_column

    # A store outside the regions has customers that the model does not see.
    rows = np.flatnonzero(market.is_own & np.isin(market.poi_rows, context.market.rows))
    sales, headers, notes = read_store_column(
        snapshot, context, market.poi_rows[rows].tolist(), "sales", options.sales
    )
    if not headers:
        return market, " ".join([text, *notes])
    is_known, title = np.isfinite(sales), " or ".join(map(repr, headers))
    decays = huff.DECAY_GRID if options.decay is None else [options.decay]
    fit = huff.fit_decay(
        market.model, market.costs, market.sizes, rows[is_known], sales[is_known], decays
    )
    if not fit:
        return (
            market,
            f"{text} That needs {huff.MIN_FIT_STORE_COUNT} stores with different {title}.",
        )
    accuracy = f"{title} of {fit.store_count} stores (R² {fit.r_squared:.2f} on left-out stores)"
    if options.decay is not None:
        text = f"The power is given, and is tested on {accuracy}."
    elif fit.r_squared <= 0:
        text = f"The power is the default, since no power predicts {accuracy}."
    else:
        text = f"The power is fitted to {accuracy}."
        market = replace(market, model=replace(market.model, decay=fit.decay))
    if fit.r_squared < _MIN_SALES_R_SQUARED:
        return market, f"{text} Estimates in sales need an R² of {_MIN_SALES_R_SQUARED}."
    return replace(market, sales_per_demand=fit.sales_per_demand), text
