"""NeuMF (He et al., 2017): score = h · [p ⊙ q ; MLP([p′ ; q′])], with separate embeddings."""

from torch import Tensor, nn

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import (
    Model,
    NeuralConfig,
    build_mlp,
    concat_features,
    gather_rows,
)


class NeuMF(Model):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.p, self.q = (
            self.create_embedding(data.brand_count),
            self.create_embedding(data.region_count),
        )
        self.p_deep, self.q_deep = (
            self.create_embedding(data.brand_count),
            self.create_embedding(data.region_count),
        )
        self.mlp = build_mlp(
            2 * config.dimensions, config.hidden, config.hidden // 2, dropout=config.dropout
        )
        self.h = nn.Linear(config.dimensions + config.hidden // 2, 1)

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        product = gather_rows(self.p, brands)[:, None] * gather_rows(self.q, regions)
        deep = self.mlp(
            concat_features(
                gather_rows(self.p_deep, brands)[:, None], gather_rows(self.q_deep, regions)
            )
        )
        return self.h(concat_features(product, deep.relu()))[..., 0]
