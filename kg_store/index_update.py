"""Bringing the index in line with a new manifest, reusing the previous index where that pays."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from kg_core.errors import StoreError
from kg_store.derived_files import read_derived_graph
from kg_store.graph_files import read_graph
from kg_store.layout import allocate_directory
from kg_store.manifest import DerivedGraph, Manifest
from kg_store.oxigraph_index import write_index
from kg_store.rdf.namespaces import build_derived_graph_iri, build_graph_iri
from kg_store.snapshot import Snapshot

# Deleting a triple from Oxigraph costs about this many times what loading one does.
_DELETE_COST = 4

MAX_EAGER_POIS = 20_000
"""A new index of more POIs waits for the first query, since only SPARQL needs it and it takes
as long as the rest of a build."""

log = logging.getLogger("sitekg")


def update_index(previous: Snapshot, manifest: Manifest, rebuild: bool) -> None:
    """Set `manifest.index` to an index of each city's newest build, or to None if it is deferred.

    `rebuild` writes a new index now, whatever its size.
    """
    if rebuild:
        manifest.index = None
    targets = {city: entry.newest for city, entry in manifest.cities.items()}
    indexed = {
        city: entry.newest
        for city, entry in previous.manifest.cities.items()
        if city not in previous.list_unindexed_cities()
    }
    common = targets.keys() & indexed.keys()
    unchanged = {city for city in common if targets[city].digest == indexed[city].digest}
    old_derived, new_derived = map(_group_derived_graphs, (previous.manifest, manifest))
    has_changes = not (unchanged == targets.keys() == indexed.keys()) or old_derived != new_derived
    if manifest.index and not has_changes and previous.get_index_directory():
        manifest.unindexed_cities = []
        return

    amended: dict[str, tuple[Path, Path]] = {}
    for city in common - unchanged:
        # With the same public build, the graphs differ only in user data.
        if targets[city].public_build.digest == indexed[city].public_build.digest:
            try:
                paths = map(previous.get_graph_path, (indexed[city], targets[city]))
                amended[city] = next(paths), next(paths)
            except StoreError:
                continue
    reused = unchanged | amended.keys()
    dropped = indexed.keys() - reused
    dropped_size, reused_size = (
        sum(indexed[city].counts["pois"] for city in cities) for cities in (dropped, reused)
    )
    # Oxigraph keeps the strings of deleted triples, so only a new index is rid of removed user data.
    directories = manifest.list_directories()
    removes_user_data = any(
        not directories.issuperset(indexed[city].applied) for city in indexed.keys() - unchanged
    )
    base_directory = None
    if manifest.index and not removes_user_data and dropped_size * _DELETE_COST <= reused_size:
        base_directory = previous.get_index_directory(thorough=True)
    if not base_directory:
        reused, dropped, amended, old_derived = set(), set(), {}, {}

    manifest.index, manifest.unindexed_cities = None, []
    poi_count = sum(build.counts["pois"] for build in targets.values())
    if not (base_directory or rebuild) and poi_count > MAX_EAGER_POIS:
        return
    manifest.index = allocate_directory(previous.root, "indexes")
    dropped_graphs = [
        *map(build_graph_iri, dropped),
        *(name for name, graphs in old_derived.items() if graphs != new_derived.get(name)),
    ]
    derived_quads = (
        read_derived_graph(previous.root, graph)
        for name, graphs in new_derived.items()
        if graphs != old_derived.get(name)
        for graph in graphs
    )
    quads = chain(_iter_quads(previous, manifest, sorted(targets.keys() - reused)), derived_quads)
    write_index(
        previous.root / manifest.index, quads, base_directory, dropped_graphs, amended.values()
    )


def _group_derived_graphs(manifest: Manifest) -> dict[str, list[DerivedGraph]]:
    """Return the files of each derived named graph, by its IRI."""
    return {
        build_derived_graph_iri(city, kind): graphs
        for city, entry in manifest.cities.items()
        for kind, graphs in entry.group_derived_graphs().items()
    }


def _iter_quads(previous: Snapshot, manifest: Manifest, cities: Iterable[str]) -> Iterator[bytes]:
    """Yield each city's N-Quads. A damaged file is replaced by another copy, if there is one."""
    for city in cities:
        build = manifest.cities[city].newest
        try:
            yield from read_graph(previous.get_graph_path(build))
        except StoreError as error:
            from kg_store.rdf.serializer import serialize_city

            try:
                yield from serialize_city(previous.read_build(city, build))
            except StoreError:
                log.warning("%s Until then, SPARQL cannot answer for %s.", error, city)
                manifest.unindexed_cities.append(city)
