"""Sparse products over the graph of brands and regions."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import FactorModel, NeuralConfig


class SparseMatrix:
    """A fixed sparse matrix. `matrix @ dense` is differentiable, with its transpose precomputed."""

    def __init__(self, matrix: sparse.sparray, device: str) -> None:
        self.forward, self.backward = (_to_torch(array, device) for array in (matrix, matrix.T))

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(self, dense)  # type: ignore[no-untyped-call]
        return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.forward @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.backward @ gradient.contiguous()


class GraphModel(FactorModel):
    """A model that propagates embeddings with `laplacian`, the normalised adjacency matrix."""

    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        self.set_training_graph(data.brand_regions)
        self._full_laplacian: SparseMatrix = self._training_laplacian

    def set_training_graph(self, brand_regions: sparse.csr_array) -> None:
        adjacency = sparse.block_array(
            [[None, brand_regions], [brand_regions.T, None]], format="csr"
        )
        self._training_laplacian = SparseMatrix(normalize_adjacency(adjacency), self.config.device)

    @property
    def laplacian(self) -> SparseMatrix:
        return self._training_laplacian if self.training else self._full_laplacian


def normalize_adjacency(adjacency: sparse.sparray) -> sparse.sparray:
    """Return D^-½ A D^-½ for the symmetric edge counts A."""
    scale = sparse.diags_array(adjacency.sum(axis=1).clip(1) ** -0.5)
    return scale @ adjacency @ scale


def _to_torch(matrix: sparse.sparray, device: str) -> Tensor:
    csr = sparse.csr_array(matrix, dtype=np.float32).sorted_indices()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # torch warns that CSR support is in beta.
        starts, columns = (
            torch.from_numpy(array.astype(np.int32)) for array in (csr.indptr, csr.indices)
        )
        return torch.sparse_csr_tensor(starts, columns, torch.from_numpy(csr.data), csr.shape).to(
            device
        )
