"""DeepFM (Guo et al., 2017): a factorisation machine and an MLP over the same embeddings."""

from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.fields import FIELDS, FieldModel
from kg_models.baselines.neural.model import NeuralConfig, build_mlp


class DeepFM(FieldModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.deep = build_mlp(
            FIELDS * config.dimensions, config.hidden, config.hidden // 2, 1, dropout=config.dropout
        )

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        x = self.embed_fields(self.table, brands, regions)
        pairwise = (x.sum(2).square() - x.square().sum(2)).sum(-1) / 2
        return (
            self.compute_linear_term(brands, regions) + pairwise + self.deep(x.flatten(2))[..., 0]
        )
