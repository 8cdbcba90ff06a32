"""A city's POIs as arrays of row indices into its tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.city import City
from kg_core.schemas import get_row_indices


@dataclass(frozen=True, eq=False)
class Market:
    """One entry for each POI that lies in a region. `brand` is -1 for an unbranded one."""

    rows: IntArray
    brand: IntArray
    region: IntArray
    category: IntArray
    brand_count: int
    region_count: int

    @classmethod
    def of(cls, city: City, brand_count: int | None = None) -> "Market":
        """Build the market of `city`. `brand_count` may exceed its number of brands."""
        region = get_row_indices(city.pois["region"], city.regions).to_numpy()
        rows = np.flatnonzero(region >= 0)
        return cls(
            rows,
            get_row_indices(city.pois["brand"], city.brands).to_numpy()[rows],
            region[rows],
            get_row_indices(city.pois["category"], city.categories).to_numpy()[rows],
            brand_count or city.brands.height,
            city.regions.height,
        )

    def select_pois(self, mask: BoolArray) -> "Market":
        columns = (self.rows, self.brand, self.region, self.category)
        rows, brand, region, category = (column[mask] for column in columns)
        return Market(rows, brand, region, category, self.brand_count, self.region_count)

    @cached_property
    def is_site(self) -> BoolArray:
        return self.brand >= 0

    @cached_property
    def brand_sizes(self) -> IntArray:
        """(brands,) site counts."""
        return np.bincount(self.brand[self.is_site], minlength=self.brand_count)

    @cached_property
    def region_sites(self) -> IntArray:
        """(regions,) site counts."""
        return np.bincount(self.region[self.is_site], minlength=self.region_count)

    @cached_property
    def brand_regions(self) -> sparse.csr_array:
        """(brands, regions) site counts."""
        sites = self.is_site
        return build_count_matrix(
            self.brand[sites], self.region[sites], self.brand_count, self.region_count
        )

    def get_region_pois(self, region: int) -> IntArray:
        """Return the indices of the POIs in `region`, in source order."""
        starts = self._region_pois.indptr
        return self._region_pois.indices[starts[region] : starts[region + 1]]

    def get_region_brands(self, region: int) -> IntArray:
        """Return the sorted rows of the brands that have a site in `region`."""
        starts = self._region_brands.indptr
        return self._region_brands.indices[starts[region] : starts[region + 1]]

    @cached_property
    def _region_pois(self) -> sparse.csr_array:
        poi_count = len(self.rows)
        return build_count_matrix(self.region, np.arange(poi_count), self.region_count, poi_count)

    @cached_property
    def _region_brands(self) -> sparse.csr_array:
        return self.brand_regions.T.tocsr()

    def group_sites_by_brand(self) -> list[IntArray]:
        """Return the indices of each brand's sites, in source order."""
        sites = np.flatnonzero(self.is_site)
        ordered = sites[np.argsort(self.brand[sites], kind="stable")]
        return np.split(ordered, np.cumsum(self.brand_sizes))[:-1]


def build_count_matrix(
    rows: IntArray, columns: IntArray, height: int, width: int, weights: FloatArray | None = None
) -> sparse.csr_array:
    """Return the count of each (row, column), or the sum of its `weights`."""
    values = np.ones(len(rows)) if weights is None else weights
    coordinates = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((values.astype(np.float32), coordinates), shape=(height, width))


def get_region_measures(city: City) -> dict[str, FloatArray]:
    """Return each measure by name, as (regions,) values with NaN for a missing one."""
    measures = {}
    for (name,), rows in city.measures.sort("name").group_by("name", maintain_order=True):
        measures[str(name)] = np.full(city.regions.height, np.nan)
        measures[str(name)][get_row_indices(rows["region"], city.regions)] = rows["value"]
    return measures
