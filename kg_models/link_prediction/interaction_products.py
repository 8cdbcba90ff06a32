"""PyKEEN's common interaction functions as one matrix product.

PyKEEN broadcasts them to (heads, tails, dimensions), which limits a step to a few dozen negatives.
"""

from typing import Any

import torch
from pykeen.nn import modules
from torch import Tensor

from kg_models.baselines.neural.model import compute_dot_products

_INTERACTIONS = (
    modules.TransEInteraction,
    modules.DistMultInteraction,
    modules.ComplExInteraction,
    modules.RotatEInteraction,
    modules.TuckERInteraction,
)


def has_matrix_form(kge: Any) -> bool:
    interaction = getattr(kge, "interaction", None)
    if isinstance(interaction, modules.TransEInteraction) and not interaction.power_norm:
        return False
    return type(interaction) in _INTERACTIONS


def score_tails(interaction: Any, heads: Tensor, relation: Tensor, tails: Tensor) -> Tensor:
    """Return (n, k) scores for (n, d) `heads`, one `relation` vector and (n or 1, k, d) `tails`."""
    if isinstance(interaction, modules.TuckERInteraction):
        matrix = torch.einsum("ijk,j->ik", interaction.core_tensor, relation)
        queries = interaction.head_dropout(heads) @ matrix
    elif isinstance(interaction, modules.TransEInteraction):
        queries = heads + relation
    else:
        queries = heads * relation
    queries, tails = flatten_to_real(queries), flatten_to_real(tails, start_axis=2)
    products = compute_dot_products(queries, tails)
    if not isinstance(interaction, modules.TransEInteraction | modules.RotatEInteraction):
        return products
    squared_distances = (
        queries.square().sum(-1, keepdim=True) + tails.square().sum(-1) - 2 * products
    )
    if isinstance(interaction, modules.TransEInteraction):
        return -squared_distances
    return -squared_distances.clamp(min=1e-9).sqrt()


def flatten_to_real(values: Tensor, start_axis: int = 1) -> Tensor:
    """Flatten the axes from `start_axis`. A complex value becomes its real and imaginary parts."""
    return (torch.view_as_real(values) if values.is_complex() else values).flatten(start_axis)
