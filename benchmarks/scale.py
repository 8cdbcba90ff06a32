"""Build and training times on real files, tiled side by side.

    python -m benchmarks.scale DATA DIRECTORY COPIES...
    python -m benchmarks.scale DATA DIRECTORY --overture PLACES...

Each tiled file is written to DIRECTORY, unless it exists, and built. With OSM extracts, the last
build is then trained on.
"""

import argparse
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import osmium
import polars as pl
import shapely

import sitekg
from benchmarks.timing import report

TILE_DEGREES = 0.4
TILES_ACROSS = 13
CORNER = (-101.0, 37.0)
PLACE_COLUMNS = (
    *("id", "geometry", "names", "brand", "addresses", "sources", "confidence"),
    *("operating_status", "basic_category", "taxonomy"),
)


def get_tile_origin(tile_index: int) -> tuple[float, float]:
    column, row = divmod(tile_index, TILES_ACROSS)
    return CORNER[0] + TILE_DEGREES * column, CORNER[1] + TILE_DEGREES * row


def read_elements(path: Path, opl_path: Path) -> pl.DataFrame:
    """Return the extract's OPL lines, with ids ranked from 1 and nodes relative to their median."""
    with osmium.SimpleWriter(
        osmium.io.File(str(opl_path), "opl,add_metadata=false"), overwrite=True
    ) as writer:
        osmium.apply(str(path), writer)
    lines = pl.Series(opl_path.read_text().splitlines())
    rows = lines.str.splitn(" ", 3).struct.rename_fields(["id", "tags", "body"]).struct.unnest()
    lon, lat = (
        pl.col("body").str.extract(rf"\b{axis}(\S+)").cast(float, strict=False) for axis in "xy"
    )
    rows = rows.with_row_index("rank", 1).with_columns(
        type=pl.col("id").str.head(1), lon=lon - lon.median(), lat=lat - lat.median()
    )
    members = (
        rows.filter(pl.col("type") != "n")
        .select("rank", member=pl.col("body").str.slice(1).str.split(","))
        .explode("member")
        .select(
            "rank",
            id=pl.col("member").str.extract(r"^(\w+)"),
            role=pl.col("member").str.extract("(@.*)"),
        )
        .join(rows.select("id", target="rank", kind="type"), on="id", maintain_order="left")
        .group_by("rank")
        .agg(members=pl.struct("kind", "target", pl.col("role").fill_null("")))
    )
    return rows.join(members, on="rank", how="left", maintain_order="left")


def format_tile(rows: pl.DataFrame, tile_index: int, first_id: int) -> bytes:
    x, y = get_tile_origin(tile_index)
    member = pl.element().struct
    references = pl.col("members").list.eval(
        pl.format("{}{}{}", member["kind"], member["target"].cast(int) + first_id, member["role"])
    )
    body = (
        pl.when(type="n")
        .then(pl.format("x{} y{}", (pl.col("lon") + x).round(7), (pl.col("lat") + y).round(7)))
        .otherwise(pl.col("body").str.head(1) + references.list.join(",").fill_null(""))
    )
    line = pl.format("{}{} {} {}\n", "type", pl.col("rank").cast(int) + first_id, "tags", body)
    return rows.select(line.str.join("")).item().encode()


def write_tiled_extract(extracts: list[pl.DataFrame], copies: int, path: Path) -> None:
    size = max(rows.height for rows in extracts)
    with osmium.SimpleWriter(str(path)) as writer:
        for kind in "nwr":
            for tile_index, rows in enumerate(extracts * copies):
                if text := format_tile(rows.filter(type=kind), tile_index, tile_index * size):
                    osmium.apply(osmium.io.Reader(osmium.io.FileBuffer(text, "opl")), writer)


def write_tiled_places(data_directory: Path, place_count: int, path: Path) -> None:
    """Write tiles of the Overture files until `place_count` places pass the default filters.

    Each tile enciphers the names that occur once and have no brand, so that they form no chains.
    """
    files = [pl.read_parquet(file) for file in sorted(data_directory.glob("overture/*.parquet"))]
    name = pl.col("names").struct["primary"]
    is_independent = name.is_unique() & pl.col("brand").struct["names"].struct["primary"].is_null()
    is_usable = (pl.col("confidence") >= 0.5) & pl.col("operating_status").ne_missing(
        "permanently_closed"
    )
    letters = list(ascii_lowercase)
    tiles: list[pl.LazyFrame] = []
    while place_count > 0:
        tile_index = len(tiles)
        places = files[tile_index % len(files)].select(*PLACE_COLUMNS)
        lon_lat = shapely.get_coordinates(shapely.from_wkb(places["geometry"].to_numpy()))
        lon_lat += np.array(get_tile_origin(tile_index)) - np.median(lon_lat, axis=0)
        cipher = np.random.default_rng(tile_index).permutation(letters).tolist()
        enciphered = name.str.replace_many(letters, cipher)
        tiles.append(
            places.lazy().with_columns(
                id=pl.col("id") + f"-{tile_index}",
                geometry=pl.Series(shapely.to_wkb(shapely.points(lon_lat)).tolist()),
                names=pl.col("names").struct.with_fields(
                    primary=pl.when(is_independent).then(enciphered).otherwise(name)
                ),
            )
        )
        place_count -= places.filter(is_usable).height
    pl.concat(tiles).sink_parquet(path, row_group_size=20_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--overture", action="store_true", help="Each count is of places.")
    parser.add_argument("counts", type=int, nargs="+")
    options = parser.parse_args()
    data, directory = options.data, options.directory
    directory.mkdir(parents=True, exist_ok=True)
    for count in options.counts:
        path = directory / f"tiled-{count}.{'parquet' if options.overture else 'osm.pbf'}"
        if options.overture and not path.exists():
            write_tiled_places(data, count, path)
        elif not path.exists():
            files = sorted(data.glob("osm/*.pbf"))
            extracts = [read_elements(file, directory / "extract.opl") for file in files]
            write_tiled_extract(extracts, count, path)
        store_path = directory / f"store-{count}"
        target = ("--city", "tiled", "--store", store_path)
        source = ("--overture" if options.overture else "--osm", path)
        brand_options = ("--brand-index", data / "brand-index", "--offline")
        report(
            f"Build {path.stat().st_size / 1e6:.0f} MB", "build", *source, *brand_options, *target
        )
        (city,) = sitekg.cities(sitekg.Store(store_path))
        print(f"| which has {city.pois:,} POIs and {city.regions:,} regions | | |")
    if not options.overture:
        report("Train on it", "train", *target)


if __name__ == "__main__":
    main()
