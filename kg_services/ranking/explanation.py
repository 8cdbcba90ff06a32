"""The decomposition of one region's score into reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from kg_core.tabular import list_field_names
from kg_models.base import Reason
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import (
    RankingMetadata,
    ScoringContext,
    resolve_scoring_context,
)
from kg_services.store import Store


@dataclass(frozen=True)
class Explanation(RankingMetadata):
    """`score` is `reference_score` times every reason's factor. `rank` is among all regions.

    The reference has the median features of a sample of regions, drawn by their POIs.
    """

    region_id: str
    region: str
    score: float
    rank: int
    of_regions: int
    existing_sites: int
    reference_score: float
    reasons: list[Reason]
    mostly_outside: bool

    def list_columns(self) -> Sequence[str]:
        return list_field_names(Reason)

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(reason)) for reason in self.reasons]


def explain(
    store: Store,
    city: str,
    brand: str | None,
    region: str,
    model: str | None = None,
    as_of: date | None = None,
    *,
    category: str | None = None,
    like: str | None = None,
    competitors: Sequence[str] = (),
) -> Explanation:
    """Return every reason for and against `region`, which is an id or else a name.

    Write `name:104` for a name that is also another region's id.
    """
    request = RankingRequest(city, brand, category, like, model, as_of, competitors=competitors)
    return build_explanation(resolve_scoring_context(store, request), region)


def build_explanation(scoring: ScoringContext, region: str, prefer_id: bool = True) -> Explanation:
    context, region_scores = scoring.context, scoring.region_scores
    row = context.find_region(region, prefer_id)
    (reasons,) = region_scores.get_reasons(np.array([row]), every=True)
    reference_score = region_scores.scores[row] / math.prod(reason.factor for reason in reasons)
    return Explanation(
        **vars(scoring.metadata),
        region_id=context.regions[row].region_id,
        region=context.regions[row].region,
        score=scoring.get_score(row),
        rank=int(scoring.compute_ranks()[row]),
        of_regions=len(context.regions),
        existing_sites=int(scoring.own_site_counts[row]),
        reference_score=float(f"{reference_score:.3g}"),
        reasons=reasons,
        mostly_outside=context.regions[row].mostly_outside,
    )
