"""A regulariser that shrinks each entity's embedding towards its neighbours' instead of to zero.

Most brands have too few sites to determine a vector. The penalty ‖E - α Σᵣ Âᵣ E‖², where Âᵣ is the
normalised adjacency of relation r, is the locally linear one of Guo et al. (2015) over a whole graph.
"""

import numpy as np
from scipy import sparse
from torch import Tensor, nn

from kg_models.baselines.neural.graph import SparseMatrix, normalize_adjacency
from kg_models.baselines.neural.model import NeuralConfig
from kg_models.link_prediction.city_graph import CityGraph, build_target_triples


class SmoothingPenalty:
    def __init__(
        self, graph: CityGraph, brand_regions: sparse.csr_array, config: NeuralConfig
    ) -> None:
        self._config, self._entity_count = config, len(graph.entities)
        shape = (self._entity_count, self._entity_count)
        pairs = brand_regions.tocoo()
        triples = np.concatenate(
            [build_target_triples(pairs.row, pairs.col, pairs.shape[0]), graph.support]
        )
        counts = np.concatenate([pairs.data, np.ones(len(graph.support))])
        adjacency = sparse.csr_array(shape)
        for relation in np.unique(triples[:, 1]):
            rows = triples[:, 1] == relation
            edges = sparse.csr_array((counts[rows], (triples[rows, 0], triples[rows, 2])), shape)
            adjacency += normalize_adjacency(edges.maximum(edges.T))
        self._adjacency = SparseMatrix(config.smoothing * adjacency, config.device)

    def compute_loss(self, kge: nn.Module) -> Tensor | float:
        """Return the penalty less ‖E‖², since the optimiser's weight decay already applies that."""
        loss: Tensor | float = 0.0
        for table in kge.modules() if self._config.smoothing else ():
            if isinstance(table, nn.Embedding) and table.num_embeddings == self._entity_count:
                neighbours = self._adjacency @ table.weight
                loss = loss + (neighbours * (neighbours - 2 * table.weight)).sum()
        return loss * self._config.l2 / 2
