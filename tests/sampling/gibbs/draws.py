"""Draws of the Gibbs engine through the public interface, with each prior in the columns' units."""

import numpy as np

import bayesreg as br


def by_gibbs(X, y, prior, draws=1000, **options):
    model = br.Model.from_arrays(X, y, prior=prior, standardize=False, **options)
    return sampled(model, draws)


def sampled(model, draws=1000):
    posterior = model.sample(seed=0, sampler="gibbs", draws=draws).idata.posterior
    return {name: values.values for name, values in posterior.data_vars.items()}


def stacked(*variables):
    """Return draws of shape (chain, draw, entries), from scalar and vector variables."""
    return np.concatenate([np.atleast_3d(values) for values in variables], axis=-1)
