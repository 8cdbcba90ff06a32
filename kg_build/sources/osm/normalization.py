"""Rewriting the files that osmium would misread as plain OSM data with locations on ways.

These are Overpass API responses (JSON, `out center`, `out geom`, `out bb`) and editors' files
(deleted elements, negative ids).
"""

import bz2
import gzip
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import osmium

from kg_build.sources.osm.opl import escape_text
from kg_core.errors import InputError

MAX_BYTES = 256 << 20
"""The size limit for a file that is normalized, which is done in memory."""

Element = dict[str, Any]
"""A node, way or relation, with the keys of Overpass's JSON output."""

_TYPES = ("node", "way", "relation")
_XML_EXTENSIONS = re.compile(
    rb"<(?:center|remark|action|osmChange|nd [^>]*lat=|(?:way|relation) [^>]*>\s*<bounds)"
    rb"| (?:action=.delete|visible=.false|id=.-)"
)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_SCAN_BYTES = 1 << 20
_COMPRESSION_RATIO = 10
_HEADER_BYTES = 4096
# A way or relation that has only a centre becomes a square with this half-width.
_CENTRE_DEGREES = 1e-7
# Ways that replace a relation's centre get ids below this one, which no editor reaches.
_SYNTHETIC_WAY_ID = -(1 << 50)


@dataclass
class FileMetadata:
    """`date` is the ISO date of the data. `deleted` lists the named elements marked as deleted."""

    date: str | None = None
    deleted: list[str] = field(default_factory=list)


def has_xml_extensions(path: Path) -> bool:
    """Return whether an XML file has markup that osmium ignores or rejects.

    Raises `InputError` if the first such markup says that the file is partial or a change file.
    """
    overlap = b""
    with _open_decompressed(path) as stream:
        while block := stream.read(_SCAN_BYTES):
            if match := _XML_EXTENSIONS.search(text := overlap + block):
                if match[0] in (b"<osmChange", b"<action"):
                    raise build_history_error(path)
                if match[0] == b"<remark":
                    remark = text[match.end() + 1 :].partition(b"<")[0]
                    _check_remark(path, remark.decode(errors="replace"))
                return True
            overlap = block[-1024:]
    return False


def read_overpass_date(path: Path) -> str | None:
    """Return the timestamp in the `meta` element of an Overpass XML response."""
    with _open_decompressed(path) as stream:
        match = re.search(rb"<meta osm_base=.([0-9-]{10})", stream.read(_HEADER_BYTES))
    return match[1].decode() if match else None


def normalize_file(path: Path, file_format: str, output_path: Path, metadata: FileMetadata) -> None:
    """Write the current version of each element of `path` to `output_path`, as OPL.

    Adds the deleted elements, and the date of a JSON file, to `metadata`.
    """
    size = path.stat().st_size * (1 if file_format in ("osm", "json") else _COMPRESSION_RATIO)
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is an Overpass response or an editor's file of about {size >> 20} MB as text, "
            f"and the limit for those is {MAX_BYTES >> 20} MB. Use a smaller area, or a plain extract."
        )
    read_elements = {"pbf": _read_pbf, "json": _read_json}.get(file_format, _read_xml)
    latest: dict[str, dict[int, Element]] = {element_type: {} for element_type in _TYPES}
    for element in read_elements(path, metadata):
        _keep_latest(latest[element["type"]], element)
    for element_type, elements in latest.items():
        for number in [number for number in elements if elements[number].get("deleted")]:
            if name := elements.pop(number).get("tags", {}).get("name"):
                metadata.deleted.append(f"{element_type}/{number} ({name})")
    with output_path.open("w", encoding="ascii") as file:
        file.writelines(_format_lines(latest["node"], latest["way"], latest["relation"].values()))


def build_history_error(path: Path) -> InputError:
    return InputError(
        f"{path} is a history or change file, not an extract. "
        "Make an extract with `osmium time-filter` or `osmium apply-changes`."
    )


def _keep_latest(elements: dict[int, Element], element: Element) -> None:
    """Keep the higher version. Overpass may repeat an element with no version, tags or geometry."""
    previous = elements.get(element["id"], {})
    version, previous_version = element.get("version"), previous.get("version")
    if not version or not previous_version or version == previous_version:
        elements[element["id"]] = previous | element
    elif version > previous_version:
        elements[element["id"]] = element


def _format_lines(
    nodes: dict[int, Element],
    ways: dict[int, Element],
    relations: Iterable[Element],
) -> Iterator[str]:
    for node in nodes.values():
        if node.get("tags"):
            yield _format_line("n", node, _format_location(node, " "))
    for relation in relations:
        members = [member for member in relation.get("members", ()) if member["type"] == "way"]
        for member in members:
            if member.get("geometry"):
                ways.setdefault(member["ref"], {"id": member["ref"]})
                ways[member["ref"]].setdefault("geometry", member["geometry"])
        is_complete = members and all(member["ref"] in ways for member in members)
        if not is_complete and (square := _build_centre_square(relation)):
            way_id = _SYNTHETIC_WAY_ID - len(ways)
            ways[way_id] = {"id": way_id, "geometry": square}
            members = [{"ref": way_id, "role": "outer"}]
        references = (
            f"w{int(item['ref'])}@{escape_text(item.get('role', ''))}" for item in members
        )
        yield _format_line("r", relation, "M" + ",".join(references))
    for way in ways.values():
        points = way.get("geometry") or [nodes.get(number) for number in way.get("nodes", ())]
        numbers = way.get("nodes", ())
        if (not points or not all(points)) and (square := _build_centre_square(way)):
            points, numbers = square, ()
        # Node ids connect streets. An id of 0 is unknown.
        numbers = numbers if len(numbers) == len(points) else [0] * len(points)
        vertices = (f"n{int(n)}{_format_location(p)}" for n, p in zip(numbers, points, strict=True))
        yield _format_line("w", way, "N" + ",".join(vertices))


def _format_line(type_letter: str, element: Element, body: str) -> str:
    tags = element.get("tags", {}).items()
    text = ",".join(f"{escape_text(key)}={escape_text(str(value))}" for key, value in tags)
    timestamp = match[0] if (match := _TIMESTAMP.match(element.get("timestamp", ""))) else ""
    return f"{type_letter}{int(element['id'])} t{timestamp} T{text} {body}\n"


def _format_location(point: Element | None, separator: str = "") -> str:
    """Return OPL's `x` and `y` fields, or nothing if `point` has no valid location."""
    if not point or point.get("lon") is None or point.get("lat") is None:
        return ""
    lon, lat = float(point["lon"]), float(point["lat"])
    return f"x{lon:.7f}{separator}y{lat:.7f}" if abs(lon) <= 180 and abs(lat) <= 90 else ""


def _build_centre_square(element: Element) -> list[Element]:
    if element.get("tags", {}).get("boundary") == "administrative":
        return []  # A region needs its real outline.
    if centre := element.get("center"):
        lon, lat = float(centre["lon"]), float(centre["lat"])
    elif bounds := element.get("bounds"):
        lon, lat = (
            (float(bounds[f"min{axis}"]) + float(bounds[f"max{axis}"])) / 2
            for axis in ("lon", "lat")
        )
    else:
        return []
    return [
        {"lon": round(lon, 7) + x * _CENTRE_DEGREES, "lat": round(lat, 7) + y * _CENTRE_DEGREES}
        for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
    ]


def _read_json(path: Path, metadata: FileMetadata) -> Iterator[Element]:
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or "elements" not in document:
        raise InputError(
            f"{path} is not an Overpass response: it has no `elements`. "
            "In Overpass Turbo, export the raw OSM data, not GeoJSON."
        )
    _check_remark(path, document.get("remark", ""))
    metadata.date = document.get("osm3s", {}).get("timestamp_osm_base")
    for element in document["elements"]:
        if element["type"] in _TYPES:
            yield element | {"deleted": element.get("visible") is False}


def _read_xml(path: Path, metadata: FileMetadata) -> Iterator[Element]:
    with _open_decompressed(path) as stream:
        events = ElementTree.iterparse(stream, ("start", "end"))
        _, root = next(events)
        for event, xml in events:
            if event == "start":
                continue
            if xml.tag in _TYPES:
                yield _parse_xml_element(xml)
                root.clear()
            elif xml.tag == "remark":
                _check_remark(path, xml.text or "")


def _parse_xml_element(xml: ElementTree.Element) -> Element:
    def parse_geometry(parent: ElementTree.Element) -> list[dict[str, str] | None]:
        points = [child.attrib if "lat" in child.attrib else None for child in parent.iter("nd")]
        return points if any(points) else []

    element: Element = {key: xml.get(key) for key in ("lon", "lat", "timestamp")} | {
        "type": xml.tag,
        "version": int(xml.get("version", 0)),
        "deleted": xml.get("action") == "delete" or xml.get("visible") == "false",
    }
    if len(xml):
        element |= {child.tag: child.attrib for child in xml if child.tag in ("center", "bounds")}
        element["tags"] = {tag.attrib["k"]: tag.attrib["v"] for tag in xml.iter("tag")}
        element["members"] = [
            member.attrib | {"ref": int(member.attrib["ref"]), "geometry": parse_geometry(member)}
            for member in xml.iter("member")
        ]
    if xml.tag == "way":
        element["nodes"] = [int(node.get("ref", 0)) for node in xml.iter("nd")]
        element["geometry"] = parse_geometry(xml)
    return {key: value for key, value in element.items() if value} | {"id": int(xml.attrib["id"])}


def _read_pbf(path: Path, metadata: FileMetadata) -> Iterator[Element]:
    for entity in osmium.FileProcessor(
        osmium.io.File(str(path.absolute()), "pbf"), osmium.osm.OBJECT
    ):
        assert not isinstance(entity, osmium.osm.Changeset)
        element: Element = {"id": entity.id, "version": entity.version, "tags": dict(entity.tags)}
        if isinstance(entity, osmium.osm.Node) and entity.location.valid():
            yield element | {"type": "node", "lon": entity.lon, "lat": entity.lat}
        elif isinstance(entity, osmium.osm.Way):
            yield element | {"type": "way", "nodes": [node.ref for node in entity.nodes]}
        elif isinstance(entity, osmium.osm.Relation):
            members = [
                {"type": "way", "ref": member.ref, "role": member.role}
                for member in entity.members
                if member.type == "w"
            ]
            yield element | {"type": "relation", "members": members}


def _check_remark(path: Path, remark: str) -> None:
    if "error" in remark.lower():
        raise InputError(
            f"{path} is a partial Overpass response: {remark.strip()[:200]!r}. "
            "Run the query again with a higher `timeout` or `maxsize`, or on a smaller area."
        )


def _open_decompressed(path: Path) -> BufferedIOBase:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return gzip.open(path)
    return bz2.open(path) if suffix == ".bz2" else path.open("rb")
