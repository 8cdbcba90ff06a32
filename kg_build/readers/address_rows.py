"""The rows of a table that have an address and no coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from kg_build.readers.headers import find_named_header, find_role_headers, normalize_header
from kg_build.readers.points import MAX_ROWS, PointTable, RejectedRow, read_points
from kg_build.readers.tables import TableSource, TextTable, read_text_table
from kg_core.addresses import Address, AddressIndex, load_address_vocabulary
from kg_core.errors import InputError, NotFoundError

MATCHED_ADDRESS_COLUMN = "matched_address"

_CITY_HEADERS = ("city", "town", "borough", "ciudad", "cidade", "ville", "stadt", "ort")
_AXIS_ROLES = ("lon", "lat", "x", "y")
_POSITION_ROLES = (*_AXIS_ROLES, "lon_lat", "location")
_POSITION_HEADERS = {"lon": "located longitude", "lat": "located latitude"}


@dataclass(frozen=True)
class UnlocatedRows:
    """`lines` are those of `table` whose coordinates, under `position_headers`, are blank."""

    table: TextTable
    lines: set[int]
    address_header: str
    position_headers: list[str]


def find_unlocated_rows(
    source: TableSource,
    points: PointTable | None,
    encoding: str | None,
    sheet: str | None,
    roles: Mapping[str, str],
) -> UnlocatedRows | None:
    """Return None if `source` has no such rows. `points` is None if `read_points` refused it."""
    lines = (
        {row.line for row in points.rejected if not any(row.values.values())} if points else set()
    )
    if points and not lines:
        return None
    try:
        table = read_text_table(
            source,
            lambda row: bool(_find_header(row, "address", roles)),
            encoding=encoding,
            sheet=sheet,
        )
    except InputError:
        return None
    address_header = _find_header(table.cells.columns, "address", roles)
    if not address_header or not 0 < len(table.lines) <= MAX_ROWS:
        return None
    if points:
        headers = [points.headers[role] for role in _POSITION_ROLES if role in points.headers]
        is_same_table = headers and set(headers) <= set(table.cells.columns)
        return UnlocatedRows(table, lines, address_header, headers) if is_same_table else None
    headers = [
        header for role in _AXIS_ROLES if (header := _find_header(table.cells.columns, role, roles))
    ]
    if any(map(roles.get, _POSITION_ROLES)) or any(table.cells[key].count() for key in headers):
        return None  # The coordinates are at fault, and an address must not hide that.
    return UnlocatedRows(table, set(table.lines), address_header, headers)


def locate_address_rows(
    rows: UnlocatedRows, points: PointTable | None, index: AddressIndex, roles: Mapping[str, str]
) -> PointTable:
    """Return `points` with the `rows` that `index` locates. Each other row is rejected with its cause."""
    table = rows.table
    rejected = {row.line: row for row in points.rejected} if points else {}
    matches: dict[int, Address] = {}
    for line, text in zip(table.lines, _join_address_columns(rows), strict=True):
        if line in rows.lines:
            try:
                matches[line] = index.find_address(text)
                rejected.pop(line, None)
            except NotFoundError as error:
                cause = str(error) if text else "no coordinates and no address"
                rejected[line] = RejectedRow(line, {rows.address_header: text}, cause)
    failures = [rejected[line] for line in sorted(rejected)]
    if not matches:
        if points:
            return replace(points, rejected=failures)
        raise InputError(
            f"No address of {table.source_name} was located; {failures[0]}. Add lat and lon columns."
        )

    # The located rows are read again with the others, so that all get the same columns and names.
    positions = {line: (match.lon, match.lat) for line, match in matches.items()}
    if points:
        positions |= {
            line: (lon, lat) for line, lon, lat in points.rows["line", "lon", "lat"].rows()
        }
    is_located = table.lines.is_in(list(positions))
    lines = table.lines.filter(is_located).alias("line")
    matched = [str(matches[line]) if line in matches else None for line in lines]
    cells = table.cells.filter(is_located).with_columns(
        pl.Series(MATCHED_ADDRESS_COLUMN, matched),
        *(
            pl.Series(header, [f"{positions[line][axis]:.9f}" for line in lines])
            for axis, header in enumerate(_POSITION_HEADERS.values())
        ),
    )
    columns = {role: header for role, header in roles.items() if role not in _POSITION_ROLES}
    located = read_points(cells.drop(rows.position_headers), columns=columns | _POSITION_HEADERS)
    return replace(
        located,
        source_name=table.source_name,
        rows=located.rows.with_columns(lines),
        rejected=failures,
        notes=(points or table).notes,
        separator=table.separator,
    )


def _find_header(headers: Sequence[str], role: str, roles: Mapping[str, str]) -> str | None:
    if role in roles:
        return find_named_header(headers, roles[role]) if roles[role] else None
    return next(iter(find_role_headers(headers, role)), None)


def _join_address_columns(rows: UnlocatedRows) -> list[str]:
    """Return each row's address, with the house number, city and postcode of any other columns."""
    cells, vocabulary = rows.table.cells, load_address_vocabulary()
    number, city, postcode = (
        [header for header in cells.columns if normalize_header(header) in synonyms][:1]
        for synonyms in (
            vocabulary["number_headers"],
            _CITY_HEADERS,
            vocabulary["postcode_headers"],
        )
    )
    street = pl.concat_str(*number, rows.address_header, separator=" ", ignore_nulls=True)
    address = pl.concat_str(street, *city, *postcode, separator=", ", ignore_nulls=True)
    return cells.select(address.str.strip_chars()).to_series().to_list()
