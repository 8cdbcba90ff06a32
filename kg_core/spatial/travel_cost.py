"""The cost of a trip: in a straight line, on foot or by car."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray
from kg_core.city import City
from kg_core.spatial.planar_projection import PlanarProjection
from kg_core.spatial.street_network import CostUnit, StreetNetwork
from kg_core.spatial.travel_mode import TravelMode

STRAIGHT_LINE_KMH = {"walk": 4.8, "drive": 30.0}
"""The speed that converts minutes to metres in a city without streets."""

# A sparse matrix cannot tell a cost of 0 from a missing one.
_MIN_COST = 1e-9


@dataclass(frozen=True)
class TravelCost:
    """Costs in `unit` along `network`, or in a straight line if that is None."""

    mode: TravelMode = "radius"
    unit: CostUnit = "metres"
    network: StreetNetwork | None = None

    @classmethod
    def from_city(cls, city: City, mode: TravelMode, unit: CostUnit) -> "TravelCost":
        return cls(mode, unit, None if mode == "radius" else city.get_street_network(mode))

    @property
    def metres_per_unit(self) -> float:
        """The straight-line distance that costs 1."""
        return 1.0 if self.unit == "metres" else STRAIGHT_LINE_KMH[self.mode] * 1000 / 60

    def describe_trips(self) -> str:
        """Return a phrase that follows "measured"."""
        if self.network:
            pace = ", at the speed limit" if (self.mode, self.unit) == ("drive", "minutes") else ""
            return f"along streets {'on foot' if self.mode == 'walk' else 'by car'}{pace}"
        speed = f" at {STRAIGHT_LINE_KMH[self.mode]:g} km/h" if self.unit == "minutes" else ""
        return f"in a straight line{speed}"

    def compute_matrix(
        self, origins: FloatArray, destinations: FloatArray, limit: float
    ) -> sparse.csr_array:
        """Return the `(origin_count, destination_count)` costs that are at most `limit`.

        Points are `(n, 2)` longitudes and latitudes.
        """
        shape = len(origins), len(destinations)
        if 0 in shape:
            return sparse.csr_array(shape)
        if self.network:
            return _compute_street_matrix(self.network, self.unit, origins, destinations, limit)
        projection = PlanarProjection(origins)
        origin_tree, destination_tree = (
            KDTree(projection.to_metres(points) / self.metres_per_unit, balanced_tree=False)
            for points in (origins, destinations)
        )
        pairs = origin_tree.sparse_distance_matrix(destination_tree, limit, output_type="ndarray")
        coordinates = pairs["i"].astype(np.int32), pairs["j"].astype(np.int32)
        costs = sparse.coo_array((pairs["v"].clip(_MIN_COST), coordinates), shape=shape)
        # The pairs are distinct, and two conversions sort them in linear time.
        costs.has_canonical_format = True
        return costs.tocsc().tocsr()


def _compute_street_matrix(
    network: StreetNetwork,
    unit: CostUnit,
    origins: FloatArray,
    destinations: FloatArray,
    limit: float,
) -> sparse.csr_array:
    """Search from whichever side has fewer points."""
    is_inbound = len(destinations) < len(origins)
    sources, targets = map(
        network.snap_trip_ends, (destinations, origins) if is_inbound else (origins, destinations)
    )
    graph, blocks = network.get_graph(unit, is_inbound), []
    for rows, node_costs in graph.search_nodes(sources, limit):
        costs = graph.compute_position_costs(sources.select_rows(rows), node_costs, targets)
        blocks.append(sparse.csr_array(np.where(costs <= limit, costs.clip(_MIN_COST), 0)))
    matrix = sparse.vstack(blocks, format="csr")
    return matrix.T.tocsr() if is_inbound else matrix
