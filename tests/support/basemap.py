"""A coastal town with addresses, and a vector tile reader that is independent of the writer."""

import math

import pyogrio
import shapely

from tests.support.extracts import make_square
from tests.support.streets import StreetBuilder, to_degrees

STREET_NAME = "海邊新街 <b>Shore</b>"


def make_coastal_town():
    """Streets from 0 to 1,000 m. The sea is east of 1,100 m, and a lake west of -100 m is cut."""
    builder = StreetBuilder().add_grid(range(0, 1001, 250), range(0, 1001, 250))
    builder.add_street((0, 600), (1000, 600), highway="primary", name=STREET_NAME)
    builder.add_street((0, 620), (1000, 620), highway="secondary", tunnel="yes", name="Tunnel")
    builder.add_way(to_degrees((1100, -50), (1100, 1050)), closed=False, natural="coastline")
    shore = builder.add_way(to_degrees((-100, -50), (-100, 1050)), closed=False)
    builder.add_relation([shore, 999_999], type="multipolygon", natural="water")
    builder.add_way(to_degrees(*make_square(260, 260, 230)), leisure="park")
    builder.add_way(to_degrees((0, 900), (1000, 900)), closed=False, railway="rail")
    builder.add_way(to_degrees((0, 950), (1000, 950)), closed=False, railway="subway", tunnel="yes")
    builder.add_junction((700, 800), place="suburb", name="Quayside")
    for index in range(12):
        builder.add_shop("Nook", (80 * index + 30, 30 + 70 * index), brand="Nook", shop="books")
        builder.add_shop(f"Cafe {index}", (80 * index + 40, 900 - 70 * index), amenity="cafe")
    street = {"addr__street": "North Oak Street"}
    builder.add_junction((240, 240), addr__housenumber="1", **street)
    builder.add_way(to_degrees(*make_square(730, 230, 20)), addr__housenumber="2", **street)
    for point, city in (((100, 740), "Westby"), ((900, 740), "Eastby")):
        builder.add_junction(point, addr__housenumber="3", addr__city=city, **street)
    outline = builder.add_way(to_degrees(*make_square(480, 730, 20)))
    builder.add_relation([outline], type="multipolygon", addr__housenumber="4", **street)
    return builder


def get_tile_path(zoom, lon, lat):
    y = (1 - math.log(math.tan(math.radians(45 + lat / 2))) / math.pi) / 2
    return f"{zoom}/{int((lon + 180) / 360 * 2**zoom)}/{int(y * 2**zoom)}"


def decode_tile(data, directory, tile_path=None):
    """Return each layer's geometries and fields, as GDAL reads them.

    Coordinates are Web Mercator metres if `tile_path` is given, and else tile units with y up.
    """
    path = directory / "tile.mvt"
    path.write_bytes(data)
    options = dict(zip("ZXY", tile_path.split("/"), strict=True)) if tile_path else {}
    layers = {}
    for name, _ in pyogrio.list_layers(path):
        metadata, _, geometries, fields = pyogrio.raw.read(path, layer=name, CLIP="NO", **options)
        layers[name] = (
            shapely.from_wkb(geometries),
            dict(zip(metadata["fields"], fields, strict=True)),
        )
    return layers
