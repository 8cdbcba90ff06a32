"""NGCF (Wang et al., 2019): E' = LeakyReLU((L + I) E W1 + (L E ⊙ E) W2), with all layers concatenated.

As in the authors' code, each layer is scaled to unit length before it is joined to the others.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.graph import GraphModel
from kg_models.baselines.neural.model import NeuralConfig


class NGCF(GraphModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.initial_embeddings = self.create_embedding(data.brand_count + data.region_count)
        self.w1, self.w2 = (
            nn.ModuleList(_create_linear_layer(config.dimensions) for _ in range(config.layers))
            for _ in range(2)
        )

    def encode(self) -> tuple[Tensor, Tensor]:
        e: Tensor = self.initial_embeddings
        layers = [e]
        for w1, w2 in zip(self.w1, self.w2, strict=True):
            neighbour_sum = self.laplacian @ e
            e = functional.leaky_relu(w1(neighbour_sum + e) + w2(neighbour_sum * e), 0.2)
            e = functional.dropout(e, self.config.dropout, self.training)
            layers.append(functional.normalize(e))
        concatenated = torch.cat(layers, dim=1)
        return concatenated[: self.data.brand_count], concatenated[self.data.brand_count :]


def _create_linear_layer(width: int) -> nn.Linear:
    layer = nn.Linear(width, width, bias=False)
    nn.init.xavier_normal_(layer.weight)
    return layer
