"""RankNet (Burges et al., 2005): a two-layer network, trained on pairs of regions.

Its cross-entropy on the difference of two scores is the BPR loss.
"""

from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.fields import FIELDS, FieldModel
from kg_models.baselines.neural.model import NeuralConfig, build_mlp


class RankNet(FieldModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.layers = build_mlp(
            FIELDS * config.dimensions, config.hidden, 1, dropout=config.dropout
        )

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        return self.layers(self.embed_fields(self.table, brands, regions).flatten(2))[..., 0]
