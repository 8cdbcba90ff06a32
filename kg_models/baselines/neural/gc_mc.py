"""GC-MC (van den Berg et al., 2017): one graph convolution, a dense layer and a bilinear decoder.

z = W ReLU(D^-½ A D^-½ E), with one-hot inputs and dropout of whole nodes, and score = z_b Q z_r.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.graph import GraphModel
from kg_models.baselines.neural.model import NeuralConfig


class GCMC(GraphModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.messages = self.create_embedding(data.brand_count + data.region_count)
        self.dense = nn.Linear(config.dimensions, config.hidden, bias=False)
        self.bilinear = nn.Linear(config.hidden, config.hidden, bias=False)
        nn.init.orthogonal_(self.dense.weight)
        nn.init.eye_(self.bilinear.weight)

    def encode(self) -> tuple[Tensor, Tensor]:
        dropout_mask = functional.dropout(
            torch.ones_like(self.messages[:, :1]), self.config.dropout, self.training
        )
        z = self.dense((self.laplacian @ (self.messages * dropout_mask)).relu())
        return self.bilinear(z[: self.data.brand_count]), z[self.data.brand_count :]
