"""Each chain's top regions under a newly trained model, for the graph."""

from collections.abc import Iterator

from kg_core.progress import track_step
from kg_models.base import RankingTarget
from kg_services.model_manager import LoadedModel
from kg_services.ranking.recommendation import MIN_SITE_COUNT, build_ranked_regions
from kg_services.ranking.scoring_context import ScoringContext
from kg_store.rdf.derived_graphs import RecommendationRecord, serialize_recommendations

STORED_REGION_COUNT = 10


def serialize_top_regions(model: LoadedModel) -> bytes:
    """Return N-Quads of what `recommend` gives for each brand with at least 3 sites."""
    return serialize_recommendations(model.context.city.id, model.name, _iter_records(model))


def _iter_records(model: LoadedModel) -> Iterator[RecommendationRecord]:
    context = model.context
    rows = [row for row, brand in enumerate(context.brands) if brand.sites >= MIN_SITE_COUNT]
    with track_step("Ranking each chain", len(rows)) as advance:
        for row in rows:
            scoring = ScoringContext(model, RankingTarget(row, context.brand_categories[row]), "")
            top_rows = scoring.select_top_regions(scoring.own_site_counts == 0, STORED_REGION_COUNT)
            for region in build_ranked_regions(scoring, top_rows):
                reasons = [f"×{reason.factor:.2f}: {reason.text}" for reason in region.reasons]
                brand_id = context.city.brands["id"][row]
                yield RecommendationRecord(
                    brand_id, region.region_id, region.rank, region.score, reasons
                )
            advance(1)
