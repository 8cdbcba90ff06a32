"""Overpass responses, editors' files, and history and change files."""

import gzip
import json

import osmium
import pytest

from kg_build.build_report import BuildReport
from kg_build.sources.osm.source import OsmSource
from kg_core.errors import InputError
from tests.support.extracts import get_issue_subjects

TAGS = {"name": "Birch Foods", "shop": "supermarket"}
XML_TAGS = '<tag k="name" v="Birch Foods"/><tag k="shop" v="supermarket"/>'
AREA_TAG = '<tag k="type" v="multipolygon"/>'
SHOP = '<node id="1" lon="10" lat="50"><tag k="name" v="Ash"/><tag k="shop" v="books"/></node>'
RING = [(11, 10.01, 50.01), (12, 10.03, 50.01), (13, 10.03, 50.03), (14, 10.01, 50.03)]
RING.append(RING[0])
NODES = "".join(f'<node id="{ref}" lon="{lon}" lat="{lat}"/>' for ref, lon, lat in RING[:-1])
REFS = "".join(f'<nd ref="{ref}"/>' for ref, _, _ in RING)
LOCATED_REFS = "".join(f'<nd ref="{ref}" lat="{lat}" lon="{lon}"/>' for ref, lon, lat in RING)
POINTS = "".join(f'<nd lat="{lat}" lon="{lon}"/>' for _, lon, lat in RING)
CENTRE = '<center lat="50.02" lon="10.02"/>'
BOUNDS = '<bounds minlat="50.01" minlon="10.01" maxlat="50.03" maxlon="10.03"/>'
MEMBER = '<member type="way" ref="9" role="outer">{}</member>'
GEOMETRY = [{"lat": lat, "lon": lon} for _, lon, lat in RING]
EXPECTED = [("Ash", 10, 50), ("Birch Foods", 10.02, 50.02)]


def write_xml(directory, body, name="a.osm"):
    path = directory / name
    path.write_text(f'<?xml version="1.0"?>\n<osm version="0.6">{SHOP}{body}</osm>')
    return path


def write_json(directory, *elements, **fields):
    shop = {"type": "node", "id": 1, "lon": 10, "lat": 50, "tags": {"name": "Ash", "shop": "books"}}
    path = directory / "a.json"
    path.write_text(json.dumps({"version": 0.6, "elements": [shop, *elements], **fields}))
    return path


def convert_to_pbf(path, file_format="pbf", **options):
    output_path = path.with_suffix(".pbf")
    with osmium.SimpleWriter(osmium.io.File(str(output_path), file_format), **options) as writer:
        osmium.apply(path, writer)
    return output_path


def read_rows(path, report=None):
    return OsmSource(path).read_pois(report or BuildReport()).pois["name", "lon", "lat"].rows()


@pytest.mark.parametrize(
    "body",
    [
        f'<way id="2">{CENTRE}{REFS}{XML_TAGS}</way>',
        f'<way id="2">{CENTRE}{XML_TAGS}</way>',
        f'<way id="2">\n {BOUNDS}{REFS}{XML_TAGS}</way>',
        f'<way id="2">{LOCATED_REFS}{XML_TAGS}</way>',
        f'<meta osm_base="x"/><way id="2">{REFS}{XML_TAGS}</way>{NODES}<node id="1" lon="10" lat="50"/>',
        f'<relation id="2">{CENTRE}{MEMBER.format("")}{XML_TAGS}{AREA_TAG}</relation>',
        f'<relation id="2">{MEMBER.format(POINTS)}{XML_TAGS}{AREA_TAG}</relation>',
    ],
)
def test_osm_source_overpass_xml_locates_areas(tmp_path, body):
    path = write_xml(tmp_path, body)
    assert read_rows(path) == EXPECTED
    (tmp_path / "a.osm.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert read_rows(tmp_path / "a.osm.gz") == EXPECTED


@pytest.mark.parametrize(
    "element",
    [
        {"type": "way", "center": {"lat": 50.02, "lon": 10.02}},
        {"type": "way", "geometry": GEOMETRY},
        {"type": "way", "nodes": [ref for ref, _, _ in RING]},
        {"type": "relation", "center": {"lat": 50.02, "lon": 10.02}},
        {"type": "relation", "members": [{"type": "way", "ref": 9, "geometry": GEOMETRY}]},
    ],
)
def test_osm_source_overpass_json_locates_areas(tmp_path, element):
    element = element | {"id": 2, "tags": TAGS | {"type": "multipolygon"}}
    nodes = [{"type": "node", "id": ref, "lon": lon, "lat": lat} for ref, lon, lat in RING]
    assert read_rows(write_json(tmp_path, element, *nodes)) == EXPECTED


def test_osm_source_pbf_with_locations_on_ways_locates_areas(tmp_path):
    path = write_xml(tmp_path, f'<way id="2">{LOCATED_REFS}{XML_TAGS}</way>')
    assert read_rows(convert_to_pbf(path, "pbf,locations_on_ways=true")) == EXPECTED


@pytest.mark.parametrize("is_pbf", [False, True])
def test_osm_source_negative_ids_are_located(tmp_path, is_pbf):
    body = f'{NODES}<way id="2">{REFS}{XML_TAGS}</way>'
    path = write_xml(tmp_path, body.replace('id="', 'id="-').replace('ref="', 'ref="-'))
    assert read_rows(convert_to_pbf(path) if is_pbf else path) == EXPECTED


@pytest.mark.parametrize("attribute", ['action="delete"', "visible='false'"])
def test_osm_source_deleted_element_is_skipped_and_reported(tmp_path, attribute):
    report = BuildReport()
    path = write_xml(tmp_path, f'<node {attribute} id="2" lon="11" lat="50">{XML_TAGS}</node>')
    assert read_rows(path, report) == EXPECTED[:1]
    assert get_issue_subjects(report, "skipped") == "node/2 (Birch Foods)"


def test_osm_source_later_deleted_version_removes_element(tmp_path):
    versions = (
        f'<node id="2" version="1" visible="true" lon="11" lat="50">{XML_TAGS}</node>'
        '<node id="2" version="2" visible="false"/>'
    )
    assert read_rows(write_xml(tmp_path, versions)) == EXPECTED[:1]


def test_osm_source_history_or_change_file_is_refused(tmp_path):
    change = tmp_path / "change.osm"
    change.write_text(f'<osmChange version="0.6"><create>{SHOP}</create></osmChange>')
    for path in (
        change,
        write_xml(tmp_path, f'<action type="create">{SHOP}</action>', "augmented.osm"),
        write_xml(tmp_path, "", "a.osh"),
        convert_to_pbf(write_xml(tmp_path, ""), "pbf,history=true"),
    ):
        with pytest.raises(InputError, match="history or change file"):
            read_rows(path)


def test_osm_source_partial_overpass_response_is_refused(tmp_path):
    remark = "runtime error: Query timed out after 26 seconds."
    for path in (
        write_xml(tmp_path, f"<remark> {remark} </remark>"),
        write_json(tmp_path, remark=remark),
    ):
        with pytest.raises(InputError, match=r"partial.*timed out"):
            read_rows(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"type": "FeatureCollection", "features": []}', "not GeoJSON"),
        ('{"elements": [{"type": "node", "id": 1', "truncated"),
        ('{"elements": [7]}', "not an OpenStreetMap extract"),
        (json.dumps({"elements": [{"type": "way", "id": 2, "tags": TAGS}]}), r"way/2 \(Birch"),
    ],
)
def test_osm_source_unusable_json_names_cause(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / "a.json")


def test_osm_source_date_comes_from_header_then_latest_edit(tmp_path):
    edit = f'<node id="2" timestamp="2024-05-06T07:08:09Z" lon="11" lat="50">{XML_TAGS}</node>'
    header = '<meta osm_base="2025-01-02T03:04:05Z"/>'
    for body, expected in (("", None), (edit, "2024-05-06"), (header + edit, "2025-01-02")):
        assert (
            OsmSource(write_xml(tmp_path, body)).read_pois(BuildReport()).sources[0].date
            == expected
        )
