"""The model interface of the training loop, and the layers that several models share."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import torch
from scipy import sparse
from torch import Tensor, nn

from kg_models.base import Amount, Arrays, Count, Share, Width
from kg_models.baselines.interactions import Interactions


@dataclass(frozen=True)
class NeuralConfig:
    """Each model's values are in `settings.toml`. A model ignores the settings that it does not use."""

    loss: Literal["bpr", "bce", "softmax"] = "bpr"
    dimensions: Width = 100
    learning_rate: Amount = 0.01
    l2: Amount = 1e-5
    layer_factor: Amount = 1.0
    """Multiplies both for the layers. Every node shares those, so they otherwise move far faster."""
    batch: Count = 4096
    """Sites sampled per step, or for NBFNet brands."""
    negatives: Count = 4
    """Negative regions sampled per site. From 32 on, a batch shares one sample."""
    balance: Amount = 1.0
    """0 samples uniformly over sites, and 1 uniformly over chains."""
    small_brands: Amount = 0.2
    """The weight of the sites of brands that have fewer than 3."""
    holdout: Share = 0.0
    """For message passing, the share of sites that a step removes from the graph and trains on."""
    steps: Count = 1000
    check_every: Count = 10
    patience: int = 6
    """Validation checks without improvement before early stopping. With 0, exactly `steps` are taken."""
    layers: Count = 2
    hidden: Width = 64
    dropout: Share = 0.0
    exponent: Amount = 0.5
    """FISM's α and NAIS's β."""
    support: Amount = 0.3
    """For link prediction, the weight of the other relations' loss."""
    smoothing: Share = 0.0
    """For link prediction, α in the penalty ‖E - α Σᵣ Âᵣ E‖², which is plain L2 at 0."""
    relations: tuple[str, ...] | None = None
    """The relations beside `hasSiteIn` that link prediction uses. None means all."""
    embedding: str = ""
    """The PyKEEN model's name."""
    device: str = "cpu"


class Model(nn.Module):
    """Scores pairs. The same two methods serve training, validation and saving."""

    has_vectors = False
    """Whether the saved arrays hold a vector for each brand and region."""

    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__()
        self.data, self.config = data, config

    def encode(self) -> Any:
        """Compute the state that all pairs of a step share, such as graph propagation."""

    @abstractmethod
    def score(self, encoded: Any, brands: Tensor, regions: Tensor) -> Tensor:
        """(n, k) logits for (n,) brands and their (n or 1, k) regions."""

    def set_training_graph(self, brand_regions: sparse.csr_array) -> None:
        """Pass messages over only these site counts in training mode. Evaluation uses all sites."""

    def compute_auxiliary_loss(self, encoded: Any) -> Tensor | float:
        return 0.0

    def list_layer_parameters(self) -> list[nn.Parameter]:
        """Return the parameters that all nodes share, to which `layer_factor` applies."""
        layers = [module for module in self.modules() if isinstance(module, nn.Linear)]
        return [parameter for layer in layers for parameter in layer.parameters()]

    def apply_constraints(self) -> None:
        """Restore any constraint on the parameters."""

    def get_vectors(self) -> Arrays:
        """Return any embeddings to save beside a table of scores."""
        return {}

    def to_tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.config.device)

    def create_embedding(self, count: int, width: int | None = None) -> nn.Parameter:
        """Return a `(count, width)` table with Xavier initialisation, as in the OpenSiteRec paper."""
        return nn.Parameter(
            nn.init.xavier_normal_(torch.empty(count, width or self.config.dimensions))
        )


class FactorModel(Model):
    """A model whose score is a dot product, so that its factors are all that is saved."""

    has_vectors = True

    @abstractmethod
    def encode(self) -> tuple[Tensor, Tensor]:
        """(brands, d) and (regions, d)."""

    def score(self, encoded: tuple[Tensor, Tensor], brands: Tensor, regions: Tensor) -> Tensor:
        return compute_dot_products(
            gather_rows(encoded[0], brands), gather_rows(encoded[1], regions)
        )


def gather_rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, whose gradient is summed faster and in a fixed order."""
    return table.index_select(0, index.reshape(-1)).reshape(*index.shape, *table.shape[1:])


def compute_dot_products(left: Tensor, right: Tensor) -> Tensor:
    """Multiply `(n, d)` by `(n or 1, k, d)`, giving `(n, k)`."""
    return left @ right[0].T if len(right) == 1 else (left[:, None] * right).sum(-1)


def concat_features(*parts: Tensor) -> Tensor:
    """Concatenate along the last axis, broadcasting the others."""
    shape = torch.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return torch.cat([part.expand(*shape, -1) for part in parts], dim=-1)


def build_mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers with ReLU between them, and none after the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.ReLU(), nn.Dropout(dropout), nn.Linear(inputs, outputs)]
    return nn.Sequential(*layers[2:])
