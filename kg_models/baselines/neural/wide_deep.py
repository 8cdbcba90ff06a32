"""Wide&Deep (Cheng et al., 2016): a linear model with crossed fields, plus an MLP on embeddings.

The crosses are the brand's broad category with the region, and its medium one with the area.
"""

import numpy as np
import torch
from torch import Tensor, nn

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.fields import FIELDS, FieldModel
from kg_models.baselines.neural.model import NeuralConfig, build_mlp, gather_rows


class WideDeep(FieldModel):
    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.deep = build_mlp(
            FIELDS * config.dimensions, config.hidden, config.hidden // 2, 1, dropout=config.dropout
        )
        self.medium, self.broad = (
            self.to_tensor(np.unique(data.brand_fields[:, level], return_inverse=True)[1])
            for level in (1, 2)
        )
        self.areas = self.to_tensor(data.region_areas)
        self.broad_region = nn.Parameter(torch.zeros(int(self.broad.max()) + 1, data.region_count))
        self.medium_area = nn.Parameter(
            torch.zeros(int(self.medium.max()) + 1, int(self.areas.max()) + 1)
        )

    def score(self, encoded: None, brands: Tensor, regions: Tensor) -> Tensor:
        wide = self.compute_linear_term(brands, regions)
        for cross, left, right in (
            (self.broad_region, self.broad[brands], regions),
            (self.medium_area, self.medium[brands], self.areas[regions]),
        ):
            wide = wide + gather_rows(cross.flatten(), left[:, None] * cross.shape[1] + right)
        return wide + self.deep(self.embed_fields(self.table, brands, regions).flatten(2))[..., 0]
