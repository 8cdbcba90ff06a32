"""Extremely randomised regression trees (Geurts et al., 2006), grown together one level at a time."""

from dataclasses import dataclass

import numpy as np

from kg_core.array_types import Float64Array, IntArray

TREE_COUNT = 160
SPLIT_CANDIDATE_COUNT = 10
MIN_LEAF_SIZE = 2
SAMPLE_SHARE = 0.8
MAX_DEPTH = 24


@dataclass(frozen=True)
class ExtraTrees:
    """Arrays by node. The first `TREE_COUNT` nodes are the roots.

    A leaf's `left_children` is -1. A right child directly follows its left sibling.
    """

    means: Float64Array
    split_features: IntArray
    thresholds: Float64Array
    left_children: IntArray

    @property
    def intercept(self) -> float:
        return float(self.means[:TREE_COUNT].mean())

    def compute_contributions(self, features: Float64Array) -> Float64Array:
        """Return `(row_count, feature_count)` terms that sum to the prediction less `intercept`."""
        rows, nodes = np.divmod(np.arange(len(features) * TREE_COUNT), TREE_COUNT)
        contributions = np.zeros(features.size)
        while (is_split := self.left_children[nodes] >= 0).any():
            rows, nodes = rows[is_split], nodes[is_split]
            children = self.select_children(features, rows, nodes)
            cells = rows * features.shape[1] + self.split_features[nodes]
            contributions += np.bincount(
                cells, self.means[children] - self.means[nodes], features.size
            )
            nodes = children
        return contributions.reshape(features.shape) / TREE_COUNT

    def select_children(self, features: Float64Array, rows: IntArray, nodes: IntArray) -> IntArray:
        is_right = features[rows, self.split_features[nodes]] > self.thresholds[nodes]
        return self.left_children[nodes] + is_right


def fit_extra_trees(
    features: Float64Array, targets: Float64Array, feature_weights: Float64Array, seed: int = 0
) -> tuple[ExtraTrees, Float64Array]:
    """Return the trees, and each row's out-of-bag prediction.

    A feature is proposed for a split in proportion to its `feature_weights`.
    """
    rng = np.random.default_rng(seed)
    row_count, sample_size = len(targets), int(SAMPLE_SHARE * len(targets))
    permutations = rng.permuted(np.tile(np.arange(row_count), (TREE_COUNT, 1)), axis=1)
    trees = _grow_trees(features, targets, permutations[:, :sample_size], feature_weights, rng)
    rows = permutations[:, sample_size:].ravel()
    nodes = np.repeat(np.arange(TREE_COUNT), row_count - sample_size)
    while (is_split := trees.left_children[nodes] >= 0).any():
        nodes[is_split] = trees.select_children(features, rows[is_split], nodes[is_split])
    tree_counts = np.maximum(np.bincount(rows, minlength=row_count), 1)
    return trees, np.bincount(rows, trees.means[nodes], row_count) / tree_counts


def _grow_trees(
    features: Float64Array,
    targets: Float64Array,
    samples: IntArray,
    feature_weights: Float64Array,
    rng: np.random.Generator,
) -> ExtraTrees:
    """`samples` has the `(TREE_COUNT, sample_size)` training rows of each tree."""
    flat_features = features.astype(np.float32).ravel()
    # `rows` is sorted by node, and `sizes` has the row count of each node of the current level.
    rows, sizes = samples.ravel(), np.full(TREE_COUNT, samples.shape[1])
    levels: list[tuple[Float64Array, IntArray, Float64Array, IntArray]] = []
    node_count = 0
    while len(sizes):
        starts, nodes = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        means = np.add.reduceat(targets[rows], starts) / sizes
        residuals = (targets[rows] - means[nodes]).astype(np.float32)
        shape = (SPLIT_CANDIDATE_COUNT, len(sizes))
        candidates = rng.choice(
            len(feature_weights), shape, p=feature_weights / feature_weights.sum()
        )
        values = flat_features[np.repeat(candidates, sizes, axis=1) + rows * features.shape[1]]
        lows, highs = (bound.reduceat(values, starts, axis=1) for bound in (np.minimum, np.maximum))
        # The margin keeps a threshold clear of the rounding between single and double precision.
        thresholds = lows + (highs - lows) * rng.uniform(0.01, 0.99, shape).astype(np.float32)
        is_right = values > np.repeat(thresholds, sizes, axis=1)
        right_sizes = np.add.reduceat(is_right, starts, axis=1, dtype=np.int32)
        left_sizes = sizes - right_sizes
        gains = np.add.reduceat(is_right * residuals, starts, axis=1) ** 2
        gains = gains / np.maximum(left_sizes * right_sizes, 1)
        gains[np.minimum(left_sizes, right_sizes) < MIN_LEAF_SIZE] = 0
        best = gains.argmax(axis=0), np.arange(len(sizes))
        is_split = (gains[best] > 0) & (len(levels) < MAX_DEPTH)
        node_count += len(sizes)
        left_children = np.where(is_split, node_count + 2 * (np.cumsum(is_split) - 1), -1)
        levels.append((means, candidates[best], thresholds[best].astype(float), left_children))
        children = left_children[nodes] + is_right[best[0][nodes], np.arange(len(rows))]
        rows = rows[is_split[nodes]][np.argsort(children[is_split[nodes]], kind="stable")]
        sizes = np.column_stack([left_sizes[best], right_sizes[best]])[is_split].ravel()
    return ExtraTrees(*map(np.concatenate, zip(*levels, strict=True)))
