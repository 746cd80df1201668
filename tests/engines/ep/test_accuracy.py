"""Expectation propagation against closed forms, quadrature and exact draws."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from tests import grid
from tests.monte_carlo import LIMIT, midpoints, standard_error

PLAIN = {"intercept": False, "standardize": False}
EP = {"sampler": "ep", "seed": 0}


def correlated(n, p, rho=0.5):
    rng = np.random.default_rng(0)
    X = (1 - rho) ** 0.5 * rng.normal(size=(n, p)) + rho**0.5 * rng.normal(size=(n, 1))
    return X, X[:, 0] - X[:, 1] / 2 + rng.normal(size=n)


def assert_matches_exact_draws(model, draws=2000, **options):
    """Means are within 0.05 sd and the ends of intervals within 0.15, beyond the draws' error."""
    approximate, exact = model.sample(**EP), model.sample(draws=draws, seed=0, **options)
    ours, theirs = approximate.summary(), exact.summary()
    moves = theirs["sd"] > 0
    ours, theirs = ours[moves], theirs[moves]
    error = theirs["sd"] / theirs["ess_bulk"] ** 0.5
    assert (abs(ours["mean"] - theirs["mean"]) < 0.05 * theirs["sd"] + LIMIT * error).all()
    # A quantile's error is that of a share, over a density of at least 0.025 for each sd.
    error = theirs["sd"] * (0.025 * 0.975 / theirs["ess_tail"]) ** 0.5 / 0.025
    for end in "lower", "upper":
        assert (abs(ours[end] - theirs[end]) < 0.15 * theirs["sd"] + LIMIT * error).all()
    return approximate, exact


@pytest.mark.parametrize(("n", "p"), [(40, 3), (15, 40)])
@pytest.mark.parametrize("weight_type", [None, "frequency", "precision"])
def test_a_gaussian_prior_gives_the_closed_forms(n, p, weight_type):
    X, y = correlated(n, p)
    weights = np.arange(n) % 3 + (weight_type == "precision") / 2 if weight_type else None
    options = {"sigma": 0.8, "weights": weights, "weight_type": weight_type, **PLAIN}
    posterior = br.Model.from_arrays(X, y, prior=br.Gaussian(0.6), **options).sample(**EP)
    if weight_type == "frequency":
        X, y = X.repeat(weights.astype(int), axis=0), y.repeat(weights.astype(int))
    noise = 0.64 / (weights if weight_type == "precision" else np.ones(len(y)))
    covariance = np.linalg.inv(X.T / noise @ X + np.eye(p) / 0.36)
    mean, sd = covariance @ (y / noise @ X), covariance.diagonal() ** 0.5
    table = posterior.summary()[:p]
    assert_allclose(table[["mean", "sd"]].T, [mean, sd], atol=1e-9)
    assert_allclose((table["upper"] - mean) / sd, 1.96, atol=0.01)
    assert_allclose(table["p_positive"], special.ndtr(mean / sd), atol=1e-3)
    assert_allclose(posterior.summary(exp=True)["mean"][:p], np.exp(mean + sd**2 / 2), 1e-3)
    K = 0.36 * X @ X.T + np.diag(noise)
    assert_allclose(posterior.log_evidence, stats.multivariate_normal.logpdf(y, cov=K), 1e-9)
    inverse = np.linalg.inv(K)
    left_out = stats.norm.logpdf(inverse @ y / inverse.diagonal(), 0, inverse.diagonal() ** -0.5)
    assert_allclose(posterior.loo().elpd_i, left_out, 1e-7)


def test_a_flat_term_has_the_density_1_in_its_own_units():
    X, y = correlated(30, 2)
    X = X * [10, 0.5] + 3
    posterior = br.Model.from_arrays(X, y, prior=br.Uniform(), sigma=1.0).sample(**EP)
    A = np.column_stack([np.ones(30), X])
    squares = np.linalg.lstsq(A, y)[1][0]
    exact = -(27 * np.log(2 * np.pi) + np.linalg.slogdet(A.T @ A)[1] + squares) / 2
    assert_allclose(posterior.log_evidence, exact, 1e-9)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("scale", [0.05, 0.5])
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_two_laplace_terms_have_the_evidence_and_the_loo_of_quadrature(family, scale):
    X, y = correlated(30, 2, 0.8)
    w = np.stack(np.meshgrid(*[midpoints(-4, 4, 320)] * 2), axis=-1).reshape(-1, 2)
    options, eta = {"family": family, **PLAIN}, w @ X.T
    if family == "gaussian":
        each, options["sigma"] = stats.norm.logpdf(y, eta), 1.0
    elif family == "binomial":
        y, options["trials"] = y.clip(0, 3).round(), np.full(30, 3)
        each = np.log(special.comb(3, y)) + y * eta - 3 * np.logaddexp(0, eta)
    else:
        each = stats.poisson.logpmf(y := np.abs(y).round(), np.exp(eta))
    prior = -np.abs(w).sum(axis=1) / scale
    joint = each.sum(axis=1) + prior - special.logsumexp(prior)
    left_out = special.logsumexp(joint) - special.logsumexp(joint[:, None] - each, axis=0)
    posterior = br.Model.from_arrays(X, y, prior=br.Laplace(scale), **options).sample(**EP)
    assert_allclose(posterior.log_evidence, special.logsumexp(joint), atol=0.1)
    assert_allclose(posterior.loo().elpd, left_out.sum(), atol=1)


def test_sigma_and_the_scale_are_integrated_over():
    X, y = correlated(25, 40)
    posterior = br.Model.from_arrays(X, y, prior=br.Gaussian(), **PLAIN).sample(**EP)
    regression = posterior._fits[0].regression
    laws = regression.likelihood.hyperpriors()["sigma"], regression.rest.prior.scale
    sigma, scale = np.exp(np.meshgrid(midpoints(-6, 2), midpoints(-9, 5)))
    values, V = np.linalg.eigh(X @ X.T)
    variances = (sigma**2)[..., None] * (1 + (scale**2)[..., None] * values)
    logs = stats.norm.logpdf(y @ V, 0, variances**0.5).sum(axis=-1)
    for x, law in zip((sigma, scale), laws, strict=True):
        logs += np.log(2 * x) + stats.t.logpdf(x, law.df, 0, law.scale)
    assert_allclose(
        posterior.log_evidence, special.logsumexp(logs) + np.log(0.04 * 0.07), atol=0.05
    )
    mean, square = (np.sum(special.softmax(logs) * sigma**power) for power in (1, 2))
    sd = (square - mean**2) ** 0.5
    assert_allclose(posterior.summary().loc["(sigma)", ["mean", "sd"]], [mean, sd], atol=0.05 * sd)


def test_many_skewed_levels_have_the_evidence_and_the_loo_of_quadrature():
    """The cavities alone put elpd 2 too high."""
    rng, g = np.random.default_rng(0), np.arange(300).repeat(20)
    offset, u = rng.normal(size=len(g)), midpoints(-9, 9, 360)
    y = rng.random(len(g)) < special.expit(offset + rng.normal(0, 1.4, 300)[g])
    each = special.log_expit((2 * y - 1)[:, None] * (offset[:, None] + u))
    joint = each.reshape(300, 20, -1).sum(axis=1) + stats.norm.logpdf(u, 0, 1.4) + np.log(0.05)
    whole = special.logsumexp(joint, axis=1)
    data = {"y": y, "g": g, "o": offset, "x": rng.normal(size=len(g))}
    prior = {".": br.Gaussian(1e-6), "1|g": br.Gaussian(1.4)}
    model = br.Model("y ~ 0 + x + (1|g)", data, family="binomial", offset="o", prior=prior)
    posterior = model.sample(**EP)
    assert_allclose(posterior.log_evidence, whole.sum(), atol=0.5)
    exact = np.sum(whole[g] - special.logsumexp(joint[g] - each, axis=1))
    assert_allclose(posterior.loo().elpd, exact, atol=1)


@pytest.mark.parametrize("lam", [None, 1.0])
def test_the_lasso_on_diabetes_is_that_of_exact_draws(diabetes, lam):
    """Without the other sites' shapes, an end of s2's interval is 0.2 sd off."""
    model = br.Model("y ~ .", diabetes, prior=br.Laplace())
    approximate, exact = assert_matches_exact_draws(model.at(lam) if lam else model, 5000)
    assert_allclose(approximate.loo().elpd, exact.loo().elpd, atol=1)
    assert_allclose(approximate.loo().p, exact.loo().p, atol=1)
    w, table = exact.idata["posterior"]["w"].values, approximate.summary()[:10]
    for end, share in ("lower", 0.025), ("upper", 0.975):
        error = array_stats.mcse(w, chain_axis=0, draw_axis=1, method="quantile", prob=share)
        gap = np.abs(table[end] - np.quantile(w, share, axis=(0, 1)))
        assert (gap < 0.05 * table["sd"] + LIMIT * error).all()


KINDS = {
    "wide": (30, 60, {"prior": br.Laplace()}),
    "wide and signed": (30, 60, {"prior": br.ElasticNet(), "signs": {"x0": 1, "x1": 1, "x2": -1}}),
    "box": (60, 5, {"prior": br.Uniform(-0.2, 0.7)}),
    "factors": (60, 5, {"prior": br.Laplace(), "penalty_factors": [0, 1, 2, 5, 0.5]}),
    "loc": (60, 5, {"prior": {("x0", "x1"): br.Laplace(0.1, loc=0.5), ".": br.Gaussian()}}),
    "covariance": (60, 3, {"prior": br.Gaussian(0.2, covariance=np.eye(3) + 1)}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_prior_has_the_marginals_of_exact_draws(kind):
    n, p, options = KINDS[kind]
    X, y = correlated(n, p)
    assert_matches_exact_draws(br.Model.from_arrays(2 * X + 1, y, **options))


FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "quantile"]
FAMILIES += ["gaussian, censored", "ordinal"]
STRUCTURES = ["Lasso", "Signs", "Bounds", "Smooth", "Random effects", "AR(1)", "Covariance"]
STRUCTURES += ["Sandwich", "Flat"]


@pytest.mark.parametrize(
    ("family", "structure"),
    [
        pytest.param(family, structure, marks=[pytest.mark.long] * ((i - j) % 8 > 0))
        for i, family in enumerate(FAMILIES)
        for j, structure in enumerate(STRUCTURES)
    ],
)
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_each_family_beside_each_structure_matches_exact_draws_or_says_not(family, structure):
    model = grid.model(family, structure)
    if problems := model.sample(**EP).problems:
        assert structure in ("AR(1)", "Smooth"), problems
    else:
        assert_matches_exact_draws(model, 1000)


def test_joint_draws_keep_the_marginals_and_what_the_data_pin_down():
    X, y = correlated(25, 80)
    X[:, 2] = X[:, 0]
    model = br.Model.from_arrays(X, y, prior=br.Laplace(0.2), sigma=0.01, signs={"x5": 1}, **PLAIN)
    posterior = model.sample(**EP)
    w, table = posterior.idata["posterior"]["w"].values.reshape(-1, 80), posterior.summary()[:80]
    ours = np.vstack([w.mean(axis=0), np.quantile(w, [0.025, 0.975], axis=0)]).T
    assert (
        np.abs((ours - table[["mean", "lower", "upper"]]).div(table["sd"], axis=0)).max().max()
        < 0.15
    )
    assert stats.kurtosis(w).mean() > 0.5
    assert w[:, 5].min() > 0
    # Each term's sd is about 0.2, and the fit's is sigma.
    assert_allclose(stats.iqr(w @ X.T, axis=0, scale="normal"), 0.01, 0.15)


def test_random_effects_and_predictions_are_those_of_exact_draws():
    data = grid.DATA.assign(y=lambda x: np.log(x["amount"]) + x["g"] / 4 * (1 + x["x0"]))
    model = br.Model("y ~ x0 + (x0 | g) + s(x2, k=6)", data)
    fits = assert_matches_exact_draws(model)
    for read in (
        lambda x: x.idata["posterior"]["effects[g]"],
        lambda x: x.predict_draws(data[:5])["mean"],
    ):
        ours, theirs = (read(fit).values for fit in fits)
        error = np.hypot(standard_error(ours), standard_error(theirs))
        sd = theirs.std(axis=(0, 1))
        assert (
            np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) < 0.05 * sd + LIMIT * error
        ).all()
        assert_allclose(ours.std(axis=(0, 1)), sd, 0.15)


def hard_cases():
    x, g = np.linspace(-1, 1, 40), np.arange(120) % 4
    logistic = {"family": "binomial", "prior": br.Laplace(10.0)}
    yield "separation", br.Model("y ~ x", {"x": x, "y": x > 0}, **logistic)
    yield (
        "a level with no event",
        br.Model("y ~ C(g)", {"g": g, "y": (g > 0) & (np.arange(120) < 50)}, family="binomial"),
    )
    yield "one event", br.Model("y ~ x", {"x": x, "y": np.arange(40) == 20}, **logistic)
    noise = np.cos(np.arange(40) ** 2)
    yield (
        "copies",
        br.Model(
            "y ~ a + b", {"a": x, "b": x, "y": 2 * x + noise}, prior=br.Laplace(0.1), sigma=0.5
        ),
    )
    pairs = {"g": np.arange(200) // 2, "x": np.resize(x, 200)}
    pairs["y"] = (pairs["g"] % 2 == 0) ^ (np.arange(200) % 23 == 0)
    yield "two rows in each level", br.Model("y ~ x + (1 | g)", pairs, family="binomial")


@pytest.mark.parametrize("name", dict(hard_cases()))
def test_its_check_fails_where_the_posterior_is_far_from_normal(name):
    with pytest.warns(br.ConvergenceWarning, match="too far from normal.*for exact draws"):
        posterior = dict(hard_cases())[name].sample(**EP)
    assert f"Not reliable. {posterior.problems[0]}" in repr(posterior)
    with pytest.warns(br.ConvergenceWarning, match="LOO estimate is unreliable"):
        posterior.loo()


def test_a_very_tight_prior_is_matched_even_if_it_gives_sigma_two_modes():
    X, y = correlated(60, 5)
    assert_matches_exact_draws(br.Model.from_arrays(X, y, prior=br.Laplace(1e-6)))
    x, noise = np.linspace(-1, 1, 12), np.cos(np.arange(12) ** 2)
    data = pd.DataFrame({"x": x / x.std(), "y": 10 * x / x.std() + 0.1 * noise})
    posterior = br.Model("y ~ x", data, prior=br.Gaussian(1.04)).sample(**EP)
    sigma, along = np.exp(midpoints(-5, 6, 1000)), data["x"] @ data["y"] / 12**0.5
    left = 12 * data["y"].var(ddof=0) - along**2
    logs = stats.norm.logpdf(along, 0, np.sqrt(sigma**2 + 12 * 1.04**2)) - left / (2 * sigma**2)
    logs += stats.t.logpdf(sigma / data["y"].std(ddof=0), 3) - 9 * np.log(sigma)
    low = special.softmax(logs) @ (sigma < 1)
    assert 0.1 < low < 0.9
    assert_allclose((posterior.idata["posterior"]["sigma"] < 1).mean(), low, atol=0.02)
