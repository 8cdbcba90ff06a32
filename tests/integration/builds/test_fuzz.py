"""A mutated input file gives a result that satisfies the reader's contract, or an `InputError`."""

import json
import math
import re
import tomllib

import pytest
import shapely
from hypothesis import example, given

from kg_build.batch import read_manifest
from kg_build.brands.corrections import read_corrections
from kg_build.build_report import BuildReport
from kg_build.readers.measures import is_numeric_column, parse_measure_column, read_measure_table
from kg_build.readers.points import read_points
from kg_build.regions.boundary_file import read_outlines
from kg_core.errors import InputError
from tests.support.extracts import OsmBuilder, build_in_memory, make_square
from tests.support.mutation import mutate_text

SQUARE = shapely.box(10, 50, 11, 51)
FEATURE = {"type": "Feature", "properties": {"id": "A"}, "geometry": SQUARE.__geo_interface__}
GEOJSON = json.dumps({"type": "FeatureCollection", "features": [FEATURE]})


@pytest.fixture(scope="module")
def read_or_refuse(tmp_path_factory):
    """Return a function that gives `reader`'s result for `text`, or None if it is refused."""
    directory = tmp_path_factory.mktemp("fuzz")

    def read(reader, text, suffix=".csv"):
        path = directory / ("input.geojson" if "features" in text else f"input{suffix}")
        path.write_text(text, newline="")
        try:
            return reader(path)
        except InputError as error:
            message = str(error)
        assert path.name in message
        return None

    return read


@given(
    mutate_text(
        'name,lat,lon,status,end date\n"A, B",41.5,-87.5,open,\nC,41°30\'N,87.6 W,,2020-01-31\n',
        'name;location\nA;POINT (10 50)\nB;"MULTIPOINT (11 51)"\n',
        'name,gps\nA,"(41.5, -87.5)"\n',
        GEOJSON,
    )
)
def test_read_points_mutated_file_gives_valid_rows_or_error(read_or_refuse, text):
    if points := read_or_refuse(read_points, text):
        for lon, lat, precision in points.rows.select("lon", "lat", "precision_metres").rows():
            assert abs(lon) <= 180
            assert abs(lat) <= 90
            assert 0 <= precision < math.inf
        lines = [*points.rows["line"], *(row.line for row in points.rejected)]
        assert len(set(lines)) == len(lines) <= len(text.splitlines())
        assert points.attributes.height == points.rows.height or not points.attributes.columns


@given(mutate_text('tract,income,year\n,Income,Year\n101,"2,500-",1952\n102.01,61200.5,(X)\n'))
def test_parse_measure_column_mutated_file_reports_every_unread_cell(read_or_refuse, text):
    def read_columns(path):
        table = read_measure_table(path)
        headers = [header for header in table.headers if is_numeric_column(table, header)]
        return [(table.rows[header], parse_measure_column(table, header)) for header in headers]

    for cells, column in read_or_refuse(read_columns, text) or ():
        for cell, value in zip(cells, column.values, strict=True):
            if value is not None:
                assert math.isfinite(value)
            elif cell is not None:
                assert repr(cell) in column.notes[0]


@given(mutate_text(GEOJSON, f'id,wkt\nA,"{SQUARE.wkt}"\nB,{SQUARE.wkb_hex}\n'))
def test_read_outlines_mutated_file_gives_valid_polygons_or_error(read_or_refuse, text):
    regions = read_or_refuse(lambda path: read_outlines(path, BuildReport()), text)
    if regions is not None:
        outlines = shapely.from_wkt(regions["outline"].to_numpy())
        assert regions["id"].drop_nulls().n_unique() == regions.height > 0
        assert (shapely.is_valid(outlines) & (shapely.area(outlines) > 0)).all()
        assert shapely.box(-180.001, -90, 180.001, 90).covers(outlines).all()


@given(mutate_text("name,osm_id,brand,wikidata\nA,,B,Q1\n,node/1,C,\n"))
def test_read_corrections_mutated_file_gives_valid_ids_or_error(read_or_refuse, text):
    for correction in read_or_refuse(read_corrections, text) or ():
        assert correction.name or re.fullmatch(r"(node|way|relation)/-?\d+", correction.osm_id)
        if correction.wikidata:
            assert re.fullmatch(r"Q\d+", correction.wikidata)
            assert correction.brand


@given(mutate_text('h3 = 9\n[[cities]]\ncity = "A"\nosm = "a.osm"\nas_of = 2020-01-01\n'))
def test_read_manifest_mutated_file_gives_every_city_or_error(read_or_refuse, text):
    entries = read_or_refuse(lambda path: read_manifest(path, {}), text, ".toml")
    if entries is not None:
        assert len(entries) == len(tomllib.loads(text.removeprefix("\ufeff"))["cities"])
        assert all(entry.city.strip() for entry in entries)


def make_extract_text():
    osm = OsmBuilder()
    osm.add_shops("A", "A", amenity="cafe", brand__wikidata="Q1;Q2")
    osm.add_way(make_square(0, 0.001, 0.001), name="Mall", shop="mall")
    osm.add_way([(0, 0), (0.002, 0)], closed=False, name="High Street", highway="primary")
    osm.add_relation(
        [osm.add_way(make_square(0, 0.004, 0.001))], name="B", shop="books", type="multipolygon"
    )
    return osm.format_xml()


@example(make_extract_text())
@given(mutate_text(make_extract_text()))
def test_build_city_mutated_extract_gives_consistent_city_or_error(read_or_refuse, text):
    result = read_or_refuse(lambda path: build_in_memory(osm=path), text, ".osm")
    assert result or text != make_extract_text()
    if result:
        city, _ = result
        assert city.pois["id"].is_unique().all()
        assert set(city.pois["region"]) <= set(city.regions["id"])
        assert set(city.pois["brand"].drop_nulls()) <= set(city.brands["id"])
