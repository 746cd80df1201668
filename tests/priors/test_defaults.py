"""The default hyperpriors: a moderate R^2 for any number of terms, and what follows from it."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesreg as br
from tests.monte_carlo import LIMIT, assert_mean, standard_error

COUNT = 1000


def elastic_net(rng, scale, p):
    """|w| is the tail of a normal, for l1_ratio 1/2."""
    sd = np.sqrt(2 * scale)
    tail = special.log_ndtr(-1 / sd) - rng.exponential(size=(COUNT, p))
    return -sd * special.ndtri_exp(tail) - 1


def horseshoe(rng, scale, p, slab=np.inf):
    sd = scale * rng.standard_cauchy((COUNT, p))
    return sd / np.hypot(1, sd / slab) * rng.standard_normal((COUNT, p))


def walk(rng, scale, p):
    w = scale * rng.laplace(size=(COUNT, p)).cumsum(axis=1)
    return w - w.mean(axis=1, keepdims=True)


def pairs(rng, scale, p):
    """The norm of a pair is Gamma(2, rate sqrt(2) / scale), and only that counts."""
    return scale * rng.gamma(2, 2**-0.5, (COUNT, p // 2))


def two_responses(rng, scale, p):
    """With two responses the singular values are the eigenvalues of a Wishart matrix."""
    s = np.linalg.eigvalsh(stats.wishart(2 * p - 1, np.eye(2) / 2).rvs(COUNT, rng))
    return scale * s / 2**0.5


def spike(rng, scale, p):
    included = rng.random((COUNT, p)) < rng.beta(1, p / 5 - 1, (COUNT, 1))
    return scale * included * rng.standard_normal((COUNT, p))


def slab(rng):
    return 2 * np.sqrt(4 / rng.chisquare(4, (COUNT, 1)))


# Coefficients at a given scale, or numbers with the same sum of squares.
LAWS = {
    br.Gaussian: lambda rng, scale, p: scale * rng.standard_normal((COUNT, p)),
    br.Laplace: lambda rng, scale, p: scale * rng.laplace(size=(COUNT, p)),
    br.ElasticNet: elastic_net,
    br.GroupLasso: pairs,
    br.TotalVariation: walk,
    br.NuclearNorm: two_responses,
    br.Horseshoe: horseshoe,
    br.RegularizedHorseshoe: lambda rng, scale, p: horseshoe(rng, scale, p, slab(rng)),
    br.SpikeSlab: spike,
}
# The variance of the noise on the scale of the linear predictor, where sigma is 1 and the mean 4.
NOISE = {
    "gaussian": 1.0,
    "student_t": 17 / 15,
    "binomial": np.pi**2 / 3,
    "poisson": np.log1p(1 / 4),
    "negative_binomial": np.log1p(1 / 4 + stats.t.ppf(0.75, 3)),
}


@pytest.mark.parametrize("family", NOISE)
@pytest.mark.parametrize("kind", LAWS, ids=lambda kind: kind.__name__)
def test_the_median_r2_is_moderate_from_ten_terms_to_ten_thousand(kind, family):
    rng = np.random.default_rng(0)
    y = np.resize([0, 1] if family == "binomial" else [3, 5], 6)
    y = np.column_stack([y, y]) if kind is br.NuclearNorm else y
    for p in (10, 10_000 if family == "gaussian" else 300):
        X = stats.zscore(rng.standard_normal((6, p)))
        prior = kind(groups=np.arange(p) // 2) if kind is br.GroupLasso else kind()
        law = br.Model.from_arrays(X, y, prior=prior, family=family)._regression.rest.prior.scale
        scale = law.scale * stats.t.ppf(0.5 + (np.arange(COUNT)[:, None] + 0.5) / COUNT / 2, law.df)
        scale = np.minimum(scale, getattr(law, "cap", np.inf))
        signal = np.sum(LAWS[kind](rng, scale, p) ** 2, axis=1)
        assert 0.3 < np.median(signal / (signal + NOISE[family])) < 0.7, p


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_noise_is_not_fitted(family):
    """The columns say nothing of y: the rows are orthogonal, so all are equally alike."""
    X = np.linalg.qr(np.random.default_rng(1).standard_normal((300, 50)))[0].T
    model = br.Model.from_arrays(X, y := np.arange(50) % 2, family=family, prior=br.Laplace())
    fitted = model.sample(seed=0, draws=500).predict(X)["mean"]
    assert np.mean(np.where(y, fitted, 1 - fitted)) < 0.8


@pytest.mark.parametrize("prior", [br.Laplace(), br.Horseshoe(), br.SpikeSlab()], ids=str)
def test_a_strong_signal_is_not_crushed(prior):
    """R^2 is 0.999, far out in the hyperprior's tail."""
    rng = np.random.default_rng(2)
    X, w = rng.standard_normal((100, 30)), np.append([20, -20, 10], np.zeros(27))
    model = br.Model.from_arrays(X, X @ w + rng.standard_normal(100), prior=prior)
    found = model.sample(seed=0).summary().iloc[:3]
    assert (np.abs(found["mean"] - w[:3]) < LIMIT * found["sd"]).all()
    assert (found["sd"] < 0.2).all()


@pytest.mark.long
def test_a_half_t_of_the_users_runs_on_gibbs(diabetes):
    half_t = dist.FoldedDistribution(dist.StudentT(3, 0, 0.05))
    model = br.Model("y ~ bmi + age", diabetes[:20], prior=br.Laplace(half_t, relative=True))
    posterior, reference = model.sample(seed=0), model.sample(seed=0, sampler="nuts")
    own, exact = (np.log(fit.idata.posterior["scale"].values) for fit in (posterior, reference))
    assert posterior.sampler == "gibbs"
    assert_mean(own, exact.mean(), standard_error(exact))
