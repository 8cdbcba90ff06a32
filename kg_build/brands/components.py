"""Connected components of a graph given as pairs of nodes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

Node = TypeVar("Node", bound=Hashable)


def find_components(edges: Iterable[tuple[Node, Node]]) -> list[list[Node]]:
    """Return the nodes of each component, in order of first appearance. Self-loops are allowed."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    indices: dict[Node, int] = {}
    endpoints = [indices.setdefault(node, len(indices)) for edge in edges for node in edge]
    if not indices:
        return []
    graph = sparse.coo_array(
        (np.ones(len(endpoints) // 2), (endpoints[::2], endpoints[1::2])), (len(indices),) * 2
    )
    components = defaultdict(list)
    for node, label in zip(indices, connected_components(graph, directed=False)[1], strict=True):
        components[label].append(node)
    return list(components.values())
