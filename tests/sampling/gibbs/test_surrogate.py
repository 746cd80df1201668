"""Tall regressions, whose sweeps run on a normal surrogate, against quadrature."""

import numpy as np
import pytest
from scipy import special

import bayesreg as br
from bayesreg.sampling.choice import for_sampling
from bayesreg.sampling.gibbs.surrogate import surrogate_of
from tests.monte_carlo import assert_moments, grid_moments, midpoints
from tests.sampling.gibbs.draws import sampled


def through_the_surrogate(x, y, prior, draws=1000, **options):
    model = br.Model.from_arrays(x[:, None], y, prior=prior, standardize=False, **options)
    assert surrogate_of(for_sampling(model._regression)) is not None
    return sampled(model, draws)


def logistic(eta, y):
    return y * eta - np.logaddexp(0, eta)


@pytest.mark.parametrize("outlier", [780.0, 9999.0])
def test_a_row_whose_odds_overflow_does_not_bound_the_coefficient(outlier):
    rng = np.random.default_rng(0)
    x = np.append(outlier, rng.standard_normal(999))
    y = 1.0 * (rng.random(1000) < special.expit(x))

    def log_density(w):
        return logistic(w * x, y).sum(axis=1) - w[:, 0] ** 2 / 50

    draws = through_the_surrogate(x, y, br.Gaussian(5.0), family="binomial", intercept=False)
    assert_moments(draws["w"], *grid_moments(log_density, midpoints(0.3, 1.8)))
