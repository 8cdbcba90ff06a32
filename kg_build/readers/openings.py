"""Lists of dated store openings."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from kg_build.readers.closures import CLOSURE_ROLES, list_possible_dates
from kg_build.readers.headers import find_named_header, normalize_header
from kg_build.readers.messages import format_lines, format_list
from kg_build.readers.points import read_points
from kg_build.readers.tables import TableSource
from kg_core.errors import InputError

DATE_ROLE = "opened"
_DATE_HEADERS = (
    *("opened", "opened on", "opened at", "opening date", "open date", "date opened"),
    *("date of opening", "opening", "start date", "date", "year opened", "opening year", "year"),
)

log = logging.getLogger("sitekg")


@dataclass(frozen=True)
class Opening:
    """`earliest_date` is the first day that the date's text can mean, as for 2024 or 01/02/2024."""

    line: int
    brand: str | None
    lon: float
    lat: float
    earliest_date: date


def read_openings(
    source: TableSource,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Opening]:
    """Read the rows that have coordinates and a date, and warn of the others.

    `columns` maps `DATE_ROLE`, or a role of `read_points`, to a header.
    """
    overrides = dict.fromkeys(CLOSURE_ROLES, "") | dict(columns or {})
    date_header = overrides.pop(DATE_ROLE, None)
    points = read_points(source, encoding=encoding, sheet=sheet, crs=crs, columns=overrides)
    headers = points.attributes.columns
    keys = {normalize_header(header): header for header in reversed(headers)}
    header = (
        find_named_header(headers, date_header)
        if date_header
        else next(filter(None, (keys.get(normalize_header(name)) for name in _DATE_HEADERS)), None)
    )
    if header is None:
        raise InputError(
            f"{points.source_name} has no column {date_header or DATE_ROLE!r} of opening dates. "
            f"Select one with --column {DATE_ROLE}=HEADER"
            + (f", from {format_list(map(repr, headers))}." if headers else ".")
        )
    texts = points.attributes[header]
    dates = {text: min(list_possible_dates(text), default=None) for text in set(texts.drop_nulls())}
    openings, undated_lines = [], []
    rows = points.rows.select("line", "brand", "lon", "lat").iter_rows()
    for (line, brand, lon, lat), text in zip(rows, texts, strict=True):
        if earliest_date := dates.get(text):
            openings.append(Opening(line, brand, lon, lat, earliest_date))
        else:
            undated_lines.append(line)
    if not openings:
        raise InputError(
            f"Column {header!r} of {points.source_name} holds no date. Write them as 2026-03-09."
        )
    for lines, problem in (
        ([row.line for row in points.rejected], "usable coordinates"),
        (undated_lines, f"date in column {header!r}"),
    ):
        if lines:
            log.warning(
                "%s: skipped %s, with no %s.", points.source_name, format_lines(lines), problem
            )
    return openings
