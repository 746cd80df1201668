"""Several responses, each with its own sigma, against least squares on each alone."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from tests.monte_carlo import LEVEL, LIMIT, assert_mean, assert_moments, uncorrelated

ROWS = 200
COLUMNS = uncorrelated(np.random.default_rng(0), ROWS, 5)
X = COLUMNS[:, :3]
Y = (X @ [[1, 3], [0, 0], [0, 1]] + COLUMNS[:, 3:] + 5) * [1000, 0.01]


@cache
def fitted(prior, sampler="gibbs"):
    return br.Model.from_arrays(X, Y, prior=prior).sample(seed=0, sampler=sampler)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
@pytest.mark.parametrize("prior", [br.Uniform(), br.Gaussian(1e7)], ids=["rescaled", "as given"])
def test_each_response_has_the_posterior_that_it_has_alone(prior, sampler):
    """The priors on sigma move it by a share of about 1 / n, which a second sample allows for."""
    posterior = fitted(prior, sampler)
    draws = posterior.idata.posterior
    for k, y in enumerate(Y.T):
        theirs = sm.OLS(y, sm.add_constant(X)).fit()
        theta = np.dstack([draws["intercept"][..., k], draws["w"][..., k]])
        assert_moments(theta, theirs.params, theirs.bse)
        assert_mean(draws["sigma"][..., k] / theirs.scale**0.5, 1, 1 / ROWS)
        assert_allclose(posterior.mode.coef.iloc[:, k], theirs.params[1:], atol=1e-4 * y.std())


@pytest.mark.parametrize("prior", [None, br.Horseshoe(), br.SpikeSlab()], ids=str)
def test_shrinkage_is_in_each_responses_own_units(prior):
    posterior = fitted(prior)
    draws, error = posterior.idata.posterior, np.array([1000, 0.01]) / ROWS**0.5
    assert (np.abs(draws["w"].mean(["chain", "draw"])[0] - [1000, 0.03]) < error).all()
    assert (draws["w"].std(["chain", "draw"])[1] < 1.1 * error).all()
    if posterior.mode is not None:
        assert (np.abs(posterior.mode.coef.iloc[0] - [1000, 0.03]) < error).all()


def test_the_sigmas_are_saved_and_predicted_with(tmp_path):
    posterior = fitted(None)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), posterior.summary())
    new = loaded.predict(X[:1]).iloc[0].unstack()
    widths = (new["pred_upper"] - new["pred_lower"]).to_numpy() / 2 / stats.norm.ppf(0.975)
    assert_allclose(widths, loaded.summary().loc["(sigma)", "mean"], rtol=0.02 + LIMIT / 400)
    assert "share one sigma" not in repr(loaded)


@pytest.mark.long
def test_the_prior_and_the_numpyro_model_have_a_sigma_for_each():
    import numpyro

    model = br.Model.from_arrays(X, Y)
    assert model.sample_prior(20, seed=0).idata["prior"]["sigma"].shape == (1, 20, 2)
    assert fitted(None).to_arviz()["posterior_predictive"]["y"].shape[2:] == Y.shape
    trace = numpyro.handlers.trace(numpyro.handlers.seed(model.numpyro_model, 0)).get_trace(False)
    ratio = np.ptp(trace["y"]["value"], axis=0)
    assert 1e3 < ratio[0] / ratio[1] < 1e7


def test_a_response_without_noise_is_refused():
    with pytest.raises(br.InputError, match="'y1' is constant, or the terms fit it exactly"):
        br.Model.from_arrays(X, np.column_stack([Y[:, 0], X[:, 0]])).sample()


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_the_sampler_is_calibrated():
    model = br.Model.from_arrays(X[:20], Y[:20], prior=br.Laplace())
    assert br.calibrate(model, replicates=100, seed=0).p_value > LEVEL


@pytest.mark.long
def test_the_default_is_weak_for_a_response_with_little_noise():
    """Divided by its sigma, that response is far wider than any of them was."""
    columns = uncorrelated(np.random.default_rng(0), 100, 10)
    y = columns[:, 5:].copy()
    y[:, 0] = columns[:, 0] + 0.01 * y[:, 0]
    data = pd.DataFrame(np.hstack([columns[:, :5], y]), columns=list("abcdevwxyz"))
    draws = br.Model("v + w + x + y + z ~ a + b + c + d + e", data).sample(seed=0).idata.posterior
    assert_mean(draws["w"].values[:, :, 0, 0], 1, 1e-4)
    assert draws["sigma"].values[..., 0].mean() < 0.012


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_a_group_may_have_more_coefficients_than_there_are_stacked_rows():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((70, 100)), rng.standard_normal((70, 3))
    model = br.Model.from_arrays(X, y, prior=br.GroupLasso(groups=np.zeros(100)))
    posterior = model.sample(sampler="gibbs", chains=1, draws=20, warmup=20, thin=1, seed=0)
    assert (np.abs(np.log(posterior.idata.posterior["sigma"].values)) < 3).all()
