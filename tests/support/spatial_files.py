"""Writers for spatial files in each supported format."""

import json
import warnings

import numpy as np
import polars as pl
import pyogrio
import pyproj
import shapely


def write_features(path, shapes, fields, crs="EPSG:4326", **options):
    """Write `shapes` and text `fields` in the format of `path`'s suffix, and return `path`."""
    wkb = shapely.to_wkb(np.array(shapes, object))
    if path.suffix == ".parquet":
        column = {"encoding": "WKB", "geometry_types": [], "crs": pyproj.CRS(crs).to_json_dict()}
        geo = {"version": "1.1.0", "primary_column": "geom", "columns": {"geom": column}}
        frame = pl.DataFrame({**fields, "geom": wkb.tolist()})
        frame.write_parquet(path, metadata={"geo": json.dumps(geo)})
        return path
    columns = [np.array(values, object) for values in fields.values()]
    drivers = {".kml": "KML", ".kmz": "LIBKML", ".gdb": "OpenFileGDB", ".sqlite": "SQLite"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pyogrio.raw.write(
            str(path),
            wkb,
            columns,
            list(fields),
            crs=crs,
            geometry_type=shapes[0].geom_type,
            driver=drivers.get(path.suffix),
            **options,
        )
    return path
