"""The candidate sites of a forecast, with their own columns and their position relative to the city."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from kg_build.readers.measures import MeasureTable
from kg_build.readers.messages import format_list
from kg_build.readers.sites import read_site_points, select_named_sites
from kg_build.readers.tables import TableSource
from kg_build.regions.partition import CONTEXT_METRES
from kg_core.array_types import Float64Array
from kg_core.errors import InputError
from kg_core.spatial.spatial_join import locate_points_across_gaps
from kg_services.city_context import CityContext
from kg_services.forecasting.site_features import SAME_SITE_KM
from kg_services.ranking.site_input import DataFrame, Site, get_address_index, load_sites

MAX_CANDIDATE_COUNT = 10_000

_SITE_SCHEMA = pl.Schema({"name": pl.String(), "lon": pl.Float64(), "lat": pl.Float64()})


@dataclass(frozen=True)
class Candidates:
    rows: pl.DataFrame
    """`name`, `lon`, `lat`, `note`, and `is_near`: whether a forecast can be made there."""
    columns: MeasureTable
    """The other columns, as text, aligned with `rows`."""
    notes: list[str]

    @property
    def near_columns(self) -> MeasureTable:
        return replace(self.columns, rows=self.columns.rows.filter(self.rows["is_near"]))

    def get_columns(self, row: int) -> dict[str, str | None]:
        return dict(zip(self.columns.headers, self.columns.rows.row(row)[1:], strict=True))


def read_candidates(
    context: CityContext,
    store_lon_lat: Float64Array,
    sites: Sequence[Site | str] | TableSource | None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Candidates:
    notes = []
    if isinstance(sites, str | os.PathLike | DataFrame):
        points = read_site_points(
            sites,
            partial(get_address_index, context),
            encoding=encoding,
            sheet=sheet,
            crs=crs,
            columns=columns,
        )
        if points.rows.height > MAX_CANDIDATE_COUNT:
            raise InputError(
                f"{points.source_name} has {points.rows.height:,} candidates. "
                f"Give at most {MAX_CANDIDATE_COUNT:,}."
            )
        rows = select_named_sites(points)
        labels = (
            points.rows[role].alias(points.headers[role])
            for role in ("store_id", "address")
            if role in points.headers
        )
        cells = [column for column in (*labels, *points.attributes) if column.name != "line"]
        table = MeasureTable(
            points.source_name, pl.DataFrame([points.rows["line"], *cells]), {}, ",", []
        )
        notes += points.notes
        if points.rejected:
            notes.append(f"No usable coordinates, and left out: {format_list(points.rejected)}.")
    else:
        tuples = [] if sites is None else load_sites(context, cast("Sequence[Site]", sites))[0]
        rows = pl.DataFrame(tuples, _SITE_SCHEMA, orient="row")
        table = MeasureTable(
            "`sites`", rows.select(line=pl.int_range(1, pl.len() + 1)), {}, ",", []
        )
    return Candidates(_locate_candidates(context, store_lon_lat, rows), table, notes)


def _locate_candidates(
    context: CityContext, store_lon_lat: Float64Array, rows: pl.DataFrame
) -> pl.DataFrame:
    """Add `note` and `is_near`. A site is near within `CONTEXT_METRES` of a region or a store."""
    geometry, lon_lat = context.geometry, rows.select("lon", "lat").to_numpy()
    with np.errstate(over="ignore", invalid="ignore"):  # A huge coordinate is outside every region.
        is_inside, is_swapped = (
            locate_points_across_gaps(shapely.points(xy), context.city.regions, geometry.outlines)
            .is_not_null()
            .to_numpy()
            for xy in (lon_lat, lon_lat[:, ::-1])
        )
        site_km = np.nan_to_num(geometry.to_km(lon_lat), nan=1e6, posinf=1e6, neginf=1e6)
    store_distances = KDTree(geometry.to_km(store_lon_lat)).query(site_km)[0]
    reach_km = CONTEXT_METRES / 1000
    is_near = is_inside | (store_distances <= reach_km)
    if len(outside_rows := np.flatnonzero(~is_near)):
        near_rows, _ = shapely.STRtree(geometry.outlines_km).query_nearest(
            shapely.points(site_km[outside_rows]), reach_km, all_matches=False
        )
        is_near[outside_rows[near_rows]] = True
    notes = np.select(
        [~is_near & is_swapped, ~is_near, store_distances <= SAME_SITE_KM, ~is_inside],
        [
            "latitude and longitude look swapped",
            f"over {reach_km:g} km from every region and store",
            "at one of your stores, whose own figure informs this forecast",
            "outside every region, where little is mapped",
        ],
        "",
    )
    return rows.with_columns(
        note=pl.Series(notes, dtype=pl.String).replace("", None), is_near=is_near
    )
