"""Parquet and GeoParquet files, read with polars because GDAL's wheels lack the driver."""

import json
from pathlib import Path

import polars as pl

from kg_build.readers.records import check_cell_count, check_file_size
from kg_core.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".geoparquet")


def read_parquet(path: Path) -> pl.DataFrame:
    check_file_size(path)
    try:
        # A file object keeps polars from interpreting the path as a glob or a URL.
        with path.open("rb") as file:
            frame = pl.scan_parquet(file)
            row_count = frame.select(pl.len()).collect().item()
            check_cell_count(str(path), row_count * len(frame.collect_schema()))
            return frame.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {str(error)[:200]}") from None


def read_geometry_metadata(path: Path) -> tuple[str, str | None] | None:
    """Return the primary geometry column and its CRS as PROJJSON, or None for plain Parquet."""
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file).get("geo")
        if metadata is None:
            return None
        geo = json.loads(metadata)
        column = geo["columns"][geo["primary_column"]]
        encoding, crs = column["encoding"], column.get("crs")
    except (pl.exceptions.PolarsError, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a readable GeoParquet file: {str(error)[:200]}") from None
    if encoding != "WKB":
        raise InputError(
            f"{path} has the geometry encoding {encoding!r}. Save it with WKB geometry."
        )
    return geo["primary_column"], json.dumps(crs) if isinstance(crs, dict) else crs
