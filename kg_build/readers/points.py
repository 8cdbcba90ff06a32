"""Lists of stores or candidate sites, from tables and spatial files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl
import shapely

from kg_build.readers.closures import CLOSURE_ROLES, parse_closures
from kg_build.readers.features import Features, read_features
from kg_build.readers.gdal_datasets import SPATIAL_SUFFIXES
from kg_build.readers.geoparquet import PARQUET_SUFFIXES, read_geometry_metadata
from kg_build.readers.headers import find_named_header, find_role_headers, normalize_header
from kg_build.readers.messages import MAX_VALUE_LENGTH, format_lines, format_values
from kg_build.readers.point_geometry import (
    convert_positions,
    extract_positions,
    parse_axis_columns,
    parse_point_column,
    remove_thousands_separators,
)
from kg_build.readers.records import clean_text
from kg_build.readers.tables import TableSource, TextTable, read_text_table
from kg_core.errors import InputError

MAX_ROWS = 200_000
TEXT_ROLES = ("name", "brand", "category", "store_id", "address")

# The alternative sets of roles that give a position, in order of precedence.
_POSITION_ROLE_SETS = (("lon", "lat"), ("lon_lat",), ("location",), ("x", "y"))
_POSITION_ROLES = tuple(role for roles in _POSITION_ROLE_SETS for role in roles)
ROLES = (*_POSITION_ROLES, *TEXT_ROLES, *CLOSURE_ROLES)


class MissingCoordinatesError(InputError):
    """A table has no coordinate columns, or no usable row in them."""


@dataclass(frozen=True)
class RejectedRow:
    """A row without usable coordinates. `values` maps each coordinate header to its cell."""

    line: int
    values: dict[str, str]
    reason: str

    def __str__(self) -> str:
        cells = ", ".join(
            f"{header} is {value[:MAX_VALUE_LENGTH]!r}" if value else f"{header} is empty"
            for header, value in self.values.items()
        )
        return f"line {self.line}: {self.reason} ({cells})"


@dataclass(frozen=True)
class PointTable:
    source_name: str
    """The path, or "The dataframe", for messages."""
    rows: pl.DataFrame
    """`line`, `lon`, `lat`, `precision_metres`, the `TEXT_ROLES` and `is_closed`, never empty.

    `line` is the feature number in a spatial file. `precision_metres` is the largest error that
    rounding to the typed digits allows. `is_closed` is true only where the file says so.
    """
    attributes: pl.DataFrame
    """Every column without a role, as text, aligned with `rows`. It may have no columns."""
    headers: dict[str, str]
    """The header that was used for each role."""
    rejected: list[RejectedRow]
    notes: list[str]
    separator: str = ","


@dataclass(frozen=True)
class _Positions:
    rows: pl.DataFrame
    """The result of `convert_positions`."""
    cells: pl.DataFrame
    """The text from which `rows` was parsed."""
    headers: dict[str, str]
    notes: list[str]


def read_points(
    source: TableSource,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> PointTable:
    """Read points from a table, a spatial file or a dataframe. At least one row must be usable.

    `sheet` is a workbook's sheet or a spatial file's layer. `crs` applies to coordinates that
    declare none. `columns` maps any of `ROLES` to a header, or to "" to leave the role unused.
    """
    overrides = dict(columns or {})
    if unknown_roles := [role for role in overrides if role not in ROLES]:
        raise InputError(
            f"--column has no role {unknown_roles[0]!r}. The roles are {', '.join(ROLES)}."
        )
    table, features = read_point_source(source, encoding, sheet, overrides)
    if not 0 < len(table.lines) <= MAX_ROWS:
        raise InputError(
            f"{table.source_name} has {len(table.lines):,} data rows. Give from 1 to {MAX_ROWS:,}."
        )
    candidates = _list_candidate_headers(table, overrides)
    has_position_override = any(overrides.get(role) for role in _POSITION_ROLES)
    if features and not has_position_override and not shapely.is_missing(features.shapes).all():
        positions = _locate_features(table, features, crs)
    else:
        # A GeoDataFrame declares the CRS of its geometry column.
        frame_crs = getattr(source, "crs", None) if hasattr(source, "set_crs") else None
        positions = _locate_rows(
            table, candidates, overrides, frame_crs and frame_crs.to_wkt(), crs
        )

    is_usable = positions.rows["reason"].is_null()
    rejected = [
        RejectedRow(line, {header: value or "" for header, value in cells.items()}, reason)
        for line, cells, reason in zip(
            table.lines.filter(~is_usable),
            positions.cells.filter(~is_usable).iter_rows(named=True),
            positions.rows["reason"].drop_nulls(),
            strict=True,
        )
    ]
    if not is_usable.any():
        raise MissingCoordinatesError(
            f"No row of {table.source_name} has usable coordinates; {rejected[0]}. Its headers are "
            f"{table.format_headers()}. Select others with --column lat=HEADER --column lon=HEADER."
        )

    lines = table.lines.filter(is_usable)
    cells = {column.name: column.filter(is_usable).str.strip_chars() for column in table.cells}
    headers = _select_headers(cells, candidates, overrides)
    values = {role: clean_text(cells[header]) for role, header in headers.items()}
    # A trading name is often blank where it equals the legal name.
    for header in candidates["name"][1:] if "name" in values else ():
        if header not in headers.values():
            values["name"] = values["name"].fill_null(clean_text(cells[header]))
    closure_columns = {role: values[role] for role in CLOSURE_ROLES if role in values}
    is_closed, closure_notes = parse_closures(closure_columns, lines, date.today())
    rows = (
        positions.rows.filter(is_usable)
        .select(lines, "lon", "lat", "precision_metres")
        .with_columns(
            *(values.get(role, pl.lit(None, pl.String)).alias(role) for role in TEXT_ROLES),
            is_closed,
        )
    )
    headers = positions.headers | headers
    attributes = pl.DataFrame([cells[header] for header in cells if header not in headers.values()])
    notes = [*table.notes, *positions.notes, *closure_notes]
    return PointTable(
        table.source_name, rows, attributes, headers, rejected, notes, table.separator
    )


def read_point_source(
    source: TableSource, encoding: str | None, sheet: str | None, overrides: Mapping[str, str]
) -> tuple[TextTable, Features | None]:
    if isinstance(source, str | os.PathLike) and _is_spatial_file(path := Path(source)):
        features = read_features(path, "Point", encoding, sheet, "--sheet")
        cells = pl.DataFrame(features.fields, schema=dict.fromkeys(features.fields, pl.String))
        lines = pl.int_range(1, len(features.shapes) + 1, eager=True).alias("line")
        return TextTable(str(path), cells, lines, ",", features.notes, {}), features

    def has_role(row: Sequence[str], role: str) -> bool:
        if role in overrides:
            return find_named_header(row, overrides[role]) is not None
        return bool(find_role_headers(row, role))

    def is_header(row: Sequence[str]) -> bool:
        return any(
            all(has_role(row, role) for role in roles) for roles in _list_role_sets(overrides)
        )

    return read_text_table(source, is_header, encoding=encoding, sheet=sheet), None


def _is_spatial_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return read_geometry_metadata(path) is not None
    if suffix == ".tab" and not any(path.with_suffix(name).exists() for name in (".map", ".MAP")):
        return False  # Tab-separated text shares its suffix with MapInfo.
    return suffix in SPATIAL_SUFFIXES


def _list_role_sets(overrides: Mapping[str, str]) -> Sequence[tuple[str, ...]]:
    """Return the sets of position roles that `overrides` selects, or else all of them."""
    selected = [roles for roles in _POSITION_ROLE_SETS if any(map(overrides.get, roles))]
    return selected or _POSITION_ROLE_SETS


def _list_candidate_headers(table: TextTable, overrides: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the headers that fit each role, in order of precedence."""
    candidates: dict[str, list[str]] = {role: [] for role in overrides}
    for role, name in overrides.items():
        if name:
            header = find_named_header(table.cells.columns, name)
            if header is None:
                raise InputError(
                    f"--column {role}={name}: {table.source_name} has no single header {name!r}. "
                    f"Its headers are {table.format_headers()}."
                )
            candidates[role] = [header]
    assigned = {headers[0] for headers in candidates.values() if headers}
    unassigned = [header for header in table.cells.columns if header not in assigned]
    return {role: candidates.get(role, find_role_headers(unassigned, role)) for role in ROLES}


def _select_headers(
    cells: Mapping[str, pl.Series],
    candidates: Mapping[str, list[str]],
    overrides: Mapping[str, str],
) -> dict[str, str]:
    """Return the first non-empty candidate column of each descriptive role."""
    headers: dict[str, str] = {}
    for role in (*TEXT_ROLES, *CLOSURE_ROLES):
        for header in candidates[role]:
            column = cells[header]
            # A column such as "Store" holds store numbers in some files and names in others.
            if role == "name" and role not in overrides and _is_store_number_column(column):
                if "store_id" not in overrides:
                    headers.setdefault("store_id", header)
            elif role in overrides or _has_scalar_values(column):
                headers[role] = header
                break
    return headers


def _has_scalar_values(column: pl.Series) -> bool:
    """Return False for an empty column, and for one of nested objects or lists."""
    return not column.str.contains(r"(?s)^[\[{].*[\]}]$").all()


def _is_store_number_column(column: pl.Series) -> bool:
    is_generic = normalize_header(column.name) in ("store", "shop", "site", "branch", "outlet")
    return is_generic and column.count() > 0 and column.str.contains(r"^#?\d+$").all()


def _locate_features(table: TextTable, features: Features, crs: str | None) -> _Positions:
    rows = convert_positions(
        table.source_name, extract_positions(features.shapes), features.crs, crs
    )
    cells = pl.DataFrame(
        {"geometry": shapely.to_wkt(features.shapes).tolist()}, {"geometry": pl.String}
    )
    notes = []
    if lines := table.lines.filter(shapely.get_dimensions(features.shapes) > 0).to_list():
        notes.append(f"A polygon or line was replaced by a point on it: {format_lines(lines)}.")
    return _Positions(rows, cells, {}, notes)


def _locate_rows(
    table: TextTable,
    candidates: Mapping[str, list[str]],
    overrides: Mapping[str, str],
    frame_crs: str | None,
    crs: str | None,
) -> _Positions:
    """Return the positions from the first set of coordinate columns that has a usable row."""
    alternatives: list[dict[str, str]] = []
    for roles in _list_role_sets(overrides):
        if len(roles) == 1:
            alternatives += [{roles[0]: header} for header in candidates[roles[0]]]
        elif all(candidates[role] for role in roles):
            alternatives.append({role: candidates[role][0] for role in roles})
    if not alternatives:
        raise MissingCoordinatesError(
            f"{table.source_name} has no header row with recognised coordinate columns, such as "
            f"latitude and longitude. Its headers are {table.format_headers()}. Name them with "
            "--column lat=HEADER --column lon=HEADER, or --column location=HEADER."
        )
    failures: list[_Positions] = []
    for headers in alternatives:
        cells = pl.DataFrame({header: table.cells[header] for header in headers.values()})
        declared_crs, notes = None, list[str]()
        if len(headers) == 2:
            _check_repeated_columns(
                table, [headers[role] for role in headers if role not in overrides]
            )
            x_text, y_text = (table.cells[header] for header in headers.values())
            if crs is not None or "x" in headers:
                x_text, y_text = map(remove_thousands_separators, (x_text, y_text))
            parsed = parse_axis_columns(x_text, y_text)
        else:
            parsed, declared_crs, notes = parse_point_column(
                table.source_name, cells.to_series(), "lon_lat" in headers
            )
        rows = convert_positions(
            table.source_name,
            parsed,
            declared_crs or (frame_crs if len(headers) == 1 else None),
            crs,
        )
        positions = _Positions(rows, cells, headers, notes)
        if rows["reason"].has_nulls():
            skipped = [header for failure in failures for header in failure.headers.values()]
            if skipped:
                notes = [*notes, f"No usable coordinates in {format_values(skipped)}."]
            return replace(positions, notes=notes)
        failures.append(positions)
    return failures[0]


def _check_repeated_columns(table: TextTable, headers: Sequence[str]) -> None:
    """Refuse a coordinate header that occurs twice with different values."""
    for header in headers:
        for column in table.cells:
            original = table.repeated_headers.get(column.name, column.name)
            is_repeat = normalize_header(original) == normalize_header(header)
            if is_repeat and not column.equals(table.cells[header]):
                raise InputError(
                    f"{table.source_name} has two columns named {header!r}. Delete one, or select "
                    f"{header!r} or {column.name!r} with --column."
                )
