"""NAIS (He et al., 2018): FISM with attention. score = Σ a_ij p_j · q_i.

a_ij = exp f_ij / (Σ exp f_ij)^β, where f_ij = h · ReLU(W (p_j ⊙ q_i) + b), over the regions j
where the brand is, other than the scored region i.
"""

from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import Model, NeuralConfig, build_mlp, gather_rows

_MAX_LOGIT = 30


class NAIS(Model):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.p, self.q = (
            self.create_embedding(data.region_count),
            self.create_embedding(data.region_count),
        )
        self.attention = build_mlp(config.dimensions, config.hidden, 1)

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        history = self.data.brand_regions[brands.cpu().numpy()].tocoo()
        row, j = self.to_tensor(history.row).long(), self.to_tensor(history.col).long()
        i = regions if len(regions) == 1 else regions[row]
        products = gather_rows(self.p, j)[:, None] * gather_rows(self.q, i)
        weights = self.attention(products)[..., 0].clamp(max=_MAX_LOGIT).exp() * (j[:, None] != i)
        zeros = weights.new_zeros(len(brands), regions.shape[1])
        total, norm = (
            zeros.index_add(0, row, terms) for terms in (weights * products.sum(-1), weights)
        )
        return total / norm.clamp(min=1e-12) ** self.config.exponent
