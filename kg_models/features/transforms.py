"""Array transforms that several groups of features share."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from kg_core.array_types import FloatArray, IntArray


def compute_log(values: FloatArray | IntArray, offset: float = 1.0) -> FloatArray:
    """Return `log(values + offset)` as float32."""
    sums = np.add(values, offset, dtype=np.float32)
    return np.asarray(np.log(sums, out=sums))


def get_dense_rows(matrix: sparse.csr_array, rows: IntArray) -> FloatArray:
    """Return `matrix[rows]` as float32. For a few rows it is far faster than SciPy's indexing."""
    dense = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for dense_row, row in zip(dense, rows.tolist(), strict=True):
        entries = slice(*matrix.indptr[row : row + 2].tolist())
        dense_row[matrix.indices[entries]] = matrix.data[entries]
    return dense


def multiply_rows(matrix: sparse.csr_array, rows: FloatArray) -> FloatArray:
    """Return `rows @ matrix.T`."""
    return np.asarray((matrix @ rows[0])[None] if len(rows) == 1 else (matrix @ rows.T).T)


def multiply_rows_at(
    matrix: sparse.csr_array, tables: Sequence[FloatArray], columns: IntArray | None
) -> list[FloatArray]:
    """Return `table @ matrix.T` for each table, at each row's `columns`, or at all for None.

    `columns` is (rows, count). No other entry of the products is computed.
    """
    if columns is None:
        products = np.ascontiguousarray(multiply_rows(matrix, np.concatenate(tables)))
        return list(products.reshape(len(tables), len(tables[0]), -1))
    # A block-diagonal matrix has one block for each row of a table.
    blocks, width = matrix[columns.ravel()], matrix.shape[1]
    block_sizes = np.diff(blocks.indptr[:: columns.shape[1]])
    indices = blocks.indices + np.repeat(
        np.arange(len(columns), dtype=np.int32) * width, block_sizes
    )
    shape = columns.size, len(columns) * width
    diagonal = sparse.csr_array((blocks.data, indices, blocks.indptr), shape)
    return [(diagonal @ table.ravel()).reshape(columns.shape) for table in tables]


def compute_root_shares(counts: FloatArray) -> FloatArray:
    """Return the square root of each row's shares, so that a dot product compares two rows."""
    return np.asarray(np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + 1)))


def build_parent_matrix(parents: IntArray) -> FloatArray:
    """Return the (categories, categories) matrix that moves a category's weight to its parent."""
    return (parents[:, None] == np.arange(len(parents))).astype(np.float32)


def scale_rows(matrix: sparse.csr_array, power: int = 1) -> sparse.csr_array:
    """Divide each row by its L1 norm, or by its L2 norm if `power` is 2."""
    norms = matrix.power(power).sum(axis=1) ** (1 / power)
    return sparse.csr_array(
        sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ matrix, dtype=np.float32
    )
