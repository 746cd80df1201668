"""A spike on hundreds of terms, whose scans skip most of them, and whose draws stay sparse."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import bayesreg as br
from bayesreg.results import diagnostics
from bayesreg.sparse_draws import SparseDraws, held
from tests.monte_carlo import assert_mean, uncorrelated

N, P, SCALE, SHARE = 620, 600, 0.2, 0.005


@pytest.fixture(scope="module")
def fitted():
    """On orthogonal columns the terms are independent. The last is a copy of the first."""
    X = uncorrelated(np.random.default_rng(0), N, P)
    z = np.append([9, 4.5, -4, 3.5, 3], stats.norm.ppf(np.linspace(0.01, 0.99, P - 5)))
    y = 3 + X @ z / N**0.5
    X = 2 * np.column_stack([X, X[:, 0]]) + 1
    model = br.Model.from_arrays(X, y, prior=br.SpikeSlab(SHARE, scale=SCALE), sigma=1.0)
    return X, z, model.sample(seed=0)


def test_inclusion_is_the_closed_form(fitted):
    _, z, posterior = fitted
    sparse = held(posterior.idata["posterior"]["w"])
    factors = stats.norm.logpdf(z, 0, np.sqrt(1 + N * SCALE**2)) - stats.norm.logpdf(z)
    exact, present = special.expit(factors + special.logit(SHARE)), np.asarray(sparse) != 0
    assert_mean(present[..., 1:5], exact[1:5])
    assert_mean(present[..., 5:P].sum(axis=-1), exact[5:].sum())
    assert_mean(1.0 * present[..., 0] - present[..., P], 0.0)


def test_answers_need_no_dense_draws_and_are_those_of_dense_ones(fitted):
    X, _, posterior = fitted
    asked = (
        lambda x: x.summary().drop(columns=diagnostics.COLUMNS),
        lambda x: x.summary(0.999, "hdi", exp=True).drop(columns=diagnostics.COLUMNS),
        lambda x: x.credible_sets(),
        lambda x: x.top_models(),
        lambda x: x.discoveries(),
        lambda x: x.predict(X[:3]),
    )
    answers, elpd = [ask(posterior) for ask in asked], posterior.loo().elpd
    assert "credible set" in repr(posterior)
    w = posterior.idata["posterior"]["w"]
    assert isinstance(held(w), SparseDraws)
    dense = pickle.loads(pickle.dumps(posterior))
    dense._summaries.clear()
    assert isinstance(held(dense.idata["posterior"]["w"]), np.ndarray)
    for ask, answer in zip(asked, answers, strict=True):
        assert_frame_equal(ask(dense), answer, rtol=1e-9)
    assert_allclose(dense.loo().elpd, elpd)
    assert_allclose(dense.idata["posterior"]["included"], w != 0)
    assert_allclose(posterior._shrinkage[:, 0], 1 - dense._inclusion * (1 - 1 / (1 + N * SCALE**2)))
    assert_allclose(held(w.isel(draw=slice(5))), w.values[:, :5])


def test_a_rare_term_is_checked_only_if_the_chains_disagree():
    draws = np.zeros((4, 1000, 4))
    draws[:, ::250, 1] = draws[0, :30, 2] = draws[:, ::7, 3] = 1.0
    ours, every = diagnostics.table(SparseDraws.of(draws)), diagnostics.table(draws)
    assert ours.iloc[:2].isna().all(axis=None)
    assert_frame_equal(ours.iloc[2:], every.iloc[2:])
    assert every["r_hat"][1] < diagnostics.MOST_R_HAT < every["r_hat"][2]


@pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
@pytest.mark.parametrize("options", [{"sigma": 1.0}, {"family": "poisson"}], ids=str)
def test_without_an_intercept_noise_lets_almost_no_term_in(options):
    X, prior = np.random.default_rng(0).standard_normal((30, 510)), br.SpikeSlab(1e-6, scale=1.0)
    model = br.Model.from_arrays(X, np.arange(30) % 3, intercept=False, prior=prior, **options)
    assert model.sample(draws=100, seed=0).summary()["inclusion"].sum() < 0.5


@pytest.mark.long
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", "sparse"])
def test_other_families_give_the_draws_of_a_scan_of_every_term(family, monkeypatch):
    from scipy.sparse import csc_array

    rng = np.random.default_rng(0)
    X = rng.standard_normal((510 if family == "sparse" else 120, 520))
    X *= rng.random(X.shape) < (0.05 if family == "sparse" else 1)
    eta = X[:, 0] - 0.5 * X[:, 1]
    y = {
        "binomial": rng.logistic(2 * eta) > 0,
        "poisson": rng.poisson(np.exp(eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), np.ones(len(X))]),
        "sparse": rng.normal(1 + eta),
    }[family]
    X, family = (csc_array(X), "gaussian") if family == "sparse" else (X, family)
    model = br.Model.from_arrays(X, y, family=family, prior=br.SpikeSlab(0.004, scale=0.7))
    ours = model.sample(seed=0).idata["posterior"]
    monkeypatch.setattr("bayesreg.engines.gibbs.workspace.FEW", 1000)
    theirs = model.sample(seed=1).idata["posterior"]
    for read in lambda x: x["w"][..., :2], lambda x: x["included"].sum("term"):
        assert_mean(read(ours) - read(theirs), 0.0)
    if "intercept" in ours:
        assert_mean(ours["intercept"] - theirs["intercept"], 0.0)
