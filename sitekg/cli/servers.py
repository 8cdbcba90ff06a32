"""Commands that serve the store, or send it to another server."""

import os
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import Format, FormatOption, StoreOption, format_examples
from sitekg.cli.output import show_records

app = typer.Typer()


@app.command(
    "serve",
    epilog=format_examples(
        "sitekg serve",
        "sitekg serve --allow-writes",
        "SITEKG_TOKEN=a-long-secret sitekg serve --host 0.0.0.0 --workers 4",
        "sitekg serve --sparql-endpoint http://127.0.0.1:7878/query",
    ),
)
def run_server(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Processes.")] = 1,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="SITEKG_TOKEN", help="A secret that requests must send. Default: $SITEKG_TOKEN."
        ),
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Serve beyond loopback with no token.")
    ] = False,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="With --public, serve user data too.")
    ] = False,
    allow_writes: Annotated[
        bool,
        typer.Option("--allow-writes", help="Let the page add and remove stores and region data."),
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Accept only loopback and this Host."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Allow cross-origin requests from this site."),
    ] = None,
    sparql_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Forward queries to this SPARQL server.")
    ] = None,
    editor: Annotated[
        bool, typer.Option("--editor", help="Download the Yasgui SPARQL editor, once.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log no requests.")] = False,
    store: StoreOption = None,
) -> None:
    """Serve the map, REST, SPARQL and the ontology."""
    sitekg.serve(
        sitekg.Store(store),
        host,
        port,
        editor,
        workers=workers,
        token=token,
        public=public,
        include_private=include_private,
        allow_hosts=allow_host or (),
        allow_origins=allow_origin or (),
        sparql_endpoint=sparql_endpoint,
        log_requests=not quiet,
        allow_writes=allow_writes,
    )


@app.command(
    "publish",
    epilog=format_examples(
        "sitekg publish http://127.0.0.1:7878/store",
        "sitekg publish http://127.0.0.1:8890/sparql-graph-crud-auth --user dba --city chicago",
    ),
)
def publish_graphs(
    url: Annotated[str, typer.Argument(metavar="URL", help="A Graph Store Protocol address.")],
    city: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for several. Default: all.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Log in, with $SITEKG_PUBLISH_PASSWORD.")
    ] = None,
    include_private: Annotated[
        bool,
        typer.Option("--include-private", help="Publish your store lists and region data too."),
    ] = False,
    output_format: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Load the graph into a SPARQL 1.1 server."""
    from kg_services.publishing import PublishedGraph

    password = os.environ.get("SITEKG_PUBLISH_PASSWORD", "")
    published_graphs = sitekg.publish(
        sitekg.Store(store), url, city or (), user, password, include_private=include_private
    )
    show_records(PublishedGraph, published_graphs, output_format)
