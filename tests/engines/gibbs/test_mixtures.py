"""Priors whose mixtures have variables that their stated densities lack, against quadrature."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.priors import GammaPower, HalfT
from tests.engines.gibbs.draws import by_gibbs, grid_mean, stacked
from tests.monte_carlo import assert_mean, assert_moments, grid_moments, midpoints

FACTORS = np.array([0.5, 2.0])


def two_columns(w, n=12):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2)) + rng.standard_normal((n, 1))
    X, errors = X - X.mean(axis=0), rng.standard_normal(n)
    return X / X.std(axis=0), X / X.std(axis=0) @ w + errors - errors.mean()


def test_the_sum_of_r2d2s_weights_keeps_its_prior():
    """The likelihood sees only the shares, which are independent of that sum."""
    draws = by_gibbs(*two_columns([4.0, 0.0]), br.R2D2(concentration=1.5), sigma=1.0)
    assert_moments(draws["local_weight"].sum(axis=-1), 3.0, 3**0.5)


@pytest.mark.parametrize("concentration", [pytest.param(0.5, marks=pytest.mark.long), 1.5])
def test_r2d2_with_penalty_factors(concentration):
    """At 0.5 the two shares' concentrations sum to r2's first shape, and the scale is simpler."""
    X, y = two_columns([1.5, 0.0])

    def given(points):
        """Return the log evidence, and w's mean and variance, at log odds of r2 and of a share."""
        variances = np.exp(points[:, :1]) * special.expit(points[:, 1:] * [1, -1]) / FACTORS**2
        covariance = np.linalg.inv(X.T @ X + np.eye(2) / variances[:, None])
        mean = covariance @ (X.T @ y)
        log_det = np.linalg.slogdet(covariance)[1] - np.log(variances).sum(axis=1)
        return (log_det + mean @ (X.T @ y)) / 2, mean, covariance.diagonal(0, 1, 2)

    def log_density(points):
        prior = special.log_expit(points) + special.log_expit(-points)
        return given(points)[0] + prior @ [1, concentration]

    def summaries(points):
        _, mean, variance = given(points)
        return np.column_stack([mean, mean**2 + variance, special.expit(points)])

    exact = grid_mean(log_density, summaries, midpoints(-15, 15, 100), midpoints(-30, 30, 150))
    draws = by_gibbs(X, y, br.R2D2(concentration=concentration), sigma=1.0, penalty_factors=FACTORS)
    share = draws["local_weight"][..., 0] / draws["local_weight"].sum(axis=-1)
    assert_mean(stacked(draws["w"], draws["w"] ** 2, draws["r2"], share), exact)


def test_an_elastic_net_whose_scale_is_a_learned_multiple_of_sigma():
    X, y = two_columns([1.0, 0.0])
    w, a = midpoints(-2, 3, 200), 0.3
    penalties = (a * np.abs(w) + (1 - a) * w**2 / 2) * FACTORS[:, None]
    errors = y - np.stack(np.meshgrid(w, w, indexing="ij"), axis=-1) @ X.T
    squares, wide, logs, moments = np.sum(errors**2, axis=-1), midpoints(0, 30, 6000), [], []
    for log_sigma in midpoints(-1.2, 1.4, 20):
        likelihood = np.exp(-squares / np.exp(2 * log_sigma) / 2 - (len(y) - 1) * log_sigma)
        for log_ratio in midpoints(-4, 2, 20):
            rate = np.exp(-log_ratio - log_sigma)
            normalisers = np.exp(-rate * FACTORS[:, None] * (a + (1 - a) * wide / 2) * wide).sum(1)
            mass = likelihood * np.outer(*np.exp(-rate * penalties) / normalisers[:, None])
            prior = stats.norm.logpdf([log_ratio, log_sigma], [-1, 0], 0.6).sum()
            logs.append(np.log(mass.sum()) + prior)
            margins = np.array([mass.sum(axis=1), mass.sum(axis=0)]) / mass.sum()
            moments.append([*margins @ w, *margins @ w**2, log_ratio, log_sigma])

    prior = br.ElasticNet(dist.LogNormal(-1, 0.6), a, relative=True)
    draws = by_gibbs(X, y, prior, sigma=dist.LogNormal(0, 0.6), penalty_factors=FACTORS)
    scales = np.log(stacked(draws["scale"], draws["sigma"]))
    assert_mean(stacked(draws["w"], draws["w"] ** 2, scales), special.softmax(logs) @ moments)


def two_laplaces(w):
    x = np.abs(w) * FACTORS / 0.8
    return np.logaddexp(np.log(0.3) - x, np.log(0.7 * 8) - 8 * x).sum(axis=1)


@pytest.mark.parametrize(
    ("prior", "factors", "log_prior"),
    [
        (br.GroupLasso(0.5, [0, 0]), 1.5, lambda w: -1.5 * 2**0.5 * np.hypot(*w.T) / 0.5),
        (br.SpikeSlabLasso(0.3, 8.0, scale=0.8), FACTORS, two_laplaces),
        (br.Bridge(0.7, scale=0.2), FACTORS, lambda w: -(np.abs(w / 0.2) ** 0.7) @ FACTORS),
        (
            br.GeneralizedDoublePareto(2.0, scale=0.3),
            FACTORS,
            lambda w: -3 * np.log1p(np.abs(w) * FACTORS / 0.6).sum(axis=1),
        ),
    ],
    ids=["group lasso", "spike-and-slab lasso", "bridge", "pareto"],
)
@pytest.mark.long
def test_a_fixed_scale_with_penalty_factors(prior, factors, log_prior):
    X, y = two_columns([0.8, 0.0])

    def log_density(w):
        return log_prior(w) + w @ (X.T @ y) - np.sum(w @ (X.T @ X) * w, axis=1) / 2

    exact = grid_moments(log_density, midpoints(-2, 3, 1000), midpoints(-2, 3, 2000))
    assert_moments(by_gibbs(X, y, prior, 4000, sigma=1.0, penalty_factors=factors)["w"], *exact)


def test_a_bridge_whose_penalty_at_the_posterior_is_in_the_thousands():
    """That takes a local scale from far in the tail of its table."""
    x = np.resize([-1.0, 1.0], 50)

    def log_density(w):
        return -25 * (w[:, 0] - 100) ** 2 - (w[:, 0] / 1e-5) ** 0.5

    draws = by_gibbs(x[:, None], 100 * x, br.Bridge(0.5, scale=1e-5), sigma=1.0)
    assert_moments(draws["w"], *grid_moments(log_density, midpoints(90, 102, 1000)))


@pytest.mark.parametrize(
    "prior", [br.Bridge(0.9, scale=3e-4), br.GeneralizedDoublePareto(100, scale=1e-3)], ids=repr
)
def test_a_coefficient_beyond_the_end_of_the_table_is_refused(prior):
    x = np.resize([-1.0, 1.0], 50)
    with pytest.raises(br.InputError, match=r"further into the tail.*sampler='nuts'"):
        by_gibbs(x[:, None], 100 * x, prior, sigma=1.0)


def mixed_over(local, scale, shape=None):
    class Own(br.priors.Prior):
        def mixture(self, block):
            return br.priors.Mixture(scale, False, block.factors, local, sparse=True, shape=shape)

    return Own()


@pytest.mark.parametrize("factors", [[], [GammaPower(1e8, 1e8, -1)]], ids=["alone", "times 1"])
def test_a_table_keeps_a_light_right_tail(factors):
    """A normal times a half-normal has the density K0(|w| / scale)."""

    def log_density(w):
        return -25 * (w[:, 0] - 5) ** 2 + np.log(special.k0e(w[:, 0] / 0.02)) - w[:, 0] / 0.02

    x = np.resize([-1.0, 1.0], 50)
    draws = by_gibbs(
        x[:, None], 5 * x, mixed_over([GammaPower(0.5, 0.5, 2), *factors], 0.02), sigma=1.0
    )
    assert_moments(draws["w"], *grid_moments(log_density, midpoints(2, 7, 1000)))


@pytest.mark.parametrize(
    ("alpha", "cause"), [(0.03, "tails as heavy"), (0.05, "tails as heavy"), (1e6, "scale mixture")]
)
def test_a_law_that_no_table_holds_is_left_to_nuts(alpha, cause):
    with pytest.raises(br.InputError, match=f"{cause}.*sampler='nuts'"):
        by_gibbs(*two_columns([3.0, 0.0]), br.GeneralizedDoublePareto(alpha))


@pytest.mark.parametrize("shape", [dist.LogNormal(-1, 1.5), dist.Exponential(1)])
def test_a_learned_shape_that_allows_such_tails_is_refused(shape):
    with pytest.raises(br.InputError, match="tails as heavy"):
        by_gibbs(*two_columns([3.0, 0.0]), mixed_over(lambda df: HalfT(df, 1.0), 1.0, shape))
