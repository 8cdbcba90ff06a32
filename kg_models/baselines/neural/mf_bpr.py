"""MF-BPR (Rendle et al., 2009): score = p_brand · q_region."""

from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import FactorModel, NeuralConfig


class MFBPR(FactorModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.p, self.q = (
            self.create_embedding(data.brand_count),
            self.create_embedding(data.region_count),
        )

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.p, self.q
