"""SHACL validation of a stored city."""

from datetime import date

from kg_core.tabular import RecordList
from kg_services.store import Store
from kg_store.graph_files import read_graph
from kg_store.rdf.shacl import Violation, find_violations


def validate(store: Store, city: str, as_of: date | None = None) -> RecordList[Violation]:
    """Return each violation of the SHACL shapes by the city's graph; none if it conforms.

    Raise `StoreError` if a file of the build is damaged.
    """
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    build = snapshot.get_build(city, as_of)
    snapshot.verify_build(build)
    graph_path = snapshot.get_graph_path(build)
    return RecordList(Violation, find_violations(city, read_graph(graph_path)))
