"""Top-k selection and batching, shared by the benchmark and by recommendations."""

from collections.abc import Iterator

import numpy as np

from kg_core.array_types import FloatArray, IntArray

_CELLS_PER_BATCH = 500_000


def select_top_k(scores: FloatArray, top: int) -> IntArray:
    """Return the (rows, top) columns of the highest scores. Ties go to the lower column."""
    top = min(top, scores.shape[1])
    threshold = np.partition(scores, -top, axis=1)[:, -top, None]
    is_above, is_tied = scores > threshold, scores == threshold
    tie_slots = top - is_above.sum(axis=1, keepdims=True)
    columns = np.nonzero(is_above | (is_tied & (is_tied.cumsum(axis=1) <= tie_slots)))[1].reshape(
        -1, top
    )
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def iter_batches(
    brands: IntArray, region_count: int, max_cells: int = _CELLS_PER_BATCH
) -> Iterator[IntArray]:
    """Yield slices of `brands` whose score tables have at most `max_cells` cells, or one row."""
    batch_size = max(1, max_cells // region_count)
    for start in range(0, len(brands), batch_size):
        yield brands[start : start + batch_size]
