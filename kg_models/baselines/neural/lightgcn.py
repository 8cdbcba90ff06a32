"""LightGCN (He et al., 2020): the mean of E, L E, L² E, ..., where L = D^-½ A D^-½."""

from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.graph import GraphModel
from kg_models.baselines.neural.model import NeuralConfig


class LightGCN(GraphModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.initial_embeddings = self.create_embedding(data.brand_count + data.region_count)

    def encode(self) -> tuple[Tensor, Tensor]:
        total: Tensor = self.initial_embeddings
        for _ in range(self.config.layers):
            total = self.initial_embeddings + self.laplacian @ total
        brands, regions = (total / (self.config.layers + 1)).split(
            [self.data.brand_count, self.data.region_count]
        )
        return brands, regions
