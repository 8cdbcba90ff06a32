"""Each brand's share of a category in each city (the paper's Table 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from kg_core.cancellation import raise_if_cancelled
from kg_core.names import NameIndex
from kg_core.tabular import RecordList
from kg_services.city_context import get_city_context
from kg_services.ranking.request import validate_top
from kg_services.store import Store

# With this as the denominator, Tokyo's shares are exactly those of the paper's Table 6.
DEFAULT_CATEGORIES = ("Food and Beverage",)


@dataclass(frozen=True)
class BrandShare:
    """`percent` is of all the city's sites in the chosen categories."""

    city: str
    brand: str
    sites: int
    percent: float


def brand_shares(
    store: Store, categories: Sequence[str] = DEFAULT_CATEGORIES, top: int = 8
) -> RecordList[BrandShare]:
    """Return each city's `top` brands by site count in `categories`, which may be of any level."""
    validate_top(top)
    snapshot, shares = store.get_snapshot(), RecordList(BrandShare)
    for city in sorted(snapshot.manifest.cities):
        raise_if_cancelled()
        tables = get_city_context(snapshot, city).city
        labels = NameIndex("category", tables.categories["name"].to_list())
        category_ids = {tables.categories["id"][labels.find_index(label)] for label in categories}
        for _ in range(2):  # Descend from broad to medium to narrow categories.
            category_ids |= set(
                tables.categories.filter(pl.col("parent").is_in(category_ids))["id"]
            )
        sites = (
            tables.pois.drop_nulls("region")
            .filter(pl.col("category").is_in(category_ids))
            .join(tables.brands, left_on="brand", right_on="id", suffix="_of_brand")
        )
        counts = (
            sites.group_by(brand="name_of_brand")
            .len()
            .sort("len", "brand", descending=[True, False])
        )
        shares.extend(
            BrandShare(city, name, site_count, round(100 * site_count / sites.height, 2))
            for name, site_count in counts.head(top).iter_rows()
        )
    return shares
