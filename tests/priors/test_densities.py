"""Each prior's normaliser and draws, and what the structured ones recover."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import bayesreg as br
from tests.cases import PENALTIES, simulated
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints

fit = br.Model.from_arrays


def density(prior, p, responses=1, **options):
    model = fit(*simulated("gaussian", p=p, responses=responses), prior=prior, **options)
    return model._regression.rest.prior.distribution(model._regression.rest, 1.0)


@pytest.mark.parametrize("scale", [1e-5, 3e-3, 0.02, 1.0, 1e3])
def test_the_elastic_net_integrates_to_one(scale):
    with jax.enable_x64(True):
        law = density(br.ElasticNet(scale), 1, penalty_factors=2)
        w = np.linspace(0, 40 * float(law.variance[0]) ** 0.5, 20001)
        mass = 2 * integrate.simpson(np.exp(law.log_prob(w)), x=w)
    assert mass == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.long
def test_without_data_a_learned_scale_keeps_its_hyperprior(name):
    """With sigma a million times y, the likelihood is flat where the prior has mass."""
    case = PENALTIES[name]
    X, y = simulated("gaussian", responses=case.responses)
    model = fit(X, y, prior=case.make(dist.LogNormal(-1, 0.5)), sigma=1e6)
    posterior = model.sample(sampler="nuts", seed=0, draws=2000)
    assert_moments(np.log(posterior.idata.posterior["scale"]), -1, 0.5)


def test_elastic_net_draws_against_quadrature():
    with jax.enable_x64(True):
        draws = density(br.ElasticNet(0.7), 1).sample(jax.random.PRNGKey(0), (2, 10000))
    exact = grid_moments(
        lambda w: -(abs(w[:, 0]) / 2 + w[:, 0] ** 2 / 4) / 0.7, midpoints(-15, 15, 3000)
    )
    assert_moments(draws, *exact)


@pytest.mark.long
def test_group_lasso_draws_have_gamma_lengths():
    with jax.enable_x64(True):
        law = density(br.GroupLasso(0.5, [0, 1, 1, 1]), 4, penalty_factors=[2, 1, 1, 1])
        draws = np.asarray(law.sample(jax.random.PRNGKey(0), (2, 5000)))
    assert_moments(draws[..., 0], 0, 2**0.5 / 4)
    assert_moments(np.linalg.norm(draws[..., 1:], axis=-1), 3 * 0.5 / 3**0.5, 0.5)


@pytest.mark.long
def test_nuclear_norm_draws_against_importance_sampling():
    with jax.enable_x64(True):
        draws = np.asarray(
            density(br.NuclearNorm(1.0), 3, 2).sample(jax.random.PRNGKey(0), (2, 5000))
        )
    # The direction of W has density R^-6 on the sphere, and R is Gamma(6) apart from it.
    normal = np.random.default_rng(0).normal(size=(100_000, 3, 2))
    singular = np.linalg.svd(normal, compute_uv=False)
    weights = special.softmax(-6 * np.log(singular.sum(axis=1) / np.hypot(*singular.T)))
    share = singular[:, 0] / singular.sum(axis=1)
    error = np.linalg.norm(weights * (share - weights @ share))
    found = np.linalg.svd(draws, compute_uv=False)
    assert_mean(found[..., 0] / found.sum(axis=-1), weights @ share, error)
    assert_moments(found.sum(axis=-1), 6, 6**0.5)
    assert_moments(draws, 0, np.sqrt(42 * weights @ (share**2 + (1 - share) ** 2) / 6))


@pytest.mark.long
def test_total_variation_finds_steps_in_the_mode_but_not_in_the_mean():
    rng = np.random.default_rng(0)
    signal = np.repeat([0.0, 2.0, 1.0], 8)
    X = np.tile(np.eye(24), (4, 1))
    model = fit(
        X, X @ signal + 0.1 * rng.normal(size=96), prior=br.TotalVariation(), intercept=False
    )
    table = model.at(0.012).sample(seed=0).summary().iloc[:24]
    jumps = np.abs(np.diff(table["mode"]))
    assert list(np.flatnonzero(jumps > 0.1)) == [7, 15]
    assert np.count_nonzero(jumps) <= 5
    assert_allclose(table["mode"], signal, atol=0.15)
    assert np.diff(table["mean"]).all()


@pytest.mark.long
def test_the_nuclear_norm_finds_rank_two_in_the_mode_but_not_in_the_mean():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(100, 6)), rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4))
    model = fit(X, X @ W + 0.3 * rng.normal(size=(100, 4)), prior=br.NuclearNorm())
    posterior = model.at(0.15).sample(seed=0)
    assert np.linalg.matrix_rank(posterior.mode.coef, 1e-10) == 2
    assert np.linalg.matrix_rank(model.map(0.15, refit=True).coef, 1e-10) == 2
    assert np.linalg.norm(posterior.mode.coef - W) < 0.15 * np.linalg.norm(W)
    assert np.linalg.matrix_rank(posterior.idata.posterior["w"].mean(["chain", "draw"]), 1e-4) == 4
    table = posterior.summary()
    assert table.index.names == ["term", "response"]
    assert (
        table.loc[("x2", posterior.mode.coef.columns[1]), "mode"] == posterior.mode.coef.iloc[2, 1]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: br.ElasticNet(l1_ratio=0), "Gaussian"),
        (lambda: br.ElasticNet(l1_ratio=1.5), "at most 1"),
        (lambda: br.Laplace(-1), "positive"),
        (lambda: br.Laplace("wide"), "NumPyro distribution"),
        (lambda: br.Laplace(dist.Normal()), "HalfNormal"),
        (lambda: br.Uniform(1, 0), "below"),
    ],
)
def test_bad_settings_are_refused_at_once(make, message):
    with pytest.raises(br.InputError, match=message):
        make()


@pytest.mark.long
def test_the_default_elastic_net_keeps_an_effect_when_y_is_in_large_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 10))
    y = 1e5 * (X[:, 0] + rng.normal(size=60))
    least_squares = np.linalg.lstsq(np.column_stack([X, np.ones(60)]), y)[0][0]
    found = br.Model.from_arrays(X, y, prior=br.ElasticNet()).sample(seed=0).summary().loc["x0"]
    assert 0 < found["lower"] < least_squares < found["upper"]
