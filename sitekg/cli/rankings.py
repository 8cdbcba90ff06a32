"""Commands that rank regions or sites for one brand."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

import sitekg
from kg_services.ranking.request import Limits, RankingRequest
from sitekg.cli.options import (
    AreaOption,
    AsOfOption,
    BrandOption,
    CategoryOption,
    CityOption,
    CompetitorOption,
    Format,
    FormatOption,
    IncludePrivateOption,
    LikeOption,
    MapFormat,
    MapFormatOption,
    MinDistanceOption,
    ModelOption,
    PolygonOption,
    StoreOption,
    TopOption,
    WhereOption,
    format_examples,
)
from sitekg.cli.output import print_line, print_message, show_json, show_rows
from sitekg.cli.ranking_output import print_metadata, show_rankings
from sitekg.cli.spot_output import show_best_spots
from sitekg.cli.travel_options import (
    DecayOption,
    DemandOption,
    MetresOption,
    MinutesOption,
    ModeOption,
    SalesOption,
    SizeOption,
    build_huff_options,
)

SpacingOption = Annotated[
    float | None,
    typer.Option(metavar="METRES", help="Between new stores. Default: the brand's usual."),
]
IncludeOutsideOption = Annotated[
    bool, typer.Option("--include-outside", help="Also pick regions mostly outside the city.")
]

_INLINE_GEOMETRY = re.compile(
    r"\s*(\{|(MULTI|CURVE)?POLYGON[\s(]|(MULTISURFACE|GEOMETRYCOLLECTION)[\s(])", re.IGNORECASE
)

app = typer.Typer()


@app.command(
    "recommend",
    epilog=format_examples(
        "sitekg recommend --city chicago --brand Starbucks",
        "sitekg recommend --city chicago --category 'Book Shop'",
        "sitekg recommend --city chicago --all-brands --top 5 --format csv",
    ),
)
def recommend_regions(
    city: CityOption,
    brand: BrandOption = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    all_brands: Annotated[
        bool, typer.Option("--all-brands", help="Every brand with at least 3 sites.")
    ] = False,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many regions.")] = 20,
    model: ModelOption = None,
    include_existing: Annotated[
        bool, typer.Option("--include-existing", help="Also rank regions where it has a site.")
    ] = False,
    best_spot: Annotated[
        bool, typer.Option("--best-spot", help="Also find the best location in each region.")
    ] = False,
    area: AreaOption = None,
    polygon: PolygonOption = None,
    min_distance: MinDistanceOption = None,
    where: WhereOption = None,
    as_of: AsOfOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Rank the regions where a brand should open next."""
    from kg_services.ranking.recommendation import build_rankings

    if any(name is not None for name in (brand, category, like)) == all_brands:
        raise typer.BadParameter("give --brand, --category, --like or --all-brands")
    limits = build_limits(area, polygon, min_distance, where)
    request = RankingRequest(
        city,
        brand,
        category,
        like,
        model,
        as_of,
        limits,
        top,
        include_existing,
        all_brands,
        competitors=competitor or (),
    )
    rankings = build_rankings(sitekg.Store(store).pin_snapshot(), request, best_spot)
    show_rankings(rankings if all_brands else rankings[0], output_format)
    if best_spot and output_format == MapFormat.table:
        show_best_spots(rankings)


@app.command(
    "explain",
    epilog=format_examples("sitekg explain --city chicago --brand Starbucks --region 165"),
)
def explain_region(
    city: CityOption,
    region: Annotated[str, typer.Option(metavar="ID", help="A region's id or name.")],
    brand: BrandOption = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    model: ModelOption = None,
    as_of: AsOfOption = None,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List every factor of one region's score."""
    from kg_services.ranking.explanation import build_explanation
    from kg_services.ranking.scoring_context import resolve_scoring_context

    request = RankingRequest(
        city, brand, category, like, model, as_of, competitors=competitor or ()
    )
    result = build_explanation(
        resolve_scoring_context(sitekg.Store(store), request), region, prefer_id=False
    )
    if output_format == Format.json:
        return show_json(result)
    if output_format == Format.table:
        summary = (
            f"{result.brand} in {result.region}: score {result.score:.3g}, "
            f"rank {result.rank} of {result.of_regions}."
        )
        if result.mostly_outside:
            summary += " It is mostly outside the city."
        if result.reasons:
            summary += f" That is {result.reference_score:.3g} times these factors:"
        print_line(summary)
    show_rows(result.list_columns(), result.to_rows(), output_format)
    print_metadata(result)


@app.command(
    "plan",
    epilog=format_examples(
        "sitekg plan --city chicago --brand Potbelly --stores 5 --min-distance 800"
    ),
)
def plan_stores(
    city: CityOption,
    brand: BrandOption = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    stores: Annotated[int, typer.Option(metavar="N", help="How many new stores.")] = 5,
    spacing: SpacingOption = None,
    demand: DemandOption = None,
    include_outside: IncludeOutsideOption = False,
    mode: ModeOption = None,
    minutes: MinutesOption = None,
    metres: MetresOption = None,
    decay: DecayOption = None,
    size: SizeOption = None,
    sales: SalesOption = None,
    area: AreaOption = None,
    polygon: PolygonOption = None,
    min_distance: MinDistanceOption = None,
    where: WhereOption = None,
    model: ModelOption = None,
    as_of: AsOfOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Select regions for several stores that add the most demand, net of cannibalisation."""
    from kg_services.ranking.expansion_plan import PlanOptions, compute_plan

    limits = build_limits(area, polygon, min_distance, where)
    request = RankingRequest(
        city, brand, category, like, model, as_of, limits, competitors=competitor or ()
    )
    huff = build_huff_options(mode, minutes, metres, decay, size, sales)
    options = PlanOptions(stores, spacing, demand, include_outside, huff)
    plan = compute_plan(sitekg.Store(store), request, options)
    show_rankings(plan, output_format)
    print_message(f"Net new demand ({plan.demand_unit}): {plan.net_new_demand:,.1f}.")
    print_message(f"New stores are at least {plan.spacing_metres} m apart. The Huff model assumes:")
    for assumption in plan.assumptions:
        print_message(f"- {assumption}")


@app.command(
    "report",
    epilog=format_examples(
        "sitekg report --city chicago --brand Potbelly --stores 5 --out plan.html"
    ),
)
def generate_report(
    city: CityOption,
    brand: BrandOption = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file to write.")] = Path(
        "report.html"
    ),
    top: TopOption = 10,
    stores: Annotated[
        int | None, typer.Option(metavar="N", help="Include a plan for N stores.")
    ] = None,
    spacing: SpacingOption = None,
    demand: DemandOption = None,
    include_outside: IncludeOutsideOption = False,
    mode: ModeOption = None,
    minutes: MinutesOption = None,
    metres: MetresOption = None,
    decay: DecayOption = None,
    size: SizeOption = None,
    sales: SalesOption = None,
    area: AreaOption = None,
    polygon: PolygonOption = None,
    min_distance: MinDistanceOption = None,
    where: WhereOption = None,
    model: ModelOption = None,
    as_of: AsOfOption = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A store list's column to forecast at each site."),
    ] = None,
    include_private: IncludePrivateOption = False,
    store: StoreOption = None,
) -> None:
    """Write one self-contained HTML file: map, top regions, reasons, backtest and sources."""
    from kg_services.report.html_report import build_plan_options, write_report

    limits = build_limits(area, polygon, min_distance, where)
    request = RankingRequest(
        city, brand, category, like, model, as_of, limits, top=top, competitors=competitor or ()
    )
    huff = build_huff_options(mode, minutes, metres, decay, size, sales)
    options = build_plan_options(stores, spacing, demand, include_outside, huff)
    write_report(sitekg.Store(store), request, out, options, include_private, target)
    print_message(f"Wrote {out}.")


def build_limits(
    area: str | None, polygon: str | None, min_distance: float | None, where: list[str] | None
) -> Limits:
    if polygon and (os.path.exists(polygon) or not _INLINE_GEOMETRY.match(polygon)):
        polygon = sitekg.polygon_from_file(polygon)
    return Limits(area, polygon, min_distance, where or ())
