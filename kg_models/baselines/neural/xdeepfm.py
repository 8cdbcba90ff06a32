"""xDeepFM (Lian et al., 2018): a linear model, an MLP, and a compressed interaction network.

Layer k of that network is X^k_h = Σ_ij W^kh_ij X^(k-1)_i ⊙ X^0_j, and each map is sum-pooled.
"""

import torch
from torch import Tensor, nn

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.fields import FIELDS, FieldModel
from kg_models.baselines.neural.model import NeuralConfig, build_mlp

MAPS = 6


class XDeepFM(FieldModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.deep = build_mlp(
            FIELDS * config.dimensions, config.hidden, config.hidden // 2, 1, dropout=config.dropout
        )
        widths = [FIELDS] + [MAPS] * (config.layers - 1)
        self.compress = nn.ModuleList(
            nn.Linear(width * FIELDS, MAPS, bias=False) for width in widths
        )
        self.output = nn.Linear(MAPS * config.layers, 1, bias=False)

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        x = self.embed_fields(self.table, brands, regions)
        maps = input_maps = x.transpose(2, 3).contiguous()
        pooled = []
        for layer in self.compress:
            maps = layer((maps[..., :, None] * input_maps[..., None, :]).flatten(3))
            pooled.append(maps.sum(2))
        nonlinear_term = self.output(torch.cat(pooled, -1)) + self.deep(x.flatten(2))
        return self.compute_linear_term(brands, regions) + nonlinear_term[..., 0]
