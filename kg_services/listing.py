"""What a store holds, without opening a graph."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from kg_core.tabular import RecordList
from kg_services.store import Store
from kg_store.rdf.namespaces import build_graph_iri


@dataclass(frozen=True)
class CitySummary:
    """A city's newest build. `dates` lists all its builds, and `models` those that are current."""

    city: str
    name: str
    pois: int
    sites: int
    brands: int
    regions: int
    business_areas: int
    dates: list[str]
    models: list[str]
    added: list[str]
    graph: str
    credit: str


def cities(store: Store) -> RecordList[CitySummary]:
    """Every city in the store, by id."""
    summaries = [
        CitySummary(
            city=city,
            name=entry.name,
            **{
                kind: entry.newest.counts[kind]
                for kind in ("pois", "sites", "brands", "regions", "business_areas")
            },
            dates=[build.date for build in entry.builds],
            models=sorted(
                key for key, model in entry.models.items() if model.graph == entry.newest.digest
            ),
            added=list(entry.additions),
            graph=build_graph_iri(city),
            credit=entry.newest.credit,
        )
        for city, entry in sorted(store.get_snapshot().manifest.cities.items())
    ]
    return RecordList(CitySummary, summaries)


def build_report(store: Store, city: str, as_of: date | None = None) -> dict[str, Any]:
    """The report that was stored with a city's build."""
    snapshot = store.get_snapshot()
    return snapshot.read_report(snapshot.get_build(snapshot.find_city(city), as_of))
