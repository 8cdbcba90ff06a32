"""Conversions that every tabular result has. Dataframe libraries are imported on first use."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from kg_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from shapely import Geometry

MAX_HTML_ROWS = 50

Record = TypeVar("Record")


class TabularResult:
    """A result that can be flattened to one table."""

    def list_columns(self) -> Sequence[str]:
        raise NotImplementedError

    def to_rows(self) -> list[dict[str, Any]]:
        """Return one dictionary per row, with the keys of `list_columns()`."""
        raise NotImplementedError

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        columns = {name: _fill_missing_keys(values) for name, values in self._to_columns().items()}
        return pl.DataFrame(columns, strict=False)

    def to_pandas(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError:
            raise InputError("`to_pandas()` requires pandas. Run `pip install pandas`.") from None
        return pd.DataFrame(self._to_columns())

    def to_xlsx(self, path: str | os.PathLike[str]) -> None:
        """Write an Excel workbook. Nested values become text."""
        from kg_core.io.xlsx_writer import format_xlsx

        _write_file(path, format_xlsx(self.list_columns(), self._to_cells()))

    def _format_csv(self) -> str:
        from kg_core.io.csv_writer import format_csv

        return format_csv(self.list_columns(), self._to_cells())

    def _to_cells(self) -> list[list[Any]]:
        columns = self.list_columns()
        return [[flatten_value(row[column]) for column in columns] for row in self.to_rows()]

    def _to_columns(self) -> dict[str, list[Any]]:
        rows = self.to_rows()
        return {column: [row[column] for row in rows] for column in self.list_columns()}

    def _format_caption(self) -> str:
        """Return what a reader must know with the table, such as a note or a data credit."""
        return ""

    def _repr_html_(self) -> str:
        from html import escape

        rows, columns = self.to_rows(), self.list_columns()
        header = _format_html_row("th", columns)
        body = "".join(
            _format_html_row("td", (row[column] for column in columns))
            for row in rows[:MAX_HTML_ROWS]
        )
        row_counts = f"{min(len(rows), MAX_HTML_ROWS):,} of {len(rows):,} rows"
        caption = escape(f"{self._format_caption()} {row_counts}".strip())
        return f"<table><caption>{caption}</caption><thead>{header}</thead><tbody>{body}</tbody></table>"


class SpatialResult(TabularResult):
    """A tabular result with one geometry per row."""

    def list_geometries(self) -> list["Geometry"]:
        """Return Shapely geometries in WGS 84 degrees, in the order of `to_rows()`."""
        raise NotImplementedError

    def to_geopackage(self, path: str | os.PathLike[str]) -> None:
        """Write a GeoPackage of one layer. Nested values become text."""
        _write_file(path, self._format_geopackage())

    def _format_geopackage(self) -> bytes:
        from kg_core.io.geopackage import format_geopackage

        return format_geopackage(self.list_columns(), self._to_cells(), self.list_geometries())

    def _get_geojson_members(self) -> dict[str, Any]:
        return {}

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        from kg_core.io.geojson import build_feature_collection

        return build_feature_collection(
            self.list_geometries(), self.to_rows(), **self._get_geojson_members()
        )


class LazyAttachment:
    """A dataclass mixin for one lazily computed value that is not a field.

    The value is kept in a slot, so `vars`, `asdict`, JSON and OpenAPI do not see it. Pickling
    computes it, so a pickle holds the value and not the city that it derives from.
    """

    __slots__ = ("_factory",)
    _factory: Callable[[], Any]

    def _attach_factory(self, factory: Callable[[], Any]) -> Self:
        object.__setattr__(self, "_factory", factory)
        return self

    def _get_attachment(self) -> Any:
        if not hasattr(self, "_factory"):
            raise InputError(
                f"This {type(self).__name__} was constructed from its fields, so it cannot be "
                "converted. Convert the object that sitekg returned."
            )
        return self._factory()

    def __getstate__(self) -> tuple[dict[str, Any], list[Any]]:
        return vars(self), [self._factory()] if hasattr(self, "_factory") else []

    def __setstate__(self, state: tuple[dict[str, Any], list[Any]]) -> None:
        fields, attachments = state
        vars(self).update(fields)
        if attachments:
            self._attach_factory(lambda: attachments[0])


class RecordList(list[Record], TabularResult, Generic[Record]):
    """A list of instances of the dataclass `record_type`, with one column per field."""

    def __init__(self, record_type: type[Record], records: Iterable[Record] = ()) -> None:
        super().__init__(records)
        self.record_type = record_type

    def list_columns(self) -> Sequence[str]:
        return list_field_names(self.record_type)

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(record)) for record in self]


def list_field_names(record_type: type) -> list[str]:
    return [field.name for field in dataclasses.fields(record_type)]


def _fill_missing_keys(values: list[Any]) -> list[Any]:
    """Give all dictionaries of a column the same keys, as a Polars struct requires."""
    if not values or not all(isinstance(value, dict) for value in values):
        return values
    null_fields = dict.fromkeys(key for value in values for key in value)
    return [(null_fields | value) or None for value in values]


def _format_html_row(tag: str, values: Iterable[object]) -> str:
    from html import escape

    cells = (f"<{tag}>{escape('' if value is None else str(value))}</{tag}>" for value in values)
    return f"<tr>{''.join(cells)}</tr>"


def flatten_value(value: Any) -> Any:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    return "; ".join(map(str, value)) if isinstance(value, list) else value


def _write_file(path: "str | os.PathLike[str]", data: bytes) -> None:
    from kg_core.io.atomic_write import open_atomic_write

    try:
        with open_atomic_write(Path(path)) as file:
            file.write(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give a file path.") from None
