"""Keeping a city's derived graphs in step with its builds."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from kg_core.errors import StoreError
from kg_store.derived_files import write_derived_graph
from kg_store.manifest import CityEntry
from kg_store.snapshot import Snapshot
from kg_store.transaction import Transaction

if TYPE_CHECKING:
    from kg_store.rdf.derived_graphs import ChangeRecord

log = logging.getLogger("sitekg")


def synchronize_derived_graphs(transaction: Transaction, city: str) -> None:
    """Drop the recommendations for another graph, and derive the changes between the builds."""
    entry = transaction.manifest.cities[city]
    history = " ".join(f"{build.date}:{build.public_build.digest}" for build in entry.builds)
    entry.derived = {
        key: graph
        for key, graph in entry.derived.items()
        if graph.source in (entry.newest.digest, history)
    }
    if len(entry.builds) > 1 and "changes" not in entry.derived:
        from kg_store.rdf.derived_graphs import serialize_changes

        try:
            quads = serialize_changes(city, _iter_change_records(transaction.previous, city, entry))
            entry.derived["changes"] = write_derived_graph(transaction, "changes", history, quads)
        except StoreError as error:
            log.warning("The graph lacks the openings and closures of %s: %s", city, error)


def _iter_change_records(
    snapshot: Snapshot, city: str, entry: CityEntry
) -> Iterator["ChangeRecord"]:
    import shapely

    from kg_core.spatial.spatial_join import locate_points
    from kg_services.analyses.changes import compute_changes
    from kg_store.rdf.derived_graphs import ChangeRecord

    builds = [build.public_build for build in entry.builds]
    newest = snapshot.read_build(city, builds[-1])
    brand_ids = dict(newest.brands.select("name", "id").iter_rows())
    for earlier, later in pairwise(builds):
        changes = compute_changes(
            snapshot.read_build(city, earlier), snapshot.read_build(city, later)
        )
        if not changes:
            continue
        # An earlier build's region ids may mean other regions now.
        points = shapely.points([(change.lon, change.lat) for change in changes])
        for change, region_id in zip(
            changes, locate_points(points, newest.regions, newest.geometry.outlines), strict=True
        ):
            yield ChangeRecord(
                change.change == "opened",
                change.poi,
                change.brand,
                brand_ids.get(change.brand),
                region_id,
                change.lon,
                change.lat,
                earlier.date,
                later.date,
            )
