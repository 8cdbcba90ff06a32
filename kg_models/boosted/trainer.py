"""Training one network with a softmax loss over each list of candidate regions.

A member's inputs are a list's `features` followed by its `brand_features`, already standardised.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from kg_core.array_types import FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import ModelError
from kg_core.thread_pool import map_in_threads
from kg_models.boosted.config import BoostedConfig
from kg_models.boosted.mlp import Member, apply_relu
from kg_models.boosted.sampler import TrainingBatch

_LISTS_PER_STEP = 32
_WARMUP_FRACTION = 0.1


class _Step(NamedTuple):
    list_indices: IntArray
    kept_bits: NDArray[np.uint8]
    """The packed (lists, features) mask of the features that dropout keeps."""


def initialize_member(
    feature_count: int, hidden: tuple[int, int], random: np.random.Generator
) -> Member:
    arrays = [np.zeros(feature_count)]
    for inputs, outputs in pairwise((feature_count, *hidden)):
        arrays += [
            random.uniform(-1, 1, shape) / inputs**0.5 for shape in ((inputs, outputs), outputs)
        ]
    arrays.append(random.uniform(-1, 1, hidden[-1]) / hidden[-1] ** 0.5)
    return tuple(array.astype(np.float32) for array in arrays)


def standardize_lists(lists: TrainingBatch, mean: FloatArray, scale: FloatArray) -> None:
    """Replace each feature with `(feature - mean) * scale`, in place."""
    brand_start = lists.features.shape[2]
    for start in range(0, len(lists.weights), _LISTS_PER_STEP):
        features = lists.features[start : start + _LISTS_PER_STEP]
        features[:] = (convert_to_float32(features) - mean[:brand_start]) * scale[:brand_start]
    lists.brand_features[:] = (lists.brand_features - mean[brand_start:]) * scale[brand_start:]


def train_member(
    start: Member,
    lists: TrainingBatch,
    config: BoostedConfig,
    random: np.random.Generator,
    indices: IntArray | None = None,
) -> Member:
    """Train a copy of `start` on the lists at `indices`, or on all of them.

    The optimiser is AdamW, with linear warm-up and cosine decay.
    """
    indices = np.arange(len(lists.weights)) if indices is None else indices
    return _run_steps(start, lists, config, _draw_steps(indices, len(start[0]), config, random))


def train_members(
    starts: Sequence[Member],
    lists: TrainingBatch,
    config: BoostedConfig,
    random: np.random.Generator,
) -> Iterator[Member]:
    """Yield `train_member` of each of `starts`. They run in parallel, with the same results."""
    indices = np.arange(len(lists.weights))
    jobs = ((start, _draw_steps(indices, len(start[0]), config, random)) for start in starts)
    return map_in_threads(lambda job: _run_steps(job[0], lists, config, job[1]), jobs)


def convert_to_float32(values: FloatArray) -> FloatArray:
    """Return a copy of finite `values`. For float16, it is several times as fast as `astype`."""
    if values.dtype != np.float16:
        return values.astype(np.float32)
    # Align the exponent and mantissa, clear the copies of the sign, and correct the exponent's bias.
    bits = values.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000
    floats = bits.view(np.float32)
    floats *= np.float32(2.0 ** (127 - 15))
    return floats


def _draw_steps(
    indices: IntArray, feature_count: int, config: BoostedConfig, random: np.random.Generator
) -> list[_Step]:
    """A feature is dropped for a whole list, so that the regions in it stay comparable."""
    order = np.concatenate([random.permutation(indices) for _ in range(config.epochs)])
    return [
        _Step(
            rows, np.packbits(random.random((len(rows), feature_count)) >= config.dropout, axis=1)
        )
        for rows in np.array_split(order, max(1, len(order) // _LISTS_PER_STEP))
    ]


def _run_steps(
    start: Member, lists: TrainingBatch, config: BoostedConfig, steps: Sequence[_Step]
) -> Member:
    member = tuple(array.astype(np.float32) for array in start)
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in member]
    brand_start = lists.features.shape[2]
    with np.errstate(all="ignore"):
        for step, (list_indices, kept_bits) in enumerate(steps, 1):
            raise_if_cancelled()
            batch = lists.select_lists(list_indices)
            is_kept = np.unpackbits(kept_bits, axis=1, count=len(member[0]))
            dropout_scale = is_kept / np.float32(1 - config.dropout)
            features = convert_to_float32(batch.features)
            features *= dropout_scale[:, None, :brand_start]
            brand_features = batch.brand_features * dropout_scale[:, brand_start:]
            gradients = compute_gradients(member, features, brand_features, batch)
            progress = step / (len(steps) + 1)
            learning_rate = config.learning_rate * min(
                progress / _WARMUP_FRACTION, (1 + np.cos(np.pi * progress)) / 2
            )
            for array, gradient, (first, second) in zip(member, gradients, moments, strict=True):
                first += 0.1 * (gradient - first)
                second += 0.001 * (gradient * gradient - second)
                direction = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
                array -= np.float32(learning_rate) * (direction + config.weight_decay * array)
    if not all(np.abs(array).max() < 1e4 for array in member):
        raise ModelError(
            f"its weights diverged with learning_rate={config.learning_rate}. Lower it."
        )
    return member


def compute_list_logits(member: Member, lists: TrainingBatch) -> FloatArray:
    """Return (lists, slots) outputs, without the lists' offsets."""
    starts = range(0, len(lists.weights), _LISTS_PER_STEP)
    return np.concatenate(
        [
            _run_forward_pass(
                member, convert_to_float32(lists.features[rows]), lists.brand_features[rows]
            )[2]
            for rows in (slice(start, start + _LISTS_PER_STEP) for start in starts)
        ]
    )


def compute_list_losses(logits: FloatArray, lists: TrainingBatch) -> FloatArray:
    """Return the (lists,) weighted cross-entropy of (lists, slots) `logits`."""
    log_probabilities = log_softmax(logits + lists.offsets, axis=1)
    return np.asarray(-(log_probabilities * lists.targets).sum(axis=1) * lists.weights)


def compute_gradients(
    member: Member, features: FloatArray, brand_features: FloatArray, lists: TrainingBatch
) -> list[FloatArray]:
    """Return the gradients of the mean of `compute_list_losses`, for the given inputs."""
    *_, layer_2_weights, _, output_weights = member
    hidden_1, hidden_2, logits = _run_forward_pass(member, features, brand_features)
    logits += lists.offsets
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    error = ((probabilities - lists.targets) * lists.weights[:, None] / len(logits)).ravel()
    hidden_2_gradient = error[:, None] * output_weights
    hidden_2_gradient *= hidden_2 > 0
    hidden_1_gradient = hidden_2_gradient @ layer_2_weights.T
    hidden_1_gradient *= hidden_1 > 0
    rows = features.reshape(len(error), -1)
    list_gradient = np.ones_like(logits[0]) @ hidden_1_gradient.reshape(*logits.shape, -1)
    return [
        # A brand feature adds the same to every logit of its list, so it has no linear gradient.
        np.concatenate([error @ rows, np.zeros_like(brand_features[0])]),
        np.vstack([rows.T @ hidden_1_gradient, brand_features.T @ list_gradient]),
        list_gradient.sum(axis=0),
        hidden_1.T @ hidden_2_gradient,
        np.ones_like(error) @ hidden_2_gradient,
        error @ hidden_2,
    ]


def _run_forward_pass(
    member: Member, features: FloatArray, brand_features: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return both (lists * slots, units) hidden layers, and (lists, slots) logits."""
    linear, layer_1_weights, layer_1_bias, layer_2_weights, layer_2_bias, output_weights = member
    list_count, slot_count, brand_start = features.shape
    rows = features.reshape(-1, brand_start)
    hidden_1 = rows @ layer_1_weights[:brand_start]
    hidden_1_by_list = hidden_1.reshape(list_count, slot_count, -1)
    hidden_1_by_list += (brand_features @ layer_1_weights[brand_start:] + layer_1_bias)[:, None]
    hidden_2 = apply_relu(hidden_1) @ layer_2_weights
    hidden_2 += layer_2_bias
    logits = apply_relu(hidden_2) @ output_weights + rows @ linear[:brand_start]
    return hidden_1, hidden_2, logits.reshape(list_count, slot_count)
