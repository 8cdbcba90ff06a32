"""An ensemble of small neural networks with a linear term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kg_core.array_types import FloatArray, IntArray

Member = tuple[FloatArray, ...]
"""One network's arrays, in the order of the fields of `Ensemble`."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """logit = `linear_weights` · x + the mean of the members' outputs.

    A member has two hidden ReLU layers. Each other array has one entry for each member, and there
    may be none.
    """

    linear_weights: FloatArray
    layer_1_weights: FloatArray
    layer_1_bias: FloatArray
    layer_2_weights: FloatArray
    layer_2_bias: FloatArray
    output_weights: FloatArray

    @classmethod
    def from_members(cls, members: Sequence[Member]) -> "Ensemble":
        linear_weights, *arrays = (np.stack(arrays) for arrays in zip(*members, strict=True))
        return cls(linear_weights.mean(axis=0), *arrays)

    @classmethod
    def from_linear_weights(cls, linear_weights: FloatArray) -> "Ensemble":
        shapes = (0, len(linear_weights), 0), (0, 0), (0, 0, 0), (0, 0), (0, 0)
        return cls(linear_weights, *(np.zeros(shape, np.float32) for shape in shapes))

    def iter_members(self) -> Iterator[Member]:
        for index in range(len(self.output_weights)):
            yield (
                self.linear_weights,
                self.layer_1_weights[index],
                self.layer_1_bias[index],
                self.layer_2_weights[index],
                self.layer_2_bias[index],
                self.output_weights[index],
            )

    def select_inputs(self, indices: IntArray) -> "Ensemble":
        """Return an ensemble whose input i has the weights of input `indices[i]`, or zeros for -1."""
        is_known = indices >= 0
        return replace(
            self,
            linear_weights=self.linear_weights[indices] * is_known,
            layer_1_weights=self.layer_1_weights.take(indices, axis=1) * is_known[:, None],
        )

    def fold_scaling(self, mean: FloatArray, scale: FloatArray) -> "Ensemble":
        """Return the ensemble that takes `x`, where this one takes `(x - mean) * scale`."""
        layer_1_weights = self.layer_1_weights * scale[:, None]
        return replace(
            self,
            linear_weights=self.linear_weights * scale,
            layer_1_weights=layer_1_weights,
            layer_1_bias=self.layer_1_bias - mean @ layer_1_weights,
        )


class RegionScorer:
    """An ensemble with the first layer's region terms computed once for the city.

    Its inputs are the pair features, the rows of `region_table`, then the brand features.
    """

    def __init__(self, ensemble: Ensemble, pair_count: int, region_table: FloatArray) -> None:
        self._ensemble, self._brand_start = ensemble, pair_count + len(region_table)
        region_inputs = slice(pair_count, self._brand_start)
        layer_1_weights = ensemble.layer_1_weights.transpose(0, 2, 1)
        self._pair_weights = layer_1_weights[..., :pair_count]
        self._region_hidden = layer_1_weights[..., region_inputs] @ region_table
        self._region_logits = ensemble.linear_weights[region_inputs] @ region_table

    def compute_logits(self, pair_table: FloatArray, brand_features: FloatArray) -> FloatArray:
        """Map one brand's (pair features, regions) table to (regions,) logits, up to a constant."""
        ensemble = self._ensemble
        logits = ensemble.linear_weights[: len(pair_table)] @ pair_table + self._region_logits
        # A row of ones lets one matrix product add the brand's terms and the bias.
        inputs = np.vstack([pair_table, np.ones_like(pair_table[0])])
        biases = (
            brand_features @ ensemble.layer_1_weights[:, self._brand_start :]
            + ensemble.layer_1_bias
        )
        weights = np.concatenate([self._pair_weights, biases[..., None]], axis=2)
        for index, output_weights in enumerate(ensemble.output_weights):
            hidden = weights[index] @ inputs
            hidden += self._region_hidden[index]
            hidden = ensemble.layer_2_weights[index].T @ apply_relu(hidden)
            hidden += ensemble.layer_2_bias[index, :, None]
            logits += (output_weights / len(weights)) @ apply_relu(hidden)
        return np.asarray(logits)


def apply_relu(values: FloatArray) -> FloatArray:
    """Replace the negative entries of the contiguous `values` with 0, in place, and return it."""
    # `np.maximum` is about twice as fast with a long row of zeros as with a scalar.
    rows = values.reshape(min(values.shape), -1)
    np.maximum(rows, np.zeros_like(rows[0]), out=rows)
    return values
