"""Street layouts for tests, on the equator, with coordinates in metres."""

from itertools import pairwise

import numpy as np

from kg_build.build_report import BuildReport
from kg_build.sources.osm.source import OsmSource
from kg_core.spatial.street_network import StreetNetwork
from kg_core.spatial.travel_cost import TravelCost
from tests.support.extracts import OsmBuilder

METRES_PER_DEGREE = np.array([111_319.49, 110_574.28])


def to_degrees(*points):
    return np.array(points, float) / METRES_PER_DEGREE


class StreetBuilder(OsmBuilder):
    """Ways that have a point in common share its node."""

    def __init__(self):
        super().__init__()
        self._junctions = {}

    def add_junction(self, point, **tags):
        if point not in self._junctions:
            self._junctions[point] = self.add_node(*to_degrees(point)[0], **tags)
        return self._junctions[point]

    def add_street(self, *points, highway="residential", **tags):
        children = "".join(f'<nd ref="{self.add_junction(point)}"/>' for point in points)
        self._add_element("way", None, "", children, {"highway": highway} | tags)
        return self

    def add_grid(self, xs, ys):
        for x in xs:
            self.add_street(*((x, y) for y in ys))
        for y in ys:
            for pair in pairwise(xs):
                self.add_street(*((x, y) for x in pair))
        return self

    def add_shop(self, name, point, **tags):
        return self.add_node(*to_degrees(point)[0], name=name, **(tags or {"shop": "books"}))


def read_streets(path):
    source = OsmSource(path)
    source.read_pois(BuildReport())
    return source.read_streets()


def build_travel_cost(builder, directory, mode, unit="minutes"):
    builder.add_shop("Shop", (0, 0))
    network = StreetNetwork.from_streets(read_streets(builder.write(directory)), mode)
    return TravelCost(mode, unit, network)
