import json
import warnings
import zipfile

import h3
import numpy as np
import polars as pl
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import sitekg
from kg_build.build_report import BuildReport
from kg_build.regions.boundary_file import read_outlines
from kg_build.regions.labels import label_outlines
from kg_build.regions.outlines import Outlines
from kg_build.sources.base import SOURCE_POIS, Geography
from kg_core.spatial.spatial_join import locate_points
from tests.support.extracts import (
    CHICAGO,
    OsmBuilder,
    build_in_memory,
    build_town,
    get_brand_names,
    get_issue_subjects,
    make_square,
    write_geojson,
)

NEAR_LOOP = shapely.box(-87.64, 41.87, -87.62, 41.89)
IN_FEET = shapely.box(1176000, 1900000, 1177000, 1901000)


def write_layer(path, shape=NEAR_LOOP, crs="EPSG:4326", name="Loop", **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wkb, names = np.array([shape.wkb], object), [np.array([name], object)]
        pyogrio.raw.write(
            str(path), wkb, names, ["Name"], crs=crs, geometry_type="Polygon", **options
        )
    return path


def read_first(path, **options):
    rows = read_outlines(path, BuildReport(), **options)
    return rows["name"].to_list(), shapely.from_wkt(rows["outline"][0])


def zip_shapefile(directory, stem):
    with zipfile.ZipFile(directory / "all.zip", "w") as archive:
        for file in directory.glob(f"{stem}.*"):
            archive.write(file, f"a directory/{file.name}")
    return directory / "all.zip"


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "kml", "shp", "zip", "csv", "topojson"])
def test_read_outlines_any_format_gives_same_outline(tmp_path, suffix):
    path = tmp_path / f"r.{suffix}"
    if suffix == "zip":
        path = zip_shapefile(tmp_path, write_layer(tmp_path / "r.shp").stem)
    elif suffix == "csv":
        path.write_text(f'Wards\n\nNAME;The_Geom\nLoop;"{NEAR_LOOP.wkt}"\n')
    elif suffix == "topojson":
        polygon = {"type": "Polygon", "arcs": [[0]], "properties": {"name": "Loop"}}
        objects = {"r": {"type": "GeometryCollection", "geometries": [polygon]}}
        path.write_text(
            json.dumps(
                {"type": "Topology", "objects": objects, "arcs": [list(NEAR_LOOP.exterior.coords)]}
            )
        )
    else:
        write_layer(path, driver="KML" if suffix == "kml" else None)
    names, shape = read_first(path)
    assert names == ["Loop"]
    assert shape.symmetric_difference(NEAR_LOOP).area < 1e-12


def test_read_outlines_feet_are_reprojected_or_refused(tmp_path):
    path = write_layer(tmp_path / "r.shp", IN_FEET, "EPSG:3435")
    assert NEAR_LOOP.contains(read_first(path)[1])
    path.with_suffix(".prj").unlink()
    for file in (path, write_geojson(tmp_path / "r.json", {"Loop": list(IN_FEET.exterior.coords)})):
        with pytest.raises(sitekg.InputError, match="--crs"):
            read_first(file)
        assert NEAR_LOOP.contains(read_first(file, crs="epsg:3435")[1])


def test_read_outlines_undeclared_encoding_requires_option(tmp_path):
    path = write_layer(tmp_path / "r.shp", name="朝阳区", encoding="GBK")
    assert read_first(path)[0] == ["朝阳区"]
    path.with_suffix(".cpg").unlink()
    for file in (path, zip_shapefile(tmp_path, "r")):
        assert read_first(file, encoding="gbk")[0] == ["朝阳区"]
        with pytest.raises(sitekg.InputError, match="--encoding"):
            read_first(file)


def test_read_outlines_several_layers_require_layer(tmp_path):
    write_layer(tmp_path / "r.gpkg", name="A", layer="wards")
    write_layer(tmp_path / "r.gpkg", name="B", layer="tracts")
    with pytest.raises(sitekg.InputError, match=r"tracts.*--layer"):
        read_first(tmp_path / "r.gpkg")
    assert read_first(tmp_path / "r.gpkg", layer="Tracts")[0] == ["B"]


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("r.geojson", '{"type": "Point", "coordinates": [0, 0]}', {}, "no polygons"),
        ("r.geojson", "<OGRVRTDataSource/>", {}, "not a boundary file"),
        ("r.pdf", "%PDF", {}, "not a boundary file"),
        ("r.zip", "PK", {}, "cut short"),
        ("r.csv", "name,lat\nA,1", {}, "wkt"),
        ("r.csv", f'name,wkt\nA,"{NEAR_LOOP.wkt}"', {"id_field": "code"}, "It has: name"),
        ("r.csv", f'name,wkt\nA,"{IN_FEET.wkt}"', {"crs": "feet"}, "not a known coordinate system"),
    ],
)
def test_read_outlines_invalid_file_names_cause(tmp_path, name, content, options, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(sitekg.InputError, match=cause):
        read_first(tmp_path / name, **options)


def test_read_outlines_null_geometry_is_reported(tmp_path):
    report = BuildReport()
    path = write_geojson(
        tmp_path / "r.json", {"A": make_square(0, 0, 1), "B": make_square(1, 0, 1), "Third": None}
    )
    assert read_outlines(path, report)["id"].to_list() == ["A", "B"]
    assert "feature 3 (Third)" in get_issue_subjects(report, "skipped")


@given(
    st.permutations(range(5)),
    st.lists(st.tuples(st.integers(-1, 5), st.integers(-1, 5)), min_size=1),
)
def test_locate_points_any_outline_order_gives_covering_outline(order, points):
    shapes = [
        shapely.Polygon(make_square(*square))
        for square in ((0, 0, 2), (2, 0, 2), (0, 2, 2), (1, 1, 2), (0, 0, 4))
    ]
    outlines = pl.DataFrame({"id": list("ABCDE"), "outline": [shape.wkt for shape in shapes]})
    outline_ids = locate_points(shapely.points(points), outlines[list(order)]).to_list()
    assert outline_ids == locate_points(shapely.points(points), outlines).to_list()
    for point, outline_id in zip(shapely.points(points), outline_ids, strict=True):
        assert (
            shapes["ABCDE".index(outline_id)].covers(point)
            if outline_id
            else not shapes[4].covers(point)
        )


def test_build_poi_on_shared_edge_is_in_one_region(store, tmp_path):
    osm = OsmBuilder()
    for x, name in ((1, "Shared"), (0, "Outer"), (3, "Beyond")):
        osm.add_node(x, 0.5, shop="books", name=name)
    squares = {"A": make_square(0, 0, 1), "B": make_square(1, 0, 1)}
    for shapes in (squares, dict(reversed(squares.items()))):
        city, report = build_town(store, osm, regions=write_geojson(tmp_path / "r.json", shapes))
        assert city.pois.select("name", "region").rows() == [("Shared", "A"), ("Outer", "A")]
        assert "Beyond" in get_issue_subjects(report, "unplaced")


def test_region_name_cell_or_tract_has_street_and_neighbourhood(store, tmp_path):
    osm = OsmBuilder(CHICAGO)
    osm.add_node(0, 0, shop="books", name="Shop")
    osm.add_node(0.003, 0, place="neighbourhood", name="The Loop")
    osm.add_way([(-0.0003, 0), (0.0003, 0)], closed=False, highway="primary", name="State Street")
    city, _ = build_town(store, osm)
    assert city.regions.select("id", "name").rows() == [
        (h3.latlng_to_cell(*CHICAGO[::-1], 9), "State Street, The Loop")
    ]
    assert city.areas["name"].to_list() == ["The Loop"]
    tracts = write_geojson(
        tmp_path / "r.json", {"Census Tract 32.01": list(NEAR_LOOP.exterior.coords)}
    )
    assert (
        build_town(store, osm, regions=tracts)[0].regions["name"][0]
        == "Census Tract 32.01 (State Street, The Loop)"
    )


def test_h3_cell_on_antimeridian_stays_small(store):
    osm = OsmBuilder((179.9999, -16.8))
    osm.add_node(0, 0, shop="books", name="Date Line")
    assert shapely.from_wkt(build_town(store, osm)[0].regions["outline"][0]).area < 1e-4


def test_build_pois_within_5_km_of_regions_are_context(store, tmp_path):
    metre = 1 / 111_320  # Degrees of longitude on the equator.
    osm = OsmBuilder()
    osm.add_node(-0.005, 0.005, shop="books", name="Inside", brand="Both Sides")
    osm.add_node(4950 * metre, 0.005, shop="books", name="Near", brand="Both Sides")
    osm.add_node(100 * metre, 0.005, shop="books", name="Suburban", brand="Only Outside")
    osm.add_node(5050 * metre, 0.005, shop="books", name="Far", brand="Both Sides")
    regions = write_geojson(tmp_path / "r.json", {"A": make_square(-0.01, 0, 0.01)})
    areas = write_geojson(tmp_path / "a.json", {"County": make_square(-1, -1, 2)})
    city, report = build_town(store, osm, regions=regions, business_areas=areas)
    assert city.pois.select("name", "region", "area").rows() == [
        ("Inside", "A", "County"),
        ("Near", None, None),
        ("Suburban", None, None),
    ]
    assert get_brand_names(city) == ["Both Sides", "Both Sides", None]
    assert city.brands["name"].to_list() == ["Both Sides"]
    assert [report.counts[key] for key in ("pois", "sites", "context_pois")] == [1, 1, 2]
    assert report.sites_by_method == {"tag": 1}
    assert report.notes[1].subjects == ["node/1003 (Far)"]


@pytest.mark.parametrize("has_cross_street", [True, False])
def test_region_name_parallel_streets_are_never_joined(tmp_path, has_cross_street):
    osm = OsmBuilder(CHICAGO)
    for x, name in ((0, "2nd Avenue"), (0.0005, "3rd Avenue")):
        points = [(x, y / 1000) for y in range(-10, 11)]
        osm.add_way(points, closed=False, highway="primary", name=name)
    # A street that continues under another name makes no junction.
    osm.add_way([(0, 0.01), (0, 0.012)], closed=False, highway="primary", name="North Avenue")
    if has_cross_street:
        osm.add_way([(0, 0), (0.0005, 0)], closed=False, highway="residential", name="Elm Street")
    for y in range(-10, 11):
        osm.add_node(0.0002, y / 1000, shop="books", name="Kiosk")
    names = build_in_memory(osm=osm.write(tmp_path))[0].regions["name"].to_list()
    junction_names = [name for name in names if "&" in name]
    assert bool(junction_names) == has_cross_street
    assert all(name.endswith("Avenue & Elm Street") for name in junction_names)
    assert len(set(names)) == len(names) > 5


@given(st.lists(st.sampled_from([None, "Loop", "LOOP", "7", "7 (near Shop)", "Near Shop #2"])))
def test_label_outlines_any_given_names_become_unique(given_names):
    given_names = [None, *given_names]
    boxes = [shapely.box(i / 1000, 0, (i + 1) / 1000, 0.001).wkt for i in range(len(given_names))]
    table = pl.DataFrame({"name": given_names, "outline": boxes}, schema_overrides={"name": str})
    outlines = Outlines.from_table(table.with_columns(id=pl.int_range(pl.len()).cast(str)))
    pois = pl.DataFrame(
        [{"name": "Shop", "category": "book_shop", "lon": 0, "lat": 0}], SOURCE_POIS
    )
    names = label_outlines(outlines, Geography(), pois, pl.Series(["0"]))["name"]
    assert names.str.to_lowercase().n_unique() == len(given_names)
