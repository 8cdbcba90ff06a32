"""The `sitekg` command: it parses, calls and prints."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from kg_core.errors import SitekgError
from kg_core.progress import use_progress_display
from sitekg.cli import (
    analyses,
    backtest,
    catchment,
    cities,
    export,
    forecast,
    graph,
    models,
    rankings,
    scenario,
    servers,
    sites,
    sources,
    training,
    user_data,
)
from sitekg.cli.options import format_examples
from sitekg.cli.output import ProgressDisplay, print_message
from sitekg.cli.repeated_options import SingleValueGroup

# At the default of 700, a command spends a tenth of its time traversing imported modules.
_GC_ALLOCATION_THRESHOLD = 200_000

app = typer.Typer(
    cls=SingleValueGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=format_examples(
        "sitekg import opensiterec --city chicago",
        "sitekg recommend --city chicago --brand Starbucks",
        "sitekg serve",
    ),
)
for group in (
    sources,
    user_data,
    rankings,
    catchment,
    scenario,
    sites,
    forecast,
    backtest,
    analyses,
    training,
    models,
    graph,
    export,
    servers,
    cities,
):
    app.add_typer(group.app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("sitekg"))
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """A knowledge graph of a city's shops, brands and regions: where should a brand open next?"""


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(
            ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        )


def main() -> None:
    if sys.argv[1:2] != ["serve"]:  # A server must release each request's cycles promptly.
        gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    log = logging.getLogger("sitekg")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal's encoding may lack a character.
    try:
        with use_progress_display(ProgressDisplay().show_step):
            app(prog_name="sitekg")
    except SitekgError as error:
        print_message(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # The interpreter would traverse every object again as it exits.
