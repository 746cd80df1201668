"""Gibbs draws through the public interface, with priors in the columns' units, and quadrature."""

import numpy as np
from scipy import special, stats

import bayesreg as br
from tests.monte_carlo import midpoints


def by_gibbs(X, y, prior, draws=1000, **options):
    model = br.Model.from_arrays(X, y, prior=prior, standardize=False, **options)
    return sampled(model, draws)


def sampled(model, draws=1000):
    posterior = model.sample(seed=0, sampler="gibbs", draws=draws).idata.posterior
    return {name: values.values for name, values in posterior.data_vars.items()}


def stacked(*variables):
    """Return draws of shape (chain, draw, entries), from scalar and vector variables."""
    return np.concatenate([np.atleast_3d(values) for values in variables], axis=-1)


def spiked_axis(low, high, count, inclusion, sd):
    """Return 0 and a grid, and the log of the mass that a spike-and-slab prior gives each point."""
    grid = midpoints(low, high, count)
    slab = np.log(inclusion * (high - low) / count) + stats.norm.logpdf(grid, 0, sd)
    return np.append(0.0, grid), np.append(np.log(1 - inclusion), slab)


def grid_mean(log_density, function, *axes):
    """Return the mean of `function(points)` under the masses of a grid's points."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    return special.softmax(log_density(points)) @ function(points)
