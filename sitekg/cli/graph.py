"""Commands that query and check the graph."""

import csv
import io
import sys
from enum import StrEnum
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import (
    AsOfOption,
    CityOption,
    Format,
    FormatOption,
    StoreOption,
    format_examples,
)
from sitekg.cli.output import print_message, show_records, show_table, write_stdout

app = typer.Typer()

BrandOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The exact brand that the example is about.")
]


class QueryFormat(StrEnum):
    table = "table"
    csv = "csv"
    tsv = "tsv"
    json = "json"
    xml = "xml"
    turtle = "turtle"


_ACCEPT = {
    QueryFormat.table: "text/csv, text/turtle",
    QueryFormat.csv: "text/csv",
    QueryFormat.tsv: "text/tab-separated-values",
    QueryFormat.json: "application/sparql-results+json, application/ld+json",
    QueryFormat.xml: "application/sparql-results+xml, application/rdf+xml",
    QueryFormat.turtle: "text/turtle",
}


@app.command(
    "query",
    epilog=format_examples(
        "sitekg query 'SELECT (COUNT(*) AS ?n) { ?b a skg:Brand }'",
        "sitekg query --example competitors-by-region --brand Starbucks --city chicago",
    ),
)
def run_query(
    text: Annotated[str | None, typer.Argument(metavar="[QUERY]", help="SPARQL.")] = None,
    file: Annotated[
        typer.FileText | None,
        typer.Option(encoding="utf-8-sig", metavar="FILE", help="Read it from a file, or - ."),
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run one of `sitekg examples`.")
    ] = None,
    brand: BrandOption = None,
    city: Annotated[str | None, typer.Option(metavar="NAME", help="See only this city.")] = None,
    as_of: AsOfOption = None,
    form: Annotated[
        QueryFormat, typer.Option("--format", case_sensitive=False)
    ] = QueryFormat.table,
    store: StoreOption = None,
) -> None:
    """Run a read-only SPARQL query. skg:, rdfs:, geo: and the usual prefixes are declared."""
    from kg_services.queries import execute_query, get_shared_pool
    from kg_store.sparql.example_queries import spans_cities
    from kg_store.sparql.protocol import MAX_QUERY_CHARACTERS, QueryLimits

    if sum(source is not None for source in (text, file, example)) != 1 or (brand and not example):
        raise typer.BadParameter("give one of QUERY, --file or --example; --brand needs --example")
    get_shared_pool(QueryLimits()).start_worker()
    opened_store = sitekg.Store(store)
    if example is not None:
        city_id = opened_store.get_existing_snapshot().find_city(city) if city else None
        text = sitekg.example(example, brand, city_id).query
        city = None if spans_cities(text) else city
    elif file:
        try:
            text = file.read(MAX_QUERY_CHARACTERS + 1)
        except UnicodeDecodeError:
            raise sitekg.InputError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    result = execute_query(opened_store, text or "", _ACCEPT[form], city=city, as_of=as_of)
    for hint in result.hints:
        print_message(hint)
    if form == QueryFormat.table and result.media_type == "text/csv":
        csv.field_size_limit(sys.maxsize)
        columns, *rows = csv.reader(io.StringIO(result.body.decode(), newline=""))
        if result.body not in (b"true", b"false"):
            return show_table(columns, [row or [""] * len(columns) for row in rows])
    write_stdout(result.body.removesuffix(b"\n") + b"\n")


@app.command("examples", epilog=format_examples("sitekg examples", "sitekg examples white-space"))
def list_examples(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this one.")] = None,
    brand: BrandOption = None,
    city: Annotated[str | None, typer.Option(metavar="NAME", help="Only this city.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List the example SPARQL queries, or print one."""
    from kg_store.sparql.example_queries import Example

    city = sitekg.Store(store).get_snapshot().find_city(city) if city else None
    if name:
        return write_stdout(sitekg.example(name, brand, city).query.encode())
    show_records(Example, sitekg.examples(brand, city), form, hidden=("query",))


@app.command("validate", epilog=format_examples("sitekg validate --city chicago"))
def validate_graph(
    city: CityOption,
    as_of: AsOfOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Check a city's graph against the SHACL shapes."""
    from kg_store.rdf.shacl import Violation

    violations = sitekg.validate(sitekg.Store(store), city, as_of)
    if violations or form != Format.table:
        show_records(Violation, violations, form)
    if violations:
        raise sitekg.StoreError(f"{city} has {len(violations):,} SHACL violations. Build it again.")
    print_message(f"{city} conforms to the shapes.")
