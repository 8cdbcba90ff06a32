"""Tables of text from CSV files, workbooks and dataframes: sheet, header row and column names."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any, Protocol

import polars as pl

from kg_build.readers.geoparquet import PARQUET_SUFFIXES, read_parquet
from kg_build.readers.headers import MAX_HEADER_LENGTH, normalize_header
from kg_build.readers.messages import format_lines, format_values
from kg_build.readers.records import (
    SAMPLE_ROW_COUNT,
    WORKBOOK_SUFFIXES,
    Record,
    Sheet,
    check_cell_count,
    convert_dataframe,
    iterate_records,
    read_sheets,
    read_text,
    sample_by_separator,
)
from kg_core.errors import InputError

LINE = "\0line"
"""The column of `read_table`'s result that holds each row's line number."""
"""The column of `read_table`'s result that holds the file's separator."""

_MAX_SEARCHED_COLUMNS = 1000
_NUMBER_OTHER_THAN_YEAR = re.compile(r"(?!(19|20)\d\d$)-?[\d.,]+")

log = logging.getLogger("sitekg")


class DataFrameLike(Protocol):
    """A polars or pandas dataframe."""

    @property
    def columns(self) -> Any: ...


TableSource = str | os.PathLike[str] | DataFrameLike
HeaderPredicate = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class TextTable:
    source_name: str
    """The path, or "The dataframe", for messages."""
    cells: pl.DataFrame
    """String columns under unique headers. A blank cell is null."""
    lines: pl.Series
    """The line on which each row starts."""
    separator: str
    notes: list[str]
    repeated_headers: dict[str, str]
    """The original header of each column that was renamed to make it unique."""

    def format_headers(self) -> str:
        return format_values(self.cells.columns, limit=40) or "none"


def read_text_table(
    source: TableSource,
    is_header: HeaderPredicate,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    reserved_headers: Collection[str] = (),
) -> TextTable:
    """Read every column of `source` as text.

    `is_header` recognises the header row, which selects the separator and the sheet as well. If
    it accepts no row, the header is the first row that is as wide as the data. A column whose
    header is in `reserved_headers` is renamed like a repeated one.
    """
    if not isinstance(source, str | os.PathLike):
        check_no_sheet("The dataframe", sheet)
        return build_text_table("The dataframe", convert_dataframe(source), reserved_headers)
    path = Path(source)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        selected, notes = _select_sheet(path, read_sheets(path), is_header, sheet)
        header_index, _ = _find_header_row(_sample_sheet(selected), is_header)
        table = build_text_table(str(path), selected.records, reserved_headers, header_index)
        return replace(table, notes=notes + table.notes)
    check_no_sheet(str(path), sheet)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return build_text_table(str(path), convert_dataframe(read_parquet(path)), reserved_headers)
    text = read_text(path, encoding)
    header_rows = {
        separator: _find_header_row(rows, is_header)
        for separator, rows in sample_by_separator(text).items()
    }
    separator = max(header_rows, key=lambda candidate: header_rows[candidate][1])
    records = iterate_records(path, text, separator)
    return build_text_table(
        str(path), records, reserved_headers, header_rows[separator][0], separator
    )


def build_text_table(
    source_name: str,
    records: Iterable[Record],
    reserved_headers: Collection[str] = (),
    header_index: int = 0,
    separator: str = ",",
) -> TextTable:
    """Build a table from non-empty `records`, of which number `header_index` is the header."""
    records = iter(records)
    notes = []
    if title_lines := [line for line, _ in islice(records, header_index)]:
        notes.append(f"Skipped above the header: {format_lines(title_lines)}.")
    _, header = next(records, (0, list[str]()))
    if not header:
        raise InputError(f"{source_name} is empty: it has no header row.")
    lines, rows, header_lines = _collect_rows(source_name, records, header, separator)
    if header_lines:
        notes.append(f"Skipped as a repeat of the header: {format_lines(header_lines)}.")

    columns: dict[str, list[str | None]] = {}
    repeated_headers = {}
    titles = [" ".join(title.replace("\0", "").split()) for title in header]
    used_names = {*titles, *reserved_headers}
    occurrences = Counter(reserved_headers)
    for index, title in enumerate(titles):
        values = [row[index] if row[index].strip() else None for row in rows]
        if not title and not any(values):
            continue
        name = title or f"column {index + 1}"
        occurrences[name] += 1
        if occurrences[name] > 1 or (not title and name in used_names):
            stem = name
            while (name := f"{stem} ({max(occurrences[stem], 2)})") in used_names:
                occurrences[stem] += 1
            repeated_headers[name] = stem
        used_names.add(name)
        columns[name] = values
    if repeated_headers:
        notes.append(f"Repeated headers were numbered: {format_values(repeated_headers)}.")
    cells = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    line_numbers = pl.Series("line", lines, pl.Int64)
    return TextTable(source_name, cells, line_numbers, separator, notes, repeated_headers)


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    encoding: str | None = None,
) -> pl.DataFrame:
    """Read a table with a fixed schema as text, plus the column `LINE`.

    `columns` maps each output column to its accepted headers, in order of precedence.
    """

    def match_headers(headers: Sequence[str]) -> dict[str, str | None]:
        by_key = {normalize_header(header): header for header in reversed(headers)}
        return {
            name: next(
                (by_key[key] for key in map(normalize_header, titles) if key in by_key), None
            )
            for name, titles in columns.items()
        }

    def list_missing(headers: Sequence[str]) -> list[str]:
        matches = match_headers(headers)
        return [name for name in columns if matches[name] is None and name not in optional]

    table = read_text_table(path, lambda row: not list_missing(row), encoding=encoding)
    if missing := list_missing(table.cells.columns):
        expected = ", ".join(" or ".join(columns[name][:3]) for name in missing)
        raise InputError(
            f"{path} has no header row with these columns: {expected}. "
            f"Its headers are {table.format_headers()}."
        )
    matches = match_headers(table.cells.columns)
    key_counts = Counter(
        normalize_header(table.repeated_headers.get(header, header))
        for header in table.cells.columns
    )
    for header in matches.values():
        if header is not None and key_counts[normalize_header(header)] > 1:
            raise InputError(f"{path} has two columns named {header!r}. Delete one.")
    for note in table.notes:
        log.warning("%s: %s", path, note)
    nulls = pl.Series([None] * len(table.lines), dtype=pl.String)
    selected = {name: table.cells[header] if header else nulls for name, header in matches.items()}
    return pl.DataFrame(selected).with_columns(table.lines.alias(LINE))


def reject_rows(path: Path, rows: pl.DataFrame, bad: pl.Series, column: str, rule: str) -> None:
    """Raise `InputError` for the first row where `bad` is true, with its line and `column` value."""
    if bad.any():
        row = rows.filter(bad).row(0, named=True)
        actual = "is empty" if row[column] is None else f"is {str(row[column])[:80]!r}"
        remainder = f" {bad.sum() - 1} more rows have this error." if bad.sum() > 1 else ""
        raise InputError(f"{path}, line {row[LINE]}: {rule}, but it {actual}.{remainder}")


def check_no_sheet(source_name: str, sheet: str | None) -> None:
    if sheet is not None:
        raise InputError(f"{source_name} is not a workbook, so --sheet {sheet!r} does not apply.")


def _collect_rows(
    source_name: str, records: Iterator[Record], header: list[str], separator: str
) -> tuple[list[int], list[list[str]], list[int]]:
    """Return the data rows' lines, the rows padded to the header, and the repeated headers' lines."""
    width = _get_row_extent(header)
    lines, rows, header_lines = [], [], []
    for line, row in records:
        # Concatenated files repeat the byte order mark along with the header.
        if row[1:] == header[1:] and row[0].strip('\ufeff"') == header[0]:
            header_lines.append(line)
            continue
        if len(row) > len(header) and _get_row_extent(row) > width:
            raise InputError(
                f"{source_name}, line {line}: the row has more cells than the header's {width}. "
                f"Put quotes around a value that contains {separator!r}."
            )
        lines.append(line)
        rows.append(row)
        check_cell_count(source_name, len(rows) * len(header))
    for row in rows:
        row.extend([""] * (len(header) - len(row)))
    return lines, rows, header_lines


def _get_row_extent(row: Sequence[str]) -> int:
    """Return the 1-based index of the last non-blank cell."""
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)


def _find_header_row(rows: list[list[str]], is_header: HeaderPredicate) -> tuple[int, int]:
    """Return the header's index in `rows`, and a confidence from 0 (one column) to 2 (recognised)."""
    if not rows:
        return 0, 0
    extents = [_get_row_extent(row) for row in rows]
    titles = [
        [cell.strip() for cell in row[:_MAX_SEARCHED_COLUMNS] if 0 < len(cell) <= MAX_HEADER_LENGTH]
        for row in rows
    ]
    data_extent = median_low(extents[len(extents) // 2 :])
    wide_indices = [
        index
        for index, extent in enumerate(extents)
        if extent >= data_extent and len(titles[index]) >= min(2, data_extent)
    ]
    has_number = [any(map(_NUMBER_OTHER_THAN_YEAR.fullmatch, cells)) for cells in titles]
    first_text_index = next((index for index in wide_indices if not has_number[index]), len(rows))
    # A data row can contain a synonym, such as "District", and so can a title, such as "Region: Loop".
    candidates = [
        index for index in wide_indices if index < first_text_index or not has_number[index]
    ]
    if first_text_index not in wide_indices[:1]:
        candidates += [index for index in range(len(rows)) if 1 < extents[index] < data_extent]
    for index in candidates:
        if is_header(titles[index]):
            return index, 2
    return next(iter(wide_indices), 0), int(data_extent > 1)


def _sample_sheet(sheet: Sheet) -> list[list[str]]:
    return [row for _, row in sheet.records[:SAMPLE_ROW_COUNT]]


def _select_sheet(
    path: Path, sheets: list[Sheet], is_header: HeaderPredicate, name: str | None
) -> tuple[Sheet, list[str]]:
    """Return the sheet called `name`, else the only visible one with a table, and notes."""
    if not sheets:
        raise InputError(f"{path} is empty: it has no header row.")
    names = format_values((sheet.name for sheet in sheets), limit=40)
    if name is not None:
        for sheet in sheets:
            if sheet.name.strip().casefold() == name.strip().casefold():
                return sheet, []
        raise InputError(f"{path} has no sheet {name!r} with data. Its sheets are {names}.")
    visible_sheets = [sheet for sheet in sheets if not sheet.is_hidden]
    if not visible_sheets:
        raise InputError(
            f"{path} has data only in hidden sheets: {names}. Select one with --sheet."
        )
    confidences = [_find_header_row(_sample_sheet(sheet), is_header)[1] for sheet in visible_sheets]
    selected, *alternatives = (
        sheet
        for sheet, confidence in zip(visible_sheets, confidences, strict=True)
        if confidence == max(confidences)
    )
    if alternatives:
        candidates = format_values((sheet.name for sheet in (selected, *alternatives)), limit=40)
        raise InputError(
            f"{path} has several sheets of data: {candidates}. Select one with --sheet."
        )
    skipped = [
        f"{sheet.name!r} ({'hidden' if sheet.is_hidden else 'no recognised header'})"
        for sheet in sheets
        if sheet is not selected
    ]
    note = f"Read sheet {selected.name!r}. Not read: {', '.join(skipped)}. --sheet selects another."
    return selected, [note] if skipped else []
