"""GraphRec (Fan et al., 2019), without its social part, as a model of implicit feedback.

Each side is h = self + 0.3 log(1 + n) Σ α x over its n neighbours. α is a softmax of a network on
[x ; self], x = neighbour + 0.1 g([neighbour ; opinion]), and the opinion is the number of sites.
The score is h_brand · h_region. The paper's g has no skip connection, and it scores with an MLP.
Either one loses the match between a region and its own messages, and learns only popularity.
"""

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import (
    FactorModel,
    NeuralConfig,
    build_mlp,
    concat_features,
    gather_rows,
)

OPINIONS = 3
AGGREGATION_SCALE = 0.3
# All edges share the weights of g, so at full scale their updates mask the embeddings.
FUSION_SCALE = 0.1


class Aggregation(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.fuse = build_mlp(2 * width, hidden_width, width)
        self.attention = build_mlp(2 * width, hidden_width, 1)

    def forward(
        self, nodes: Tensor, neighbours: Tensor, opinions: Tensor, edge_nodes: Tensor
    ) -> Tensor:
        """`neighbours` and `opinions` have a row for each edge, and `edge_nodes` indexes `nodes`."""
        x = neighbours + FUSION_SCALE * self.fuse(concat_features(neighbours, opinions))
        # The bound keeps exp finite without a maximum per node.
        weights = (
            self.attention(concat_features(x, gather_rows(nodes, edge_nodes))).clamp(-30, 30).exp()
        )
        norm = weights.new_zeros(len(nodes), 1).index_add(0, edge_nodes, weights)
        summed = torch.zeros_like(nodes).index_add(
            0, edge_nodes, x * weights / gather_rows(norm, edge_nodes)
        )
        # A weighted mean has no trace of a node's degree, which is a region's popularity.
        degrees = torch.bincount(edge_nodes, minlength=len(nodes))[:, None]
        return nodes + AGGREGATION_SCALE * summed * degrees.log1p()


class GraphRec(FactorModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.set_training_graph(data.brand_regions)
        self._all_edges = self._training_edges
        self.p = self.create_embedding(data.brand_count)
        self.q = self.create_embedding(data.region_count)
        self.opinions = self.create_embedding(OPINIONS)
        self.brand_aggregation = Aggregation(config.dimensions, config.hidden)
        self.region_aggregation = Aggregation(config.dimensions, config.hidden)

    def set_training_graph(self, brand_regions: sparse.csr_array) -> None:
        edges = brand_regions.tocoo()
        self._training_edges: list[Tensor] = [
            self.to_tensor(column).long()
            for column in (edges.row, edges.col, edges.data.clip(max=OPINIONS) - 1)
        ]

    def encode(self) -> tuple[Tensor, Tensor]:
        brands, regions, levels = self._training_edges if self.training else self._all_edges
        opinions = gather_rows(self.opinions, levels)
        p, q = (
            functional.dropout(table, self.config.dropout, self.training)
            for table in (self.p, self.q)
        )
        return (
            self.brand_aggregation(p, gather_rows(q, regions), opinions, brands),
            self.region_aggregation(q, gather_rows(p, brands), opinions, regions),
        )
