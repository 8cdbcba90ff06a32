"""Adding the user's region data to a city: keyed tables, polygons, points and rasters."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from kg_build.readers.messages import format_values
from kg_build.readers.tables import TableSource
from kg_build.user_data.merge import DatasetTables
from kg_build.user_data.region_data import has_own_geometry
from kg_build.user_data.region_sources import ReadOptions, is_raster, read_region_data
from kg_build.user_data.region_tables import MeasureOptions, RegionTables
from kg_core.city import City
from kg_core.errors import InputError
from kg_services.dataset_staging import StagedDataset, stage_dataset
from kg_services.store import Store
from kg_services.user_data import DatasetSummary, get_source_path


def add_region_data(
    store: Store,
    city: str,
    file: TableSource,
    decimal: str | None = None,
    encoding: str | None = None,
    *,
    name: str | None = None,
    dry_run: bool = False,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    crs: str | None = None,
    geometry: str | os.PathLike[str] | None = None,
    count: str | Sequence[str] = (),
    mean: str | Sequence[str] = (),
) -> DatasetSummary:
    """Add numbers such as population, from a table keyed by region, polygons, points or a GeoTIFF.

    It replaces the dataset with the same path, or the same `name`. `geometry` is a file with the
    outlines of a table's rows. `count` columns are summed by overlap and `mean` columns averaged;
    for a one-band raster, they name the measure. `columns` maps "region" to a header of names or
    codes, "region_id" to one of ids, "geometry_key" to a field of `geometry`, or "lat" and "lon".
    """
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    prepared = read_region_data(
        snapshot.read_build(city, snapshot.get_build(city).public_build),
        file,
        Path(geometry) if geometry else None,
        ReadOptions(encoding, sheet, crs, columns or {}),
        MeasureOptions(_to_names(count), _to_names(mean), decimal),
    )
    path = get_source_path(file)
    previous_measures = snapshot.read_city(city).measures
    with stage_dataset(
        store, city, "region-data", prepared.tables, path, name, sheet, dry_run
    ) as staged:
        return summarize_region_data(staged, prepared, previous_measures, path, geometry)


def summarize_region_data(
    staged: StagedDataset,
    prepared: RegionTables,
    previous_measures: pl.DataFrame,
    path: Path | None,
    geometry: str | os.PathLike[str] | None,
) -> DatasetSummary:
    """Return what becomes of each row. Raise `InputError` if no feature overlaps the city.

    `previous_measures` are the city's before this dataset. `path` and `geometry` are its files.
    """
    city = staged.merged.city.id
    if not (added_lines := staged.list_lines("new")):
        raise InputError(
            f"No feature of {geometry or path or 'the dataframe'} overlaps a region of {city}. "
            "Check the city, the order of latitude and longitude, and --crs."
        )
    notes, outside = [*staged.notes, *prepared.notes], prepared.unmatched_lines
    if has_own_geometry(prepared.tables):
        notes += _describe_coverage(staged.merged.city, prepared.tables)
        if outside_lines := {*prepared.tables["outlines"]["line"]} - {*added_lines}:
            notes.append(
                f"{len(outside_lines):,} rows lie in no region. Catchments still use them."
            )
        if not (path and is_raster(path)):
            outside = sorted({*outside, *outside_lines})
    shared = previous_measures.join(staged.merged.city.measures, on="id").filter(
        pl.col("value") != pl.col("value_right")
    )
    if shared.height and not staged.replaced:
        notes.append(
            f"Where another dataset also has {format_values(shared['name'].unique().sort())}, this one's "
            f"figures are used: {shared.height:,} differ. Rename the column to use both."
        )
    return DatasetSummary(
        city=city,
        name=staged.name,
        added=len(added_lines),
        matched=0,
        outside=outside,
        swapped=[],
        unreadable=[],
        notes=notes,
        replaced_rows=staged.replaced.row_count if staged.replaced else None,
        dry_run=staged.is_dry_run,
    )


def _to_names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _describe_coverage(city: City, tables: DatasetTables) -> list[str]:
    notes = []
    for name, kind in tables["attributes"].iter_rows():
        values = city.measures.filter(pl.col("name") == name)["value"]
        note = f"{len(values):,} of the {city.regions.height:,} regions have a value of {name!r}"
        if kind == "count":
            file_total = tables["rows"].filter(pl.col("measure") == name)["value"].sum()
            note += f": {values.sum():,.0f} in all, and the file has {file_total:,.0f}"
        notes.append(f"{note}.")
    return notes
