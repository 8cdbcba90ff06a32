"""A build's tables as Parquet, which loads many times faster than its graph."""

import io
from pathlib import Path

import polars as pl

from kg_core.city import City
from kg_core.schemas import SCHEMAS, build_category_table
from kg_store.checked_files import serialize_table
from kg_store.file_cache import read_cached_file, write_cached_file

# Categories belong to the ontology of the running release, and not to a build.
_CACHED_TABLES = [name for name in SCHEMAS if name != "categories"]
# As in the graph, where XML 1.0 could not carry them.
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def write_cached_tables(build_directory: Path, city: City) -> None:
    text = pl.col(pl.String).exclude("outline").str.replace_all(_NOT_XML, "\ufffd")
    for name in _CACHED_TABLES:
        data = serialize_table(getattr(city, name).with_columns(text))
        write_cached_file(build_directory, f"{name}.parquet", data)


def read_cached_table(build_directory: Path, name: str) -> pl.DataFrame | None:
    """Return None if the table is missing, damaged or of another release's schema."""
    data = read_cached_file(build_directory, f"{name}.parquet")
    table = None if data is None else pl.read_parquet(io.BytesIO(data))
    return table if table is not None and table.schema == SCHEMAS[name] else None


def read_cached_city(build_directory: Path, city_id: str, city_name: str) -> City | None:
    tables = {"categories": build_category_table()}
    for name in _CACHED_TABLES:
        if (table := read_cached_table(build_directory, name)) is None:
            return None
        tables[name] = table
    return City(id=city_id, name=city_name, **tables)
