"""Priors whose mixtures have variables that their stated densities lack, against quadrature."""

import numpy as np

import bayesreg as br
from tests.monte_carlo import assert_moments
from tests.sampling.gibbs.draws import by_gibbs


def two_columns(w, n=12):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2)) + rng.standard_normal((n, 1))
    X, errors = X - X.mean(axis=0), rng.standard_normal(n)
    return X / X.std(axis=0), X / X.std(axis=0) @ w + errors - errors.mean()


def test_the_sum_of_r2d2s_weights_keeps_its_prior():
    """The likelihood sees only the shares, which are independent of that sum."""
    draws = by_gibbs(*two_columns([4.0, 0.0]), br.R2D2(concentration=1.5), sigma=1.0)
    assert_moments(draws["local_weight"].sum(axis=-1), 3.0, 3**0.5)
