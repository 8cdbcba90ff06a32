"""A city's datasets by name: listing them, and removing one."""

from dataclasses import dataclass

from kg_core.errors import NotFoundError
from kg_core.progress import track_step
from kg_services.store import Store
from kg_store.manifest import DatasetKind


@dataclass(frozen=True)
class DatasetEntry:
    """`measures` is empty for a store list."""

    name: str
    kind: DatasetKind
    rows: int
    measures: list[str]


def list_datasets(store: Store, city: str) -> list[DatasetEntry]:
    """Return the city's datasets, in the order in which they apply."""
    snapshot = store.get_snapshot()
    datasets = snapshot.manifest.cities[snapshot.find_city(city)].additions
    return [
        DatasetEntry(
            name,
            dataset.kind,
            dataset.row_count,
            [] if dataset.kind == "stores" else dataset.subjects,
        )
        for name, dataset in datasets.items()
    ]


def remove_dataset(store: Store, city: str, name: str) -> None:
    """Remove the dataset `name`. Unlike `Store.remove_addition`, it never reads `name` as a path."""
    with track_step("Removing the dataset"), store.open_transaction() as transaction:
        city = transaction.previous.find_city(city, exact=True)
        if transaction.manifest.cities[city].additions.pop(name, None) is None:
            raise NotFoundError(f"{city} has no dataset named {name[:200]!r}.")
