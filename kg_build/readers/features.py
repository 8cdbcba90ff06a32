"""Geometries and their fields from spatial files, through GDAL or from GeoParquet."""

import codecs
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import shapely

from kg_build.readers.gdal_datasets import (
    FORMAT_NAMES,
    Dataset,
    disable_gdal_network,
    resolve_dataset,
    select_layer,
)
from kg_build.readers.geoparquet import PARQUET_SUFFIXES, read_geometry_metadata, read_parquet
from kg_build.readers.messages import format_values
from kg_build.readers.records import format_cell
from kg_core.array_types import GeometryArray
from kg_core.errors import InputError

MAX_FEATURES = 500_000

_KML_RENDERING_FIELDS = {"altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"}


@dataclass(frozen=True)
class Features:
    shapes: GeometryArray
    """In the file's own CRS; None for a feature without geometry."""
    fields: dict[str, list[str | None]]
    crs: str | None
    notes: list[str] = field(default_factory=list)


def read_features(
    path: Path,
    geometry_type: Literal["Point", "Polygon"],
    encoding: str | None = None,
    layer: str | None = None,
    layer_option: str = "--layer",
) -> Features:
    """Read `layer`, else the only layer that can hold `geometry_type`, or every folder of a KML file.

    `layer_option` is the command-line option that error messages offer.
    """
    if path.suffix.lower() in PARQUET_SUFFIXES:
        features = _read_geoparquet(path)
    else:
        features = _read_with_gdal(path, geometry_type, encoding, layer, layer_option)
    check_feature_count(path, len(features.shapes))
    return features


def check_feature_count(path: Path, feature_count: int) -> None:
    if feature_count > MAX_FEATURES:
        raise InputError(f"{path} has over {MAX_FEATURES:,} features. Clip it to one city.")


def _read_geoparquet(path: Path) -> Features:
    frame = read_parquet(path)
    check_feature_count(path, frame.height)
    column, crs = read_geometry_metadata(path) or ("geometry", None)
    wkb = frame[column].to_list() if column in frame.columns else None
    if wkb is None or not all(isinstance(value, bytes | None) for value in wkb):
        raise InputError(f"{path} has no WKB geometry column {column!r}. Save it as GeoParquet.")
    fields = {
        values.name: [_format_field(value, None) for value in values.to_list()]
        for values in frame.with_columns(pl.col(pl.Float32).cast(pl.String))
        if values.name != column
    }
    return Features(_parse_wkb(path, np.array(wkb, dtype=object)), fields, crs)


def _read_with_gdal(
    path: Path, geometry_type: str, encoding: str | None, layer: str | None, layer_option: str
) -> Features:
    import pyogrio
    import pyogrio.errors

    dataset = resolve_dataset(path, layer, layer_option)
    try:
        with warnings.catch_warnings(), disable_gdal_network():
            warnings.simplefilter("ignore")  # Callers report invalid geometry themselves.
            layer_types = dict(pyogrio.list_layers(dataset.source).tolist())
            # A layer read from memory has a random name, so layers are opened by index.
            indices = {name: index for index, name in enumerate(layer_types)}
            spatial_names = [name for name, kind in layer_types.items() if kind]
            if len(spatial_names) > 1 and not dataset.is_kml:
                spatial_names = [
                    name
                    for name in spatial_names
                    if len(pyogrio.raw.read(dataset.source, indices[name], max_features=1)[2])
                ]
            accepted_types = (geometry_type, "Unknown", "GeometryCollection")
            names = [
                name
                for name in spatial_names
                if any(accepted in layer_types[name] for accepted in accepted_types)
            ] or spatial_names
            if dataset.layer is not None:
                names = [select_layer(path, spatial_names, dataset.layer, layer_option)]
            elif len(names) > 1 and not dataset.is_kml:
                select_layer(path, names, None, layer_option)
            layers = {name: _read_layer(path, dataset, indices[name], encoding) for name in names}
    except UnicodeDecodeError:
        if dataset.suffix != ".shp":
            raise InputError(f"The text in {path} is not UTF-8. Save it as UTF-8.") from None
        raise InputError(
            f"The text in {path} is not {encoding or 'UTF-8'}. "
            "Name its encoding with --encoding, such as gbk, cp932 or windows-1252."
        ) from None
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        reason = str(error).split(";")[0][:200]
        raise InputError(f"{path} is cut short or is not {FORMAT_NAMES}: {reason}") from None
    skipped = [*dataset.skipped_members, *(name for name in spatial_names if name not in names)]
    notes = []
    if skipped and layer is None:
        notes.append(f"Layers not read: {format_values(skipped)}. {layer_option} selects one.")
    return _concatenate_layers(layers, notes)


def _read_layer(path: Path, dataset: Dataset, layer_index: int, encoding: str | None) -> Features:
    import pyogrio

    # GDAL decodes a Shapefile that declares no encoding as Latin-1, which is reversible.
    codec = None
    if dataset.suffix == ".shp" and (encoding or not dataset.declares_encoding):
        try:
            codec = codecs.lookup(encoding or "utf-8").name
            b"a".decode(codec, "ignore")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {encoding!r} is not a known encoding. Try windows-1252."
            ) from None
    metadata, feature_ids, wkb, columns = pyogrio.raw.read(
        dataset.source,
        layer=layer_index,
        encoding="ISO-8859-1" if codec else None,
        datetime_as_string=True,
        return_fids=True,
        max_features=MAX_FEATURES + 1,
    )
    if wkb is None:
        return Features(np.array([], dtype=object), {}, None)
    fields = {
        str(_format_field(name, codec)): [_format_field(value, codec) for value in values]
        for name, values in zip(metadata["fields"], columns, strict=True)
    }
    if dataset.is_kml:
        fields = {
            name: values
            for name, values in fields.items()
            if name not in _KML_RENDERING_FIELDS and any(values)
        }
    # GDAL does not expose a GeoJSON feature's numeric id, or a GeoPackage's key, as a field.
    elif (feature_ids != np.arange(len(feature_ids))).any():
        name = "id" if dataset.suffix.endswith("json") else "fid"
        fields.setdefault(name, list(map(str, feature_ids)))
    return Features(_parse_wkb(path, wkb), fields, metadata["crs"])


def _concatenate_layers(layers: dict[str, Features], notes: list[str]) -> Features:
    """Concatenate KML folders, with each feature's folder in the field `folder`."""
    layers = {name: layer for name, layer in layers.items() if len(layer.shapes)}
    if not layers:
        return Features(np.array([], dtype=object), {}, None, notes)
    field_names = dict.fromkeys(name for layer in layers.values() for name in layer.fields)
    fields = {
        name: [
            value
            for layer in layers.values()
            for value in layer.fields.get(name, [None] * len(layer.shapes))
        ]
        for name in field_names
    }
    if len(layers) > 1:
        fields.setdefault("folder", [name for name, layer in layers.items() for _ in layer.shapes])
    shapes = np.concatenate([layer.shapes for layer in layers.values()])
    return Features(shapes, fields, next(iter(layers.values())).crs, notes)


def _parse_wkb(path: Path, wkb: GeometryArray) -> GeometryArray:
    try:
        with np.errstate(invalid="ignore"):
            return np.asarray(shapely.from_wkb(wkb, on_invalid="fix"))
    except (NotImplementedError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} has an unsupported geometry: {error}") from None


def _format_field(value: Any, codec: str | None) -> str | None:
    text = format_cell(value)
    return (text.encode("latin-1").decode(codec) if codec else text).strip() or None
