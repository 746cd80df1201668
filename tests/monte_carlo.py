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
    z = (draws.mean(axis=(0, 1)) - exact) / np.hypot(standard_error(draws), exact_error)
    assert np.abs(z).max() < LIMIT, f"off by {np.round(z, 1)} standard errors"


def assert_moments(draws, mean, sd):
    draws = np.asarray(draws, float)
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, np.square(sd))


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
