"""Reading the columns that a build needs from an Overture Places GeoParquet file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from kg_core.errors import InputError

MAX_PLACES = 5_000_000

_ROWS_PER_BATCH = 100_000
_STRINGS = pl.List(pl.String)
_CATEGORY_COLUMNS = ("taxonomy", "basic_category", "categories")
_STRUCT_COLUMNS = ("names", "brand", "taxonomy", "categories")
_DOWNLOAD_HINT = "Download places with `overturemaps download --type=place -f geoparquet`."


def read_place_batches(path: Path) -> Iterator[pl.DataFrame]:
    """Yield flat tables with the columns of `_build_projection`, `lon` and `lat`."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    try:
        places = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        schema = places.collect_schema()
        _check_columns(path, schema)
        row_count = places.select(pl.len()).collect().item()
        if not 0 < row_count <= MAX_PLACES:
            raise InputError(
                f"{path} has {row_count:,} places, and must have 1 to {MAX_PLACES:,}. "
                "Download one city with `--bbox=WEST,SOUTH,EAST,NORTH`."
            )
        projection = _build_projection(schema)
        for offset in range(0, row_count, _ROWS_PER_BATCH):
            batch = places.slice(offset, _ROWS_PER_BATCH).select(**projection).collect()
            yield batch.drop("geometry").hstack(_parse_points(batch["geometry"]))
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} is truncated or is not Overture Places in Parquet ({cause}). {_DOWNLOAD_HINT}"
        ) from None


def _check_columns(path: Path, schema: pl.Schema) -> None:
    missing = [f"`{name}`" for name in ("id", "geometry", "names") if name not in schema]
    if not any(name in schema for name in _CATEGORY_COLUMNS):
        missing.append("`taxonomy` or `categories`")
    if missing:
        raise InputError(
            f"{path} is not Overture Places: it has no column {', '.join(missing)}. "
            f"Its columns are: {', '.join(schema.names()[:30])}. {_DOWNLOAD_HINT}"
        )
    for name in _STRUCT_COLUMNS:
        if name in schema and not isinstance(schema[name], pl.Struct | pl.Null):
            raise InputError(
                f"{path}: the column `{name}` must be a struct, as Overture publishes it, got "
                f"{schema[name]}. {_DOWNLOAD_HINT}"
            )


def _build_projection(schema: pl.Schema) -> dict[str, pl.Expr]:
    """Return an expression for each output column. A field that the file lacks is null."""

    def select_field(path: str, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Expr:
        """`path` is dotted. It has one value per item if it passes through a list or a map."""
        name, *field_names = path.split(".")
        expression = _select_nested(pl.col(name), schema.get(name), field_names)
        return pl.lit(None, dtype) if expression is None else expression.cast(dtype)

    def select_names(column: str) -> pl.Expr:
        return pl.concat_list(
            select_field(f"{column}.primary"),
            select_field(f"{column}.common.value", _STRINGS).fill_null([]),
            select_field(f"{column}.rules.value", _STRINGS).fill_null([]),
        ).list.eval(pl.element().str.strip_chars().replace("", None).drop_nulls())

    lineage = pl.concat_list(
        select_field("taxonomy.primary"),
        select_field("taxonomy.hierarchy", _STRINGS).fill_null([]).list.reverse(),
        select_field("basic_category"),
        pl.coalesce(select_field("categories.primary"), select_field("categories.main")),
    )
    geometry = pl.col("geometry")
    return {
        "id": select_field("id"),
        "geometry": geometry.ext.storage() if schema["geometry"].is_extension() else geometry,
        "names": select_names("names"),
        "brand_names": select_names("brand.names"),
        "wikidata": select_field("brand.wikidata").str.extract(r"^(Q[1-9]\d{0,11})$"),
        "lineage": lineage.list.join(" "),
        "confidence": select_field("confidence", pl.Float64),
        "status": select_field("operating_status"),
        "address": select_field("addresses.freeform", _STRINGS).list.first(),
        "locality": select_field("addresses.locality", _STRINGS).list.first(),
        "datasets": select_field("sources.dataset", _STRINGS),
        "licences": select_field("sources.license", _STRINGS),
        "date": select_field("sources.update_time", _STRINGS).list.max().str.head(10),
    }


def _select_nested(expression: pl.Expr, dtype: object, field_names: list[str]) -> pl.Expr | None:
    if dtype is None or not field_names:
        return None if dtype is None else expression
    if isinstance(dtype, pl.Map):
        return expression.map.values()
    if isinstance(dtype, pl.List):
        item = _select_nested(pl.element(), dtype.inner, field_names)
        return None if item is None else expression.list.eval(item)
    if isinstance(dtype, pl.Struct):
        name, *rest = field_names
        return _select_nested(expression.struct.field(name), dtype.to_schema().get(name), rest)
    return None


def _parse_points(geometries: pl.Series) -> pl.DataFrame:
    """Return the `lon` and `lat` of each WKB or WKT geometry, or nulls if it is not valid."""
    parse = shapely.from_wkt if geometries.dtype == pl.String else shapely.from_wkb
    if geometries.dtype not in (pl.String, pl.Binary):
        raise pl.exceptions.SchemaError(f"`geometry` is {geometries.dtype}, not WKB")
    west, south, east, north = shapely.bounds(parse(geometries.to_numpy(), on_invalid="ignore")).T
    lon, lat = (west + east) / 2, (south + north) / 2
    is_valid = (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
    coordinates = np.where(is_valid, [lon, lat], np.nan).round(7)
    return pl.DataFrame({"lon": coordinates[0], "lat": coordinates[1]}, nan_to_null=True)
