"""The exact decomposition of NBFNet's logits by metapath, a path's sequence of edge types.

With its ReLU gates fixed, propagation is linear, so a state is a sum over paths. The readout is
linearised by its secant from the empty state, as in DeepLIFT's rescale rule (Shrikumar et al., 2017).
"""

from dataclasses import dataclass

import numpy as np

from kg_core.array_types import FloatArray
from kg_models.base import Arrays
from kg_models.link_prediction.bellman_ford import (
    MessageGraph,
    compute_hidden_inputs,
    compute_row_vectors,
    propagate_states,
)
from kg_models.link_prediction.city_graph import TARGET_ID

Metapath = tuple[int, ...]

_REVISIT_PENALTY = 1e-9


@dataclass(frozen=True, eq=False)
class PathAttribution:
    """The (tails,) logits are `degree_logits` plus all `contributions`.

    `path_weights` has, for each metapath and its prefixes, the (nodes,) summed weight of its paths.
    """

    graph: MessageGraph
    head: int
    degree_logits: FloatArray
    contributions: dict[Metapath, FloatArray]
    path_weights: dict[Metapath, FloatArray]

    def find_example_path(self, metapath: Metapath, tail: int) -> list[int] | None:
        """Return the nodes of a heavy path from the head to `tail`, or None if there is no path."""
        if not self.path_weights[metapath][tail]:
            return None
        gather, scatter = self.graph.gather, self.graph.scatter
        nodes = [tail]
        for length in range(len(metapath) - 1, -1, -1):
            rows = scatter.indices[scatter.indptr[nodes[0]] : scatter.indptr[nodes[0] + 1]]
            (row,) = rows[self.graph.row_types[rows] == metapath[length]]
            edges = slice(gather.indptr[row], gather.indptr[row + 1])
            senders = gather.indices[edges]
            weights = gather.data[edges] * self.path_weights[metapath[:length]][senders]
            weights[np.isin(senders, [self.head, *nodes])] *= _REVISIT_PENALTY
            nodes.insert(0, int(senders[weights.argmax()]))
        return nodes


def attribute_paths(
    graph: MessageGraph, weights: Arrays, head: int, tails: slice
) -> PathAttribution:
    """Decompose the logits of (`head`, hasSiteIn, ?) for the nodes `tails`."""
    heads, relations = np.array([head]), np.array([TARGET_ID])
    states = propagate_states(np, graph, weights, heads, relations)
    degree_inputs, path_inputs = (
        inputs[:, 0].astype(np.float64)
        for inputs in compute_hidden_inputs(np, graph, weights, states, heads, relations, tails)
    )
    hidden_changes = (degree_inputs + path_inputs).clip(min=0) - degree_inputs.clip(min=0)
    slopes = (_divide(hidden_changes, path_inputs) * weights["output"]) @ weights["paths"].T
    row_nodes = graph.scatter.tocsc().indices
    type_rows = {
        int(edge_type): np.flatnonzero(graph.row_types == edge_type)
        for edge_type in np.unique(graph.row_types)
    }
    adjacencies = {edge_type: graph.gather[rows] for edge_type, rows in type_rows.items()}
    contributions: dict[Metapath, FloatArray] = {}
    path_weights: dict[Metapath, FloatArray] = {(): 1.0 * (np.arange(len(states[0])) == head)}
    partial_states: dict[Metapath, FloatArray] = {(): states[0][:, 0]}
    for layer, layer_slopes in enumerate(np.split(slopes, len(states) - 1, axis=1)):
        state = states[layer + 1][:, 0]
        multipliers = layer_slopes * _divide(np.log1p(state[tails]), state[tails])
        row_vectors = compute_row_vectors(np, graph, weights, layer)
        previous_states, partial_states = partial_states, {}
        for prefix, previous_state in previous_states.items():
            row_weights = graph.gather @ path_weights[prefix]
            for edge_type, rows in type_rows.items():
                if not row_weights[rows].any():
                    continue
                metapath, nodes = (*prefix, edge_type), row_nodes[rows]
                path_weights[metapath] = np.zeros(len(state))
                path_weights[metapath][nodes] = row_weights[rows]
                messages = adjacencies[edge_type] @ previous_state
                messages *= row_vectors[rows]
                partial_states[metapath] = partial = np.zeros_like(state)
                partial[nodes] = (messages @ weights["layers"][layer]) * (state[nodes] > 0)
                if path_weights[metapath][tails].any():
                    contributions[metapath] = (partial[tails] * multipliers).sum(axis=1)
    degree_logits = degree_inputs.clip(min=0) @ weights["output"]
    return PathAttribution(graph, head, degree_logits, contributions, path_weights)


def _divide(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Return the quotient, or 0 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)
