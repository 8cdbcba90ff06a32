"""Results to standard output, and messages and progress to standard error."""

import dataclasses
import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kg_core.errors import InputError
from kg_core.io.csv_writer import format_csv
from kg_core.progress import Advance
from kg_core.tabular import SpatialResult, flatten_value

if TYPE_CHECKING:
    import rich.progress

# Names are untrusted input, and a terminal interprets these characters.
_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# Rich lays a table out at about a millisecond a row.
_MAX_RICH_TABLE_ROWS = 300


def print_message(message: str) -> None:
    print(_CONTROL_CHARACTERS.sub(" ", message), file=sys.stderr, flush=True)


def print_line(text: str) -> None:
    write_stdout(_CONTROL_CHARACTERS.sub(" ", text).encode() + b"\n")


def write_stdout(data: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def show_json(value: Any) -> None:
    write_stdout(json.dumps(value, default=vars, ensure_ascii=False, indent=1).encode() + b"\n")


def show_records(
    record_type: type, records: Sequence[Any], output_format: str, hidden: Sequence[str] = ()
) -> None:
    """Print instances of the dataclass `record_type`. The table format omits `hidden` fields."""
    if output_format == "json":
        return show_json(records)
    names = [field.name for field in dataclasses.fields(record_type)]
    columns = [name for name in names if output_format != "table" or name not in hidden]
    show_rows(columns, map(vars, records), output_format)


def show_rows(
    columns: Sequence[str], rows: Iterable[Mapping[str, Any]], output_format: str
) -> None:
    cells = [[flatten_value(row[column]) for column in columns] for row in rows]
    if output_format == "csv":
        write_stdout(format_csv(columns, cells).encode())
    elif output_format == "xlsx":
        from kg_core.io.xlsx_writer import format_xlsx

        _write_binary(format_xlsx(columns, cells), output_format)
    else:
        show_table(columns, cells)


def show_spatial_result(result: SpatialResult, output_format: str) -> None:
    """Write a result in any `MapFormat`."""
    if output_format == "json":
        show_json(result)
    elif output_format == "geojson":
        show_json(result.__geo_interface__)
    elif output_format == "gpkg":
        _write_binary(result._format_geopackage(), output_format)
    else:
        show_rows(result.list_columns(), result.to_rows(), output_format)


def _write_binary(data: bytes, suffix: str) -> None:
    if sys.stdout.isatty():
        raise InputError(f"--format {suffix} is binary. Redirect it to a file: > result.{suffix}")
    write_stdout(data)


def show_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    digits = [
        2 if any(isinstance(row[index], float) and abs(row[index]) > 1 for row in rows) else 4
        for index in range(len(columns))
    ]
    digits = [
        5 if name in ("lon", "lat") else count for name, count in zip(columns, digits, strict=True)
    ]
    texts = [list(map(_format_cell, row, digits)) for row in rows]
    if len(rows) > _MAX_RICH_TABLE_ROWS:
        return write_stdout("".join("\t".join(row) + "\n" for row in [columns, *texts]).encode())
    numeric = [
        all(isinstance(row[index], int | float | None) for row in rows)
        for index in range(len(columns))
    ]
    table = Table(
        *(
            Column(
                Text(name),
                justify="right" if is_numeric else "left",
                overflow="fold",
                no_wrap=is_numeric,
            )
            for name, is_numeric in zip(columns, numeric, strict=True)
        ),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in texts:
        table.add_row(*map(Text, row))
    Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 2000).print(table)


def _format_cell(cell: Any, digits: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{digits}f}"
    return "" if cell is None else _CONTROL_CHARACTERS.sub(" ", str(cell))


class ProgressDisplay:
    """Progress bars on a terminal. Elsewhere, one line as each outermost step starts."""

    def __init__(self) -> None:
        self._bars: rich.progress.Progress | None = None
        self._depth = 0

    @contextmanager
    def show_step(self, label: str, total: int | None) -> Iterator[Advance]:
        self._depth += 1
        try:
            if sys.stderr.isatty():
                yield from self._show_bar(label, total)
            else:
                if self._depth == 1:
                    print_message(f"{label}...")
                yield lambda _: None
        finally:
            self._depth -= 1

    def _show_bar(self, label: str, total: int | None) -> Iterator[Advance]:
        from rich import progress
        from rich.console import Console

        bars = self._bars = self._bars or progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        task = bars.add_task(label, total=total)
        bars.start()
        try:
            yield lambda increment: bars.advance(task, increment)
        finally:
            bars.remove_task(task)
            if self._depth == 1:
                bars.stop()
                self._bars = None
