"""The rows of the speed tables. They use only released interfaces, so any checkout can run them."""

import shlex
from typing import NamedTuple


class Case(NamedTuple):
    """One feature through each interface that has it.

    `command`, `route` and `cleanup` are templates over the variables of `Checkout`. `python` is an
    expression over the same variables, `sitekg` and `store`.
    """

    title: str
    command: str
    python: str | None = None
    route: str | None = None
    call_count: int = 1
    """Timed REST and Python calls. Above 1, a warm-up call precedes them."""
    command_count: int = 1
    cleanup: str | None = None
    """A command that reverts the case's write."""
    is_slow: bool = False
    """Whether a comparison of two checkouts skips it by default."""


def split_command(template: str, variables: dict[str, object]) -> list[str]:
    return [argument.format(**variables) for argument in shlex.split(template)]


def _build_query_case(title: str, command: str, route: str, python: str, calls: int = 20) -> Case:
    return Case(title, command, f"sitekg.{python}", route, calls, command_count=3)


_CITY = "--city {city}"
_BRAND = "--city {city} --brand {brand}"
_ROUTE = "/v1/cities/{city}"

CASES = [
    Case("`--help`", "--help", command_count=9),
    _build_query_case(
        "A brand's first ranking",
        f"recommend {_BRAND}",
        _ROUTE + "/recommendations?brand={brand}",
        "recommend(store, city, brand)",
        calls=200,
    ),
    _build_query_case(
        "A ranking within limits",
        f"recommend {_BRAND} --area {{area}} --min-distance 300",
        _ROUTE + "/recommendations?brand={brand}&area={area}&min_distance=300",
        "recommend(store, city, brand, limits=sitekg.Limits(area, min_distance=300))",
    ),
    _build_query_case(
        "An explanation",
        f"explain {_BRAND} --region 9",
        _ROUTE + "/explanation?brand={brand}&region=9",
        "explain(store, city, brand, region='9')",
    ),
    _build_query_case(
        "A plan for 5 stores",
        f"plan {_BRAND} --stores 5",
        _ROUTE + "/plan?brand={brand}&stores=5",
        "plan(store, city, brand, stores=5)",
    ),
    _build_query_case(
        "A candidate site",
        f"score {{files}}/sites.csv {_BRAND}",
        _ROUTE + "/candidates?brand={brand}&site={lat},{lon}",
        "score_sites(store, city, brand, sites=[('Offer', lon, lat)])",
    ),
    _build_query_case(
        "A region's profile",
        f"profile {_CITY} --region 9",
        _ROUTE + "/regions/9",
        "region(store, city, '9')",
    ),
    *(
        _build_query_case(
            f"`{name}`", f"{name} {_CITY}", f"{_ROUTE}/{name}", f"{name}(store, city)"
        )
        for name in ("brands", "regions", "statistics", "entrants", "centres")
    ),
    _build_query_case("`shares`", "shares", "/v1/shares", "brand_shares(store)"),
    _build_query_case("`cities`", "cities", "/v1/cities", "cities(store)"),
    _build_query_case(
        "The `competitors` query",
        "query --example competitors",
        "/sparql?query={query}",
        "query(store, query)",
    ),
    Case("`backtest`", f"backtest {_BRAND}", "sitekg.backtest(store, city, brand)", is_slow=True),
    Case(
        "`report`",
        f"report {_BRAND} --out {{files}}/report.html",
        "sitekg.report(store, city, brand, out=f'{files}/report.html')",
        is_slow=True,
    ),
    Case(
        "`export` as Turtle",
        f"export {_CITY} --as turtle --out {{files}}/city.ttl",
        "sitekg.export(store, city, 'turtle', f'{files}/city.ttl')",
    ),
    Case("`validate`", f"validate {_CITY}", "sitekg.validate(store, city)", is_slow=True),
    Case(
        "Import Singapore beside it",
        "import opensiterec {data}/opensiterec --city singapore",
        "sitekg.import_opensiterec(store, 'singapore', f'{data}/opensiterec')",
        cleanup="remove --city singapore",
    ),
    Case(
        "Build midtown Manhattan beside it",
        "build --city midtown --osm {osm} --brand-index {data}/brand-index --offline",
        "sitekg.build(store, 'midtown', osm, brand_index=f'{data}/brand-index', offline=True)",
        cleanup="remove --city midtown",
    ),
    Case(
        "`add stores`",
        f"add stores {{files}}/sites.csv {_CITY} --brand Ours --category Bank",
        "sitekg.add_stores(store, city, f'{files}/sites.csv', 'Ours', 'Bank')",
        cleanup=f"remove {_CITY} --added sites.csv",
    ),
    Case(
        "`add region-data`",
        f"add region-data {{files}}/numbers.csv {_CITY}",
        "sitekg.add_region_data(store, city, f'{files}/numbers.csv')",
        cleanup=f"remove {_CITY} --added numbers.csv",
    ),
]
