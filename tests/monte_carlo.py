"""Comparisons of draws with exact answers, in Monte Carlo standard errors."""

import numpy as np
from arviz_stats.base import array_stats

# The suite makes some ten thousand comparisons, and should fail by chance about once in a thousand
# runs. A normal error passes this limit with probability 4e-8.
LIMIT = 5.5
# For a p-value, of which the suite has about a hundred.
LEVEL = 1e-5


def standard_error(draws):
    """Of the mean of draws shaped (chain, draw, ...)."""
    return array_stats.mcse(np.asarray(draws, float), chain_axis=0, draw_axis=1, method="mean")


def assert_mean(draws, exact, exact_error=0.0):
    draws = np.asarray(draws, float)
    # A run may miss a rare event altogether, and then its estimated error is 0.
    is_event = np.isin(draws, (0, 1)).all(axis=(0, 1))
    missed = is_event * 10 / np.prod(draws.shape[:2])
    error = np.hypot(np.hypot(standard_error(draws), missed), exact_error)
    z = (draws.mean(axis=(0, 1)) - exact) / error
    assert np.abs(z).max() < LIMIT, f"off by {np.round(z, 1)} standard errors"


def assert_moments(draws, mean, sd):
    draws = np.asarray(draws, float)
    assert_mean(draws, mean)
    # A variance that comes out low has an estimated error that is low in proportion.
    squares = (draws - mean) ** 2
    shortfall = np.clip(np.square(sd) / squares.mean(axis=(0, 1)), 1, 2)
    assert_mean(squares, np.square(sd), standard_error(squares) * np.sqrt(shortfall**2 - 1))


def uncorrelated(rng, n, p):
    """Normal columns whose means are exactly 0, sds 1 and correlations 0.

    A test of which terms are found takes its terms and its noise from these, so that chance cannot
    make a term look stronger or weaker than it is.
    """
    Z = rng.standard_normal((n, p))
    return np.linalg.qr(Z - Z.mean(axis=0))[0] * n**0.5


def grid_moments(log_density, *axes):
    """The mean and sd along each axis, by the midpoint rule on a grid that holds all the mass."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    logs = log_density(points)
    mass = np.exp(logs - logs.max())
    mass /= mass.sum()
    mean = mass @ points
    return mean, np.sqrt(mass @ (points - mean) ** 2)


def midpoints(low, high, count=200):
    return low + (np.arange(count) + 0.5) * (high - low) / count
