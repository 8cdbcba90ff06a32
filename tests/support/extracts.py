"""Small OSM and Overture files for tests, and builds of them."""

import json
from xml.sax.saxutils import quoteattr

import polars as pl
import shapely

import sitekg
from kg_build.build_report import BuildReport
from kg_build.options import BuildOptions
from kg_build.pipeline import build_city

CHICAGO = (-87.63, 41.88)
SYDNEY = (151.2, -33.87)
TOKYO = (139.7, 35.69)


class OsmBuilder:
    """Coordinates are offsets from `origin`. A tag's key has `__` for `:`."""

    def __init__(self, origin=(0, 0)):
        self.origin = origin
        self.parts = {"node": [], "way": [], "relation": []}

    def _add_element(self, kind, number, attributes, children, tags):
        number = number or 1000 + len(self.parts[kind])
        tagged = "".join(
            f"<tag k={quoteattr(k.replace('__', ':'))} v={quoteattr(v)}/>" for k, v in tags.items()
        )
        self.parts[kind].append(f'<{kind} id="{number}" {attributes}>{children}{tagged}</{kind}>')
        return number

    def add_node(self, x, y, number=None, **tags):
        return self._add_element(
            "node",
            number,
            f'lon="{self.origin[0] + x:.7f}" lat="{self.origin[1] + y:.7f}"',
            "",
            tags,
        )

    def add_shops(self, *names, **tags):
        """Add one node per name, about 200 m apart."""
        for name in names:
            self.add_node(0.002 * len(self.parts["node"]), 0, **{"name": name} | tags)

    def add_way(self, points, number=None, closed=True, **tags):
        nodes = [self.add_node(*point) for point in points]
        children = "".join(f'<nd ref="{node}"/>' for node in nodes + nodes[: int(closed)])
        return self._add_element("way", number, "", children, tags)

    def add_relation(self, outer, inner=(), number=None, **tags):
        members = [(way, "outer") for way in outer] + [(way, "inner") for way in inner]
        children = "".join(
            f'<member type="way" ref="{way}" role="{role}"/>' for way, role in members
        )
        return self._add_element("relation", number, "", children, tags)

    def format_xml(self, order=("node", "way", "relation")):
        return f'<osm version="0.6">{"".join("".join(self.parts[kind]) for kind in order)}</osm>'

    def write(self, directory):
        path = directory / "extract.osm"
        path.write_text(self.format_xml())
        return path


def make_place(name, x=0, y=0, category="bookstore", **columns):
    """Return an Overture record, with the fields of the published files, offset from `CHICAGO`."""
    source = {"dataset": "meta", "license": "CDLA-Permissive-2.0", "update_time": "2026-08-10T00Z"}
    return {
        "geometry": shapely.Point(CHICAGO[0] + x, CHICAGO[1] + y).wkb,
        "names": {"primary": name},
        "taxonomy": {"primary": category, "hierarchy": ["shopping", category]},
        "confidence": 0.9,
        "operating_status": "open",
        "sources": [source],
    } | columns


def write_places(directory, *places):
    path = directory / "places.parquet"
    rows = [{"id": f"p{index}"} | place for index, place in enumerate(places)]
    pl.DataFrame(rows, infer_schema_length=None).write_parquet(path)
    return path


def make_square(x, y, side):
    return [(x, y), (x + side, y), (x + side, y + side), (x, y + side)]


def write_geojson(path, shapes):
    """`shapes` maps each feature's name to its ring, or to None."""
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": ring and shapely.Polygon(ring).__geo_interface__,
        }
        for name, ring in shapes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def build_town(store, osm, **options):
    """Return the stored city and its report. `osm` is an `OsmBuilder` or a path."""
    if isinstance(osm, OsmBuilder):
        osm = osm.write(store.path.parent)
    report = sitekg.build(store, "Town", osm, **{"offline": True} | options)
    return store.get_snapshot().read_city("town", options.get("as_of")), report


def build_in_memory(**options):
    """Return a city and its report, without a store."""
    report = BuildReport()
    return build_city("Town", BuildOptions(offline=True, **options), report), report


def get_issue_subjects(report, action):
    return " ".join(s for note in report.notes if note.action == action for s in note.subjects)


def get_brand_names(city):
    """Return the name of each POI's brand, or None, in source order."""
    names = dict(city.brands.select("id", "name").iter_rows())
    return [names.get(brand) for brand in city.pois["brand"]]
