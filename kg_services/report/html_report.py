"""One self-contained HTML report about a brand."""

import os
import re
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from kg_core.errors import InputError
from kg_models.premises.scorer import SITE_SCORE_MEANING
from kg_models.registry import find_model
from kg_services.demand.market import get_huff_market
from kg_services.demand.settings import HuffOptions
from kg_services.export import open_output_file
from kg_services.ranking.backtest import run_backtests
from kg_services.ranking.expansion_plan import PlanOptions, build_plan
from kg_services.ranking.recommendation import build_ranking
from kg_services.ranking.request import Limits, RankingRequest
from kg_services.ranking.scoring_context import resolve_scoring_context
from kg_services.report.basemap import ReportBasemap
from kg_services.report.sites import CATCHMENT_MINUTES, build_report_sites, get_walking_cost
from kg_services.report.svg_map import RANK_COLOURS, UNRANKED_COLOUR, MapBuilder
from kg_services.report.templating import render_template
from kg_services.store import Store


def report(
    store: Store,
    city: str,
    brand: str | None,
    out: str | os.PathLike[str],
    top: int = 10,
    stores: int | None = None,
    model: str | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    limits: Limits | None = None,
    competitors: Sequence[str] = (),
    include_private: bool = False,
    spacing: float | None = None,
    demand: str | None = None,
    as_of: date | None = None,
    include_outside: bool = False,
    huff: HuffOptions | None = None,
    target: str | None = None,
) -> Path:
    """Write a printable report on the `top` regions, or on a plan if `stores` is given.

    `target` names a column of the brand's store list, to forecast at each site. The other
    arguments are those of `plan`. Of the user's data, the report holds only what belongs to
    `brand`, unless `include_private`.
    """
    request = RankingRequest(
        city,
        brand,
        category,
        like,
        model,
        as_of,
        limits=limits or Limits(),
        top=top,
        competitors=competitors,
    )
    options = build_plan_options(stores, spacing, demand, include_outside, huff or HuffOptions())
    return write_report(store, request, Path(out), options, include_private, target)


def build_plan_options(
    stores: int | None,
    spacing: float | None,
    demand: str | None,
    include_outside: bool,
    huff: HuffOptions,
) -> PlanOptions | None:
    """Return the options of a report's plan, or None if `stores` is None."""
    options = PlanOptions(1 if stores is None else stores, spacing, demand, include_outside, huff)
    if stores is None and options != PlanOptions(1):
        raise InputError("Spacing, demand and travel options apply to a plan. Give `stores` too.")
    return None if stores is None else options


def write_report(
    store: Store,
    request: RankingRequest,
    path: Path,
    plan_options: PlanOptions | None,
    include_private: bool,
    target: str | None = None,
) -> Path:
    with open_output_file(store, path) as file:
        file.write(render_report(store, request, plan_options, include_private, target).encode())
    return path


def render_report(
    store: Store,
    request: RankingRequest,
    plan_options: PlanOptions | None,
    include_private: bool = False,
    target: str | None = None,
) -> str:
    """Return the HTML, with a plan if `plan_options` is given and forecasts if `target` is."""
    store = store.pin_snapshot()
    snapshot = store.get_snapshot()
    build = snapshot.get_build(snapshot.find_city(request.city), request.as_of)
    model = None
    if build.applied and not include_private:
        from kg_services.report.privacy import load_shareable_model

        model = load_shareable_model(store, request)
    scoring = resolve_scoring_context(store, request, model)
    if target and (scoring.own_brand is None or request.as_of):
        raise InputError(
            f"`target` {target[:80]!r} needs a `brand` with a store list, and no `as_of`."
        )
    context, ranking = scoring.context, build_ranking(scoring, request, best_spot=not plan_options)
    plan = build_plan(scoring, request, plan_options, snapshot) if plan_options else None
    basemap = ReportBasemap(context)
    sites = build_report_sites(snapshot, scoring, basemap, (plan or ranking).regions)
    sales_forecast = None
    if target and sites and scoring.own_brand is not None:
        from kg_services.forecasting.candidates import read_candidates
        from kg_services.forecasting.forecast import build_forecast

        points = [(str(site.region.rank), site.lon, site.lat) for site in sites]
        sales_forecast = build_forecast(
            snapshot, context, scoring.own_brand, target, partial(read_candidates, sites=points)
        )
    backtest_results = None
    if scoring.own_brand is not None:
        model_name = find_model(request.model)
        backtest_results = run_backtests(
            snapshot, context, scoring.own_brand, model_name, as_of=request.as_of
        )
    map_builder = MapBuilder(scoring, request, basemap)
    return render_template(
        "report.html",
        ranking=ranking,
        plan=plan,
        sites=sites,
        forecast=sales_forecast,
        backtest_results=backtest_results,
        target_name=ranking.brand if request.brand else re.sub("^A ", "a ", ranking.brand),
        city_name=snapshot.manifest.cities[context.city.id].name,
        region_count=len(context.regions),
        constraints=_list_constraints(request),
        competitors=request.competitors,
        site_score_meaning=SITE_SCORE_MEANING,
        catchment_minutes=CATCHMENT_MINUTES,
        catchment_method=get_walking_cost(scoring).describe_trips(),
        assumptions=(plan or get_huff_market(scoring, snapshot, None, HuffOptions())).assumptions,
        overview=map_builder.build_overview(np.reshape([site.km for site in sites], (-1, 2))),
        insets=[map_builder.build_inset(site) for site in sites],
        rank_colours=RANK_COLOURS,
        unranked_colour=UNRANKED_COLOUR,
        sources=context.city.sources.to_dicts(),
        build_date=build.date,
        today=date.today(),
    )


def _list_constraints(request: RankingRequest) -> list[str]:
    limits, phrases = request.limits, []
    if limits.area:
        phrases.append(f"in {limits.area}")
    if request.polygon is not None:
        phrases.append("in a given polygon")
    if limits.min_distance:
        phrases.append(f"at least {limits.min_distance:,g} m from existing stores")
    return phrases + [f"where {condition.text}" for condition in request.conditions]
