"""`select` for trials, classes, ranks and survival, beside random effects and another predictor."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayesreg as br
from tests.families.cases import MODELS, RIGHT, table

pytestmark = pytest.mark.filterwarnings("ignore:Pareto k")
ROWS = 600
GROUPS = np.arange(ROWS) % 30
DATA = table(ROWS, shift=np.sin(GROUPS)).assign(g=GROUPS)
CASES = MODELS | {
    "mixed": (f"log(amount) ~ {RIGHT} + (1 | g)", {}),
    "mixed classes": (f"kind ~ {RIGHT} + (1 | g)", {"family": "multinomial"}),
    "sigma": (f"log(amount) ~ {RIGHT}", {"predictors": {"sigma": "x0"}}),
    "responses": (f"log(amount) + I(k / n) ~ {RIGHT}", {}),
}


def selected(name):
    formula, options = CASES[name]
    model = br.Model(formula, DATA, **options)
    posterior = model.sample(seed=0)
    return posterior, br.select(model, posterior)


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.long] * (x in ("gamma", "mixed classes"))) for x in CASES],
)
def test_the_true_terms_enter_first_and_all_of_them_give_the_posterior_back(name):
    posterior, selection = selected(name)
    true = {"x0", "x1", "x3"} | ({"x2"} if "kind" in CASES[name][0] else set())
    assert set(selection.order[: len(true)]) == true
    assert selection.table["elpd_diff"].iloc[0] < -20
    assert abs(selection.table["elpd_diff"].iloc[-1]) < 0.01
    whole = selection.project(5)
    given = {"times": 5} if name == "cox" else {}
    assert_allclose(whole.predict(DATA[:3], **given), posterior.predict(DATA[:3], **given), 1e-3)


def test_beside_random_effects_a_projection_is_generalised_least_squares():
    posterior, selection = selected("mixed")
    draws, found = (
        fit.idata.posterior.isel(chain=0, draw=0) for fit in (posterior, selection.project(1))
    )
    X, Z = DATA[RIGHT.split(" + ")].to_numpy(), np.eye(30)[GROUPS]
    every = posterior.idata.posterior
    V = float((every["sd 1|g"] ** 2).mean()) * Z @ Z.T
    V += np.eye(ROWS) / np.mean(every["sigma"].values ** -2)
    eta, kept = X @ draws["w"].values + draws["intercept"].item(), found["w"].values != 0
    theirs = sm.GLS(eta, sm.add_constant(X[:, kept]), V).fit()
    assert_allclose([found["intercept"].item(), *found["w"].values[kept]], theirs.params, 1e-3)
    moved = (V - np.eye(ROWS) * (V[0, 0] - V[0, 30])) @ np.linalg.solve(V, theirs.resid)
    assert_allclose(Z @ (found["effects[g]"] - draws["effects[g]"]).values[:, 0], moved, atol=3e-3)
