"""The forward pass of NBFNet, on NumPy arrays for serving and on torch tensors for training.

A state starts at the query's head, and each layer moves it over one more edge:

    h⁰ = q at the head, and 0 elsewhere
    hˡ = ReLU(Σₜ (Âₜ hˡ⁻¹ ⊙ wˡₜ ⊙ exp(D Gˡₜ)) Wˡ)

Âₜ is the degree-normalised adjacency of edge type t. D has the receiving node's centred log degrees,
so G learns how much a path through a hub counts.

So hˡ sums over the paths of l edges from the head. An MLP scores a tail from log(1 + hˡ) of every
layer, and from the log degrees of the tail and the head. No weight belongs to an entity.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray

Array = Any
"""A NumPy array or a torch tensor. `xp` is its module."""

# Normalised edge weights are about 0.01, and log(1 + h) must resolve states of that size.
BOUNDARY_SCALE = 100.0


@dataclass(frozen=True, eq=False)
class MessageGraph:
    """Edge type 2r goes from head to tail of relation r, and 2r + 1 goes back.

    `gather` has a row for each (edge type, receiving node) pair that has an edge, in order of
    `row_types`. `scatter` sums those rows by node. `log_degrees` is (nodes, edge types).
    `row_degrees` is (rows, edge types²): a row's D, in the block of columns of its edge type.
    """

    gather: Array
    scatter: Array
    row_types: Array
    log_degrees: Array
    row_degrees: Array


def build_message_graph(
    triples: IntArray,
    counts: FloatArray | IntArray,
    node_count: int,
    relation_count: int,
    symmetric_relations: Collection[int] = (),
) -> MessageGraph:
    """Weigh each of (n, 3) `triples` by its count. A symmetric relation needs no inverse edges."""
    triples, counts = triples[counts > 0], counts[counts > 0]
    has_inverse = ~np.isin(triples[:, 1], list(symmetric_relations))
    inverses = triples[has_inverse]
    senders = np.concatenate([triples[:, 0], inverses[:, 2]])
    receivers = np.concatenate([triples[:, 2], inverses[:, 0]])
    type_offsets = np.concatenate([2 * triples[:, 1], 2 * inverses[:, 1] + 1]) * node_count
    edge_counts = np.concatenate([counts, counts[has_inverse]])
    type_count = 2 * relation_count
    rows, row_count = type_offsets + receivers, type_count * node_count
    in_degrees = np.bincount(rows, edge_counts, row_count)
    out_degrees = np.bincount(type_offsets + senders, edge_counts, row_count)
    weights = edge_counts / np.sqrt(in_degrees[rows] * out_degrees[type_offsets + senders])
    used_rows = np.flatnonzero(in_degrees)
    gather = sparse.csr_array(
        (weights.astype(np.float32), (rows, senders)), shape=(row_count, node_count)
    )[used_rows]
    scatter = sparse.csr_array(
        (np.ones(len(used_rows), np.float32), (used_rows % node_count, np.arange(len(used_rows)))),
        shape=(node_count, len(used_rows)),
    )
    log_degrees = np.log1p(in_degrees, dtype=np.float32).reshape(-1, node_count).T
    row_types, row_nodes = np.divmod(used_rows, node_count)
    type_degrees = (log_degrees[row_nodes[row_types == index]] for index in range(type_count))
    row_degrees = sparse.block_diag(
        [
            sparse.csr_array(block - block.sum(axis=0) / max(1, len(block)))
            for block in type_degrees
        ],
        "csr",
    )
    return MessageGraph(gather, scatter, row_types, log_degrees, row_degrees)


def compute_row_vectors(
    xp: Any, graph: MessageGraph, weights: Mapping[str, Array], layer: int
) -> Array:
    """Return the (rows, d) vectors that multiply the messages of `layer`, counted from 0."""
    gates = xp.exp(graph.row_degrees @ weights["degree_gates"][layer])
    return weights["edge_vectors"][layer][graph.row_types] * gates


def propagate_states(
    xp: Any, graph: MessageGraph, weights: Mapping[str, Array], heads: Array, relations: Array
) -> list[Array]:
    """Return h⁰ to hᴸ, each (nodes, queries, d), for (queries,) `heads` and `relations`."""
    queries = weights["queries"][relations] * BOUNDARY_SCALE
    nodes = xp.arange(len(graph.log_degrees), device=queries.device)
    states = [(nodes[:, None] == heads)[..., None] * queries]
    width = queries.shape[0] * queries.shape[1]
    for layer, matrix in enumerate(weights["layers"]):
        messages = (graph.gather @ states[-1].reshape(-1, width)).reshape(-1, *queries.shape)
        messages = messages * compute_row_vectors(xp, graph, weights, layer)[:, None]
        summed = (graph.scatter @ messages.reshape(-1, width)).reshape(-1, *queries.shape)
        states.append(_apply_relu(xp, summed @ matrix))
    return states


def compute_hidden_inputs(
    xp: Any,
    graph: MessageGraph,
    weights: Mapping[str, Array],
    states: list[Array],
    heads: Array,
    relations: Array,
    tails: Array | slice,
) -> tuple[Array, Array]:
    """Return the MLP's (tails, queries, hidden) pre-activations from degrees, and from paths."""
    query_inputs = graph.log_degrees[heads] @ weights["head_degrees"] + weights["biases"][relations]
    degree_inputs = (graph.log_degrees[tails] @ weights["tail_degrees"])[:, None] + query_inputs
    features = xp.log1p(xp.concatenate([state[tails] for state in states[1:]], axis=-1))
    return degree_inputs, features @ weights["paths"]


def compute_logits(
    xp: Any,
    graph: MessageGraph,
    weights: Mapping[str, Array],
    heads: Array,
    relations: Array,
    tails: Array | slice,
) -> Array:
    """Return (queries, tails) scores."""
    states = propagate_states(xp, graph, weights, heads, relations)
    degree_inputs, path_inputs = compute_hidden_inputs(
        xp, graph, weights, states, heads, relations, tails
    )
    return (_apply_relu(xp, degree_inputs + path_inputs) @ weights["output"]).T


def _apply_relu(xp: Any, values: Array) -> Array:
    """torch's `relu` has a much faster gradient than its `clip`."""
    return values.clip(min=0) if xp is np else xp.relu(values)
