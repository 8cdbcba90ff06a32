"""The GeoJSON writer (RFC 7946)."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import shapely

from kg_core.array_types import GeometryArray


def to_geojson_geometry(geometry: shapely.Geometry) -> dict[str, Any]:
    return to_geojson_geometries([geometry])[0]


def to_geojson_geometries(
    geometries: Sequence[shapely.Geometry] | GeometryArray,
) -> list[dict[str, Any]]:
    """Return one geometry object each, with exterior rings counterclockwise."""
    if not len(geometries):
        return []
    return [json.loads(text) for text in shapely.to_geojson(shapely.orient_polygons(geometries))]


def build_feature_collection(
    geometries: Sequence[shapely.Geometry] | GeometryArray,
    properties: Iterable[Mapping[str, Any]],
    *,
    with_ids: bool = False,
    **members: Any,
) -> dict[str, Any]:
    """Return a FeatureCollection with the extra top-level `members`, such as `bbox`.

    With `with_ids`, each feature's `id` is its index.
    """
    features = [
        {"type": "Feature", **({"id": index} if with_ids else {})}
        | {"geometry": geometry, "properties": dict(row)}
        for index, (geometry, row) in enumerate(
            zip(to_geojson_geometries(geometries), properties, strict=True)
        )
    ]
    return {"type": "FeatureCollection", **members, "features": features}
