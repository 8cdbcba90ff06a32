"""Joining a table to the features of a separate spatial file, by the columns that match best."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from kg_build.readers.headers import find_named_header, normalize_header
from kg_build.readers.measures import MeasureTable, is_numeric_column
from kg_build.readers.messages import format_values
from kg_build.user_data.census_tracts import find_tract_columns
from kg_build.user_data.region_keys import MAX_DISAGREEMENT, MIN_NUMERIC_COVERAGE, normalize_key
from kg_build.user_data.region_tables import is_label_header
from kg_core.array_types import GeometryArray
from kg_core.errors import InputError

ROLES = ("region", "region_id", "geometry_key")

_SUMMARY_LEVEL_PREFIX = re.compile(r"^\d{3}[0-9A-Z]{2,4}US")
_REMEDY = "Select the columns with --column region=HEADER --column geometry_key=FIELD."


@dataclass(frozen=True)
class _KeyColumn:
    headers: tuple[str, ...]
    keys: list[str | None]
    is_numeric: bool
    is_row_number: bool

    def __str__(self) -> str:
        return " + ".join(map(repr, self.headers))


@dataclass(frozen=True)
class GeometryJoin:
    """`shapes` has, for each row of the table, the union of its features, or None."""

    headers: tuple[str, ...]
    shapes: GeometryArray
    note: str


def join_geometry(
    table: MeasureTable, features: MeasureTable, shapes: GeometryArray, columns: Mapping[str, str]
) -> GeometryJoin:
    """Match rows to `features`, the fields of `shapes`. `columns` maps one of `ROLES` to a header."""
    if unknown_roles := [role for role in columns if role not in ROLES]:
        raise InputError(
            f"With --geometry, --column has no role {unknown_roles[0]!r}. "
            f"The roles are {', '.join(ROLES)}."
        )
    fields = list(_iter_key_columns(features, columns.get("geometry_key")))
    field_keys = [{key for key in field.keys if key} for field in fields]
    pairs = []
    for column in _iter_key_columns(table, columns.get("region") or columns.get("region_id")):
        row_keys = {key for key in column.keys if key}
        for field, keys in zip(fields, field_keys, strict=True):
            match_count = len(row_keys & keys)
            minimum = MIN_NUMERIC_COVERAGE * min(len(column.keys), len(keys))
            if match_count and (columns or not column.is_numeric or match_count >= minimum):
                pairs.append((match_count, column, field))
    # Row numbers match any other numbering, so they count only under the same header.
    pairs = [pair for pair in pairs if not (pair[1].is_row_number and pair[2].is_row_number)] or [
        pair
        for pair in pairs
        if columns or len({normalize_header(str(key)) for key in pair[1:]}) == 1
    ]
    if not pairs:
        raise InputError(
            f"No column of {table.source_name} ({format_values(table.headers)}) matches a field of "
            f"{features.source_name} ({format_values(features.headers)}). {_REMEDY}"
        )
    pairs.sort(key=lambda pair: -pair[0])
    match_count, column, field = pairs[0]
    feature_rows = _match_rows(column, field)
    for other_count, other_column, other_field in pairs[1:]:
        if other_count >= (1 - MAX_DISAGREEMENT) * match_count:
            matches = zip(feature_rows, _match_rows(other_column, other_field), strict=True)
            conflicts = sum(bool(a and b) and set(a).isdisjoint(b) for a, b in matches)
            if conflicts > MAX_DISAGREEMENT * match_count:
                raise InputError(
                    f"{table.source_name} joins {features.source_name} by {column} = {field}, and "
                    f"differently by {other_column} = {other_field}. {_REMEDY}"
                )
    first_lines: dict[str | None, int] = {}
    joined = np.full(len(feature_rows), None, dtype=object)
    for index, (line, rows) in enumerate(zip(table.rows["line"], feature_rows, strict=True)):
        if rows and (first_line := first_lines.setdefault(column.keys[index], line)) != line:
            raise InputError(
                f"{table.source_name}, line {line}: {column} repeats that of line {first_line}. Give "
                "one row for each outline, and one column for each year or group."
            )
        if rows:
            parts = shapes[rows]
            is_point = shapely.get_dimensions(parts[0]) == 0
            joined[index] = parts[0] if is_point or len(rows) == 1 else shapely.union_all(parts)
    note = (
        f"The key column is {column}, joined to {field} of {features.source_name}. It fits "
        f"{sum(map(len, feature_rows)):,} of that file's {len(shapes):,} features."
    )
    return GeometryJoin(column.headers, joined, note)


def _iter_key_columns(table: MeasureTable, name: str | None) -> Iterator[_KeyColumn]:
    """Yield the column `name`, or else each column that may be an identifier."""
    if not name:
        headers = [header for header in table.headers if _is_key_candidate(table, header)]
    elif header := find_named_header(table.headers, name):
        headers = [header]
    else:
        raise InputError(
            f"--column: {table.source_name} has no single header {name!r}. "
            f"Its headers are {format_values(table.headers, 40)}."
        )
    for header in headers:
        numbers = table.rows[header].cast(pl.Int64, strict=False)
        is_row_number = numbers[0] in (0, 1) and (numbers.diff()[1:] == 1).fill_null(False).all()
        keys = _normalize_keys(table.rows[header])
        yield _KeyColumn((header,), keys, is_numeric_column(table, header), is_row_number)
    for tract_headers, codes in find_tract_columns(table, headers):
        if len(tract_headers) > 1:
            yield _KeyColumn(tract_headers, _normalize_keys(codes), True, False)


def _is_key_candidate(table: MeasureTable, header: str) -> bool:
    if is_label_header(header) or not is_numeric_column(table, header):
        return True
    return bool(re.search(r"(?i)id|code|key|zip|zcta|tract|name|num|no\b", header))


def _normalize_keys(cells: pl.Series) -> list[str | None]:
    return [normalize_key(_SUMMARY_LEVEL_PREFIX.sub("", cell)) if cell else None for cell in cells]


def _match_rows(column: _KeyColumn, field: _KeyColumn) -> list[list[int]]:
    """Return, for each row of the table, the indices of its features."""
    rows_by_key: dict[str | None, list[int]] = {}
    for index, key in enumerate(field.keys):
        if key:
            rows_by_key.setdefault(key, []).append(index)
    return [rows_by_key.get(key, []) for key in column.keys]
