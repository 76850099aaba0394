"""A sweep's bounds hold for the gate that it recommends. The benchmark has the whole study."""

from fractions import Fraction

import numpy as np
from scipy.stats import multivariate_normal, norm

from benchmarks.gate_levels import study, world
from warden.stats.gates import answered, confidence_for_all, steps


def test_bounds_hold_where_scores_say_nothing_and_the_best_cell_is_only_lucky():
    found = study(world((6, 5), 0.8, 1, 0), 10_000, 400, Fraction(1, 10))
    assert found["own low"] > 0.15
    assert found["cross-validated low"] > 0.05
    assert max(found[side] for side in ("low", "high", "coverage low", "coverage high")) <= 0.05
    assert abs(found["cross-validated bias"]) < found["own bias"] / 3
    assert found["low's distance"] < 0.02


def test_the_correction_lies_between_the_exact_normal_one_and_bonferronis():
    cells = answered(np.array([[90] * 5 + [900], [10] * 5 + [100]]))
    level = confidence_for_all(steps(cells, np.ones(6, bool)), 0.95)
    rows = cells.sum(axis=0)
    correlations = np.sqrt(np.minimum.outer(rows, rows) / np.maximum.outer(rows, rows))
    assert 0.95 <= multivariate_normal(cov=correlations, seed=0).cdf([norm.ppf(level)] * 6) < 0.965
    assert level < 1 - 0.05 / 6
