"""Sampling weights in every family, against the weighted estimate's response to its weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.regression import estimates, sandwich
from tests.families.cases import table
from tests.monte_carlo import LIMIT

ROWS = 600
DATA = table(ROWS).assign(stop=lambda data: data["stop"] + np.linspace(0, 0.5, ROWS))
# They depend on every response, and on a term.
WEIGHTS = np.exp(
    0.5 * (DATA["kind"] == "a") * DATA["x0"] + 0.8 * (DATA["grade"] == "best") - DATA["event"]
).to_numpy()
MODELS = {
    "multinomial": ("kind ~ x0 + x3", {"family": "multinomial", "reference": {"kind": "a"}}),
    "ordinal": ("grade ~ x0 + x3", {"family": "ordinal"}),
    "cox": ("Surv(start, stop, event) ~ x0 + x3 + strata(site)", {"family": "cox"}),
    "responses": ("log(amount) + k ~ x0 + x3", {}),
    "sigma": ("log(amount) ~ x0", {"predictors": {"sigma": "x3"}}),
}
CASES = [pytest.param(x, marks=[pytest.mark.long] * (x in ("responses", "sigma"))) for x in MODELS]


def model(name, weights):
    formula, options = MODELS[name]
    options = options | {"weights": weights, "weight_type": "sampling"}
    return br.Model(formula, DATA, prior=br.Uniform(), **options)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.long
def test_the_scores_give_each_rows_pull_on_the_estimate(name):
    """Along a random change of the log weights, the estimate has the sandwich as its variance."""
    regression = model(name, WEIGHTS)._regression
    _, theta, basis, H, J, *_ = sandwich._sandwich(regression)
    variances = np.diag(basis @ np.linalg.solve(H, np.linalg.solve(H, J).T) @ basis.T)
    rng, moves = np.random.default_rng(0), []
    for _ in range(count := 150):
        moved = model(name, WEIGHTS * np.exp(1e-3 * rng.standard_normal(ROWS)))._regression
        w = (
            estimates.maximum_likelihood(moved)[0][1:]
            * (regression.units.scale / moved.units.scale)[:, None]
        )
        moves.append(
            1e3 * (w - theta[1:]).ravel() @ (basis @ basis.T)[theta.shape[1] :, theta.shape[1] :]
        )
    ratios = np.mean(np.square(moves), axis=0) / variances[theta.shape[1] :]
    assert np.abs(np.log(ratios)).max() < LIMIT * (2 / count) ** 0.5


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_has_the_spread_of_the_sandwich(name):
    """Beside Monte Carlo error, the two differ by O(1 / sqrt(n))."""
    weighted = model(name, WEIGHTS)
    regression = estimates.with_sigma_each(weighted._regression)
    _, theta, basis, H, J, *_ = sandwich._sandwich(regression)
    sd = np.diag(basis @ np.linalg.solve(H, np.linalg.solve(H, J).T) @ basis.T) ** 0.5
    posterior = weighted.sample(seed=0)
    w = posterior.idata.posterior["w"].values.reshape(-1, 2, theta.shape[1])
    error = LIMIT / np.sqrt(2 * posterior.summary()["ess_bulk"].min()) + ROWS**-0.5
    assert_allclose(
        w.std(axis=0) * regression.units.scale[:, None] / regression.units.y_scale,
        sd.reshape(theta.shape)[1:],
        error,
    )
