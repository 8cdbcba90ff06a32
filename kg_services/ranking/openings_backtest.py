"""Ranking real openings with a model of the graph as it was before them."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import Float64Array, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.schemas import get_row_indices
from kg_core.spatial.point_matching import match_points
from kg_core.spatial.projection import LocalProjection
from kg_core.spatial.spatial_join import locate_points_across_gaps
from kg_models.base import Ranker, RankingTarget
from kg_models.evaluation.splits import drop_pois
from kg_models.registry import FALLBACK_MODEL, fit_ranker, get_untuned_model
from kg_services.city_context import CityContext, get_city_context
from kg_services.model_manager import load_build_ranker
from kg_services.ranking.backtest_results import (
    BacktestResult,
    build_results,
    compute_new_region_ranks,
)
from kg_store.manifest import Build
from kg_store.snapshot import Snapshot

if TYPE_CHECKING:
    from kg_build.readers.openings import Opening

TOP_SHARE = 0.05
ALL_BRANDS = "all brands"
_SAME_STORE_RADIUS_METRES = 150
_MAX_LOGGED_BRAND_COUNT = 5

log = logging.getLogger("sitekg")


def backtest_openings(
    snapshot: Snapshot,
    city: str,
    openings: Sequence["Opening"],
    brand: str | None,
    model_name: str,
    top: int,
    seed: int,
) -> list[BacktestResult]:
    """Compare the model with popularity in the top `top`, and then in the top 5% of regions.

    One build ranks all openings: the latest whose data precedes the first of them, or else the
    oldest. A brand's openings in one region count once, and none counts where it had a site.
    """
    context = get_city_context(snapshot, city)
    city = context.city.id
    if brand is not None:
        brand_row = context.brand_names.find_index(brand)
        brand = context.brands[brand_row].brand
        openings = _select_brand_openings(context, openings, brand_row)
    elif not any(opening.brand for opening in openings):
        raise InputError("The openings have no `brand` column. Add one, or give --brand.")
    build, data_date = _select_build(
        snapshot, city, min(o.earliest_date for o in openings).isoformat()
    )
    later_openings = [o for o in openings if o.earliest_date.isoformat() > data_date]
    if not later_openings:
        raise InputError(
            f"No opening is later than {city}'s data, which is of {data_date} and may hold them "
            "already. Add an earlier build with `sitekg build --as-of DATE`."
        )
    tables = snapshot.read_build(city, build)
    names = CityContext(tables).brand_names
    brand_names = [brand or opening.brand or "" for opening in later_openings]
    rows = {name: names.get(name) for name in set(brand_names)}
    brands = np.array([-1 if rows[name] is None else rows[name] for name in brand_names])
    lon_lat = np.array([(opening.lon, opening.lat) for opening in later_openings])
    visible = _drop_listed_openings(snapshot, build, tables, brands, lon_lat)
    region_ids = locate_points_across_gaps(
        np.asarray(shapely.points(lon_lat)), tables.regions, tables.geometry.outlines
    )
    regions = get_row_indices(region_ids, tables.regions).to_numpy()
    is_known = (brands >= 0) & (regions >= 0)
    is_new = is_known & (visible.market.brand_regions[brands.clip(0), regions.clip(0)] == 0)
    entered_regions = defaultdict(set)
    for row, region in zip(brands[is_new].tolist(), regions[is_new].tolist(), strict=True):
        entered_regions[row].add(region)

    unknown_names = Counter(name for name in brand_names if rows[name] is None)
    examples = ", ".join(
        repr(name[:80]) for name, _ in unknown_names.most_common(_MAX_LOGGED_BRAND_COUNT)
    )
    skipped_counts = {
        f"not later than the data of {data_date}": len(openings) - len(later_openings),
        f"of a brand that the graph lacks ({examples})": unknown_names.total(),
        "outside every region": ((brands >= 0) & (regions < 0)).sum(),
        "in a region where the brand had a site": (is_known & ~is_new).sum(),
        "in a region counted already": is_new.sum() - sum(map(len, entered_regions.values())),
    }
    skipped = "; ".join(f"{count} {cause}" for cause, count in skipped_counts.items() if count)
    if not entered_regions:
        raise InputError(f"None of the {len(openings)} openings can be tested: {skipped}.")
    if skipped:
        log.info("Of %d openings, these are left out: %s.", len(openings), skipped)

    categories = CityContext(tables).brand_categories
    targets = {
        RankingTarget(row, categories[row]): np.array(sorted(region_rows))
        for row, region_rows in entered_regions.items()
    }
    ranks = {
        name: rank_entered_regions(
            load_build_ranker(snapshot, city, build, name, seed)
            if visible is tables
            else fit_ranker(get_untuned_model(name), visible, seed),
            visible,
            targets,
        )
        for name in dict.fromkeys([model_name, FALLBACK_MODEL])
    }
    test = f"openings after {data_date}"
    return [
        result
        for label, count in (
            (test, top),
            (
                f"{test}, top {TOP_SHARE:.0%} of regions",
                math.ceil(TOP_SHARE * tables.regions.height),
            ),
        )
        for result in build_results(
            city, brand or ALL_BRANDS, label, count, {name: r <= count for name, r in ranks.items()}
        )
    ]


def rank_entered_regions(
    ranker: Ranker, city: City, targets: dict[RankingTarget, IntArray]
) -> IntArray:
    """Return the rank of each target's regions among those where it has no site, concatenated."""
    ranks, market = [], city.market
    for target, regions in targets.items():
        raise_if_cancelled()
        is_new = np.ones(market.region_count, bool)
        is_new[market.region[market.brand == target.brand]] = False
        ranks.append(compute_new_region_ranks(ranker.score_target(target).scores, is_new, regions))
    return np.concatenate(ranks)


def _select_brand_openings(
    context: CityContext, openings: Sequence["Opening"], brand_row: int
) -> Sequence["Opening"]:
    """Return the brand's openings, which are all of them in a list that names no brand."""
    names = {opening.brand for opening in openings if opening.brand}
    if not names:
        return openings
    own_names = {name for name in names if context.brand_names.get(name) == brand_row}
    if not own_names:
        raise InputError(f"No opening has the brand {context.brands[brand_row].brand!r}.")
    return [opening for opening in openings if opening.brand in own_names]


def _select_build(snapshot: Snapshot, city: str, first_date: str) -> tuple[Build, str]:
    """Return the build, and the ISO date of its data: its own, or else its newest source's."""
    dated_builds = []
    for build in snapshot.manifest.cities[city].builds:
        source_dates = snapshot.read_table(city, build.public_build, "sources")["date"].drop_nulls()
        data_date = build.date if build.is_dated else max(source_dates, default=build.date)
        dated_builds.append((build, data_date))
    dated_builds.sort(key=lambda pair: pair[1])
    earlier = [pair for pair in dated_builds if pair[1] < first_date]
    return earlier[-1] if earlier else dated_builds[0]


def _drop_listed_openings(
    snapshot: Snapshot, build: Build, city: City, brands: IntArray, lon_lat: Float64Array
) -> City:
    """Remove the sites from the user's store lists, which have no dates, that match an opening."""
    if not build.applied:
        return city
    public_ids = snapshot.read_table(city.id, build.public_build, "pois")["id"]
    listed = city.pois.with_row_index().filter(~pl.col("id").is_in(public_ids.implode()))
    if listed.is_empty():
        return city
    projection = LocalProjection.from_geometries(city.geometry.outlines)
    matches = match_points(
        projection.to_metres(listed.select("lon", "lat").to_numpy()),
        projection.to_metres(lon_lat),
        _SAME_STORE_RADIUS_METRES,
        [[row] for row in get_row_indices(listed["brand"], city.brands)],
        [[row] if row >= 0 else [] for row in brands.tolist()],
    )
    rows = listed["index"].to_numpy()[matches.left]
    return drop_pois(city, rows) if len(rows) else city
