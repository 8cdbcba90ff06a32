"""A build's basemap as vector tiles, in Web Mercator."""

import hashlib
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version

import numpy as np
import polars as pl
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.errors import InputError
from kg_core.io.vector_tile import TILE_EXTENT, TileFeature, encode_tile
from kg_core.spatial.basemap_schema import load_basemap_rules
from kg_core.spatial.city_extent import has_grid_areas
from kg_services.basemap.features import MapFeatures
from kg_services.basemap.labels import iter_labels
from kg_services.store import Store
from kg_store.graph_files import SIDE_TABLE_FILES

MAX_ZOOM = 16

_TILE_SIZE_PX = 512
_MARGIN_PX = 8
_TOLERANCE_PX = 0.3
_MIN_AREA_PX = 4
_MAX_LATITUDE = 85.0511


@dataclass(frozen=True)
class BasemapSummary:
    """`version` changes whenever a tile may, and is None if the build has no basemap.

    `replaces_districts` is true if the business areas are only a grid, so that a map should show
    the basemap's place names instead.
    """

    version: str | None
    max_zoom: int
    replaces_districts: bool


def describe_basemap(store: Store, city: str, as_of: date | None = None) -> BasemapSummary:
    tables = store.get_snapshot().read_city(store.get_snapshot().find_city(city), as_of)
    replaces_districts = tables.basemap is not None and has_grid_areas(tables)
    return BasemapSummary(get_basemap_version(store, city, as_of), MAX_ZOOM, replaces_districts)


def get_basemap_version(store: Store, city: str, as_of: date | None = None) -> str | None:
    snapshot = store.get_snapshot()
    checksums = snapshot.get_build(snapshot.find_city(city), as_of).public_build.checksums
    basemap, streets = (checksums.get(SIDE_TABLE_FILES[name]) for name in ("basemap", "streets"))
    digest = hashlib.sha256(f"{basemap} {streets} {version('sitekg')}".encode()).hexdigest()
    return digest[:16] if basemap or streets else None


def render_tile(
    store: Store, city: str, zoom: int, x: int, y: int, as_of: date | None = None
) -> bytes:
    """Return a tile with one layer per kind of feature, and the layer `labels`."""
    if not (0 <= zoom <= MAX_ZOOM and 0 <= min(x, y) <= max(x, y) < 2**zoom):
        raise InputError(
            f"A tile needs a `zoom` from 0 to {MAX_ZOOM}, and `x` and `y` from 0 to 2^zoom - 1, "
            f"got {zoom}/{x}/{y}."
        )
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    build = snapshot.get_build(city, as_of)
    features = snapshot.get_or_compute(
        build.public_build.directory,
        MapFeatures,
        lambda: MapFeatures(snapshot.read_build(city, build), _project_to_mercator),
    )
    return encode_tile(_build_layers(features, zoom, np.array([x, y])))


def _project_to_mercator(lon_lat: FloatArray) -> FloatArray:
    """Return coordinates from 0 to 1, with the origin in the north-west."""
    northings = np.arcsinh(np.tan(np.radians(lon_lat[:, 1].clip(-_MAX_LATITUDE, _MAX_LATITUDE))))
    return 0.5 + np.column_stack([lon_lat[:, 0] / 360, -northings / (2 * np.pi)])


def _build_layers(
    features: MapFeatures, zoom: int, corner: FloatArray
) -> dict[str, list[TileFeature]]:
    bounds_px = np.repeat([-_MARGIN_PX, _TILE_SIZE_PX + _MARGIN_PX], 2)
    min_zoom = pl.col("kind").replace_strict(load_basemap_rules()["min_zoom"], default=0)
    rows = features.select_rows((np.tile(corner, 2) + bounds_px / _TILE_SIZE_PX) / 2**zoom)
    rows = rows.filter(min_zoom <= zoom)
    shapes = shapely.transform(
        features.geometries[rows["row"]], lambda xy: (xy * 2**zoom - corner) * _TILE_SIZE_PX
    )
    dimensions = shapely.get_dimensions(shapes)
    is_drawn = (dimensions == 1) | (shapely.area(shapes) > _MIN_AREA_PX)
    # Lines are clipped first, so that a street has a label in each tile. An area has only one.
    clipped = shapely.clip_by_rect(shapes, *bounds_px)
    is_inside = ~shapely.is_empty(clipped)
    scale = TILE_EXTENT / _TILE_SIZE_PX

    def build_feature(geometries: GeometryArray) -> TileFeature:
        simplified = shapely.simplify(geometries, _TOLERANCE_PX, preserve_topology=False)
        return shapely.transform(simplified, lambda xy: xy * scale), {}

    drawn = rows.with_row_index().filter(is_drawn & is_inside)
    groups = drawn.group_by("kind", maintain_order=True).agg("index")
    layers = {kind: [build_feature(clipped[indices])] for kind, indices in groups.iter_rows()}
    label_shapes = np.where(dimensions == 1, clipped, shapes)[is_inside]
    layers["labels"] = [
        (
            shapely.points([[label.x * scale, label.y * scale]]),
            {
                "kind": label.kind,
                "name": label.name,
                "angle": label.angle,
                "priority": label.priority,
            },
        )
        for label in iter_labels(rows.filter(is_inside), label_shapes, zoom, _TILE_SIZE_PX)
    ]
    return layers
