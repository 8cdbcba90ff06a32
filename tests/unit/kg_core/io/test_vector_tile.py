import numpy as np
import pytest
import shapely

from kg_core.io.vector_tile import TILE_EXTENT, encode_tile
from tests.support.basemap import decode_tile


def test_encode_tile_line_matches_the_example_of_the_specification():
    line = shapely.LineString([(2, 2), (2, 10), (10, 10)])
    assert bytes([9, 4, 4, 18, 0, 16, 16, 0]) in encode_tile({"a": [(np.array([line]), {})]})


@pytest.mark.parametrize("seed", range(10))
def test_encode_tile_random_geometries_are_read_back_by_gdal(seed, tmp_path):
    rng = np.random.default_rng(seed)
    vertices = rng.integers(-60, TILE_EXTENT + 60, (5, 6, 2))
    holed = shapely.box(0, 0, *rng.integers(300, 2000, 2)) - shapely.box(10, 10, 200, 200)
    expected = {
        "points": shapely.points(vertices[0]),
        "lines": shapely.linestrings(vertices),
        "areas": np.array([holed, shapely.box(3000, 3000, 3500, 4100, ccw=bool(seed % 2))]),
    }
    properties = {"name": "澳門" * 30, "angle": int(rng.integers(100_000))}
    tile = encode_tile({name: [(shapes, properties)] for name, shapes in expected.items()})
    for name, ((geometry,), fields) in (layers := decode_tile(tile, tmp_path)).items():
        parts = shapely.transform(
            shapely.get_parts(geometry), lambda xy: xy * [1, -1] + [0, TILE_EXTENT]
        )
        assert shapely.equals(parts, expected[name]).all(), name
        assert {key: fields[key][0] for key in properties} == properties
    assert layers.keys() == expected.keys()


def test_encode_tile_parts_that_round_to_nothing_are_left_out(tmp_path):
    areas = np.array([shapely.box(5, 5, 5.2, 5.2), shapely.box(0, 0, 10, 10), shapely.Polygon()])
    lines = np.array([shapely.LineString([(1, 1), (1.1, 1.1)])])
    layers = decode_tile(encode_tile({"areas": [(areas, {})], "lines": [(lines, {})]}), tmp_path)
    assert shapely.area(layers["areas"][0]).tolist() == [100]
    assert not len(layers["lines"][0])
