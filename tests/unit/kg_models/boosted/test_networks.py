import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_models.boosted.attribution import compute_slopes
from kg_models.boosted.config import BoostedConfig
from kg_models.boosted.mlp import Ensemble, RegionScorer
from kg_models.boosted.sampler import TrainingBatch
from kg_models.boosted.trainer import (
    compute_gradients,
    convert_to_float32,
    train_member,
    train_members,
)

SHAPES = [(5,), (5, 4), (4,), (4, 3), (3,), (3,)]


def make_members(random, count):
    return [tuple(random.normal(size=shape) for shape in SHAPES) for _ in range(count)]


def compute_logits(members, rows):
    outputs = [
        rows @ linear + ((rows @ weights_1 + bias_1).clip(0) @ weights_2 + bias_2).clip(0) @ output
        for linear, weights_1, bias_1, weights_2, bias_2, output in members
    ]
    return np.mean(outputs, axis=0)


@given(st.integers(0, 1000))
def test_compute_slopes_times_differences_sum_to_logit_difference(seed):
    random = np.random.default_rng(seed)
    members, rows = make_members(random, 2), random.normal(size=(7, 5))
    contributions = compute_slopes(Ensemble.from_members(members), rows, rows[0]) * (rows - rows[0])
    logits = compute_logits(members, rows)
    np.testing.assert_allclose(contributions.sum(axis=1), logits - logits[0], atol=1e-9)


@given(st.integers(0, 1000))
def test_region_scorer_folded_scaling_equals_plain_forward_pass_up_to_a_constant(seed):
    random = np.random.default_rng(seed)
    members, rows = make_members(random, 3), random.normal(size=(7, 5))
    mean, scale = random.normal(size=(2, 5))
    rows[:, 4] = rows[0, 4]
    scorer = RegionScorer(Ensemble.from_members(members).fold_scaling(mean, scale), 2, rows.T[2:4])
    differences = scorer.compute_logits(rows.T[:2], rows[0, 4:]) - compute_logits(
        members, (rows - mean) * scale
    )
    np.testing.assert_allclose(differences, differences[0], atol=1e-9)


def test_compute_gradients_equal_finite_differences():
    random = np.random.default_rng(0)
    (member,) = make_members(random, 1)
    rows = random.normal(size=(2, 6, 5))
    rows[..., 3:] = rows[:, :1, 3:]
    offsets, targets, weights = random.normal(size=(2, 6)), np.eye(6)[:2], np.array([1.0, 0.3])
    lists = TrainingBatch(
        rows[..., :3], rows[:, 0, 3:], offsets, targets, None, weights, None, None
    )

    def compute_loss():
        logits = compute_logits([member], rows) + offsets
        return np.mean((np.log(np.exp(logits).sum(axis=1)) - logits[[0, 1], [0, 1]]) * weights)

    gradients = compute_gradients(member, lists.features, lists.brand_features, lists)
    for array, gradient in zip(member, gradients, strict=True):
        for index in np.ndindex(array.shape):
            before = compute_loss()
            array[index] += 1e-7
            assert gradient[index] == pytest.approx((compute_loss() - before) / 1e-7, abs=1e-4)


def test_convert_to_float32_every_finite_float16_equals_astype():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    np.testing.assert_array_equal(
        convert_to_float32(values), values.astype(np.float32), strict=True
    )


def test_train_members_in_threads_equal_sequential_training():
    random, config = np.random.default_rng(0), BoostedConfig()
    starts = make_members(random, 3)
    lists = TrainingBatch(
        random.normal(size=(70, 6, 3)).astype(np.float16),
        random.normal(size=(70, 2)).astype(np.float32),
        np.zeros((70, 6), np.float32),
        np.eye(6, dtype=np.float32)[random.integers(6, size=70)],
        np.zeros((70, 6), np.int32),
        np.ones(70, np.float32),
        np.zeros(70, np.int64),
        np.zeros((70, 0), np.float32),
    )
    random = np.random.default_rng(1)
    expected = [train_member(start, lists, config, random) for start in starts]
    members = list(train_members(starts, lists, config, np.random.default_rng(1)))
    np.testing.assert_equal(members, expected)
