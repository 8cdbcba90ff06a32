"""Ranking candidate sites by their own surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.spatial.spatial_join import locate_points_across_gaps
from kg_core.tabular import SpatialResult, list_field_names
from kg_models.base import Reason
from kg_models.premises.reasons import SiteReasonFormatter
from kg_models.premises.scorer import SITE_SCORE_MEANING, PointScorer
from kg_models.premises.surroundings import OCCUPANT_METRES
from kg_services.city_context import MOSTLY_OUTSIDE_NOTE, get_city_context
from kg_services.ranking.point_context import get_point_context
from kg_services.ranking.request import Limits, RankingRequest
from kg_services.ranking.scoring_context import (
    RankingMetadata,
    ScoringContext,
    resolve_scoring_context,
)
from kg_services.ranking.site_input import Site, SiteSource, load_sites
from kg_services.ranking.site_limits import check_point_limits
from kg_services.store import Store


@dataclass(frozen=True)
class Candidate:
    """`site_score` is the point's own. `score`, `region_rank` and `reasons` are its region's.

    Outside every region they are null. Distances are straight lines.
    """

    name: str
    lon: float
    lat: float
    region_id: str | None = None
    region: str | None = None
    score: float | None = None
    region_rank: int | None = None
    metres_to_own: int | None = None
    note: str | None = None
    reasons: list[Reason] = field(default_factory=list)
    site_score: float | None = None
    site_reasons: list[Reason] = field(default_factory=list)
    nearest_own: str | None = None
    nearest_competitor: str | None = None
    metres_to_competitor: int | None = None
    occupant: str | None = None
    """The POI at this very point. The site is scored as if it were vacant."""
    broken_limits: list[str] = field(default_factory=list)
    columns: dict[str, str | None] = field(default_factory=dict)
    """The other columns of its row in the file, as text."""


@dataclass(frozen=True)
class SiteRanking(RankingMetadata, SpatialResult):
    sites: list[Candidate]
    site_score_meaning: str = SITE_SCORE_MEANING

    def list_columns(self) -> Sequence[str]:
        return [*_CANDIDATE_COLUMNS, *self._map_file_columns().values()]

    def to_rows(self) -> list[dict[str, Any]]:
        file_columns = self._map_file_columns()
        return [
            {name: getattr(site, name) for name in _CANDIDATE_COLUMNS}
            | {
                "reasons": [reason.text for reason in site.reasons],
                "site_reasons": [
                    f"×{reason.factor:.2f} {reason.text}" for reason in site.site_reasons
                ],
            }
            | {name: site.columns.get(header) for header, name in file_columns.items()}
            for site in self.sites
        ]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.Point(site.lon, site.lat) for site in self.sites]

    def _get_geojson_members(self) -> dict[str, Any]:
        return {"credit": self.credit}

    def _map_file_columns(self) -> dict[str, str]:
        """Map each of the file's headers to a column name that differs from all others in any case."""
        used_names, names = set(_CANDIDATE_COLUMNS), {}
        for header in dict.fromkeys(header for site in self.sites for header in site.columns):
            name = header
            while name.casefold() in used_names:
                name = f"file_{name}"
            used_names.add(name.casefold())
            names[header] = name
        return names


_CANDIDATE_COLUMNS = [name for name in list_field_names(Candidate) if name != "columns"]


def score_sites(
    store: Store,
    city: str,
    brand: str | None,
    sites: SiteSource,
    model: str | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    as_of: date | None = None,
    competitors: Sequence[str] = (),
    limits: Limits | None = None,
) -> SiteRanking:
    """Return the candidate `sites` in descending order of `site_score`.

    `sites` holds (name, longitude, latitude) tuples or street addresses, or is a file or dataframe
    with either. A site that breaks any of `limits` is ranked too, and lists them. `model` gives the
    region's `score`.
    """
    request = RankingRequest(
        city, brand, category, like, model, as_of, limits or Limits(), competitors=competitors
    )
    return rank_sites(store, request, sites)


def rank_sites(store: Store, request: RankingRequest, source: SiteSource) -> SiteRanking:
    store = store.pin_snapshot()
    context = get_city_context(store.get_snapshot(), request.city, request.as_of)
    sites, columns = load_sites(context, source)
    scoring = resolve_scoring_context(store, request)
    raise_if_cancelled()
    context, lon_lat = scoring.context, np.array([site[1:] for site in sites])
    with np.errstate(over="ignore", invalid="ignore"):  # A huge coordinate is outside every region.
        outlines = context.city.regions, context.geometry.outlines
        region_ids = swapped_region_ids = locate_points_across_gaps(
            shapely.points(lon_lat), *outlines
        )
        if region_ids.has_nulls():
            swapped_region_ids = locate_points_across_gaps(
                shapely.points(lon_lat[:, ::-1]), *outlines
            )
    inside = region_ids.is_not_null().arg_true().to_list()
    region_rows = np.array([context.region_rows[key] for key in region_ids.drop_nulls()], np.int64)
    scored = _score_candidates(scoring, request, [sites[index] for index in inside], region_rows)
    candidates = [
        replace(candidate, columns=columns[index])
        for index, candidate in zip(inside, scored, strict=True)
    ]
    candidates.sort(key=lambda candidate: -(candidate.site_score or 0))
    for index in region_ids.is_null().arg_true():
        is_swapped = swapped_region_ids[index] is not None
        note = "latitude and longitude look swapped" if is_swapped else "outside every region"
        name, lon, lat = sites[index]
        candidates.append(Candidate(name, lon, lat, note=note, columns=columns[index]))
    return SiteRanking(**vars(scoring.metadata), sites=candidates)


def _score_candidates(
    scoring: ScoringContext, request: RankingRequest, sites: Sequence[Site], region_rows: IntArray
) -> list[Candidate]:
    context, points = scoring.context, get_point_context(scoring.context)
    lon_lat = np.reshape([site[1:] for site in sites], (-1, 2))
    xy = context.geometry.to_km(lon_lat) * 1000
    own_metres, own_labels = _find_nearest_pois(scoring, scoring.is_own, xy)
    competitor_metres, competitor_labels = _find_nearest_pois(scoring, scoring.is_competitor, xy)
    poi_metres, poi_rows = points.model.statistics.index.tree.query(xy)
    checks = check_point_limits(scoring, request, lon_lat, region_rows, own_metres)
    site_scores, site_reasons = _compute_site_scores(scoring, xy)
    ranks, distinct_rows = scoring.compute_ranks(), np.unique(region_rows)
    reason_lists = scoring.region_scores.get_reasons(distinct_rows) if len(sites) else []
    region_reasons = dict(zip(distinct_rows.tolist(), reason_lists, strict=True))
    return [
        Candidate(
            *site,
            region_id=context.regions[row].region_id,
            region=context.regions[row].region,
            score=scoring.get_score(row),
            region_rank=int(ranks[row]),
            metres_to_own=round(own_metres[index]) if own_labels[index] else None,
            note=MOSTLY_OUTSIDE_NOTE if context.is_mostly_outside[row] else None,
            reasons=list(region_reasons[row]),
            site_score=float(f"{site_scores[index]:.5g}"),
            site_reasons=site_reasons[index],
            nearest_own=own_labels[index],
            nearest_competitor=competitor_labels[index],
            metres_to_competitor=round(competitor_metres[index])
            if competitor_labels[index]
            else None,
            occupant=points.labels[poi_rows[index]]
            if poi_metres[index] < OCCUPANT_METRES
            else None,
            broken_limits=[
                text for text, is_satisfied in checks.items() if not is_satisfied[index]
            ],
        )
        for index, (site, row) in enumerate(zip(sites, region_rows.tolist(), strict=True))
    ]


def _compute_site_scores(
    scoring: ScoringContext, xy: FloatArray
) -> tuple[FloatArray, dict[int, list[Reason]]]:
    points = get_point_context(scoring.context)
    scorer = PointScorer(points.model, scoring.target)
    formatter = SiteReasonFormatter(scoring.context.city, points.labels, scorer)
    scores, reasons = np.empty(len(xy)), dict[int, list[Reason]]()
    for batch in scorer.iter_batches(points.model.statistics.index.find_surroundings(xy)):
        scores[batch.indices] = scorer.compute_scores(batch.table)
        reasons.update(zip(batch.indices.tolist(), formatter.list_reasons(batch), strict=True))
    return scores, reasons


def _find_nearest_pois(
    scoring: ScoringContext, poi_mask: BoolArray, xy: FloatArray
) -> tuple[FloatArray, list[str | None]]:
    """Return each point's metres to the nearest POI in `poi_mask`, and that POI's label.

    They are infinity and None if the mask is empty.
    """
    labels, rows = get_point_context(scoring.context).labels, np.flatnonzero(poi_mask)
    metres, indices = KDTree(scoring.context.poi_km[rows] * 1000).query(xy)
    return metres, [labels[rows[index]] if len(rows) else None for index in indices]
