"""Output of rankings and plans in each format."""

from typing import TYPE_CHECKING

from kg_models.explanation.phrases import format_region_name
from sitekg.cli.options import MapFormat
from sitekg.cli.output import print_line, print_message, show_spatial_result

if TYPE_CHECKING:
    from kg_services.ranking.recommendation import Ranking, RankingList
    from kg_services.ranking.scoring_context import RankingMetadata


def show_rankings(result: "Ranking | RankingList", output_format: MapFormat) -> None:
    rankings = result if isinstance(result, list) else [result]
    if output_format == MapFormat.table:
        for ranking in rankings:
            print_line(_format_ranking(ranking))
    else:
        show_spatial_result(result, output_format)
    if rankings:
        print_metadata(rankings[0])
    for ranking in rankings[1:]:
        if ranking.model != rankings[0].model:
            print_message(f"{ranking.brand} is ranked by {ranking.model}. {ranking.note or ''}")


def print_metadata(metadata: "RankingMetadata") -> None:
    print_message(
        f"Ranked by {metadata.model}. Score: {metadata.score_meaning}\n{metadata.credit}."
    )
    if metadata.note:
        print_message(metadata.note)


def _format_ranking(ranking: "Ranking") -> str:
    lines = [f"{ranking.brand} in {ranking.city}"]
    if not ranking.regions:
        lines.append("     No region is left to rank.")
    for region in ranking.regions:
        label = format_region_name(region.region, region.district)
        lines.append(
            f"{region.rank:>3}. {label}  [id {region.region_id}]  score {region.score:.3g}"
            + "  (mostly outside the city)" * region.mostly_outside
        )
        lines += [
            f"       {'+' if reason.factor > 1 else '-'} ×{reason.factor:.2f}  {reason.text}"
            for reason in region.reasons
        ]
        if "from_own" in (row := region.to_row()):
            losses = f": {row['takes_from']}" if row["takes_from"] else ""
            sales = (
                f", or about {row['net_new_sales']:,.0f} in sales" if row["net_new_sales"] else ""
            )
            lines += [
                f"       Net new demand {row['net_new_demand']:,.1f} of {row['demand']:,.1f}{sales}",
                f"       {row['from_own']:.0%} of its demand comes from your stores{losses}",
            ]
    return "\n".join(lines)
