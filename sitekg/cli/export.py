"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

import sitekg
from sitekg.cli.options import AsOfOption, CityOption, StoreOption, format_examples
from sitekg.cli.output import print_message

app = typer.Typer()


@app.command(
    "export",
    epilog=format_examples(
        "sitekg export --city chicago --as turtle --out chicago.ttl",
        "sitekg export --city chicago --as triples --out chicago.tsv",
        "sitekg export --city chicago --as split --protocol paper --out split",
        "sitekg export --city chicago --as embeddings --model kge:rotate --out vectors",
    ),
)
def export_city(
    city: CityOption,
    form: Annotated[
        str,
        typer.Option(
            "--as",
            metavar="FORM",
            help="turtle, nquads, interactions, triples, split or embeddings.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="PATH", help="The file, or for a split or embeddings the directory."),
    ],
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For a split: expansion (default), paper, long-tail or cold-start."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="For embeddings. Default: kge:distmult.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For a split or embeddings.")
    ] = None,
    as_of: AsOfOption = None,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="Include your own stores and region data.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Write a city as RDF, interactions, triples, a train/valid/test split or embeddings."""
    opened = sitekg.Store(store).pin_snapshot()
    sitekg.export(
        opened,
        city,
        form,
        out,
        as_of,
        protocol=protocol,
        model=model,
        seed=seed,
        include_private=include_private,
    )
    snapshot = opened.get_snapshot()
    build = snapshot.get_build(snapshot.find_city(city), as_of)
    print_message(
        f"Wrote {out}. Credit: {(build if include_private else build.public_build).credit}."
    )
