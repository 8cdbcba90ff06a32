import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import (
    Split,
)
from kg_models.top_k import select_top_k


def make_split(matrix, known=None):
    matrix = np.array(matrix)
    known = None if known is None else sparse.csr_array(known)
    return Split(None, sparse.csr_array(matrix), known, np.ones(matrix.shape[1], bool))


@given(
    arrays(float, (3, 9), elements=st.sampled_from([-np.inf, -1.0, 0.0, 2.5])), st.integers(1, 12)
)
def test_select_top_k_with_ties_equals_stable_sort(scores, top):
    assert (
        select_top_k(scores, top).tolist() == np.argsort(-scores, kind="stable")[:, :top].tolist()
    )


def test_measure_with_equal_scores_retrieves_first_twenty_regions():
    recall, _ = measure(lambda brands: np.zeros((len(brands), 100)), make_split(np.eye(100)))
    assert recall.tolist() == [1] * 20 + [0] * 80


def test_recall_divides_retrieved_regions_by_held_out_sites():
    relevance = np.zeros((1, 30))
    relevance[0, [0, 2, 25]] = 2, 1, 1
    recall, ndcg = measure(lambda _: -np.arange(30.0)[None], make_split(relevance))
    assert recall == [2 / 4]
    assert ndcg == pytest.approx(
        (1 + 1 / 2) / sum(1 / math.log2(rank + 1) for rank in (1, 2, 3, 4))
    )


def test_measure_excludes_known_regions_from_top_twenty():
    relevance, known = np.eye(30)[[20]], np.eye(30)[[0]]
    assert measure(lambda _: -np.arange(30.0)[None], make_split(relevance)).recall == [0]
    assert measure(lambda _: -np.arange(30.0)[None], make_split(relevance, known)).recall == [1]
