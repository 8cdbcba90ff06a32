"""A pair as six categorical fields: the brand and its three categories, the region and its area."""

import numpy as np
import torch
from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import Model, NeuralConfig, gather_rows

FIELDS = 6


class FieldModel(Model):
    """`table` embeds the values of all fields, and `weights` gives each a first-order term."""

    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        first_region = data.brand_count + data.city.categories.height
        first_area = first_region + data.region_count
        self.brand_values = self.to_tensor(
            np.column_stack([np.arange(data.brand_count), data.brand_count + data.brand_fields])
        )
        self.region_values = self.to_tensor(
            np.column_stack(
                [first_region + np.arange(data.region_count), first_area + data.region_areas]
            )
        )
        value_count = first_area + int(data.region_areas.max()) + 1
        self.table = self.create_embedding(value_count)
        self.weights = torch.nn.Parameter(torch.zeros(value_count, 1))

    def embed_fields(self, table: Tensor, brands: Tensor, regions: Tensor) -> Tensor:
        """(n, k, FIELDS, width) rows of `table`."""
        shape = len(brands), regions.shape[1], -1, -1
        brand_rows, region_rows = (
            gather_rows(table, self.brand_values[brands]),
            gather_rows(table, self.region_values[regions]),
        )
        return torch.cat([brand_rows[:, None].expand(shape), region_rows.expand(shape)], dim=2)

    def compute_linear_term(self, brands: Tensor, regions: Tensor) -> Tensor:
        return self.embed_fields(self.weights, brands, regions).sum((2, 3))
