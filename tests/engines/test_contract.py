"""What every prior and every family must do."""

import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import bayesreg as br
from bayesreg import families
from bayesreg.engines.choice import choose, for_sampling
from bayesreg.engines.run import Run
from tests.cases import FAMILIES, PENALTIES, PRIORS, simulated
from tests.families.cases import MODELS
from tests.families.outcomes import CASES
from tests.monte_carlo import assert_mean


def build(prior, family, scale=None, **options):
    case = PRIORS[prior]
    X, y = simulated(family, responses=case.responses)
    model = br.Model.from_arrays(X, y, prior=case.make(scale), family=family, **options)
    return model, X, y, np.ones(5) if prior == "total_variation" else X.std(axis=0)


def test_the_tables_have_every_prior_and_family():
    assert {case.make().name for case in PRIORS.values()} == set(br.priors.NAMES) - {"LKJ"}
    tested = {*FAMILIES, *(own["family"] for _, own in MODELS.values()), *CASES, "quantile"}
    assert tested >= set(families.NAMES)


@pytest.mark.parametrize("prior", PRIORS)
def test_a_prior_gets_the_engines_that_it_declares_and_a_remedy_for_the_others(prior):
    case, model = PRIORS[prior], build(prior, "gaussian", 0.3, sigma=1.0)[0]
    dense = for_sampling(model._regression)
    assert choose(dense, Run(), "auto")[0] == case.engines[0]
    for missing in {"gibbs", "nuts"} - set(case.engines):
        with pytest.raises(br.InputError, match=f"Use sampler='{case.engines[0]}'"):
            model.sample(sampler=missing)
    if case.penalty or case.cost:
        assert model.map().kkt <= 1e-6
    if prior not in PENALTIES and not case.cost:
        with pytest.raises(br.InputError, match=r"no path.*such as Laplace\(\)"):
            model.path()


@pytest.mark.parametrize(
    ("prior", "engine"),
    [
        pytest.param(name, engine, marks=[pytest.mark.long] * (engine == "nuts"))
        for name, case in PRIORS.items()
        if case.sds
        for engine in case.engines
    ],
)
def test_a_mixture_as_a_named_block_against_importance_sampling(prior, engine):
    X, y = simulated("gaussian", n=12, p=6)
    Z, rng = (X - X.mean(axis=0)) / X.std(axis=0), np.random.default_rng(0)
    sd = np.column_stack([PRIORS[prior].sds(rng, (50_000, 5)), np.full(50_000, 0.5)])
    precision, pull = np.eye(6) + sd[:, :, None] * (Z.T @ Z) * sd[:, None], sd * (Z.T @ y)
    solved = np.linalg.solve(precision, pull[..., None])[..., 0]
    mass = special.softmax((np.sum(pull * solved, axis=1) - np.linalg.slogdet(precision)[1]) / 2)
    mean = mass @ (sd * solved)
    priors = {tuple(f"x{j}" for j in range(5)): PRIORS[prior].make(0.3), ".": br.Gaussian(0.5)}
    posterior = br.Model.from_arrays(Z, y, prior=priors, sigma=1.0).sample(sampler=engine, seed=0)
    error = np.sqrt(mass**2 @ (sd * solved - mean) ** 2)
    assert_mean(posterior.idata.posterior["w"], mean, error)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior", PENALTIES)
def test_the_log_density_is_the_objective_times_minus_n_over_sigma_squared(prior, family):
    noise = FAMILIES[family].noise
    model, X, y, sd = build(prior, family, 0.3, **noise)
    sigma = noise.get("sigma", 1)
    lam = sigma**2 / (60 * 0.3 ** PRIORS[prior].power)

    def objective(w, intercept):
        loss = -(sigma**2) * FAMILIES[family].log_likelihood(y, X @ w + intercept).sum() / 60
        return loss + lam * PRIORS[prior].penalty(cp.Constant(w.reshape(5, -1) * sd[:, None])).value

    mode = model.map()
    assert mode.lam == pytest.approx(lam)
    w, intercept = np.asarray(mode.coef), np.asarray(mode.intercept)
    top = model.log_posterior(w, intercept)
    assert model.log_posterior(w) == pytest.approx(top, abs=1e-8)
    rng = np.random.default_rng(0)
    for size in (1e-3, 0.3):
        other = w + size * rng.standard_normal(w.shape), intercept + size
        expected = -60 / sigma**2 * (objective(*other) - objective(w, intercept))
        assert expected < 0
        assert model.log_posterior(*other) - top == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("prior", PENALTIES)
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_the_mode_against_cvxpy(prior, family):
    model, X, y, sd = build(prior, family)
    Y = y.reshape(60, -1)
    W, b = cp.Variable((5, Y.shape[1])), cp.Variable((1, Y.shape[1]))
    loss = cp.sum(FAMILIES[family].loss(Y, (X / sd) @ W + np.ones((60, 1)) @ b)) / 60
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-13)
    cp.Problem(cp.Minimize(loss + 0.05 * PRIORS[prior].penalty(W))).solve(cp.CLARABEL, **tight)
    mode = model.map(0.05)
    assert_allclose(np.reshape(mode.coef.to_numpy(), W.shape), W.value / sd[:, None], atol=1e-5)
    assert_allclose(np.ravel(mode.intercept), b.value[0], atol=1e-5)


@pytest.mark.parametrize(
    "family", [pytest.param(x, marks=[pytest.mark.long] * (x == "student_t")) for x in FAMILIES]
)
@pytest.mark.parametrize("prior", PENALTIES)
def test_path_budget_and_at_agree_with_map(prior, family):
    model = build(prior, family)[0]
    mode = model.map(0.04)
    assert mode.kkt <= 1e-6
    assert_allclose(model.path([0.01, 0.04, 0.2]).coef.loc[0.04], np.ravel(mode.coef), atol=1e-5)
    assert_allclose(model.at(0.04).map().coef, mode.coef, atol=1e-5)
    assert model.map(budget=mode.budget).lam == pytest.approx(0.04, rel=1e-4)
    if prior != "gaussian":
        lams = model.path().lams
        assert model.map(lams[0]).budget == 0
        assert model.map(0.999 * lams[0]).budget > 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior", PENALTIES)
def test_weights_repeat_rows_and_sparse_is_dense(prior, family):
    case = PRIORS[prior]
    X, y = simulated(family, responses=case.responses)
    X[np.abs(X) < 0.7] = 0
    weights, offset = np.arange(60) % 3, np.linspace(-0.3, 0.3, 60)
    rows = np.repeat(np.arange(60), weights)
    options = {"prior": case.make(), "family": family}
    repeated = br.Model.from_arrays(X[rows], y[rows], offset=offset[rows], **options).map(0.03)
    for matrix in (X, sparse.csr_array(X)):
        mode = br.Model.from_arrays(matrix, y, weights=weights, offset=offset, **options).map(0.03)
        assert_allclose(mode.coef, repeated.coef, atol=1e-5)
        assert_allclose(mode.intercept, repeated.intercept, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "theirs"),
    [
        ("gaussian", sm.families.Gaussian),
        ("binomial", sm.families.Binomial),
        ("poisson", sm.families.Poisson),
    ],
)
def test_unpenalised_families_against_statsmodels(family, theirs):
    X, y = simulated(family)
    weights, offset = 1 + np.arange(60) % 3, np.linspace(-0.3, 0.3, 60)
    fit = sm.GLM(y, sm.add_constant(X), theirs(), offset=offset, freq_weights=weights).fit(
        tol=1e-13
    )
    options = {"prior": br.Uniform(), "family": family, "weights": weights, "offset": offset}
    mode = br.Model.from_arrays(X, y, **options).map()
    assert_allclose([mode.intercept, *mode.coef], fit.params, atol=1e-7)
    assert_allclose(mode.predict(X, offset=offset), fit.mu, rtol=1e-6)


def test_negative_binomial_and_its_dispersion_against_statsmodels():
    X, y = simulated("negative_binomial", n=300)
    theirs = sm.NegativeBinomial(y, sm.add_constant(X))
    fit = theirs.fit(theirs.fit(disp=0, maxiter=200).params, method="newton", disp=0)
    mode = br.Model.from_arrays(X, y, prior=br.Uniform(), family="negative_binomial").map()
    held = br.Model.from_arrays(X, y, family="negative_binomial").at(0.1).dispersion
    assert_allclose([mode.intercept, *mode.coef, held], fit.params, atol=1e-5)


def test_student_t_and_its_sigma_against_statsmodels():
    from statsmodels.miscmodels.tmodel import TLinearModel

    X, y = simulated("student_t", n=300)
    theirs = TLinearModel(y, sm.add_constant(X), fix_df=4)
    start = [*np.linalg.lstsq(sm.add_constant(X), y)[0], 1]
    fit = optimize.minimize(lambda v: -theirs.loglike(v), start, jac="3-point", tol=1e-9)
    options = {"family": "student_t", "df": 4}
    mode = br.Model.from_arrays(X, y, prior=br.Uniform(), **options).map()
    held = br.Model.from_arrays(X, y, **options).at(0.1).sigma
    assert_allclose([mode.intercept, *mode.coef, held], fit.x, atol=1e-5)
