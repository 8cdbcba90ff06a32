"""A spatial result as JSON, or as a CSV or GeoJSON download."""

import json

from fastapi import Response

from kg_api.dependencies import GEOJSON_MEDIA_TYPE
from kg_core.tabular import SpatialResult


def format_result(result: SpatialResult, output_format: str, file_stem: str) -> object:
    """Return `result` itself for `json`, and otherwise a download named after `file_stem`."""
    if output_format == "json":
        return result
    headers = {"Content-Disposition": f'attachment; filename="{file_stem}.{output_format}"'}
    if output_format == "csv":
        # Excel needs the byte order mark to decode the file as UTF-8.
        return Response("\ufeff" + result._format_csv(), 200, headers, "text/csv")
    return Response(json.dumps(result.__geo_interface__), 200, headers, GEOJSON_MEDIA_TYPE)
