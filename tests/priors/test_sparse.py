"""The sparse priors' definitions, through their NumPyro sites."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.engines import posteriors
from bayesreg.engines.run import Run
from bayesreg.priors import sample_coefficients
from tests.cases import simulated
from tests.monte_carlo import LEVEL, LIMIT, assert_mean

COUNT = 4000
SIGMA = 3.0


def block_of(prior, family="gaussian", n=100, p=20, **options):
    X, y = simulated(family, n=n, p=p)
    return br.Model.from_arrays(X, y, prior=prior, family=family, **options)._regression.rest


def prior_draws(block):
    def model():
        given = block.prior.distribution(block, SIGMA)
        numpyro.sample("w", given.expand(block.shape))

    with jax.enable_x64(True):
        draws = numpyro.infer.Predictive(model, num_samples=COUNT)(jax.random.key(0))
    return {name: np.asarray(values) for name, values in draws.items()}


def assert_law(values, law):
    assert stats.kstest(np.ravel(values), law.cdf).pvalue > LEVEL


@pytest.mark.long
def test_the_regularized_horseshoe_follows_piironen_and_vehtari():
    factors = np.linspace(0.5, 2, 20)
    draws = prior_draws(block_of(br.RegularizedHorseshoe(expected=4), penalty_factors=factors))
    tau, c, local = draws["scale"][:, None], draws["slab_scale"][:, None], draws["local_scale"]
    assert_law(tau, stats.halfcauchy(scale=4 / 16 / np.sqrt(100)))
    assert_law(c**2, stats.invgamma(2, scale=8))
    assert_law(local, stats.halfcauchy())
    sd = SIGMA * tau * np.sqrt(c**2 * local**2 / (c**2 + tau**2 * local**2)) / factors
    np.testing.assert_allclose(draws["prior_sd"], sd)
    assert_law(draws["w"] / sd, stats.norm())


def test_the_horseshoes_scale_is_capped_only_where_classes_can_separate():
    assert block_of(br.Horseshoe()).prior.settings() == {"scale / sigma": "~ half-Cauchy(0.0433)"}
    binary = block_of(br.Horseshoe(), "binomial")
    scale, law = prior_draws(binary)["scale"], stats.halfcauchy(scale=binary.prior.scale.scale)
    cap = 100 * binary.noise_sd / 20
    assert scale.max() <= cap
    assert_law(law.cdf(scale) / law.cdf(cap), stats.uniform())


@pytest.mark.long
def test_r2d2_gives_the_terms_a_beta_share_of_the_variance():
    draws = prior_draws(block_of(br.R2D2(mean=0.25, precision=8)))
    variances = draws["prior_sd"] ** 2
    explained = variances.sum(axis=1)
    assert_law(explained / (explained + SIGMA**2), stats.beta(2, 6))
    assert_law(variances[:, 0] / explained, stats.beta(0.5, 9.5))


@pytest.mark.long
def test_r2d2_under_nuts_against_importance_sampling():
    X, y = simulated("gaussian", n=12, p=3)
    Z, rng = (X - X.mean(axis=0)) / X.std(axis=0), np.random.default_rng(0)
    r2 = rng.random(200_000)
    variances = rng.dirichlet([0.5] * 3, len(r2)) * (r2 / (1 - r2))[:, None]
    precision = Z.T @ Z + np.eye(3) / variances[:, None]
    means = np.linalg.solve(precision, Z.T @ y)
    log_det = np.linalg.slogdet(precision)[1] + np.log(variances).sum(axis=1)
    mass = special.softmax((means @ (Z.T @ y) - log_det) / 2)
    model = br.Model.from_arrays(X, y, prior=br.R2D2(), sigma=1.0)
    _, engine, dense = posteriors.prepared(model._regression, Run(), "nuts")
    draws = engine(dense, 0)
    for ours, values in (draws.theta[..., 1:, 0], means), (draws.variables["r2"], r2):
        assert_mean(ours, mass @ values, np.sqrt(mass**2 @ (values - mass @ values) ** 2))


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (br.SpikeSlab(), 1.5),
        (br.SpikeSlab(expected=1), 1),
        pytest.param(br.SpikeSlab(dist.Beta(3, 1)), 2.25, marks=pytest.mark.long),
    ],
)
def test_a_spike_counts_groups_and_holds_exact_zeros(prior, expected):
    X, y = simulated("gaussian", p=2)
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "g": list("uvw") * 20, "y": y})
    draws = prior_draws(br.Model("y ~ .", data, prior=prior)._regression.rest)
    nonzero = draws["w"] != 0
    assert np.array_equal(nonzero, draws["included"])
    assert np.array_equal(nonzero[:, 2], nonzero[:, 3])
    groups = nonzero[:, :3].sum(axis=1)
    assert abs(groups.mean() - expected) < LIMIT * stats.sem(groups)


@pytest.mark.parametrize(
    "prior", [br.Horseshoe(), br.RegularizedHorseshoe(), br.R2D2(), br.SpikeSlab()]
)
def test_resolving_twice_changes_nothing(prior):
    posed = block_of(prior)
    assert posed.prior.resolve(posed) == posed.prior


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: br.SpikeSlab(3), "probability.*use expected"),
        (lambda: br.SpikeSlab(0), "inclusion must be"),
        (lambda: br.SpikeSlab(dist.Uniform()), "NumPyro Beta"),
        (lambda: br.SpikeSlab(0.1, expected=2), "only one"),
        (lambda: br.SpikeSlab(scale=-1), "scale must be positive"),
        (lambda: br.RegularizedHorseshoe("3"), "expected must be a positive number"),
        (lambda: br.RegularizedHorseshoe(slab_df=np.nan), "slab_df"),
        (lambda: br.R2D2(mean=1), "below 1"),
        (lambda: block_of(br.RegularizedHorseshoe(20)).prior, "groups, which is 20"),
        (lambda: sample_coefficients("w", br.Horseshoe(), 5), "X.shape"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(br.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (br.Gaussian(0.5, relative=True), stats.norm(0, 1.5)),
        (br.Laplace(0.5), stats.laplace(0, 0.5)),
    ],
)
def test_a_prior_in_a_hand_written_model(prior, law):
    with numpyro.handlers.seed(rng_seed=0):
        assert_law(sample_coefficients("w", prior, (10, 2000), sigma=SIGMA), law)


def test_two_priors_in_one_model_keep_their_sites_apart():
    with numpyro.handlers.trace() as sites, numpyro.handlers.seed(rng_seed=0):
        for name in "ab":
            sample_coefficients(name, br.Horseshoe(), (10, 3))
    assert {"a", "a_scale", "a_local_scale", "b", "b_scale"} < set(sites)
