"""A backtest's hit counts, their intervals and its verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_models.registry import FALLBACK_MODEL

_SIGNIFICANCE_LEVEL = 0.05
_Z_95 = 1.959964


@dataclass(frozen=True)
class BacktestResult:
    """Of `regions` to find, `found` were in the top `top`. `low` and `high` are Wilson's 95% interval.

    `verdict` compares the model with popularity, and is None on the row of that baseline.
    """

    city: str
    brand: str
    test: str
    model: str
    top: int
    regions: int
    found: int
    share: float
    low: float
    high: float
    verdict: str | None = None


def compute_new_region_ranks(scores: FloatArray, is_new: BoolArray, regions: IntArray) -> IntArray:
    """Return the rank from 1 of each of `regions`, among those where `is_new`. Ties go by row."""
    ranks = np.empty(len(scores), np.int64)
    ranks[np.argsort(-np.where(is_new, scores, -np.inf), kind="stable")] = np.arange(len(scores))
    return ranks[regions] + 1


def build_results(
    city: str, brand: str, test: str, top: int, hits: Mapping[str, BoolArray]
) -> list[BacktestResult]:
    """Return one result for each model in `hits`, whose aligned masks include popularity's."""
    results = []
    for model, is_hit in hits.items():
        hit_count, count = int(is_hit.sum()), len(is_hit)
        verdict = None
        if model != FALLBACK_MODEL:
            verdict = _format_verdict(model, top, is_hit, hits[FALLBACK_MODEL])
        elif len(hits) == 1:
            verdict = (
                f"{model} is the baseline itself: it had {hit_count} of {count} in its top {top}."
            )
        low, high = (round(bound, 4) for bound in compute_wilson_interval(hit_count, count))
        share = round(hit_count / count, 4)
        results.append(
            BacktestResult(
                city, brand, test, model, top, count, hit_count, share, low, high, verdict
            )
        )
    return results


def compute_wilson_interval(hit_count: int, count: int) -> tuple[float, float]:
    centre = hit_count + _Z_95**2 / 2
    margin = _Z_95 * math.sqrt(hit_count * (count - hit_count) / count + _Z_95**2 / 4)
    return max(0.0, (centre - margin) / (count + _Z_95**2)), (centre + margin) / (count + _Z_95**2)


def _format_verdict(model: str, top: int, is_hit: BoolArray, is_baseline_hit: BoolArray) -> str:
    """Apply a two-sided sign test to the regions that exactly one of the two models retrieved."""
    wins, losses = int((is_hit & ~is_baseline_hit).sum()), int((~is_hit & is_baseline_hit).sum())
    hit_count, baseline_hit_count = int(is_hit.sum()), int(is_baseline_hit.sum())
    counts = f"it had {hit_count} of {len(is_hit)} in its top {top}, against {baseline_hit_count}"
    if baseline_hit_count and hit_count != baseline_hit_count:
        counts += f" ({hit_count / baseline_hit_count:.2f} times)"
    if wins == losses:
        return f"{model} is no better than popularity here: {counts}."
    if 2 * bdtr(min(wins, losses), wins + losses, 0.5) >= _SIGNIFICANCE_LEVEL:
        return (
            f"{model} is not shown to differ from popularity: {counts}, "
            "a gap that chance could explain."
        )
    return (
        f"{model} is {'better' if wins > losses else 'worse'} than popularity: {counts}, "
        "a gap that chance is unlikely to explain."
    )
