import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
import shapely

from kg_build.build_report import BuildReport
from kg_build.regions.boundary_file import read_outlines
from kg_core.errors import InputError
from tests.support.spatial_files import write_features

SQUARES = [shapely.box(10 + index, 50, 10.5 + index, 50.5) for index in range(3)]
NAMES = ["Ash", "Birch", "Cedar"]
FEATURE = {"type": "Feature", "properties": {}, "geometry": SQUARES[0].__geo_interface__}
COLLECTION = {"type": "FeatureCollection", "features": [FEATURE]}


def read_regions(path, **options):
    return read_outlines(path, BuildReport(), **options)


def assert_three_squares(path):
    regions = read_regions(path).sort("name")
    assert regions["name"].to_list() == NAMES
    outlines = shapely.from_wkt(regions["outline"].to_numpy())
    assert (shapely.hausdorff_distance(outlines, SQUARES) < 1e-5).all()


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    "suffix", ["fgb", "gml", "gdb", "tab", "mif", "sqlite", "geojsonl", "gpkg"]
)
def test_read_outlines_gdal_format_gives_same_regions(tmp_path, suffix, is_zipped):
    directory = tmp_path / ("Our zones" if suffix == "gdb" else "Our zones #1!")
    directory.mkdir()
    path = write_features(tmp_path / f"a.{suffix}", SQUARES, {"name": NAMES})
    for file in tmp_path.glob("a.*"):
        file.rename(directory / file.name)
    path = directory / path.name
    if is_zipped:
        files = list(directory.rglob("*"))
        with zipfile.ZipFile(path := directory / "all.zip", "w") as archive:
            for file in files:
                archive.write(file, file.relative_to(directory))
    files_before = sorted(tmp_path.rglob("*"))
    assert_three_squares(path)
    assert sorted(tmp_path.rglob("*")) == files_before


def test_read_outlines_geoparquet_gives_same_regions(tmp_path):
    assert_three_squares(write_features(tmp_path / "a.parquet", SQUARES, {"name": NAMES}))


@pytest.mark.parametrize("header", ["the_geom", "Umriss"])
def test_read_outlines_hex_wkb_gives_same_regions(tmp_path, header):
    cells = shapely.to_wkb(shapely.set_srid(SQUARES, 4326), hex=True, include_srid=True)
    rows = "".join(f"{name},{cell}\n" for name, cell in zip(NAMES, cells, strict=True))
    (tmp_path / "a.csv").write_text(f"name,{header}\n{rows}")
    assert_three_squares(tmp_path / "a.csv")


def test_read_outlines_kml_folders_are_concatenated(tmp_path):
    folders = "".join(
        f"<Folder><name>{name}</name><Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>"
        + " ".join(f"{x},{y}" for x, y in square.exterior.coords)
        + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        for name, square in zip(NAMES, SQUARES, strict=True)
    )
    path = tmp_path / "a.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    assert_three_squares(path)
    assert read_regions(path, layer="birch").height == 1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {
                "KEY_CODE": ["10", "20", "10"],
                "S_NAME": ["A", "B", "A"],
                "X_CODE": ["1.5", "2.5", "3.5"],
            },
            ["10", "20"],
        ),
        (
            {"id": ["1", "2", "3"], "code": ["E1", "E2", "E1"], "name": ["A", "B", "A"]},
            ["E1", "E2"],
        ),
        ({"code": ["E1", "E2", "E3"], "name": ["A", "B", "A"]}, ["E1", "E2", "E3"]),
        ({"id": ["1", "2", "3"], "GEOID": ["361", "367", "369"]}, ["361", "367", "369"]),
        ({"GEOID": ["36", "36", "17"], "ward_id": ["4", "5", "6"], "name": NAMES}, ["4", "5", "6"]),
        (
            {
                "STATEFP": ["6"] * 3,
                "COUNTYFP": ["1", "1", "13"],
                "TRACTCE": ["700", "70000", "700"],
            },
            ["06001000700", "06001070000", "06013000700"],
        ),
    ],
)
def test_read_outlines_ids_are_the_most_specific_key(tmp_path, fields, expected):
    regions = read_regions(write_features(tmp_path / "a.geojson", SQUARES, fields))
    assert regions["id"].to_list() == expected
    assert shapely.area(shapely.from_wkt(regions["outline"].to_numpy())).sum() == 0.75


@pytest.mark.parametrize(("west", "east"), [(179.9, -179.9), (179.9, 180.1), (-180.1, -179.9)])
def test_read_outlines_region_across_antimeridian_holds_both_sides(tmp_path, west, east):
    path = write_features(
        tmp_path / "a.geojson", [shapely.box(west, -17, east, -16)], {"id": ["A"]}
    )
    outline = shapely.from_wkt(read_regions(path)["outline"][0])
    assert shapely.contains_xy(outline, [179.95, -179.95, 0], -16.5).tolist() == [True, True, False]
    assert outline.area == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"properties": {"exceededTransferLimit": True}}, "partial export"),
        ({"padding": " " * (1 << 20), "exceededTransferLimit": True}, "partial export"),
        ({"features": [FEATURE, FEATURE | {"type": "feature"}]}, "feature 2.*'feature'"),
        ({"crs": {"type": "link", "properties": {"href": "a.prj"}}}, "as a link"),
    ],
)
def test_read_outlines_incomplete_geojson_is_refused(tmp_path, members, message):
    (tmp_path / "a.geojson").write_text(json.dumps(COLLECTION | members))
    with pytest.raises(InputError, match=message):
        read_regions(tmp_path / "a.geojson")


@pytest.mark.parametrize("suffix", ["vrt", "gml", "kml", "geojson"])
def test_read_outlines_virtual_dataset_is_refused(tmp_path, suffix):
    other = write_features(tmp_path / "other.geojson", SQUARES, {"name": NAMES})
    (tmp_path / f"a.{suffix}").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    with pytest.raises(InputError, match=r"refers to other files|not a boundary file"):
        read_regions(tmp_path / f"a.{suffix}")


def test_read_outlines_sqlite_virtual_table_is_refused(tmp_path):
    path = write_features(tmp_path / "a.sqlite", SQUARES, {"name": NAMES})
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA writable_schema = ON")
        statement = "CREATE VIRTUAL TABLE b USING VirtualOGR('other.shp')"
        connection.execute(
            "INSERT INTO sqlite_master VALUES ('table', 'b', 'b', 0, ?)", [statement]
        )
    with pytest.raises(InputError, match="refers to other files"):
        read_regions(path)
