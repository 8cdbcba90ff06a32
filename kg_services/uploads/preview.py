"""An upload's headers and first rows, and the columns that the readers select.

A preview needs only a readable file, so that the user can map the columns that are not recognised.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
import shapely

from kg_build.readers.closures import CLOSURE_ROLES
from kg_build.readers.headers import find_role_headers
from kg_build.readers.measures import MeasureTable, is_numeric_column, read_measure_table
from kg_build.readers.messages import MAX_VALUE_LENGTH
from kg_build.readers.points import ROLES, TEXT_ROLES, read_point_source, read_points
from kg_build.readers.rasters import read_raster_cells
from kg_build.readers.records import WORKBOOK_SUFFIXES, format_cell, read_sheets
from kg_build.user_data.geometry_join import join_geometry
from kg_build.user_data.region_data import has_own_geometry
from kg_build.user_data.region_keys import select_region_key
from kg_build.user_data.region_sources import (
    ReadOptions,
    has_geometry_columns,
    is_raster,
    is_vector_file,
    read_geometry_file,
)
from kg_build.user_data.region_tables import (
    MeasureOptions,
    RegionTables,
    find_omission_cause,
    parse_measures,
)
from kg_core.city import City
from kg_core.errors import InputError

PREVIEW_ROW_COUNT = 5
MAX_PREVIEW_COLUMNS = 2000


@dataclass(frozen=True)
class TablePreview:
    headers: list[str]
    rows: list[list[str]]
    row_count: int
    source: str = "table"
    """"table", "features" for a spatial file, or "raster"."""
    columns: dict[str, str] = field(default_factory=dict)
    """The header that the readers select for each role."""
    measures: dict[str, str] = field(default_factory=dict)
    """For each numeric column: "count", "mean", "omitted" or "unclear"."""
    labels: dict[str, str] = field(default_factory=dict)
    geometry_fields: list[str] = field(default_factory=list)


def list_sheets(path: Path) -> list[str]:
    """Return the names of a workbook's sheets that have data, or none for any other file."""
    with suppress(InputError):
        if path.suffix in WORKBOOK_SUFFIXES:
            return [sheet.name for sheet in read_sheets(path)]
    return []


def preview_store_list(
    path: Path, reading: ReadOptions, selected_columns: Mapping[str, str] | None
) -> TablePreview:
    """`selected_columns` are those that `read_points` used, or None if it refused the file."""
    table, features = read_point_source(path, reading.encoding, reading.sheet, reading.columns)
    if selected_columns is None:
        unassigned = [name for name in table.cells.columns if name not in reading.columns.values()]
        selected_columns = {
            role: header for role in ROLES for header in find_role_headers(unassigned, role)[:1]
        } | dict(reading.columns)
    return replace(
        _preview_cells(table.cells),
        row_count=len(table.lines),
        source="features" if features else "table",
        columns=dict(selected_columns),
    )


def preview_region_data(
    city: City,
    path: Path,
    geometry_path: Path | None,
    reading: ReadOptions,
    decimal: str | None,
    prepared: RegionTables | None,
) -> TablePreview:
    """`prepared` is the result of `read_region_data`, or None if it refused the file."""
    if is_raster(path):
        west, south, east, north = shapely.total_bounds(city.geometry.outlines).tolist()
        bands = pl.DataFrame(read_raster_cells(path, (west, south, east, north), reading.crs).bands)
        preview = replace(_preview_cells(bands), source="raster")
        kinds = dict.fromkeys(bands.columns, "unclear")
    else:
        is_vector = is_vector_file(path)
        table = (
            read_geometry_file(path, reading).table
            if is_vector
            else read_measure_table(path, encoding=reading.encoding, sheet=reading.sheet)
        )
        has_geometry = (
            has_own_geometry(prepared.tables)
            if prepared
            else is_vector or bool(geometry_path) or has_geometry_columns(table, reading.columns)
        )
        preview = replace(
            _preview_cells(table.rows.drop("line")),
            source="features" if is_vector else "table",
            labels=table.labels,
            columns=dict(reading.columns),
        )
        with suppress(InputError):
            if geometry_path:
                outlines = read_geometry_file(geometry_path, ReadOptions(crs=reading.crs))
                preview = replace(preview, geometry_fields=outlines.table.headers)
                join = join_geometry(table, outlines.table, outlines.shapes, reading.columns)
                preview.columns["region"] = " + ".join(join.headers)
            elif not has_geometry:
                key = select_region_key(city, table, reading.columns)
                role = "region_id" if key.meaning == "region ids" else "region"
                preview.columns[role] = " + ".join(key.headers)
            elif not is_vector:
                preview.columns.update(_select_position_columns(path, reading))
        kinds = _infer_kinds(table, preview.columns, decimal, has_geometry)
    if prepared:
        # A keyed table's measure of no known kind is used as a mean.
        stored_kinds = dict(prepared.tables["attributes"].fill_null("mean").iter_rows())
        is_renamed_band = preview.source == "raster" and len(kinds) == 1
        kinds = stored_kinds if is_renamed_band else dict.fromkeys(kinds, "omitted") | stored_kinds
    return replace(preview, measures=kinds)


def _select_position_columns(path: Path, reading: ReadOptions) -> dict[str, str]:
    columns = dict.fromkeys((*TEXT_ROLES, *CLOSURE_ROLES), "") | dict(reading.columns)
    return read_points(
        path, encoding=reading.encoding, sheet=reading.sheet, crs=reading.crs, columns=columns
    ).headers


def _infer_kinds(
    table: MeasureTable, columns: Mapping[str, str], decimal: str | None, has_geometry: bool
) -> dict[str, str]:
    """Return the kind of each numeric column that has no role."""
    kinds = {
        header: "omitted" if find_omission_cause(table, header, has_geometry) else "unclear"
        for header in table.headers[:MAX_PREVIEW_COLUMNS]
        if header not in columns.values() and is_numeric_column(table, header)
    }
    skipped = {header for header in table.headers if kinds.get(header) != "unclear"}
    with suppress(InputError):
        measures = parse_measures(table, skipped, MeasureOptions(decimal=decimal), False)
        kinds |= {header: kind for header, kind in measures.kinds.items() if kind}
    return kinds


def _preview_cells(cells: pl.DataFrame) -> TablePreview:
    first_cells = cells[:PREVIEW_ROW_COUNT, :MAX_PREVIEW_COLUMNS]
    rows = [[format_cell(cell)[:MAX_VALUE_LENGTH] for cell in row] for row in first_cells.rows()]
    return TablePreview(first_cells.columns, rows, cells.height)
