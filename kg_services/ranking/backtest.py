"""A model's recall of held-out regions and of real openings, compared with popularity."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import shapely

from kg_core.array_types import BoolArray, FloatArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import InputError
from kg_core.progress import track_step
from kg_core.tabular import RecordList
from kg_models.base import RankingTarget
from kg_models.boosted.ranker import Boosted
from kg_models.evaluation.splits import drop_pois
from kg_models.features.city_features import compute_city_features, drop_sites
from kg_models.registry import (
    FALLBACK_MODEL,
    PRETRAINED_MODELS,
    find_model,
    fit_ranker,
    validate_seed,
)
from kg_services.analyses.changes import compute_changes
from kg_services.city_context import CityContext, get_city_context
from kg_services.model_manager import load_build_ranker, load_city_features
from kg_services.ranking.backtest_results import (
    BacktestResult,
    build_results,
    compute_new_region_ranks,
)
from kg_services.ranking.openings_backtest import (
    ALL_BRANDS,
    backtest_openings,
    rank_entered_regions,
)
from kg_services.ranking.request import RankingRequest
from kg_services.store import Store
from kg_store.snapshot import Snapshot

if TYPE_CHECKING:
    from kg_build.readers.tables import TableSource

FOLD_COUNT = 5


def backtest(
    store: Store,
    city: str,
    brand: str | None = None,
    top: int = 20,
    model: str | None = None,
    seed: int = 0,
    *,
    openings: "TableSource | None" = None,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> RecordList[BacktestResult]:
    """Compare `model` with popularity, on the brand's held-out regions or on real `openings`.

    Each of 5 folds of the brand's regions is held out from a model that never trained on them.
    If the city has two builds, a model of the earlier one also ranks the newly entered regions.

    `openings` is a file or dataframe with coordinates, `opened` and, without `brand`, a brand for
    each row. It replaces those tests. The parameters after it are those of `read_sites`.
    """
    if brand is None and openings is None:
        raise InputError("Give `brand` (--brand), `openings` (--openings FILE), or both.")
    request = RankingRequest(city, ALL_BRANDS if brand is None else brand, model=model, top=top)
    model_name, snapshot = find_model(request.model), store.get_snapshot()
    validate_seed(seed)
    if openings is not None:
        from kg_build.readers.openings import read_openings

        rows = read_openings(openings, encoding=encoding, sheet=sheet, crs=crs, columns=columns)
        return RecordList(
            BacktestResult,
            backtest_openings(snapshot, request.city, rows, brand, model_name, request.top, seed),
        )
    context = get_city_context(snapshot, request.city)
    brand_row = context.brand_names.find_index(str(brand))
    results = run_backtests(snapshot, context, brand_row, model_name, request.top, seed)
    if not results:
        raise InputError(
            f"`brand` {context.brands[brand_row].brand!r} is in one region only, so there is "
            "nothing to hide. A backtest needs at least 2 regions."
        )
    return results


def run_backtests(
    snapshot: Snapshot,
    context: CityContext,
    brand_row: int,
    model_name: str,
    top: int = 20,
    seed: int = 0,
    as_of: date | None = None,
) -> RecordList[BacktestResult]:
    """Return one result per test and model, or none if the brand has too few regions.

    `context` is that of the build at `as_of`. Openings are tested only for the newest build.
    """
    model_names = list(dict.fromkeys([model_name, FALLBACK_MODEL]))
    hits_by_test = {
        "hidden regions": {
            name: _compute_holdout_hits(snapshot, context, brand_row, name, top, seed)
            for name in model_names
        }
    }
    builds = snapshot.manifest.cities[context.city.id].builds
    if len(builds) > 1 and snapshot.get_build(context.city.id, as_of) == builds[-1]:
        test = f"openings from {builds[-2].date} to {builds[-1].date}"
        hits_by_test[test] = _compute_opening_hits(
            snapshot, context, brand_row, model_names, top, seed
        )
    brand = context.brands[brand_row].brand
    return RecordList(
        BacktestResult,
        (
            result
            for test, hits in hits_by_test.items()
            if len(hits[FALLBACK_MODEL])
            for result in build_results(context.city.id, brand, test, top, hits)
        ),
    )


def _compute_holdout_hits(
    snapshot: Snapshot, context: CityContext, brand_row: int, model_name: str, top: int, seed: int
) -> BoolArray:
    """Return, for each of the brand's regions, whether it is in the `top` while held out."""
    market = context.market
    is_own = market.brand == brand_row
    region_rows = np.unique(market.region[is_own])
    if len(region_rows) < 2:
        return np.zeros(0, bool)
    compute_scores = _create_holdout_scorer(snapshot, context, brand_row, model_name, seed)
    folds = np.array_split(
        np.random.default_rng(seed).permutation(region_rows), min(FOLD_COUNT, len(region_rows))
    )
    ranks = []
    with track_step(f"Backtesting {model_name}", len(folds)) as advance:
        for fold in folds:
            raise_if_cancelled()
            scores = compute_scores(is_own & np.isin(market.region, fold))
            is_new = ~np.isin(np.arange(market.region_count), np.setdiff1d(region_rows, fold))
            ranks.append(compute_new_region_ranks(scores, is_new, fold))
            advance(1)
    return np.concatenate(ranks) <= top


def _create_holdout_scorer(
    snapshot: Snapshot, context: CityContext, brand_row: int, model_name: str, seed: int
) -> Callable[[BoolArray], FloatArray]:
    """Return a function from a mask of hidden POIs in the market to the brand's region scores."""
    city, market = context.city, context.market
    target = RankingTarget(brand_row, context.brand_categories[brand_row])
    if model_name == FALLBACK_MODEL:
        return lambda is_hidden: market.select_pois(~is_hidden).region_sites.astype(np.float64)
    if model_name in PRETRAINED_MODELS:
        # Tuned weights have seen the hidden sites. The pretrained ones have never seen the city.
        build = snapshot.get_build(city.id)
        features = (
            load_city_features(snapshot, city.id, build, writable=False)
            if city is snapshot.read_build(city.id, build)
            else compute_city_features(city)
        )
        return lambda is_hidden: (
            Boosted(city, drop_sites(features, market, is_hidden)).score_target(target).scores
        )
    base_ranker = fit_ranker(
        model_name, drop_pois(city, market.rows[market.brand == brand_row]), seed
    )

    def compute_scores(is_hidden: BoolArray) -> FloatArray:
        fold_city = replace(drop_pois(city, market.rows[is_hidden]), brands=city.brands)
        ranker = base_ranker.transfer_to(fold_city) or fit_ranker(model_name, fold_city, seed)
        return ranker.score_target(target).scores

    return compute_scores


def _compute_opening_hits(
    snapshot: Snapshot,
    context: CityContext,
    brand_row: int,
    model_names: list[str],
    top: int,
    seed: int,
) -> dict[str, BoolArray]:
    """Return each model's hits among the regions that the brand entered between the last builds."""
    city = context.city.id
    # User store lists have no dates, so openings come from the public builds.
    builds = [build.public_build for build in snapshot.manifest.cities[city].builds[-2:]]
    before, after = (snapshot.read_build(city, build) for build in builds)
    brand = context.city.brands.row(brand_row, named=True)
    openings = [
        change
        for change in compute_changes(before, after)
        if (change.brand, change.change) == (brand["name"], "opened")
    ]
    if not openings:
        return {name: np.zeros(0, bool) for name in model_names}
    earlier_names = CityContext(before).brand_names
    names = filter(None, (brand["wikidata"], brand["name"], *brand["aliases"]))
    earlier_row = next((row for row in map(earlier_names.get, names) if row is not None), None)
    target = RankingTarget(earlier_row, context.brand_categories[brand_row])
    points = shapely.points([(opening.lon, opening.lat) for opening in openings])
    matches = shapely.STRtree(before.geometry.outlines).query(points, "intersects")
    region_by_opening = dict(matches.T.tolist())
    existing_rows = before.market.region[before.market.brand == earlier_row]
    entered_rows = np.setdiff1d(np.array(list(region_by_opening.values()), int), existing_rows)
    # An opening outside the earlier regions cannot be ranked, and counts as a miss.
    unranked_ids = {
        opening.region_id
        for index, opening in enumerate(openings)
        if index not in region_by_opening
    }
    hits = {}
    for name in model_names:
        ranker = load_build_ranker(snapshot, city, builds[0], name, seed)
        ranks = rank_entered_regions(ranker, before, {target: entered_rows})
        hits[name] = np.concatenate([ranks <= top, np.zeros(len(unranked_ids), bool)])
    return hits
