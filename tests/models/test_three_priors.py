"""The lesson's claims, and its hand-written NumPyro model as a check of the library."""

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import log_density

from models.three_priors import (
    CORRELATED,
    MEASURED,
    SD,
    SIGMA,
    X,
    in_bayesreg,
    in_numpyro,
    priors,
    y,
)
from tests.monte_carlo import LIMIT, assert_mean, standard_error


def test_a_prior_matters_where_the_data_say_little_or_it_is_too_narrow(worked):
    def error(table):
        return LIMIT * table["sd"] / table["ess_bulk"] ** 0.5

    def ridge(sd):
        return np.linalg.solve(X.T @ X + (SIGMA / sd) ** 2 * np.eye(10), X.T @ y)

    tables, bmi = worked("three_priors").values()
    for name, sd in ("Flat", np.inf), ("Gaussian", SD):
        assert (np.abs(tables[name]["mean"] - ridge(sd)) < error(tables[name])).all()
    for name in "Gaussian", "Laplace":
        moved = np.abs(tables[name]["mean"] - ridge(np.inf))
        assert moved[MEASURED].max() < 2 < moved[CORRELATED].min()
    gaussian = bmi["Gaussian"]
    assert (
        np.abs(gaussian["mean"] - [ridge(sd)[2] for sd in gaussian.index]) < error(gaussian)
    ).all()
    assert gaussian.loc[3, "upper"] < ridge(np.inf)[2] < bmi["Laplace"].loc[3, "upper"]


@pytest.mark.parametrize("name", priors(SD))
@pytest.mark.long
def test_the_library_has_the_same_density_and_posterior(name):
    """The prior is narrow, so that a wrong one would show in every term."""
    prior, distribution = priors(3.0)[name]
    model, gaps = in_bayesreg(prior), []
    for w in np.random.default_rng(0).normal(0, 10, (3, 10)):
        with jax.enable_x64(True):
            sites = {"w": w, "intercept": 150 + w[0]}
            theirs = log_density(in_numpyro, (distribution,), {}, sites)[0]
        gaps.append(float(theirs) - model.log_posterior(w, 150 + w[0]))
    assert np.ptp(gaps) < 1e-8
    mcmc = MCMC(NUTS(in_numpyro), num_warmup=1000, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(0), distribution)
    theirs = np.asarray(mcmc.get_samples()["w"], dtype=float)[None]
    ours = model.sample(sampler="nuts", seed=0).idata.posterior["w"].values
    for power in (1, 2):
        assert_mean(ours**power, np.mean(theirs[0] ** power, axis=0), standard_error(theirs**power))
