"""DNN (Covington et al., 2016): a ReLU MLP gives the brand's vector, and score = u · v_region.

The MLP reads the mean embedding of the brand's regions, and its categories.
"""

from scipy import sparse
from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.graph import SparseMatrix
from kg_models.baselines.neural.model import (
    FactorModel,
    NeuralConfig,
    build_mlp,
    concat_features,
    gather_rows,
)


class DNN(FactorModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        presence = data.brand_regions.sign()
        self.mean = SparseMatrix(
            sparse.diags_array(1 / presence.sum(axis=1).clip(1)) @ presence, config.device
        )
        self.fields = self.to_tensor(data.brand_fields)
        self.history_embeddings, self.v = (
            self.create_embedding(data.region_count),
            self.create_embedding(data.region_count),
        )
        self.categories = self.create_embedding(data.city.categories.height)
        self.layers = build_mlp(
            4 * config.dimensions, config.hidden, config.dimensions, dropout=config.dropout
        )

    def encode(self) -> tuple[Tensor, Tensor]:
        inputs = concat_features(
            self.mean @ self.history_embeddings,
            gather_rows(self.categories, self.fields).flatten(1),
        )
        return self.layers(inputs).relu(), self.v
