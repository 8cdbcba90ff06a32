"""A city as typed tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from kg_core.schemas import LINKS, OWN_STORES, SCHEMAS

if TYPE_CHECKING:
    from kg_core.market import Market
    from kg_core.spatial.city_geometry import CityGeometry
    from kg_core.spatial.street_network import StreetMode, StreetNetwork

SideTable = pl.DataFrame | Callable[[], pl.DataFrame] | None
"""A table that is not part of the graph, or a function that reads it."""


@dataclass(frozen=True, eq=False)
class City:
    """One city. Tables refer to each other by `id`, and rows are in the order of `build_table`.

    The four tables of links are symmetric relations, with each pair in both directions.
    """

    id: str
    name: str
    pois: pl.DataFrame
    brands: pl.DataFrame
    regions: pl.DataFrame
    areas: pl.DataFrame
    categories: pl.DataFrame
    sources: pl.DataFrame
    measures: pl.DataFrame
    near_by: pl.DataFrame
    similar: pl.DataFrame
    competitive: pl.DataFrame
    related: pl.DataFrame
    own_stores: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=OWN_STORES))
    streets: SideTable = None
    basemap: SideTable = None
    addresses: SideTable = None
    _street_networks: "dict[str, StreetNetwork | None]" = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def market(self) -> "Market":
        """The POIs that lie in a region, as arrays of row indices."""
        from kg_core.market import Market

        return Market.of(self)

    @cached_property
    def geometry(self) -> "CityGeometry":
        """The parsed and projected outlines and POIs."""
        from kg_core.spatial.city_geometry import CityGeometry

        return CityGeometry(self, self.market)

    def read_side_table(self, name: str) -> pl.DataFrame | None:
        """Return `streets`, `basemap` or `addresses`, or None if the build lacks that table."""
        table: SideTable = getattr(self, name)
        return table() if callable(table) else table

    def read_streets(self) -> pl.DataFrame | None:
        return self.read_side_table("streets")

    def get_street_network(self, mode: "StreetMode") -> "StreetNetwork | None":
        """Return the streets that are open to `mode`, or None if there are none."""
        if mode not in self._street_networks and (streets := self.read_streets()) is not None:
            from kg_core.spatial.street_network import StreetNetwork

            self._street_networks[mode] = StreetNetwork.from_streets(streets, mode)
        return self._street_networks.get(mode)

    @property
    def credit(self) -> str:
        """The attribution to print with any output derived from this city."""
        return "; ".join(self.sources["credit"])

    def count_entities(self) -> dict[str, int]:
        """Return the count of each entity type, and of each relation's unordered pairs.

        POIs outside every region are context, and are not counted.
        """
        pois = self.pois.drop_nulls("region")
        return {
            "pois": pois.height,
            "sites": pois["brand"].count(),
            "brands": self.brands.height,
            "regions": self.regions.height,
            "business_areas": self.areas.height,
        } | {
            name: getattr(self, name).height // 2
            for name, schema in SCHEMAS.items()
            if schema is LINKS
        }
