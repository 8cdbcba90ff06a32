"""FISM (Kabbur et al., 2013): score = b_i + |H|^-α Σ p_j · q_i.

H is the set of regions j where the brand is, other than the scored region i.
"""

import torch
from torch import Tensor, nn

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.graph import SparseMatrix
from kg_models.baselines.neural.model import Model, NeuralConfig, compute_dot_products, gather_rows


class FISM(Model):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.p, self.q = (
            self.create_embedding(data.region_count),
            self.create_embedding(data.region_count),
        )
        self.bias = nn.Parameter(torch.zeros(data.region_count))
        self.history = SparseMatrix(data.brand_regions.sign(), config.device)
        self.sizes = self.to_tensor(data.brand_regions.count_nonzero(axis=1))

    def encode(self) -> Tensor:
        return self.history @ self.p

    def score(self, encoded: Tensor, brands: Tensor, regions: Tensor) -> Tensor:
        presence = self.to_tensor(
            self.data.has_sites(brands.cpu().numpy(), regions.cpu().numpy())
        ).float()
        q = gather_rows(self.q, regions)
        total = compute_dot_products(gather_rows(encoded, brands), q) - presence * (
            gather_rows(self.p, regions) * q
        ).sum(-1)
        history_size = (self.sizes[brands, None] - presence).clamp(min=1)
        return gather_rows(self.bias, regions) + total * history_size**-self.config.exponent
