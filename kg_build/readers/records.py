"""Rows of text cells with their line numbers, from delimited text, workbooks and dataframes."""

import csv
import io
import json
import math
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kg_build.readers.archives import check_zip_size
from kg_core.errors import InputError

MAX_BYTES = 500 << 20
MAX_CELLS = 20_000_000
SAMPLE_ROW_COUNT = 100
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# On a tie the comma is last, because it also occurs in numbers and addresses.
_SEPARATORS = "\t;|,"
# These occur inside values, so they apply only to a file that no other separator splits.
_RARE_SEPARATORS = "\x1f，；~^: "

Record = tuple[int, list[str]]
"""The 1-based line on which a row starts, and its cells."""


@dataclass(frozen=True)
class Sheet:
    name: str
    is_hidden: bool
    records: list[Record]


def check_cell_count(source_name: str, cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(
            f"{source_name} spans more than {MAX_CELLS:,} cells. Delete stray cells and unused columns."
        )


def check_file_size(path: Path) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split it.")


def read_text(path: Path, encoding: str | None) -> str:
    """Decode a file with the Python codec `encoding`; by default UTF-8, or as its BOM declares."""
    check_file_size(path)
    try:
        content = path.read_bytes()
        return content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text is not {encoding or 'UTF-8'}. Save the file as "
            "CSV UTF-8, or name its encoding with --encoding, such as windows-1252 or cp932."
        ) from None
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {encoding!r} is not a known encoding. Try windows-1252."
        ) from None


def sample_by_separator(text: str) -> dict[str, list[list[str]]]:
    """Return the first non-empty rows under each plausible separator, the most regular first."""

    def read_sample(separator: str) -> list[list[str]]:
        rows = _create_reader(io.StringIO(text[: 1 << 20], newline=""), separator)
        return list(islice((row for row in rows if not is_blank_row(row)), SAMPLE_ROW_COUNT))

    def count_regular_rows(rows: list[list[str]]) -> int:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    samples = {separator: read_sample(separator) for separator in _SEPARATORS}
    if not any(rows and count_regular_rows(rows) * 2 > len(rows) for rows in samples.values()):
        samples |= {separator: read_sample(separator) for separator in _RARE_SEPARATORS}
    return dict(
        sorted(
            samples.items(),
            key=lambda item: (item[0] not in _SEPARATORS, -count_regular_rows(item[1])),
        )
    )


def iterate_records(path: Path, text: str, separator: str) -> Iterator[Record]:
    """Yield the non-empty rows of `text`. Raise `InputError` where a quote is not closed."""
    lines = io.StringIO(text, newline="").readlines()
    reader = _create_reader(lines, separator)
    start = 0
    for row in reader:
        end = reader.line_num
        may_be_unclosed = end - start > 1 or end == len(lines)
        if may_be_unclosed and _has_unclosed_quote(lines[start:end], separator, len(row)):
            raise InputError(
                f'{path}, line {start + 1}: a quote (") is opened and not closed, so the lines '
                "after it would be read as one cell. Close or delete the quote."
            )
        if not is_blank_row(row):
            yield start + 1, row
        start = end


def is_blank_row(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def read_sheets(path: Path) -> list[Sheet]:
    """Return every sheet of a workbook that has a non-empty cell."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    check_file_size(path)
    sheets = []
    cell_count = 0
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if check_zip_size(path, archive) > MAX_BYTES:
                    raise InputError(f"{path} unpacks to more than {MAX_BYTES >> 20} MB. Split it.")
        workbook = CalamineWorkbook.from_path(path)
        for metadata in workbook.sheets_metadata:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            if not sheet.end:
                continue
            cell_count += (sheet.end[0] + 1) * (sheet.end[1] + 1)
            check_cell_count(str(path), cell_count)
            rows = (list(map(format_cell, row)) for row in sheet.to_python(skip_empty_area=False))
            records = [(line, row) for line, row in enumerate(rows, 1) if not is_blank_row(row)]
            if records:
                is_hidden = metadata.visible != SheetVisibleEnum.Visible
                sheets.append(Sheet(metadata.name, is_hidden, records))
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it as CSV.") from None
    return sheets


def convert_dataframe(frame: Any) -> list[Record]:
    """Return a polars or pandas dataframe's header as line 1, and its rows from line 2."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        check_cell_count("The dataframe", frame.height * frame.width)
        # A Float32 is formatted by polars, since widening it to 64 bits adds spurious digits.
        rows = frame.with_columns(pl.col(pl.Float32).cast(pl.String)).iter_rows()
    elif hasattr(frame, "itertuples"):
        check_cell_count("The dataframe", frame.size)
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    else:
        raise InputError(
            f"`source` must be a path, or a polars or pandas dataframe, got {type(frame).__name__}."
        )
    cells = (list(map(format_cell, row)) for row in rows)
    records = [(line, row) for line, row in enumerate(cells, 2) if not is_blank_row(row)]
    return [(1, list(map(format_cell, frame.columns))), *records]


def format_cell(value: Any) -> str:
    """Return a typed value as a CSV file would hold it. A missing value is the empty string."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return (
            np.format_float_positional(value, trim="-") if abs(float(value)) < 1e30 else str(value)
        )
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def clean_text(column: pl.Series) -> pl.Series:
    """Return names or keys in NFC, with each run of whitespace or control characters as one space."""
    text = column.str.normalize("NFC").str.replace_all(r"\x1b\[[\d;]*m|[\u200b\ufeff]", "")
    return text.str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars().replace("", None)


def _create_reader(lines: Any, separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(MAX_BYTES)  # One cell can hold a whole polygon.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _has_unclosed_quote(lines: list[str], separator: str, cell_count: int) -> bool:
    """Return whether the physical `lines` of one record result from an unbalanced quote."""
    try:
        list(_create_reader(lines, separator, strict=True))
    except csv.Error as error:
        # Text after a closing quote is harmless within one line.
        return len(lines) > 1 or "end of data" in str(error)
    # Two stray quotes are valid CSV, but then every line is a complete row on its own.
    return (
        len(lines) > 1
        and cell_count > 2
        and all(line.count(separator) == cell_count - 1 for line in lines)
    )
