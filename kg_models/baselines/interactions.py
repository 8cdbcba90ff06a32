"""A baseline's input: brand-region interactions, and the paper's categorical fields."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from kg_core.array_types import BoolArray, IntArray
from kg_core.city import City
from kg_core.schemas import compute_group_modes, get_row_indices


@dataclass(frozen=True, eq=False)
class Interactions:
    """`brand_regions` holds the rows of the `interactions` export, as (brands, regions) sites.

    `brand_fields` is (brands, 3): the narrow, medium and broad category. `region_areas` is each
    region's business area or else its district, counted from 1, with 0 for none.
    """

    city: City
    brand_regions: sparse.csr_array
    brand_fields: IntArray
    region_areas: IntArray

    @classmethod
    def from_city(cls, city: City) -> "Interactions":
        parents = get_row_indices(city.categories["parent"], city.categories).to_numpy()
        narrow = get_row_indices(city.brands["category"], city.categories).to_numpy()
        modal_areas = compute_group_modes(city.pois, "region", "area").rename({"region": "id"})
        areas = city.regions.join(modal_areas, on="id", how="left", maintain_order="left").select(
            pl.coalesce("district", "area").rank("dense").fill_null(0)
        )
        return cls(
            city,
            city.market.brand_regions,
            np.column_stack([narrow, parents[narrow], parents[parents[narrow]]]),
            areas.to_series().to_numpy().astype(np.int64),
        )

    @property
    def brand_count(self) -> int:
        return int(self.brand_regions.shape[0])

    @property
    def region_count(self) -> int:
        return int(self.brand_regions.shape[1])

    @cached_property
    def _presence_bits(self) -> NDArray[np.uint8]:
        pairs = self.brand_regions.tocoo()
        bits = np.zeros((self.brand_count, self.region_count // 8 + 1), np.uint8)
        np.bitwise_or.at(bits, (pairs.row, pairs.col >> 3), (1 << (pairs.col & 7)).astype(np.uint8))
        return bits

    def has_sites(self, brands: IntArray, regions: IntArray) -> BoolArray:
        """Return whether each of (n,) brands has a site in each of its (n or 1, k) regions."""
        bits = self._presence_bits
        selected_bytes = (
            bits[:, regions[0] >> 3][brands]
            if len(regions) == 1
            else bits[brands[:, None], regions >> 3]
        )
        return np.asarray(selected_bytes & (1 << (regions & 7)).astype(np.uint8) != 0)
