"""Ranks of a truth among posterior draws, and an exact test that they are uniform.

The test follows Säilynoja, Bürkner and Vehtari (2022) in comparing the ranks' empirical
distribution function with binomial quantiles. It adds the central intervals, which show a wrong
spread sooner, and uses Bonferroni's bound in place of a simulated one.
"""

import numpy as np

from bayesreg.arrays import Floats, Ints

BINS = 20
_BELOW = np.arange(1, BINS) / BINS
_CENTRAL = np.arange(2, BINS, 2) / BINS
_TESTS = len(_BELOW) + len(_CENTRAL)


def rank(truth: Floats, draws: Floats, rng: np.random.Generator) -> Ints:
    """How many draws lie below the truth, in each column. Ties are broken at random."""
    return (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)


def stickiness(chain: Floats, spacing: int, rng: np.random.Generator) -> float:
    """The most of any column's variance, in location or spread, that lies between runs of draws.

    For runs of `spacing` draws it is about the autocorrelation time over `spacing`, up to 1.
    """
    order = np.lexsort((rng.random(chain.shape), chain), axis=0)
    centred = np.argsort(order, axis=0) - (len(chain) - 1) / 2
    both = np.hstack([centred, np.abs(centred)])
    between = both.reshape(-1, spacing, both.shape[1]).mean(axis=1).var(axis=0)
    return float(np.max(between / both.var(axis=0)))


def below(bins: Ints) -> Ints:
    """For each column, how many replicates fall in the first 0, 1, ..., BINS bins."""
    return (bins < np.arange(BINS + 1)[:, None, None]).sum(axis=1)


def covered(bins: Ints, prob: float) -> Ints:
    """For each column, how many replicates have the truth inside the central interval."""
    outside = round(BINS * (1 - prob) / 2)
    return ((bins >= outside) & (bins < BINS - outside)).sum(axis=0)


def p_values(bins: Ints) -> Floats:
    """For each column, adjusted for all the tests on all the columns."""
    from scipy.stats import binom

    counts = np.vstack([below(bins)[1:-1], [covered(bins, prob) for prob in _CENTRAL]])
    law = binom(len(bins), np.append(_BELOW, _CENTRAL)[:, None])
    least = 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)).min(axis=0)
    return np.minimum(1.0, least * _TESTS * bins.shape[1])


def band(replicates: int, columns: int, level: float) -> Floats:
    """The least and the largest counts of `below` that the test accepts at this level."""
    from scipy.stats import binom

    law = binom(replicates, np.arange(BINS + 1) / BINS)
    return np.array(law.interval(1 - level / (_TESTS * columns)))
