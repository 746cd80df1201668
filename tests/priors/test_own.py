"""Priors as a user would write them, right and wrong."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from scipy.optimize import isotonic_regression

import bayesreg as br
from bayesreg.engines import prior_forms
from bayesreg.engines.gibbs.tables import tabulate
from bayesreg.priors import (
    ConcavePenalty,
    GammaPower,
    HalfT,
    LocalScale,
    Mixture,
    Penalty,
    ScaledPrior,
    sample_coefficients,
)
from models import own_priors
from models.own_priors import PRIORS as WORKED
from models.own_priors import NormalGamma
from tests.cases import PRIORS, simulated
from tests.monte_carlo import assert_mean
from tests.priors.test_nonconvex import orthonormal, standardised


class SortedL1(Penalty):
    def __init__(self, weights):
        self.weights = weights

    def value(self, w):
        return np.sort(np.abs(w))[::-1] @ self.weights

    def prox(self, z, t):
        order = np.argsort(-np.abs(z))
        sizes = isotonic_regression(np.abs(z)[order] - t * self.weights, increasing=False).x
        return np.sign(z) * sizes.clip(0)[np.argsort(order)]


class Slope(br.Prior):
    def penalty(self, block):
        return SortedL1(np.linspace(2, 1, block.size))


def test_slope_beside_an_unpenalised_term_against_cvxpy():
    X, y = simulated("gaussian")
    model = br.Model.from_arrays(X := standardised(X), y, prior=Slope(), penalty_factors={"x2": 0})
    w, b = cp.Variable(5), cp.Variable()
    penalty = cp.dotsort(cp.abs(w[[0, 1, 3, 4]]), np.linspace(2, 1, 4))
    cp.Problem(cp.Minimize(cp.sum_squares(y - X @ w - b) / 120 + 0.1 * penalty)).solve(cp.CLARABEL)
    assert_allclose(model.map(0.1).coef, w.value, atol=1e-5)
    assert_allclose(
        model.path().coef.iloc[0], np.eye(5)[2] * np.polyfit(X[:, 2], y, 1)[0], atol=1e-7
    )


def test_a_penalty_alone_has_no_posterior():
    with pytest.raises(br.InputError, match="Slope has no density and no mixture"):
        br.Model.from_arrays(*simulated("gaussian"), prior=Slope()).sample()


class MixtureAlone(ScaledPrior):
    def mixture(self, block):
        return Mixture(self.scale, self.relative, block.factors)


def test_a_scaled_prior_with_only_a_mixture_is_not_taken_to_have_a_density():
    X = np.random.default_rng(0).standard_normal((40, 3))
    model = br.Model.from_arrays(X[:, 1:], X[:, 0], prior=MixtureAlone())
    groups = model.sample(seed=0).to_arviz().children
    assert "posterior_predictive" in groups
    assert "prior" not in groups
    with pytest.raises(br.InputError, match="sampler='gibbs'"):
        model.sample(sampler="nuts")


class Root(ConcavePenalty):
    def cost(self, size, lam):
        return lam * size**0.5

    def slope(self, size, lam):
        return lam / 2 * size**-0.5


@dataclass(frozen=True)
class OwnBridge(ScaledPrior):
    power = 0.5

    def penalty(self, block):
        return Root(block.factors, block.signs)

    def given_scale(self, scale, block):
        return br.Bridge().given_scale(scale, block)


def test_a_users_bridge_has_the_mode_of_its_density():
    z, grid = np.array([0.6, 0.2]), np.linspace(0, 1, 100_001)
    model = br.Model.from_arrays(*orthonormal(z), prior=OwnBridge(), sigma=1.0)
    best = grid[(0.2 * grid**0.5 + (grid - z[:, None]) ** 2 / 2).argmin(axis=1)]
    assert best[0] > 0 == best[1]
    assert_allclose(model.at(0.2).map().coef, best, atol=1e-5)


class Undeclared(Penalty):
    value, prox = Root().value, Root().prox


class HalfAsSteep(SortedL1):
    def prox(self, z, t):
        return super().prox(z, t / 2)


def changed(base, **members):
    return type("Mine", (base,), members)()


def laplace_mixture(local, relative=None):
    def mixture(self, block):
        return Mixture(
            self.scale, self.relative if relative is None else relative, block.factors, local
        )

    return changed(br.Laplace, mixture=mixture)


def at_map(model):
    return model.at(0.1).map()


@pytest.mark.parametrize(
    ("prior", "ask", "message"),
    [
        (changed(OwnBridge, power=1), at_map, "density and its penalty are not the same prior"),
        (changed(br.Gaussian, penalty=br.Laplace.penalty), br.Model.sample, "not the same prior"),
        (changed(br.Horseshoe, penalty=br.Laplace.penalty), at_map, "not the same prior"),
        (changed(OwnBridge, penalty=lambda *_: Undeclared()), br.Model.path, "not convex.*Concave"),
        (
            changed(Slope, penalty=lambda *_: HalfAsSteep(np.ones(5))),
            br.Model.path,
            "prox.. disagree",
        ),
        (
            laplace_mixture(GammaPower(1, 0.5, 1)),
            br.Model.sample,
            "mixture and its density are not",
        ),
        (
            laplace_mixture(GammaPower(1, 0.6, 2)),
            br.Model.sample,
            "mixture and its density are not",
        ),
        (laplace_mixture(GammaPower(1, 0.5, 2), False), br.Model.sample, "mixture and its density"),
    ],
    ids=["power", "penalty", "hierarchy", "convexity", "prox", "variance", "rate", "relative"],
)
def test_a_prior_whose_faces_disagree_is_refused(prior, ask, message):
    with pytest.raises(br.InputError, match=message):
        ask(br.Model.from_arrays(*simulated("gaussian"), prior=prior))


@pytest.mark.parametrize(
    "prior",
    [
        pytest.param(prior, marks=[pytest.mark.long] * (prior.name not in ("Bridge", "SCAD")))
        for prior in [*(case.make() for case in PRIORS.values()), *WORKED]
    ],
    ids=lambda prior: prior.name,
)
def test_the_faces_of_every_right_prior_agree(prior):
    factors = None if prior.name in ("TotalVariation", "NuclearNorm") else [2, 2, 1, 0.5, 0.5]
    X, y = simulated("gaussian", responses=2 if prior.name == "NuclearNorm" else 1)
    model = br.Model.from_arrays(X, y, prior=prior, penalty_factors=factors)
    (block,) = model._regression.blocks
    prior_forms.check_mixture(block)
    if block.prior.has_path:
        prior_forms.check_penalty(block)
    assert prior_forms.penalty_fault(block) is None


def gamma_variance(shape):
    """As NumPy gives it: most draws underflow to 0."""
    return LocalScale(
        lambda rng, size: np.sqrt(rng.gamma(shape, size=size)),
        lambda x: (2 * shape - 1) * np.log(x) - x**2,
    )


@pytest.mark.parametrize(
    ("laws", "cdf"),
    [
        ([gamma_variance(0.01)], lambda x: special.gammainc(0.01, x**2)),
        ([gamma_variance(1e-4)], lambda x: special.gammainc(1e-4, x**2)),
        ([GammaPower(2, 3, -1)], stats.invgamma(2, scale=3).cdf),
        ([HalfT(3, 2)], lambda x: 2 * stats.t.cdf(x / 2, 3) - 1),
        # The product of two exponentials has the survival function 2 sqrt(x) K1(2 sqrt(x)).
        ([GammaPower(1, 1, 1)] * 2, lambda x: 1 - 2 * x**0.5 * special.k1(2 * x**0.5)),
        (
            [GammaPower(1, 0.5, 2), GammaPower(1e-4, 0.5, 1)],
            lambda x: integrate.quad_vec(
                lambda r: stats.rayleigh.pdf(r) * special.gammainc(1e-4, x / r / 2),
                0,
                12,
                epsrel=1e-10,
            )[0],
        ),
    ],
    ids=["gamma 0.01", "gamma 1e-4", "inverse gamma", "half-t", "product", "Dirichlet-Laplace"],
)
def test_a_table_has_the_laws_distribution_function(laws, cdf):
    density, (table,) = tabulate((tuple(laws),))
    x, grid = (
        np.array([1e-12, 1e-4, 0.1, 1, 3]),
        np.linspace(density.lower, density.upper, table.shape[1]),
    )
    assert_allclose(1 - np.interp(np.log(x), grid, table[1]), 1 - cdf(x), rtol=1e-3)


@pytest.mark.parametrize("shape", [0.01, 1e-4, pytest.param(None, marks=pytest.mark.long)])
def test_a_normal_gamma_against_quadrature(shape):
    """Each coefficient is integrated out, and then its variance on a grid of its logarithm."""

    class Fixed(ScaledPrior):
        def mixture(self, block):
            law = GammaPower(shape, shape, 2)
            return Mixture(self.scale, self.relative, block.factors, law, sparse=True)

    z, scale = np.array([0.0, 0.1, 0.55, -0.75, 0.8, 2.0]), 0.5 if shape is None else shape**0.5
    prior = NormalGamma(scale) if shape is None else Fixed(scale)
    draws = (
        br.Model.from_arrays(*orthonormal(z), prior=prior, sigma=1.0).sample(seed=0).idata.posterior
    )
    a = np.array([shape]) if shape else np.geomspace(1e-5, 30, 300)
    edges = np.r_[0, np.geomspace(1e-8, 1e7, 3000)]
    mass = np.diff(special.gammainc(a[:, None], a[:, None] * edges))
    v = scale**2 * np.sqrt(edges[1:] * edges[:-1])[:, None]
    fit = stats.norm.pdf(z, 0, np.sqrt(v + 1 / 40))
    weight = (mass @ fit).prod(axis=1) * a * np.exp(-a)
    weight /= weight.sum()
    assert_mean(draws["w"], weight @ (mass @ (fit * z * v / (v + 1 / 40)) / (mass @ fit)))
    if shape is None:
        assert_mean(np.log(draws["shape"]), weight @ np.log(a))


@pytest.mark.long
def test_the_worked_priors_find_the_effects_and_halve_the_laplaces_error():
    with pytest.warns(br.DataWarning, match="Laplace has grown"):
        table = own_priors.main()
    own = table.loc[[prior.name for prior in WORKED]]
    assert (own[["engine", "true discoveries", "false ones"]] == ["gibbs", 5, 0]).all(axis=None)
    assert own["error"].max() < table.loc["Laplace", "error"] / 2


@dataclass(frozen=True)
class Zellner(br.Prior):
    def distribution(self, block, sigma):
        return dist.MultivariateNormal(0.0, precision_matrix=block.gram / (4 * sigma**2))


@pytest.mark.long
def test_a_g_prior_shrinks_least_squares_by_g_over_one_plus_g():
    X, y = simulated("gaussian")
    w = br.Model.from_arrays(X, y, prior=Zellner()).sample(seed=0).idata.posterior["w"]
    assert_mean(w, 0.8 * np.linalg.lstsq(X - X.mean(axis=0), y)[0])


@pytest.mark.parametrize("form", ["tall", "wide", "binomial"])
def test_a_block_sees_its_own_columns_weighted_and_standardised(form):
    X, y = simulated("binomial", n=4 if form == "wide" else 60)
    y[:2], counts = [0, 1], 1 + np.arange(len(y)) % 3
    options = {
        "family": "binomial" if form == "binomial" else "gaussian",
        "weight_type": "frequency",
    }
    model = br.Model.from_arrays(X, y, prior={("x1", "x3"): Zellner()}, weights=counts, **options)
    Z = standardised(np.repeat(X, counts, axis=0))[:, [1, 3]]
    assert_allclose(model._regression.blocks[0].gram, Z.T @ Z)


def test_sample_coefficients_takes_factors_and_the_design():
    def law(*given, **options):
        with numpyro.handlers.trace() as sites, numpyro.handlers.seed(rng_seed=0):
            sample_coefficients("w", *given, **options)
        return sites["w"]["fn"]

    X = simulated("gaussian")[0]
    laplace = law(br.Laplace(2.0), (60, 3), penalty_factors=[1, 2, 4])
    assert_allclose(laplace.variance, 2 * np.array([2, 1, 0.5]) ** 2)
    assert_allclose(law(Zellner(), X).precision_matrix, X.T @ X / 4, rtol=1e-3)
    with pytest.raises(br.InputError, match="give X in place of its shape"):
        law(Zellner(), X.shape)
    with pytest.raises(br.InputError, match="a positive number for each of the 3 columns"):
        law(br.Laplace(), (60, 3), penalty_factors=[1, 0, 1])


def test_a_shape_needs_a_function_for_its_law():
    def mixture(self, block):
        return replace(NormalGamma.mixture(self, block), local=HalfT(1, 1))

    model = br.Model.from_arrays(
        *simulated("gaussian"), prior=changed(NormalGamma, mixture=mixture)
    )
    with pytest.raises(br.InputError, match="beside a shape as a function"):
        model.sample(sampler="gibbs")
