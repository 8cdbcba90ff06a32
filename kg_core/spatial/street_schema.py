"""The table in which a build keeps its streets."""

import polars as pl

UNITS_PER_DEGREE = 10_000_000
BARRIER_BITS = {"walk": 1, "drive": 2}

STREETS = pl.Schema(
    {
        "way": pl.Int64(),
        "name": pl.String(),
        "highway": pl.String(),
        "is_bridge": pl.Boolean(),
        "is_tunnel": pl.Boolean(),
        "source": pl.Int64(),
        "target": pl.Int64(),
        "source_barrier": pl.UInt8(),
        "target_barrier": pl.UInt8(),
        "metres": pl.Float32(),
        "walk_kmh": pl.Float32(),
        "forward_kmh": pl.Float32(),
        "backward_kmh": pl.Float32(),
        "lon": pl.List(pl.Int32()),
        "lat": pl.List(pl.Int32()),
    }
)
"""One row per segment of an OSM way, from the junction `source` to the junction `target`.

`forward_kmh` and `backward_kmh` are driving speeds, and a speed of 0 means no access. A barrier
holds the `BARRIER_BITS` of the modes that cannot pass that end. `lon` and `lat` are the vertices,
in `UNITS_PER_DEGREE`.
"""
