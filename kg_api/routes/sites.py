"""The REST route that scores candidate sites."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from kg_api.dependencies import (
    Constraints,
    ServedStore,
)
from kg_api.target_parameters import TargetRequest
from kg_services.ranking.site_input import is_address, parse_site
from kg_services.ranking.site_scores import SiteRanking, rank_sites

router = APIRouter(prefix="/v1/cities/{city}", tags=["Brands"])


@router.get("/candidates", name="candidate_sites")
def score_candidates(
    store: ServedStore,
    target: TargetRequest,
    limits: Constraints,
    site: Annotated[
        list[str],
        Query(description="`latitude, longitude`, then any name; or a street address. Repeat it."),
    ],
) -> SiteRanking:
    """Candidate sites by their own surroundings, best first. Each lists the limits that it breaks."""
    request = replace(target, limits=limits)
    return rank_sites(
        store, request, [text if is_address(text) else parse_site(text) for text in site]
    )
