import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from kg_services.ranking.backtest_results import build_results, compute_wilson_interval


@given(st.integers(0, 50), st.integers(1, 50))
def test_compute_wilson_interval_equals_scipy(found, missed):
    expected = binomtest(found, found + missed).proportion_ci(method="wilson")
    assert compute_wilson_interval(found, found + missed) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [
        (6, 0, "boosted is better than popularity: it had 8 of 10 in its top 20, against 2 (4.00"),
        (5, 0, "boosted is not shown to differ"),
        (0, 6, "boosted is worse"),
        (3, 3, "boosted is no better"),
    ],
)
def test_build_results_verdict_follows_the_sign_test(wins, losses, expected):
    pairs = [(1, 0)] * wins + [(0, 1)] * losses + [(1, 1), (0, 0)] * 2
    hits = dict(zip(("boosted", "popularity"), np.array(pairs, bool).T, strict=True))
    model, baseline = build_results("city", "brand", "test", 20, hits)
    assert model.verdict.startswith(expected)
    assert baseline.verdict is None
