import csv
import io
import json
from datetime import date

import openpyxl
import pandas as pd
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from kg_build.readers.closures import parse_closures
from kg_build.readers.coordinates import parse_coordinates
from kg_build.readers.points import read_points
from kg_build.readers.sites import read_sites
from kg_core.errors import InputError
from tests.support.spatial_files import write_features

SITES = [("Loop", -87.6421, 41.8855), ("Lakeview", -87.6631, 41.9402)]
HEADER = ["name", "lon", "lat"]
PLAIN = "name,lon,lat\nLoop,-87.6421,41.8855\nLakeview,-87.6631,41.9402\n"


@pytest.fixture
def read_text(tmp_path):
    def read(text, file_encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(file_encoding))
        return read_points(tmp_path / "a.csv", **options)

    return read


def get_sites(points):
    return points.rows.select("name", pl.col("lon", "lat").round(4)).rows()


def write_workbook(path, sheets, hidden=()):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    workbook.active = len(sheets) - 1
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        *(PLAIN.replace(",", separator) for separator in ",;\t|~ "),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",\n"),
        "\ufeffsep=,\nLocation:,Chicago\n\n,,\n" + PLAIN,
        PLAIN.replace("Lakeview", "name,lon,lat\n\nLakeview"),
        'name,Location\nLoop,"(41.8855, -87.6421)"\nLakeview,"1 Main St\n(41.9402, -87.6631)"',
        'name,lng/lat\nLoop,"-87.6421,41.8855"\nLakeview,-87.6631 41.9402',
        "name;GPS\nLoop;41,8855, -87,6421\nLakeview;41°56'24.7\"N 87°39'47.2\"W",
        "name,wkt\nLoop,POINT (-87.6421 41.8855)\nLakeview,SRID=4326;POINT Z(-87.6631 41.9402 5)",
        "name,geom\n" + "".join(f"{name},{shapely.Point(xy).wkb_hex}\n" for name, *xy in SITES),
        "name,lat,lon\nLoop,N 41º 53.13′,W 87º 38.526′\nLakeview,北緯41度56分24.7秒,-87:39:47.2",
    ],
)
def test_read_points_equivalent_text_gives_same_sites(read_text, text):
    assert get_sites(read_text(text)) == SITES


@pytest.mark.parametrize(
    "header",
    [
        "Nombre,Longitud,Latitud",
        "Nom du magasin,Longitude (WGS 84),Latitude (WGS 84)",
        "Filiale,Längengrad,Breitengrad",
        "Nome da loja,longitude,latitude",
        "门店名称,经度,纬度",
        "店舗名,経度（世界測地系）,緯度（世界測地系）",
        "storeName,storeLng,storeLat",
        "DBA Name,long_wgs,lat_wgs",
        "Name,POINT_X,POINT_Y",
    ],
)
def test_read_points_header_synonyms_are_recognised(read_text, header):
    assert get_sites(read_text(PLAIN.replace("name,lon,lat", header))) == SITES


@pytest.mark.parametrize(("codec", "option"), [("cp932", "cp932"), ("utf-16", None)])
def test_read_points_python_codec_decodes_names(read_text, codec, option):
    points = read_text("店舗名,緯度,経度\n豆屋①,35.6,139.7", codec, encoding=option)
    assert get_sites(points) == [("豆屋①", 139.7, 35.6)]


def test_read_points_competing_headers_follow_precedence(read_text):
    points = read_text(
        "License ID,Legal Name,DBA Name,Store #,X,Y,Lat,Lon,Sales\n"
        "7,Bean LLC,Bean,012,1172473,1901624,41.8855,-87.6421,5\n"
        "8,Lost LLC,Lost,013,,,,,6\n"
        "9,Cafe\u0301  Inc,,014,1166599,1921512,41.9402,-87.6631,7\n"
    )
    assert points.headers == {"lon": "Lon", "lat": "Lat", "name": "DBA Name", "store_id": "Store #"}
    assert points.rows.select("line", "name", "store_id").rows() == [
        (2, "Bean", "012"),
        (4, "Café Inc", "014"),
    ]
    assert points.attributes.columns == ["License ID", "Legal Name", "X", "Y", "Sales"]
    assert points.attributes["Sales"].to_list() == ["5", "7"]


def test_read_points_nested_column_has_no_role():
    frame = pl.DataFrame({"lat": [1], "lon": [2], "brand": [{"id": "Q1"}], "chain": ["Bean"]})
    assert read_points(frame).rows["brand"].to_list() == ["Bean"]


def test_read_points_columns_override_synonyms(read_text):
    text = "Export\nname,Ost,Nord,Wer,brand\nx,-87.6421,41.8855,Loop,y\n"
    with pytest.raises(InputError, match=r"'name', 'Ost', 'Nord', 'Wer'.*--column"):
        read_text(text)
    points = read_text(text, columns={"lat": "nord", "lon": "Ost", "name": "Wer", "brand": ""})
    assert get_sites(points) == SITES[:1]
    assert points.attributes.columns == ["name", "brand"]
    assert points.notes == ["Skipped above the header: line 1."]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('lat,lon,name\n1,2,A\n1,2,"B\n1,2,C\n', {}, "line 3: a quote"),
        ('lat,lon,name\n1,2,"A\n1,2,B\n1,2,"C"\n', {}, "line 2: a quote"),
        ('lat,lon,name\n1,2,"A\n1,2,B"\n1,2,C\n', {}, "line 2: a quote"),
        ('lat,lon,name\n1,2,A\n1,2,"B', {}, "line 3: a quote"),
        ("name,lat,lon\nA,1,2\nB,C,1,2\nD,1,2\n", {}, "line 3: the row has more cells"),
        ("name,lat,lon\nB,C,1,2\n", {}, "line 2: the row has more cells"),
        ("lat,lon,lat\n1,2,3\n", {}, "two columns named 'lat'"),
        ("lat,lon\n139.7,35.6\n", {}, "line 2: latitude and longitude look swapped"),
        ("lat,lon\n", {}, "0 data rows"),
        ("", {}, "is empty"),
        ("X,Y\n1172473,1901624\n", {}, "not degrees.*--crs"),
        (PLAIN, {"crs": "feet"}, "'feet' is not a known coordinate system"),
        (PLAIN, {"encoding": "hex"}, "'hex' is not a known encoding"),
        (PLAIN, {"sheet": "A"}, "not a workbook"),
        (PLAIN, {"columns": {"latt": "lat"}}, "no role 'latt'"),
        (PLAIN, {"columns": {"name": "Who"}}, "name=Who.*'name', 'lon', 'lat'"),
    ],
)
def test_read_points_invalid_input_names_cause(read_text, text, options, message):
    with pytest.raises(InputError, match=message):
        read_text(text, **options)


@pytest.mark.parametrize("cells", ["1172473.0;1901624.2", "1.172.473,0;1.901.624,2"])
def test_read_points_projected_coordinates_use_crs(read_text, cells):
    assert get_sites(read_text(f"name;X;Y\nLoop;{cells}", crs="EPSG:3435")) == SITES[:1]


def test_read_points_precision_is_half_the_last_digit(read_text):
    points = read_text("lat,lon\n60.01,10.01\n60.1,10.1234\n60°0'0\",10°0'1\"\n")
    # At 60 degrees north, one degree spans 111.4 km northward and 55.8 km eastward.
    expected = [124_600 * unit / 2 for unit in (0.01, 0.0001, 1 / 3600)]
    assert points.rows["precision_metres"].to_list() == pytest.approx(expected, rel=0.01)


def test_read_points_workbook_skips_hidden_and_note_sheets(tmp_path):
    sheets = {"Old": [HEADER, SITES[0]], "Notes": [["Read me"]], "Stores": [HEADER, *SITES]}
    path = write_workbook(tmp_path / "a.xlsx", sheets, hidden=["Old"])
    points = read_points(path)
    assert get_sites(points) == SITES
    assert all(name in points.notes[0] for name in sheets)
    assert get_sites(read_points(path, sheet="old")) == SITES[:1]
    with pytest.raises(InputError, match=r"'Old', 'Stores'.*--sheet"):
        read_points(write_workbook(path, sheets))


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(SITES, HEADER, orient="row"),
        pl.DataFrame(SITES, HEADER, orient="row").cast({"lat": pl.Float32}).lazy(),
        pd.DataFrame([*SITES, ("Lost", None, None)], columns=HEADER).set_index("name"),
        pd.DataFrame(
            [(name, shapely.Point(xy)) for name, *xy in SITES], columns=["name", "geometry"]
        ),
    ],
)
def test_read_sites_dataframe_gives_same_sites(frame):
    assert read_sites(frame) == SITES


@pytest.mark.parametrize(
    "suffix",
    [
        "geojson",
        "geojsonl",
        "kml",
        "kmz",
        "gpkg",
        "shp",
        "fgb",
        "gml",
        "gdb",
        "gpx",
        "jml",
        "parquet",
    ],
)
def test_read_points_spatial_format_gives_same_sites(tmp_path, suffix):
    names, *axes = zip(*SITES, strict=True)
    path = write_features(tmp_path / f"a.{suffix}", shapely.points(*axes), {"name": names})
    assert sorted(get_sites(read_points(path))) == sorted(SITES)


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_read_points_declared_crs_is_applied(tmp_path, suffix):
    shapes = [shapely.Point(1172473.0, 1901624.2)]
    path = write_features(tmp_path / f"a.{suffix}", shapes, {"name": ["Loop"]}, "EPSG:3435")
    assert get_sites(read_points(path)) == SITES[:1]


def test_read_points_non_point_features_are_reported(tmp_path):
    geometries = [shapely.box(1, 1, 3, 3).__geo_interface__, None]
    features = [{"type": "Feature", "properties": {}, "geometry": item} for item in geometries]
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    points = read_points(path)
    assert get_sites(points) == [(None, 2, 2)]
    assert [row.line for row in points.rejected] == [2]
    assert points.notes == ["A polygon or line was replaced by a point on it: line 1."]


def test_read_sites_bad_rows_are_logged_with_values(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(PLAIN + "B,,\nC,-87.6,#DIV/0!\nD,0,0\n")
    assert read_sites(tmp_path / "a.csv") == SITES
    for message, expected in zip(
        caplog.messages, ["line 4", "lat is '#DIV/0!'", "line 6: 0, 0"], strict=True
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("role", "closed", "not_closed", "unknown"),
    [
        ("status", ["Permanently closed", "Fermé", "閉店"], ["OPEN", "营业中"], ["AAI", "1"]),
        ("closed_flag", ["TRUE", "sí", "2020-01-01"], ["0", "nein"], ["maybe"]),
        ("open_flag", ["no"], ["yes"], ["soon"]),
        (
            "closing_date",
            ["2024-03-01T00:00:00", "1/2/2024", "2019年6月30日", "44256", "März 2021"],
            ["9999-12-31", "30/06/2024", "n/a"],
            ["01/12/2024", "2024", "TBD"],
        ),
    ],
)
def test_parse_closures_unknown_values_are_reported(role, closed, not_closed, unknown):
    values = pl.Series("header", [*closed, *not_closed, *unknown])
    lines = pl.Series(range(len(values)))
    is_closed, (note,) = parse_closures({role: values}, lines, date(2024, 6, 15))
    assert values.filter(is_closed).to_list() == closed
    assert [value for value in values if repr(value) in note] == unknown


def test_parse_closures_open_status_overrides_past_date():
    columns = {"status": pl.Series(["open", None]), "closing_date": pl.Series(["2020-01-01"] * 2)}
    is_closed, notes = parse_closures(columns, pl.Series([2, 3]), date(2024, 6, 15))
    assert is_closed.to_list() == [False, True]
    assert notes == ["Marked both open and closed, and read as open: line 2."]


@given(st.integers(0, 179), st.integers(0, 59), st.integers(0, 599), st.sampled_from("EW"))
def test_parse_coordinates_sexagesimal_equals_decimal(degrees, minutes, tenths, hemisphere):
    text = pl.Series([f"{degrees}°{minutes}'{tenths / 10}\"{hemisphere}"])
    expected = (degrees + minutes / 60 + tenths / 36_000) * (-1 if hemisphere == "W" else 1)
    assert parse_coordinates(text, "EW")["value"][0] == pytest.approx(expected)
    assert parse_coordinates(text, "NS")["value"][0] is None


@given(
    st.lists(st.text("ab,;|\t\"'\n é", max_size=8).map("x{}x".format), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
)
def test_read_points_csv_round_trip_keeps_attributes(tmp_path_factory, notes, separator):
    text = io.StringIO()
    rows = [(1.5, 2.5, note) for note in notes]
    csv.writer(text, delimiter=separator).writerows([("lat", "lon", "note"), *rows])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_text(text.getvalue(), newline="")
    # A quoted cell whose lines are complete rows cannot be told from two stray quotes.
    if not any("\n" in note and note.count(separator) > 1 for note in notes):
        assert read_points(path).attributes["note"].to_list() == notes
