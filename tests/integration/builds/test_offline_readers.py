"""No spatial file makes a reader send a request."""

import json

import pyogrio
import pytest
import shapely

from kg_build.readers.points import read_points
from tests.support.processes import run_mock_server
from tests.support.spatial_files import write_features


@pytest.fixture
def server():
    with run_mock_server(lambda _: (404, {}, b"")) as (url, requests):
        yield url
    assert requests == []
    assert pyogrio.get_gdal_config_option("GDAL_HTTP_PROXY") is None


def test_read_points_kml_links_are_not_fetched(tmp_path, server):
    (tmp_path / "a.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>'
        f"<NetworkLink><Link><href>{server}/b.kml</href></Link></NetworkLink>"
        f"<Placemark><styleUrl>{server}/style.kml#pin</styleUrl>"
        "<Point><coordinates>10,50</coordinates></Point></Placemark></Document></kml>"
    )
    assert read_points(tmp_path / "a.kml").rows.select("lon", "lat").rows() == [(10, 50)]


def test_read_points_gml_schema_is_not_fetched(tmp_path, server):
    path = write_features(tmp_path / "a.gml", [shapely.Point(10, 50)], {"id": ["007"]})
    schema_url = f"{server}/?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=a"
    path.write_text(path.read_text().replace("a.xsd", schema_url))
    assert read_points(path).rows.select("store_id", "lon", "lat").rows() == [("007", 10, 50)]


def test_read_points_geojson_crs_link_is_not_fetched(tmp_path, server):
    crs = {"bbox": [], "type": "link", "properties": {"href": f"{server}/crs"}}
    feature = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [10, 50]}}
    collection = {"type": "FeatureCollection", "crs": crs, "features": [feature]}
    (tmp_path / "a.geojson").write_text(json.dumps(collection))
    assert read_points(tmp_path / "a.geojson").rows.select("lon", "lat").rows() == [(10, 50)]
