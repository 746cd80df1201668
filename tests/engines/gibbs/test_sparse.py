"""A sparse X that is large enough to stay sparse."""

import warnings

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.engines import gathering, posteriors
from bayesreg.engines.gibbs import obstacles
from bayesreg.engines.gibbs.neighbours import correlated_pairs
from bayesreg.engines.run import Run
from bayesreg.formula import parts
from bayesreg.proximal import SparseColumns
from tests.engines.gibbs.draws import stacked
from tests.engines.gibbs.geweke import long
from tests.monte_carlo import LIMIT, assert_mean, assert_moments

N, P = 700, 510


@pytest.mark.parametrize(
    ("intercept", "flat", "weight_type"),
    [(True, 2, "precision"), long(False, 0, "frequency"), long(False, 2, "precision")],
)
def test_ridge_with_a_learned_sigma_weights_and_an_offset(intercept, flat, weight_type):
    """Under a log-uniform sigma and a prior relative to it, the coefficients are Student-t."""
    rng = np.random.default_rng(0)
    X = (rng.random((N, P)) < 0.01) * rng.uniform(0.5, 2, (N, P))
    X[:, 2] = rng.normal(30, 1, N)  # so far from 0 that it is stored centred
    offset, weights = rng.standard_normal(N), rng.uniform(0.5, 2, N)
    y = 3 + X @ rng.normal(0, 0.3, P) + offset + rng.standard_normal(N) / weights**0.5
    factors = np.append(np.zeros(flat), np.linspace(0.5, 2, P - flat))
    options = {"offset": offset, "weights": weights, "weight_type": weight_type}
    options |= {"sigma": dist.LogUniform(1e-3, 1e3), "intercept": intercept}
    prior = br.Gaussian(0.05, relative=True)
    model = br.Model.from_arrays(
        sparse.csr_array(X), y, prior=prior, penalty_factors=factors, **options
    )
    _, engine, taken = posteriors.prepared(model._regression, Run(draws=400, thin=1), "gibbs")
    draws = engine(taken, 0)
    assert isinstance(taken.X, SparseColumns)

    squares = np.average((X - intercept * np.average(X, 0, weights)) ** 2, 0, weights)
    Z = np.column_stack([np.ones((N, int(intercept))), X])
    penalty = np.append(np.zeros(int(intercept)), factors * squares / 0.05**2)
    covariance = np.linalg.inv(Z.T * weights @ Z + np.diag(penalty))
    mean = covariance @ (Z.T * weights @ (y - offset))
    misfit = weights @ (y - offset - Z @ mean) ** 2 + penalty @ mean**2
    dof = (N if weight_type == "precision" else weights.sum()) - intercept - flat
    # The first coefficients, and the fit at some rows, which depends on their covariances.
    probes = np.vstack([np.eye(len(mean))[:8], Z[:8]])
    sd = np.sqrt(np.diag(probes @ covariance @ probes.T) * misfit / (dof - 2))
    theta = stacked(*reversed(gathering.reported(model._regression, draws.theta, {}).values()))
    assert_moments(theta @ probes.T, probes @ mean, sd)
    assert_mean(draws.variables["sigma"] ** -2, dof / misfit)


@pytest.mark.parametrize(
    ("family", "effects"),
    [
        long("binomial", ""),
        long("gaussian", " + (1 | g)"),
        long("binomial", " + (x | g)"),
        long("poisson", " + (1 | g)"),
        long("student_t", ""),
        long("ordinal", ""),
        long("multinomial", " + (1 | g)"),
    ],
)
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning", "ignore:Failed check")
def test_every_family_has_the_posterior_of_the_dense_columns(family, effects, monkeypatch):
    rng, n = np.random.default_rng(0), 400
    monkeypatch.setattr(parts, "SPARSE_FROM_TERMS", 10)
    monkeypatch.setattr(parts, "SPARSE_SHARE", 0.5)
    g, level, x = rng.integers(12, size=n), rng.integers(40, size=n), rng.normal(1, size=n)
    eta = 0.5 * x + 1.5 * (level < 3) + rng.normal(0, 0.7, 12)[g] * bool(effects) - 0.5
    y = {
        "binomial": eta + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(eta)),
        **dict.fromkeys(
            ("ordinal", "multinomial"), np.digitize(eta + rng.logistic(size=n), [0, 1])
        ),
    }.get(family, eta + rng.standard_t(5, n))
    data = {"y": y, "x": x, "level": level, "g": g}
    model = br.Model(f"y ~ x + C(level){effects}", data, family=family, prior=br.Horseshoe())
    tables = []
    for least in 0, np.inf:
        monkeypatch.setattr(obstacles, "_LEAST_SPARSE", least)
        monkeypatch.setattr(obstacles, "_MOST_DENSE", least)
        taken = posteriors.prepared(model._regression, Run(), "gibbs")[2]
        assert isinstance(taken.X, SparseColumns) == (least == 0)
        tables.append(model.sample(sampler="gibbs", seed=0, draws=600).summary())
    error = np.hypot(*(table["sd"] / table["ess_bulk"] ** 0.5 for table in tables))
    assert (np.abs(tables[0]["mean"] - tables[1]["mean"]) < LIMIT * error).all()
    assert tables[0]["ess_bulk"].min() > 100


def test_a_column_of_zeros_has_no_neighbour():
    """A fold keeps such a column if its rows lack a rare term."""
    columns = sparse.csr_array([[1.0, 2, 0], [0, 0, 0], [1, 3, 0]])
    assert correlated_pairs(columns, np.arange(3), np.arange(3)).tolist() == [[0, 2]]


@pytest.mark.long
def test_copies_of_a_column_are_right_in_a_close_fit_and_refused_in_an_exact_one():
    rng, noise = np.random.default_rng(0), 1e-7
    X = sparse.csc_array(sparse.random(800, 520, density=0.02, rng=rng))[:, [0, *range(519)]]
    signal, errors = X[:, [0]].toarray()[:, 0], rng.normal(size=800)

    def sample(y):
        prior = br.Horseshoe()
        return br.Model.from_arrays(X, y, prior=prior).sample(warmup=100, draws=400, thin=2, seed=0)

    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        w = sample(2 * signal + noise * errors).idata.posterior["w"].values
    assert_mean(w[..., 0] - w[..., 1], 0.0)  # by symmetry
    error = noise / np.linalg.norm(signal - signal.mean())
    assert abs((w[..., 0] + w[..., 1]).mean() - 2) < LIMIT * error
    with pytest.raises(br.InputError, match="drop the copies"):
        sample(2 * signal)
