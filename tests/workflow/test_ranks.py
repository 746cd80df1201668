import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chisquare

from bayesreg.workflow import ranks
from tests.monte_carlo import LEVEL, LIMIT


def normal_ranks(rng, columns, shift=0.0, spread=1.0):
    draws = shift + spread * rng.normal(size=(19, 2000, columns))
    return ranks.rank(rng.normal(size=(2000, columns)), draws, rng)


def test_ties_are_broken_at_random():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 4000)) * (rng.random((20, 4000)) < 0.2)
    assert chisquare(np.bincount(ranks.rank(values[0], values[1:], rng))).pvalue > LEVEL


def test_false_alarms_stay_under_the_level_with_many_quantities():
    rng = np.random.default_rng(0)
    least = np.array([ranks.p_values(rng.integers(20, size=(100, 10))).min() for _ in range(400)])
    assert np.mean(least < 0.1) < 0.1 + LIMIT * np.sqrt(0.1 * 0.9 / 400)


@pytest.mark.parametrize("fault", [{"shift": 0.35}, {"spread": 0.7}, {"spread": 1.5}])
def test_a_wrong_centre_or_spread_is_found_among_sound_quantities(fault):
    rng = np.random.default_rng(0)
    p = ranks.p_values(np.hstack([normal_ranks(rng, 1, **fault), normal_ranks(rng, 9)]))
    assert p[0] < LEVEL <= p[1:].min()


def test_coverage_of_uniform_ranks_is_nominal():
    bins = np.arange(20)[:, None]
    assert (ranks.covered(bins, 0.5), ranks.covered(bins, 0.9)) == (10, 18)


@pytest.mark.parametrize("rho", [0.0, 0.9])
def test_stickiness_is_the_share_of_variance_between_runs(rho):
    rng = np.random.default_rng(0)
    chain = lfilter([1], [1, -rho], rng.normal(size=(640_000, 1)), axis=0)
    lags = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    spearman = 6 / np.pi * np.arcsin(rho**lags / 2)
    assert ranks.stickiness(chain, 8, rng) == pytest.approx(spearman.mean(), abs=0.01)
