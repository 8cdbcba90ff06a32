"""Numbers from text, with either decimal mark, thousands separators and currency symbols."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from kg_build.readers.coordinates import parse_coordinates
from kg_build.readers.tables import reject_rows
from kg_core.errors import InputError

NUMBER_PATTERN = r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?$"

_MAX_MAGNITUDE = 1e30
_DECORATION_PATTERN = r"[\s'’%\p{Sc}]"
# For each decimal mark, the numbers that use it, with the other mark as the thousands separator.
_PATTERNS_BY_MARK = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}


def check_decimal_mark(decimal: str | None) -> None:
    if decimal not in (None, *_PATTERNS_BY_MARK):
        raise InputError(f"--decimal must be '.' or ',', got {decimal!r}.")


def clean_numbers(text: pl.Series) -> pl.Series:
    """Normalise digits, drop spaces and unit symbols, and rewrite the accounting form (5) as -5."""
    plain = text.str.normalize("NFKC").str.replace_all(_DECORATION_PATTERN, "")
    return plain.str.replace(r"^[−–]", "-").str.replace(r"^\(([\d.,]+)\)$", "-$1")


def count_readable_numbers(columns: Iterable[pl.Series]) -> dict[str, int]:
    """Count the cleaned cells that are valid under each decimal mark. 1.234 is valid under both."""
    counts = dict.fromkeys(_PATTERNS_BY_MARK, 0)
    for column in columns:
        for mark, pattern in _PATTERNS_BY_MARK.items():
            counts[mark] += int(column.str.contains(pattern).sum())
    return counts


def convert_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Convert cleaned text to Float64, null where it is invalid under the mark `decimal`."""
    digits = text.str.replace_all("," if decimal == "." else ".", "", literal=True)
    values = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
    is_valid = text.str.contains(_PATTERNS_BY_MARK[decimal]) & (values.abs() < _MAX_MAGNITUDE)
    return values.set(~is_valid.fill_null(False), None)


def parse_degrees(text: pl.Series) -> pl.Series:
    """Parse decimal or sexagesimal degrees, null where invalid."""
    return parse_coordinates(text)["value"]


def parse_plain_numbers(path: Path, rows: pl.DataFrame, column: str, title: str) -> pl.Series:
    """Parse a column that must have a number, without thousands separators, in every row."""
    values = parse_degrees(rows[column])
    reject_rows(path, rows, values.is_null(), column, f"{title} must be a number")
    return values
