"""Results as workbooks and GeoPackages."""

import io
import subprocess

import openpyxl
import pyogrio.raw
import shapely

import sitekg
from tests.support.cities import make_city
from tests.support.processes import COMMAND

NAMES = ["=1+1", "{=A1}", "http://example.org"]


def test_xlsx_names_that_look_like_formulas_stay_text(store):
    store.put_city(make_city([(name, 0) for name in NAMES]))
    command = [*COMMAND, "brands", "--city", "testville", "--format", "xlsx", "--store", store.path]
    header, *rows = openpyxl.load_workbook(io.BytesIO(subprocess.check_output(command))).active.rows
    assert [cell.value for cell in header[:3]] == ["brand", "category", "sites"]
    assert {(row[0].value, row[0].data_type, row[2].value) for row in rows} == {
        (name, "s", 1) for name in NAMES
    }


def test_geopackage_ranking_has_outlines_and_typed_columns(store, tmp_path):
    store.put_city(make_city([("A", 0), ("B", 1), ("B", 1), ("B", 2)]))
    sitekg.recommend(store, "testville", "A", model="popularity").to_geopackage(
        tmp_path / "out.gpkg"
    )
    metadata, _, geometries, columns = pyogrio.raw.read(tmp_path / "out.gpkg")
    values = {
        name: column.tolist() for name, column in zip(metadata["fields"], columns, strict=True)
    }
    assert (values["region_id"], values["rank"], values["score"]) == (
        ["1", "2"],
        [1, 2],
        [2.0, 1.0],
    )
    assert (metadata["crs"], values["district"]) == ("EPSG:4326", [None, None])
    assert shapely.from_wkb(geometries[0]).bounds == (0.01, 0, 0.02, 0.01)
    empty = sitekg.recommend(
        store, "testville", "A", model="popularity", limits=sitekg.Limits(min_distance=1e5)
    )
    empty.to_geopackage(tmp_path / "out.gpkg")
    assert pyogrio.read_info(tmp_path / "out.gpkg")["features"] == 0
