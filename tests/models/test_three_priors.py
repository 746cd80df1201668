"""The hand-written NumPyro models, as a check of the library."""

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density

import bayesreg as br
from models.three_priors import MODELS, SCALE, SIGMA, by_hand, standardised_diabetes
from tests.monte_carlo import assert_mean, standard_error

X, y = standardised_diabetes()


@pytest.mark.parametrize("written", MODELS)
@pytest.mark.long
def test_the_library_has_the_same_density_and_posterior(written):
    model = br.Model.from_arrays(X, y, prior=MODELS[written], sigma=SIGMA)
    gaps = []
    for w in np.random.default_rng(0).normal(0, 10, (3, 10)):
        with jax.enable_x64(True):
            sites = {"w": w, "intercept": 150 + w[0]}
            theirs = log_density(written, (X.to_numpy(), y, SCALE, SIGMA), {}, sites)[0]
        gaps.append(float(theirs) - model.log_posterior(w, 150 + w[0]))
    assert np.ptp(gaps) < 1e-8
    theirs = by_hand(written, X, y)[None]
    ours = model.sample(sampler="nuts", seed=0).idata.posterior["w"].values
    for power in (1, 2):
        assert_mean(ours**power, np.mean(theirs[0] ** power, axis=0), standard_error(theirs**power))
