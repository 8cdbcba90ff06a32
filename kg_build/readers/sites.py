"""Candidate sites from a file, located by their coordinates or else by their addresses."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from kg_build.readers.address_rows import find_unlocated_rows, locate_address_rows
from kg_build.readers.closures import CLOSURE_ROLES
from kg_build.readers.messages import format_lines
from kg_build.readers.points import MissingCoordinatesError, PointTable, read_points
from kg_build.readers.tables import TableSource
from kg_core.addresses import AddressIndex
from kg_core.errors import InputError

_MAX_LOGGED_ROWS = 20

log = logging.getLogger("sitekg")


class SiteRow(tuple[str, float, float]):
    """A name, longitude and latitude. `columns` has the other cells of its row, by header."""

    columns: dict[str, str | None]


def read_sites(
    file: TableSource,
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    addresses: str | os.PathLike[str] | Callable[[], AddressIndex] | None = None,
) -> list[tuple[str, float, float]]:
    """Return the name, longitude and latitude of each candidate site in a file or dataframe.

    A row without coordinates is located by its address in `addresses`, an OSM file. To use a
    city's own addresses, pass the file itself to `score_sites`. A row that cannot be located is
    skipped, with a warning on the logger "sitekg". `sheet` selects a sheet or layer, `crs` is the
    CRS of projected coordinates, and `columns` maps a role, such as "lat" or "name", to a header.
    Each tuple keeps its row's other cells for `score_sites`.
    """
    # A candidate's status or brand is an ordinary column.
    roles = {**(columns or {}), **dict.fromkeys(("brand", "category", *CLOSURE_ROLES), "")}
    load_index = addresses if callable(addresses) else partial(_read_address_index, addresses)
    points = read_site_points(
        file, load_index, encoding=encoding, sheet=sheet, crs=crs, columns=roles
    )
    for note in points.notes:
        log.warning("%s: %s", points.source_name, note)
    for row in points.rejected[:_MAX_LOGGED_ROWS]:
        log.warning("%s: skipped %s.", points.source_name, row)
    if remainder := [row.line for row in points.rejected[_MAX_LOGGED_ROWS:]]:
        log.warning("%s: also skipped %s.", points.source_name, format_lines(remainder))
    return list(_iter_sites(points))


def read_site_points(
    source: TableSource,
    load_index: Callable[[], AddressIndex],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> PointTable:
    """Like `read_points`, but a row with blank coordinates is located by its address.

    `load_index` is called only if there is such a row. It raises `InputError` if it has no index.
    """
    roles = columns or {}
    try:
        points = read_points(source, encoding=encoding, sheet=sheet, crs=crs, columns=roles)
    except InputError as error:
        if crs or not (rows := find_unlocated_rows(source, None, encoding, sheet, roles)):
            if isinstance(error, MissingCoordinatesError):
                raise InputError(f"{error} For addresses, give --column address=HEADER.") from None
            raise
        try:
            index = load_index()
        except InputError as index_error:
            raise InputError(f"{error} {index_error}") from None
        return locate_address_rows(rows, None, index, roles)
    if not (rows := find_unlocated_rows(source, points, encoding, sheet, roles)):
        return points
    try:
        index = load_index()
    except InputError as error:
        return replace(points, notes=[*points.notes, str(error)])
    return locate_address_rows(rows, points, index, roles)


def select_named_sites(points: PointTable) -> pl.DataFrame:
    """Return `name`, `lon` and `lat`. A row that `plan` or `recommend` printed has its region's name."""
    region = points.attributes.get_column("region", default=pl.lit(None))
    name = pl.coalesce("name", "address", "store_id", region, pl.format("line {}", "line"))
    return points.rows.select(name, "lon", "lat")


def _read_address_index(path: str | os.PathLike[str] | None) -> AddressIndex:
    if path is None:
        raise InputError(
            "Rows with only an address need `addresses`, an OSM extract. To use a city's own "
            "addresses, pass the file to `score_sites` and not to `read_sites`."
        )
    from kg_build.sources.osm.addresses import read_addresses

    return AddressIndex(read_addresses(Path(path)))


def _iter_sites(points: PointTable) -> Iterator[SiteRow]:
    cells = {
        points.headers[role]: points.rows[role].to_list()
        for role in ("store_id", "address")
        if role in points.headers
    } | points.attributes.to_dict(as_series=False)
    for index, row in enumerate(select_named_sites(points).iter_rows()):
        site = SiteRow(row)
        site.columns = {header: values[index] for header, values in cells.items()}
        yield site
