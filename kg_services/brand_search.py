"""Brand lookup across all cities, reading only their brand tables."""

from contextlib import suppress
from dataclasses import dataclass

from kg_core.errors import StoreError
from kg_core.names import NameIndex
from kg_store.snapshot import Snapshot


@dataclass(frozen=True)
class StoredBrand:
    name: str
    category: str
    wikidata: str | None
    aliases: list[str]


def find_stored_brand(snapshot: Snapshot, name: str) -> StoredBrand | None:
    """Return the brand `name` from any city's newest build, preferring one with a Wikidata item."""
    if len(snapshot.manifest.cities) < 2:
        return None
    brands, name_index = snapshot.get_or_compute(
        snapshot.name or "", StoredBrand, lambda: _index_brands(snapshot)
    )
    row = name_index.get(name)
    return None if row is None else brands[row]


def _index_brands(snapshot: Snapshot) -> tuple[list[StoredBrand], NameIndex]:
    brands: list[StoredBrand] = []
    for city in sorted(snapshot.manifest.cities):
        with suppress(StoreError):  # A damaged city must not block requests about the others.
            table = snapshot.read_table(city, snapshot.get_build(city), "brands").sort("id")
            rows = table.select("name", "category", "wikidata", "aliases").iter_rows()
            brands += (StoredBrand(*row) for row in rows)
    brands.sort(key=lambda brand: brand.wikidata is None)
    aliases = {row: brand.aliases for row, brand in enumerate(brands)}
    return brands, NameIndex("brand", [brand.name for brand in brands], aliases)
