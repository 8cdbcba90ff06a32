"""Sizes and sales of stores, from the private columns of the user's store lists."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from kg_build.readers.headers import find_named_header, normalize_header
from kg_build.readers.measures import MeasureTable, is_numeric_column
from kg_core.array_types import FloatArray
from kg_core.errors import InputError, NotFoundError
from kg_core.schemas import get_row_indices
from kg_services.city_context import CityContext
from kg_services.dataset_merge import read_dataset
from kg_services.demand.settings import load_demand_settings
from kg_services.forecasting.store_sales import parse_numbers
from kg_store.snapshot import Snapshot

Role = Literal["size", "sales"]

_COLUMN_PREFIX = "column:"
_SQUARE_METRES_PER_UNIT = {"square_feet": 0.09290304, "square_metres": 1.0}
_YEAR = re.compile(r"(fy)?(19|20)\d\d")


class StoreColumn(NamedTuple):
    """`values` has one positive number or NaN per store. `headers` are the columns that were read."""

    values: FloatArray
    headers: list[str]
    notes: list[str]


def read_store_column(
    snapshot: Snapshot,
    context: CityContext,
    poi_rows: Sequence[int],
    role: Role,
    header: str | None,
) -> StoreColumn:
    """Read `header`, or else the role's usual column, for the POIs at `poi_rows`.

    Where two lists have a value for one store, the later one is used.
    """
    city = context.city
    values = np.full(city.pois.height, np.nan)
    stores = city.own_stores.with_columns(row=get_row_indices(city.own_stores["poi"], city.pois))
    stores = stores.filter(pl.col("row").is_in(poi_rows))
    headers, available_headers, notes = [], [], []
    for name, dataset in snapshot.manifest.cities[city.id].additions.items():
        if (lines := stores.filter(dataset=name).select("line", "row")).is_empty():
            continue
        attributes = read_dataset(snapshot, city.id, dataset).get(
            "attributes", lines.select("line")
        )
        rows = lines.join(attributes, "line", maintain_order="left")
        cells = [
            column.alias(column.name.removeprefix(_COLUMN_PREFIX))
            for column in rows
            if column.name.startswith(_COLUMN_PREFIX)
        ]
        available_headers += [column.name for column in cells]
        try:
            column = parse_store_column(name, rows["line"], cells, role, header)
        except InputError:
            if header:
                raise
            # The message may quote a figure, which must not reach a report.
            notes.append(f"The {role} column of {name} is not used: give --{role} to see why.")
            continue
        is_known = np.isfinite(column.values)
        values[rows["row"].to_numpy()[is_known]] = column.values[is_known]
        headers += column.headers
    if header and not headers:
        raise NotFoundError(
            f"`{role}`: no store list of these stores has a column {header[:80]!r}.",
            available_headers,
        )
    if role == "size" and len({get_square_metres(item) is None for item in headers}) > 1:
        notes.append(f"Sizes are not used, since only some of {headers} state their unit.")
        return StoreColumn(np.full(len(poi_rows), np.nan), [], notes)
    return StoreColumn(values[poi_rows], list(dict.fromkeys(headers)), notes)


def parse_store_column(
    source_name: str, lines: pl.Series, columns: Sequence[pl.Series], role: Role, header: str | None
) -> StoreColumn:
    """Parse one of the text `columns`. A size whose header states a unit is in square metres."""
    headers = [column.name for column in columns]
    match = find_named_header(headers, header) if header else _find_default_header(headers, role)
    if match is not None:
        rows = pl.DataFrame({"line": lines, "value": columns[headers.index(match)]})
        table = MeasureTable(source_name, rows, {}, ",", [])
        if is_numeric_column(table, "value"):
            values = parse_numbers(table, "value", None, match)
            scale = (role == "size" and get_square_metres(match)) or 1
            return StoreColumn(np.where(values > 0, values * scale, np.nan), [match], [])
        if header:
            raise InputError(
                f"`{role}` must be a column of numbers, but {match!r} of {source_name} is not."
            )
    return StoreColumn(np.full(len(lines), np.nan), [], [])


def get_square_metres(header: str) -> float | None:
    """Return the square metres of the unit that a size's header states, if it states one."""
    synonyms = load_demand_settings()["headers"]
    key = normalize_header(header)
    for unit, square_metres in _SQUARE_METRES_PER_UNIT.items():
        for prefix in ("", *synonyms["size"], *synonyms["size_with_unit"]):
            if any(key == normalize_header(f"{prefix} {name}") for name in synonyms[unit]):
                return square_metres
    return None


def _find_default_header(headers: Sequence[str], role: Role) -> str | None:
    """Of columns that differ only by a year, such as `sales_2024`, return the latest."""
    keys = {normalize_header(name) for name in load_demand_settings()["headers"][role]}
    matches = [
        header
        for header in headers
        if _YEAR.sub("", normalize_header(header)) in keys
        or (role == "size" and get_square_metres(header))
    ]
    return max(matches, key=lambda header: re.findall(r"\d{4}", header), default=None)
