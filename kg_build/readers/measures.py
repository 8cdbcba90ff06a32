"""Tables of region data: label rows, and numeric columns with census annotations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kg_build.readers.headers import find_role_headers
from kg_build.readers.messages import format_lines, format_list
from kg_build.readers.numbers import (
    NUMBER_PATTERN,
    check_decimal_mark,
    clean_numbers,
    convert_numbers,
    count_readable_numbers,
)
from kg_build.readers.records import clean_text
from kg_build.readers.tables import TableSource, read_text_table
from kg_core.errors import InputError

# The US Census Bureau's annotation values, statistical offices' symbols, and spreadsheet errors.
_SENTINEL_PATTERN = r"^-(2{9}|3{9}|5{9}|6{9}|8{9}|9{9})([.,]0+)?$"
_MISSING_PATTERN = (
    r"(?i)^([(\[]([a-z]|na)[)\]]|[nx]|median[-+]"
    r"|n[/.]?[ad]\.?|nan|null|none|[-–—−.*:/]+|#[a-z/0]+[!?]?|)$"
)
# A median in an open-ended interval: "2,500-" or "250,000+".
_BOUND_PATTERN = r"^([\d.,]*\d)[-+]$"


@dataclass(frozen=True)
class MeasureTable:
    source_name: str
    """The path, or "The dataframe", for messages."""
    rows: pl.DataFrame
    """`line`, then every column as stripped text under a unique header. A blank cell is null."""
    labels: dict[str, str]
    """The description of each header, if the file has a label row."""
    separator: str
    notes: list[str]

    @property
    def headers(self) -> list[str]:
        return self.rows.columns[1:]

    @cached_property
    def decimal_mark_counts(self) -> dict[str, int]:
        """The count of cells readable under each decimal mark. A key such as tract 102.01 is no evidence."""
        key_headers = find_role_headers(self.headers, "region")
        return count_readable_numbers(
            _strip_annotations(self.rows[header])
            for header in self.headers
            if header not in key_headers
        )


@dataclass(frozen=True)
class MeasureColumn:
    values: pl.Series
    """One Float64 for each row of the table, null where missing."""
    notes: list[str]


def read_measure_table(
    source: TableSource, *, encoding: str | None = None, sheet: str | None = None
) -> MeasureTable:
    """Read a CSV file, workbook, Parquet file or dataframe of region data as text."""

    def is_header(row: Sequence[str]) -> bool:
        return len(row) > 1 and bool(find_role_headers(row, "region"))

    table = read_text_table(
        source, is_header, encoding=encoding, sheet=sheet, reserved_headers=["line"]
    )
    if table.cells.is_empty():
        raise InputError(f"{table.source_name} has no rows below its header.")
    rows = pl.DataFrame([table.lines, *map(clean_text, table.cells)])
    labels: dict[str, str] = {}
    notes = list(table.notes)
    if _has_label_row(rows):
        labels = {column.name: column[0] for column in rows.drop("line") if column[0]}
        notes.append(f"Line {rows['line'][0]} was read as the columns' labels.")
        rows = rows[1:]
    return MeasureTable(table.source_name, rows, labels, table.separator, notes)


def is_numeric_column(table: MeasureTable, header: str) -> bool:
    """Return whether most of the column's non-missing cells are numbers."""
    return _is_mostly_numeric(_strip_annotations(table.rows[header]))


def parse_measure_column(
    table: MeasureTable, header: str, decimal: str | None = None
) -> MeasureColumn:
    """Parse a column as numbers, and report each annotated cell. Any other text is an `InputError`.

    `decimal` is the decimal mark; by default, the one under which most of the table is readable.
    """
    check_decimal_mark(decimal)
    cells, lines = table.rows[header], table.rows["line"]
    numbers = _strip_annotations(cells)

    def reject_cells(is_invalid: pl.Series, rule: str) -> None:
        if is_invalid.any():
            index = is_invalid.arg_true()[0]
            raise InputError(
                f"{table.source_name}, line {lines[index]}: {header} {rule}, "
                f"but it is {cells[index][:80]!r}."
            )

    if decimal is None:
        counts = count_readable_numbers([numbers])
        if counts["."] == counts[","]:
            counts = table.decimal_mark_counts
        # In a comma-separated file, a comma is not the decimal mark unless a number proves it.
        if counts["."] == counts[","] and table.separator != ",":
            reject_cells(
                numbers.str.contains(r"^[-+]?\d+[.,]\d{3}$").fill_null(False),
                "needs --decimal . or --decimal , to tell a decimal mark from a thousands separator",
            )
        decimal = "," if counts[","] > counts["."] else "."
    values = convert_numbers(numbers, decimal).alias(header)
    reject_cells(
        values.is_null() & numbers.is_not_null(),
        f"must be a number with {decimal!r} as its decimal mark",
    )
    has_minus_suffix = clean_numbers(cells).str.contains(r"\d-$").fill_null(False)
    is_negative = has_minus_suffix & (not _is_lower_bound(values, has_minus_suffix))
    values = (-values).zip_with(is_negative, values)
    is_bound = clean_numbers(cells).str.contains(_BOUND_PATTERN) & ~is_negative
    annotations = (
        (cells.is_not_null() & numbers.is_null(), "read as missing"),
        (is_bound, "open-ended, and read as the bound"),
        (is_negative, "read as negative"),
    )
    notes = []
    for is_annotated, outcome in annotations:
        lines_by_cell = defaultdict(list)
        for line, cell in zip(lines.filter(is_annotated), cells.filter(is_annotated), strict=True):
            lines_by_cell[cell].append(line)
        if lines_by_cell:
            listing = format_list(
                f"{cell[:80]!r} ({format_lines(cell_lines)})"
                for cell, cell_lines in lines_by_cell.items()
            )
            notes.append(f"In {header!r}, {outcome}: {listing}.")
    return MeasureColumn(values, notes)


def _strip_annotations(cells: pl.Series) -> pl.Series:
    """Return cleaned number text, with missing-value codes null and bounds without their suffix."""
    text = clean_numbers(cells)
    # A spreadsheet may have formatted a sentinel with thousands separators.
    ungrouped = text.str.replace_all(r"[.,]([1-9]{3})", "$1")
    is_missing = text.str.contains(_MISSING_PATTERN) | ungrouped.str.contains(_SENTINEL_PATTERN)
    return text.str.replace(_BOUND_PATTERN, "$1").set(is_missing.fill_null(False), None)


def _is_lower_bound(values: pl.Series, has_minus_suffix: pl.Series) -> bool:
    """Return whether a trailing minus marks a bottom-coded value, rather than a negative number.

    A column has one lower bound, which is a whole number and its minimum.
    """
    marked = values.filter(has_minus_suffix).unique().to_list()
    return len(marked) == 1 and marked[0] == values.min() and marked[0].is_integer()


def _is_mostly_numeric(numbers: pl.Series) -> bool:
    return bool(numbers.str.contains(NUMBER_PATTERN).sum() * 2 > numbers.count())


def _has_label_row(rows: pl.DataFrame) -> bool:
    """Return whether the first row has text, and no number, above the numeric columns."""
    first_cells = [
        numbers.head(1)
        for column in rows.drop("line").head(200)
        if _is_mostly_numeric((numbers := _strip_annotations(column))[1:])
    ]
    return any(cell.count() for cell in first_cells) and not any(
        cell.str.contains(NUMBER_PATTERN).any() for cell in first_cells
    )
