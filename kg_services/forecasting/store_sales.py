"""A brand's listed stores with their figures, read from the private columns of its store lists."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kg_build.readers.headers import find_named_header
from kg_build.readers.measures import MeasureTable, is_numeric_column, parse_measure_column
from kg_build.readers.messages import format_lines, format_values
from kg_build.readers.numbers import NUMBER_PATTERN, clean_numbers
from kg_core.array_types import Float64Array, IntArray
from kg_core.errors import InputError, NotFoundError
from kg_services.city_context import CityContext
from kg_services.dataset_merge import read_dataset
from kg_store.snapshot import Snapshot

MIN_STORE_COUNT = 20
MAX_STORE_COUNT = 2000

_STORE_NAME = pl.coalesce("name", "address", "store_id", pl.format("line {}", "line"))

_COLUMN_PREFIX = "column:"
_STORE_QUALIFIER = pl.coalesce(
    pl.format("store {}", "store_id"), "address", pl.format("line {}", "line")
)
# A chain's list often gives every store the same name.
_UNIQUE_STORE_NAME = (
    pl.when(_STORE_NAME.is_duplicated())
    .then(pl.format("{} ({})", _STORE_NAME, _STORE_QUALIFIER))
    .otherwise(_STORE_NAME)
    .alias("name")
)


@dataclass(frozen=True)
class StoreSales:
    """One row for each store with a positive `target`. `columns` has its other columns as text."""

    target: str
    stores: pl.DataFrame
    """`name`, `store_id`, `lon` and `lat`, as in the store list. A repeated name is qualified."""
    poi_rows: IntArray
    sales: Float64Array
    columns: MeasureTable
    notes: list[str]


def read_store_sales(
    snapshot: Snapshot, context: CityContext, brand_row: int, target: str, decimal: str | None
) -> StoreSales:
    """Read the column `target`. Where two lists have a figure for one store, the later one is used."""
    city, brand = context.city, context.brands[brand_row].brand
    brand_pois = city.pois.select(poi="id").with_row_index("poi_row")
    brand_pois = brand_pois.filter(context.poi_brand_rows == brand_row)
    frames, headers, source_names = [], dict[str, None](), []
    for name, dataset in snapshot.manifest.cities[city.id].additions.items():
        stores = city.own_stores.filter(dataset=name).join(brand_pois, "poi", maintain_order="left")
        if stores.is_empty():
            continue
        tables = read_dataset(snapshot, city.id, dataset)
        attributes = tables.get("attributes", stores.select("line"))
        own_headers = [h.removeprefix(_COLUMN_PREFIX) for h in attributes.columns if ":" in h]
        headers |= dict.fromkeys(own_headers)
        if header := find_named_header(own_headers, target):
            target_header = header
            rows = stores.select("line", "poi_row").join(
                tables["rows"], "line", maintain_order="left"
            )
            rows = rows.join(attributes, "line", maintain_order="left")
            frames.append(rows.rename({_COLUMN_PREFIX + header: "target"}))
            source_names.append(name)
    if not frames:
        if not headers:
            raise InputError(
                f"{brand} has no store list with figures in {city.id}. Add one that has the "
                f"column {target[:80]!r} with `sitekg add stores`."
            )
        raise NotFoundError(
            f"No store list of {brand} has a column {target[:80]!r}.", list(headers)
        )

    rows = pl.concat(frames, how="diagonal")
    table = MeasureTable(" or ".join(source_names), rows.select("line", "target"), {}, ",", [])
    if not is_numeric_column(table, "target"):
        raise InputError(
            f"--target must be a column of numbers, but {target_header!r} of {table.source_name} is "
            f"text or empty. Its columns are {format_values(headers, 30)}."
        )
    sales = parse_numbers(table, "target", decimal, target_header)
    is_usable = sales > 0
    notes = []
    if lines := rows["line"].filter(~is_usable).to_list():
        notes.append(
            f"Left out, with no {target_header!r} above zero: {format_lines(lines)} of {table.source_name}."
        )
    rows = rows.with_columns(sales=sales).filter(is_usable)
    rows = rows.unique("poi_row", keep="last", maintain_order=True)
    if not MIN_STORE_COUNT <= rows.height <= MAX_STORE_COUNT:
        cause = (
            "Too few stores to validate" if rows.height < MIN_STORE_COUNT else "Too many stores for"
        )
        raise InputError(
            f"{cause} a forecast: {brand} has {rows.height:,} with {target_header!r} above zero in "
            f"or near {city.id}. Give from {MIN_STORE_COUNT} to {MAX_STORE_COUNT:,}."
        )
    if rows["sales"].n_unique() == 1:
        raise InputError(f"{target_header!r} is the same for every store. Give another --target.")
    columns = rows.select(
        "line",
        *(
            pl.col(_COLUMN_PREFIX + header).alias(header)
            for header in headers
            if header != "line" and _COLUMN_PREFIX + header in rows.columns
        ),
    )
    return StoreSales(
        target_header,
        rows.select(_UNIQUE_STORE_NAME, "store_id", "lon", "lat"),
        rows["poi_row"].to_numpy().astype(np.int64),
        rows["sales"].to_numpy(),
        replace(table, rows=columns),
        notes,
    )


def parse_numbers(
    table: MeasureTable, header: str, decimal: str | None, title: str | None = None
) -> Float64Array:
    """Return a column's numbers, NaN for other text. `title` is its name in an error message."""
    cells = table.rows[header]
    cleaned = clean_numbers(cells)
    cells = cells.set(~cleaned.str.contains(NUMBER_PATTERN).fill_null(True), None)
    # The file's separator is unknown here. Only a semicolon makes 125.000 require --decimal.
    separator = ";" if cleaned.str.contains(r"^\d{1,3}\.\d{3}$").any() else ","
    title = title if title and title != "line" else header
    rows = table.rows.select("line", cells.alias(title))
    column = parse_measure_column(replace(table, rows=rows, separator=separator), title, decimal)
    return column.values.to_numpy()
