"""The command that scores candidate sites."""

from pathlib import Path
from typing import Annotated

import typer

import sitekg
from kg_services.ranking.request import RankingRequest
from sitekg.cli.options import (
    AreaOption,
    AsOfOption,
    BrandOption,
    CategoryOption,
    CityOption,
    ColumnOption,
    CompetitorOption,
    CrsOption,
    EncodingOption,
    LikeOption,
    MapFormat,
    MapFormatOption,
    MinDistanceOption,
    ModelOption,
    PolygonOption,
    SheetOption,
    StoreOption,
    WhereOption,
    format_examples,
    parse_columns,
)
from sitekg.cli.output import print_line, print_message, show_spatial_result
from sitekg.cli.rankings import build_limits

app = typer.Typer()


@app.command(
    "score", epilog=format_examples("sitekg score offers.xlsx --city chicago --brand Potbelly")
)
def score_sites(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A table or a spatial file of points or addresses."),
    ],
    city: CityOption,
    brand: BrandOption = None,
    category: CategoryOption = None,
    like: LikeOption = None,
    competitor: CompetitorOption = None,
    model: ModelOption = None,
    as_of: AsOfOption = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    crs: CrsOption = None,
    encoding: EncodingOption = None,
    addresses: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="An OSM extract, for a city whose build has no addresses."
        ),
    ] = None,
    area: AreaOption = None,
    polygon: PolygonOption = None,
    min_distance: MinDistanceOption = None,
    where: WhereOption = None,
    output_format: MapFormatOption = MapFormat.table,
    store: StoreOption = None,
) -> None:
    """Rank candidate sites by their own surroundings. Each lists the constraints that it breaks."""
    from kg_services.city_context import get_city_context
    from kg_services.ranking.site_input import read_city_sites
    from kg_services.ranking.site_scores import rank_sites

    limits = build_limits(area, polygon, min_distance, where)
    request = RankingRequest(
        city, brand, category, like, model, as_of, limits, competitors=competitor or ()
    )
    site_store = sitekg.Store(store)
    sites = read_city_sites(
        get_city_context(site_store.get_snapshot(), city, as_of),
        file,
        encoding=encoding,
        sheet=sheet,
        crs=crs,
        columns=parse_columns(column),
        addresses=addresses,
    )
    ranking = rank_sites(site_store, request, sites)
    if output_format == MapFormat.table:
        blocks = (_format_candidate(rank, site) for rank, site in enumerate(ranking.sites, 1))
        print_line("\n".join([f"{ranking.brand} in {ranking.city}", *blocks]))
    else:
        show_spatial_result(ranking, output_format)
    if output_format != MapFormat.json:
        print_message(
            f"Site score: {ranking.site_score_meaning}\n"
            f"Region score, by {ranking.model}: {ranking.score_meaning}\n{ranking.credit}."
        )
        if ranking.note:
            print_message(ranking.note)


def _format_candidate(rank: int, site: "sitekg.Candidate") -> str:
    if site.site_score is None:
        return f"  -. {site.name}  ({site.note})"
    note = f"  ({site.note})" if site.note else ""
    lines = [f"{rank:>3}. {site.name}  site score {site.site_score:.3g}{note}"]
    if site.broken_limits:
        lines.append(f"! Breaks limits: {'; '.join(site.broken_limits)}")
    lines += [
        f"{'+' if reason.factor > 1 else '-'} ×{reason.factor:.2f}  {reason.text}"
        for reason in site.site_reasons
    ]
    lines.append(
        f"In {site.region} [id {site.region_id}]: region score {site.score:.3g}, "
        f"rank {site.region_rank}"
    )
    for label, name, metres in (
        ("own store", site.nearest_own, site.metres_to_own),
        ("competitor", site.nearest_competitor, site.metres_to_competitor),
    ):
        if name:
            lines.append(f"Nearest {label}: {name}, {metres:,} m")
    if site.occupant:
        lines.append(f"Scored as if vacant; now {site.occupant}")
    if cells := [f"{header}: {value}" for header, value in site.columns.items() if value]:
        lines.append("; ".join(cells))
    return "\n       ".join(" ".join(line.splitlines()) for line in lines)
