"""Whether a listed store is closed, from its status, flag and closing-date columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache

import polars as pl

from kg_build.readers.headers import load_vocabulary
from kg_build.readers.messages import format_lines, format_list
from kg_core.names import normalize_name

CLOSURE_ROLES = ("status", "closed_flag", "open_flag", "closing_date")

_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *(
        "%d %b %Y",
        "%d %b %y",
        "%d %B %Y",
        "%b %d %Y",
        "%B %d %Y",
        "%Y %m",
        "%m %Y",
        "%b %Y",
        "%B %Y",
    ),
)
_TIME_SUFFIX = re.compile(r"[T\s]+\d{1,2}:\d\d.*$")
_YEAR = re.compile(r"(?<!\d)(?:19|2\d)\d\d(?!\d)")
_PLACEHOLDER = re.compile(
    r"(?i)n/?a|null|none|nan|nat|0|[-–—]+|0000-00-00|1899-12-3[01]|1900-01-01"
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def parse_closures(
    columns: Mapping[str, pl.Series], lines: pl.Series, today: date
) -> tuple[pl.Series, list[str]]:
    """Return `is_closed` for each row, and notes. `columns` is keyed by `CLOSURE_ROLES`.

    A status or flag takes precedence over a closing date, which may be the end of a lease or a
    licence. An unrecognised value closes nothing, and is reported.
    """
    notes = []
    states: dict[str, pl.Series] = {}
    for role, column in columns.items():
        parsed = {value: _parse_state(role, value, today) for value in set(column.drop_nulls())}
        states[role] = pl.Series([parsed.get(value) for value in column], dtype=pl.Boolean)
        unknown_lines = defaultdict(list)
        for line, value in zip(lines, column, strict=True):
            if value is not None and parsed[value] is None and not _PLACEHOLDER.fullmatch(value):
                unknown_lines[value].append(line)
        if unknown_lines:
            values = format_list(
                f"{value[:80]!r} ({format_lines(numbers)})"
                for value, numbers in unknown_lines.items()
            )
            notes.append(
                f"Column {column.name!r} has unrecognised values, which do not mark a store as "
                f"closed: {values}."
            )
    is_closed = pl.Series("is_closed", [None] * len(lines), pl.Boolean)
    has_conflict = is_closed.fill_null(False)
    for role in CLOSURE_ROLES:
        if role in states:
            has_conflict |= (~is_closed & states[role]).fill_null(False)
            is_closed = is_closed.fill_null(states[role])
    if has_conflict.any():
        notes.append(
            "Marked both open and closed, and read as open: "
            f"{format_lines(lines.filter(has_conflict))}."
        )
    return is_closed.fill_null(False), notes


def _parse_state(role: str, value: str, today: date) -> bool | None:
    """Return True for closed, False for open, and None if `value` does not determine either."""
    meaning = _get_value_meanings().get(normalize_name(value))
    if meaning in ("open", "closed"):
        return meaning == "closed"
    if meaning is not None and role in ("closed_flag", "open_flag"):
        return (meaning == "true") == (role == "closed_flag")
    if role in ("closed_flag", "closing_date") and not _PLACEHOLDER.fullmatch(value):
        outcomes = {candidate <= today for candidate in list_possible_dates(value)}
        return outcomes.pop() if len(outcomes) == 1 else None
    return None


@cache
def _get_value_meanings() -> dict[str, str]:
    values = load_vocabulary()["values"]
    return {normalize_name(word): meaning for meaning in values for word in values[meaning]}


def list_possible_dates(value: str) -> list[date]:
    """Return every reading of `value`, such as both of 01/02/2024, or the bounds of its year."""
    text = _TIME_SUFFIX.sub("", unicodedata.normalize("NFKC", value))
    if re.fullmatch(r"[2-6][0-9]{4}", text):
        return [_SPREADSHEET_EPOCH + timedelta(days=int(text))]
    fields = " ".join(re.findall(r"[0-9]+|[A-Za-z]+", text))
    dates = []
    if not _YEAR.fullmatch(fields):
        for date_format in _DATE_FORMATS:
            with suppress(ValueError):
                dates.append(datetime.strptime(fields, date_format).date())
    if not dates and (year := _YEAR.search(text)):
        return [date(int(year[0]), 1, 1), date(int(year[0]), 12, 31)]
    return dates
