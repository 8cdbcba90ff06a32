"""The effect on a chain of opening, closing and relocating stores, under the Huff model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
import shapely
from scipy import sparse

from kg_core.array_types import FloatArray
from kg_core.errors import InputError, NotFoundError
from kg_core.tabular import SpatialResult, list_field_names
from kg_models.registry import FALLBACK_MODEL
from kg_services.city_context import CityContext
from kg_services.demand.market import HuffMarket, get_huff_market
from kg_services.demand.settings import HuffOptions
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import ScoringContext, resolve_scoring_context
from kg_services.ranking.site_input import (
    DataFrame,
    Site,
    SiteSource,
    get_address_index,
    load_sites,
    validate_sites,
)
from kg_services.store import Store

MAX_CHANGES = 1000

Status = Literal["opened", "relocated", "closed", "existing"]

_STATUS_ORDER = ("opened", "relocated", "closed", "existing")


@dataclass(frozen=True)
class StoreChange:
    """One of the chain's stores. `change_share` is `change` over `demand_before`, if it had any.

    `sales_change` is an estimate, and null unless the model predicts the chain's sales.
    """

    name: str
    status: Status
    store_id: str | None
    poi: str | None
    region: str | None
    lon: float
    lat: float
    demand_before: float
    demand_after: float
    change: float
    change_share: float | None
    sales_change: float | None


@dataclass(frozen=True)
class Scenario(SpatialResult):
    """The chain's demand, in `demand_unit`. As a table, it has every store, the changed ones first.

    `existing_change` is the net change of the stores that stay, and `competitor_change` that of all
    competitors.
    """

    city: str
    brand: str
    demand_unit: str
    demand_before: float
    demand_after: float
    net_change: float
    net_sales_change: float | None
    existing_change: float
    competitor_change: float
    stores: list[StoreChange]
    assumptions: list[str]
    notes: list[str]
    credit: str

    def list_columns(self) -> Sequence[str]:
        return list_field_names(StoreChange)

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(store)) for store in self.stores]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.Point(store.lon, store.lat) for store in self.stores]

    def _get_geojson_members(self) -> dict[str, Any]:
        return {"credit": self.credit}

    def _format_caption(self) -> str:
        return f"{self.brand} in {self.city}: {self.net_change:+,.1f} {self.demand_unit}. {self.credit}."


def scenario(
    store: Store,
    city: str,
    brand: str | None,
    open: SiteSource = (),
    close: Sequence[str] = (),
    relocate: Mapping[str, tuple[float, float]] | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    competitors: Sequence[str] = (),
    demand: str | None = None,
    huff: HuffOptions | None = None,
    as_of: date | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Scenario:
    """Return each store's gain or loss of demand, and the chain's net change.

    `open` holds (name, longitude, latitude) tuples or street addresses, or is a file or dataframe
    with either, which may have a column of sizes. `close` and the keys of `relocate` are store ids
    or POI ids, and the values of `relocate` are (longitude, latitude). The last four parameters are
    those of `read_sites`.
    """
    close = [close] if isinstance(close, str) else [str(key) for key in close]
    relocate = relocate or {}
    if isinstance(open, Sequence) and not (open or close or relocate):
        raise InputError("A scenario needs a change. Give `open`, `close` or `relocate`.")
    if len(close) + len(relocate) > MAX_CHANGES:
        raise InputError(
            f"Close or relocate at most {MAX_CHANGES:,} stores, got {len(close) + len(relocate):,}."
        )
    store, options = store.pin_snapshot(), huff or HuffOptions()
    # No ranking is involved, so this takes the model that needs no training.
    request = RankingRequest(
        city, brand, category, like, FALLBACK_MODEL, as_of, competitors=competitors
    )
    scoring = resolve_scoring_context(store, request)
    market = get_huff_market(scoring, store.get_snapshot(), demand, options)
    stores = _list_own_stores(scoring, market)
    removed_rows = _find_store_rows(scoring, stores, [*close, *map(str, relocate)])
    moved_rows = removed_rows[len(close) :]

    reader_options = {"encoding": encoding, "sheet": sheet, "crs": crs, "columns": columns}
    opened, opened_sizes, notes = _read_openings(
        scoring.context, open, market, options.size, reader_options
    )
    destinations = [(str(key), *point) for key, point in relocate.items()]
    sites = [*opened, *(validate_sites(destinations) if destinations else [])]
    sizes = np.concatenate([opened_sizes, market.sizes[market.is_own][moved_rows]])
    added = _compute_added_attraction(scoring, market, sites, sizes)

    sizes_after = market.sizes.copy()
    sizes_after[np.flatnonzero(market.is_own)[removed_rows]] = 0
    remaining = market.model.compute_attraction(market.costs, sizes_after)
    before = market.model.allocate_demand(market.attraction)
    after, added_demand = np.split(
        market.model.allocate_demand(sparse.vstack([remaining, added], format="csr")), [len(before)]
    )
    own_before, own_after = before[market.is_own], after[market.is_own]
    existing_change = np.delete(own_after - own_before, removed_rows).sum()
    own_after[moved_rows] = added_demand[len(opened) :]

    rows = [row | {"status": "existing"} for row in stores.to_dicts()]
    for row in removed_rows[: len(close)]:
        rows[row]["status"] = "closed"
    site_rows = _describe_sites(scoring, sites)
    for row, site in zip(moved_rows, site_rows[len(opened) :], strict=True):
        rows[row] |= site | {"name": rows[row]["name"], "status": "relocated"}
    rows += [
        site | {"status": "opened", "store_id": None, "poi": None}
        for site in site_rows[: len(opened)]
    ]
    own_before = np.concatenate([own_before, np.zeros(len(opened))])
    own_after = np.concatenate([own_after, added_demand[: len(opened)]])
    changes = [
        _build_change(market, *values) for values in zip(rows, own_before, own_after, strict=True)
    ]
    changes.sort(key=lambda item: (_STATUS_ORDER.index(item.status), -abs(item.change)))
    net_change = own_after.sum() - own_before.sum()
    return Scenario(
        city=scoring.context.city.id,
        brand=scoring.name,
        demand_unit=market.points.unit,
        demand_before=_round_demand(own_before.sum()),
        demand_after=_round_demand(own_after.sum()),
        net_change=_round_demand(net_change),
        net_sales_change=market.convert_to_sales(net_change),
        existing_change=_round_demand(existing_change),
        competitor_change=_round_demand((after - before)[~market.is_own].sum()),
        stores=changes,
        assumptions=list(market.assumptions),
        notes=notes,
        credit=scoring.context.city.credit,
    )


def _list_own_stores(scoring: ScoringContext, market: HuffMarket) -> pl.DataFrame:
    context = scoring.context
    pois = context.city.pois.select(context.poi_labels, "lon", "lat", "region", poi="id")
    regions = context.city.regions
    return pois[market.poi_rows[market.is_own]].with_columns(
        pl.col("region").replace_strict(regions["id"], regions["name"], default=None),
        store_id=pl.col("poi").replace_strict(
            context.store_ids, default=None, return_dtype=pl.String
        ),
    )


def _find_store_rows(
    scoring: ScoringContext, stores: pl.DataFrame, keys: Sequence[str]
) -> list[int]:
    """A store id takes precedence over a POI id, unless the key starts with `poi:`."""
    rows: list[int] = []
    for key in (key.strip() for key in keys):
        matches = (stores["store_id"] == key).arg_true().to_list()
        matches = matches or (stores["poi"] == key.removeprefix("poi:")).arg_true().to_list()
        if not matches:
            ids = stores.select(pl.coalesce("store_id", "poi")).to_series()
            raise NotFoundError(
                f"{scoring.name} has no store with the store id or POI id {key[:80]!r}.",
                ids.head(10).to_list(),
            )
        if len(matches) > 1:
            pois = ", ".join(f"poi:{poi}" for poi in stores["poi"][matches[:10]])
            raise InputError(f"{len(matches)} stores have the id {key!r}. Give one of {pois}.")
        if matches[0] in rows:
            raise InputError(f"The store {key!r} is closed or relocated twice. Give it once.")
        rows.append(matches[0])
    return rows


def _read_openings(
    context: CityContext,
    openings: SiteSource,
    market: HuffMarket,
    size_header: str | None,
    reader_options: dict[str, Any],
) -> tuple[list[Site], FloatArray, list[str]]:
    """Return the sites, their sizes as multiples of the typical one, and notes."""
    if not isinstance(openings, str | os.PathLike | DataFrame):
        return load_sites(context, openings)[0] if openings else [], np.ones(len(openings)), []
    from kg_build.readers.sites import read_site_points, select_named_sites
    from kg_services.demand.store_columns import get_square_metres, parse_store_column

    points = read_site_points(openings, partial(get_address_index, context), **reader_options)
    if points.rejected:
        raise InputError(f"{points.source_name}, {points.rejected[0]}. Correct or delete that row.")
    sites = validate_sites(select_named_sites(points).rows())
    sizes, headers, _ = parse_store_column(
        points.source_name,
        points.rows["line"],
        points.attributes.get_columns(),
        "size",
        size_header or None,
    )
    notes = list(points.notes)
    if not headers or size_header == "":
        return sites, np.ones(len(sites)), notes
    if market.typical_size is None:
        notes.append(f"{headers[0]!r} is not used, since the existing stores have no sizes.")
        return sites, np.ones(len(sites)), notes
    if (get_square_metres(headers[0]) is None) != (
        get_square_metres(market.size_headers[0]) is None
    ):
        raise InputError(
            f"{points.source_name}: {headers[0]!r} may not be in the unit of the store list's "
            f"{market.size_headers[0]!r}. Give both columns the same header."
        )
    return sites, np.nan_to_num(sizes / market.typical_size, nan=1), notes


def _compute_added_attraction(
    scoring: ScoringContext, market: HuffMarket, sites: Sequence[Site], sizes: FloatArray
) -> sparse.csr_array:
    """Raise `InputError` for a site that no demand can reach, which is usually mistyped."""
    for name, lon, lat in sites:
        if abs(lon) > 180 or abs(lat) > 90:
            raise InputError(
                f"The site {name!r} has latitude {lat} and longitude {lon}, which is out of range."
            )
    attraction = market.compute_new_attraction(np.array([site[1:] for site in sites]), sizes)
    for (name, lon, lat), point_count in zip(sites, np.diff(attraction.indptr), strict=True):
        if not point_count:
            raise InputError(
                f"No demand of {scoring.context.city.id} is within reach of the site {name!r}, at "
                f"latitude {lat} and longitude {lon}. Check their order, or give another `mode` or reach."
            )
    return attraction


def _describe_sites(scoring: ScoringContext, sites: Sequence[Site]) -> list[dict[str, Any]]:
    from kg_core.spatial.spatial_join import locate_points_across_gaps

    if not sites:
        return []
    context = scoring.context
    points = shapely.points([site[1:] for site in sites])
    region_ids = locate_points_across_gaps(points, context.city.regions, context.geometry.outlines)
    return [
        {"name": name, "lon": lon, "lat": lat}
        | {"region": region_id and context.regions[context.region_rows[region_id]].region}
        for (name, lon, lat), region_id in zip(sites, region_ids, strict=True)
    ]


def _build_change(
    market: HuffMarket, row: dict[str, Any], before: float, after: float
) -> StoreChange:
    return StoreChange(
        **row,
        demand_before=_round_demand(before),
        demand_after=_round_demand(after),
        change=_round_demand(after - before),
        change_share=round(float(after / before - 1), 4) + 0.0 if before else None,
        sales_change=market.convert_to_sales(_round_demand(after - before)),
    )


def _round_demand(demand: float) -> float:
    return round(float(demand), 2) + 0.0  # Adding 0 turns -0.0 into 0.0.
