"""The priors whose penalty is not convex, against formulas written out in tests/cases.py."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special

import bayesreg as br
from bayesreg.priors import Block
from tests.cases import FAMILIES, NONCONVEX, PRIORS, simulated
from tests.monte_carlo import assert_moments, grid_moments, midpoints

FINITE_SLOPE = [name for name in NONCONVEX if name != "bridge"]


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def orthonormal(z, n=40):
    """Standardised columns with X'X = n I, and a response whose least-squares fit is z."""
    X = np.linalg.qr(standardised(np.random.default_rng(0).standard_normal((n, len(z)))))[0]
    return X * n**0.5, X * n**0.5 @ z


@pytest.mark.parametrize("t", [0.3, 2.5, 9.0])
@pytest.mark.parametrize("name", NONCONVEX)
def test_the_prox_against_a_search_of_a_grid(name, t):
    case, z, grid = PRIORS[name], np.linspace(-6, 6, 41), np.linspace(-6, 6, 24_001)
    block = Block.plain(".", case.make(), 10, len(z))
    penalty, lam = block.prior.penalty(block).at(0.7)

    def objective(w, z):
        return t * case.cost(np.abs(w), 0.7, 1 / 10) + (w - z) ** 2 / 2

    w = penalty.prox(z, t * lam)
    assert (objective(w, z) <= objective(grid[:, None], z).min(axis=0) + 1e-12).all()
    assert lam * penalty.value(w) == pytest.approx(case.cost(np.abs(w), 0.7, 1 / 10).sum())


@pytest.mark.parametrize("name", ["bridge", "mcp", "scad"])
def test_on_orthonormal_columns_the_mode_is_the_global_minimum(name):
    z, grid = np.array([3, -2, 1.3, 0.9, -0.7, 0.55, 0.3, 0.0]), np.linspace(-4, 4, 80_001)
    mode = br.Model.from_arrays(*orthonormal(z), prior=PRIORS[name].make()).map(0.5)
    objective = PRIORS[name].cost(np.abs(grid), 0.5, None) + (grid - z[:, None]) ** 2 / 2
    assert_allclose(mode.coef, grid[objective.argmin(axis=1)], atol=1e-4)
    assert 0 < np.count_nonzero(mode.coef) < 8


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", NONCONVEX)
def test_the_mode_is_a_local_minimum_of_the_objective_written_out(name, family):
    X, y = simulated(family)
    X, noise, factors = standardised(X), FAMILIES[family].noise, np.array([1, 0.5, 1, 2, 0])
    sigma, lam = noise.get("sigma", 1), 0.06 if family == "binomial" else 0.12
    options = {"prior": PRIORS[name].make(), "family": family, "penalty_factors": factors}
    mode = br.Model.from_arrays(X, y, **options, **noise).map(lam)

    def objective(theta):
        fit = FAMILIES[family].log_likelihood(y, X @ theta[1:] + theta[0]).mean()
        cost = PRIORS[name].cost(np.abs(theta[1:5]), lam * factors[:4], sigma**2 / 60).sum()
        return cost - sigma**2 * fit

    theta = np.r_[mode.intercept, mode.coef]
    assert mode.kkt <= 1e-6
    assert theta[1:5].any()
    steps = np.vstack([np.eye(6), -np.eye(6), np.random.default_rng(0).normal(size=(20, 6))])
    assert min(objective(theta + 1e-5 * step) for step in steps) > objective(theta)


@pytest.mark.parametrize("name", NONCONVEX)
def test_map_path_at_and_the_density_agree(name, diabetes):
    model = br.Model("y ~ bmi + bp + s1 + s2 + age", diabetes, prior=PRIORS[name].make())
    lam = 20.0 if name == "bridge" else 4.0
    mode, fixed = model.map(lam), model.at(lam)
    assert_allclose(model.path([lam / 2, lam, 3 * lam]).coef.loc[lam], mode.coef, atol=1e-8)
    assert_allclose(fixed.map().coef, mode.coef, atol=1e-8)
    assert fixed.map().lam == pytest.approx(lam)
    X, y = diabetes[model.terms].to_numpy(), diabetes["y"].to_numpy()

    def objective(w):
        cost = PRIORS[name].cost(np.abs(w) * X.std(axis=0), lam, fixed.sigma**2 / 442).sum()
        return np.var(y - X @ w) / 2 + cost

    w, other = mode.coef.to_numpy(), mode.coef.to_numpy() + np.array([0.3, -0.5, 0.1, 0.02, 0.2])
    change = -442 / fixed.sigma**2 * (objective(other) - objective(w))
    assert fixed.log_posterior(other) - fixed.log_posterior(w) == pytest.approx(change, rel=1e-7)
    assert mode.budget * lam == pytest.approx(objective(w) - np.var(y - X @ w) / 2)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", FINITE_SLOPE)
def test_lam_is_the_slope_at_zero(name, family):
    X, y = simulated(family)
    top = np.abs(standardised(X).T @ y).max() / len(y)
    model = br.Model.from_arrays(X, y, prior=PRIORS[name].make(), family=family)
    assert not model.map(1.001 * top).coef.any()
    assert model.map(0.999 * top).coef.any()


def test_the_bridges_path_begins_where_the_first_term_jumps():
    """For the square root, z jumps from 0 once it is above 1.5 lam^(2/3)."""
    path = br.Model.from_arrays(*orthonormal(np.array([1.0, -3.0])), prior=br.Bridge()).path()
    assert path.lams[0] == pytest.approx(2**1.5)
    assert np.count_nonzero(path.coef[:2], axis=1).tolist() == [0, 1]


@pytest.mark.long
def test_mcp_against_skglm_where_the_problem_is_convex():
    import skglm

    rng = np.random.default_rng(0)
    X = standardised(rng.standard_normal((300, 12)) + 0.4 * rng.standard_normal((300, 1)))
    y = X @ np.resize([1, -0.4, 0.2, 0], 12) + rng.standard_normal(300)
    assert np.linalg.eigvalsh(X.T @ X / 300)[0] > 1 / 3
    for lam in (0.3, 0.1, 0.02):
        theirs = skglm.MCPRegression(lam, 3, tol=1e-12).fit(X, y).coef_
        assert_allclose(br.Model.from_arrays(X, y, prior=br.MCP()).map(lam).coef, theirs, atol=1e-8)


def test_a_start_chooses_between_two_local_modes():
    rng = np.random.default_rng(0)
    X = standardised(rng.standard_normal((80, 1)) + 0.1 * rng.standard_normal((80, 2))) * [1, 10]
    y = X @ [1, 0.1] + rng.standard_normal(80)
    model = br.Model.from_arrays(X, y, prior=br.MCP())
    for j in range(2):
        mode = model.map(0.3, start=np.eye(2)[j] * [2, 0.2])
        assert_allclose(mode.coef, np.eye(2)[j] * np.polyfit(X[:, j], y, 1)[0])
        assert_allclose(model.map(0.3, start=mode).coef, mode.coef)
        assert_allclose(model.map(0.3, start={f"x{j}": [2, 0.2][j]}).coef, mode.coef)
    assert "local one, reached from the given start" in repr(mode)
    assert "reached from the fit with no terms" in repr(model.map(0.3))
    assert "local" not in repr(br.Model.from_arrays(X, y).map(0.3, start=mode))
    with pytest.raises(br.InputError, match=r"start must hold finite numbers in the shape \(2,\)"):
        model.map(0.3, start=[1.0])


@pytest.mark.parametrize("options", [{}, {"weights": "s6", "weight_type": "sampling"}])
def test_the_mode_beside_a_posterior_has_the_terms_that_every_draw_has(diabetes, options):
    """At the learned lambda, near 40, the path has let in only bmi."""
    posterior = br.Model("y ~ .", diabetes, prior=br.SpikeSlabLasso(), **options).sample(seed=0)
    clear = posterior.summary().loc[["sex", "bmi", "bp", "s5"]]
    assert (abs(clear["mode"] - clear["mean"]) < clear["sd"]).all()
    assert "reached from the posterior mean" in repr(posterior)


@pytest.mark.parametrize("prior", [br.SCAD(), br.Bridge()], ids=repr)
def test_wide_sparse_signed_data_meet_the_conditions_on_every_term(prior):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 700)) * (rng.random((60, 700)) < 0.4)
    y = X[:, :4] @ [3, -3, 2, -2] + 0.3 * rng.standard_normal(60)
    options = {"prior": prior, "signs": {"x3": 1}}
    mode = br.Model.from_arrays(X, y, **options).map(0.25)
    thin = br.Model.from_arrays(sparse.csc_array(X), y, **options).map(0.25)
    assert_allclose(thin.coef, mode.coef, atol=1e-7)
    w, g = mode.coef.to_numpy() * X.std(axis=0), standardised(X).T @ (y - mode.predict(X)) / 60
    cost = PRIORS[prior.name.lower()].cost
    slope = (cost(np.abs(w) + 1e-9, 0.25, None) - cost(np.abs(w), 0.25, None)) / 1e-9
    assert_allclose(g[w != 0], (slope * np.sign(w))[w != 0], atol=1e-5)
    assert (np.delete(np.abs(g) - slope, 3) < 1e-5).all()
    assert w[3] == 0 < w[0]


def test_each_class_and_each_block_has_its_own_slopes():
    rng = np.random.default_rng(0)
    X = standardised(rng.standard_normal((200, 4)))
    y = (X[:, :3] * [1.5, 0.7, 0.4] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    prior = {"x3": br.Gaussian(0.1), ".": br.MCP(40)}
    mode = br.Model.from_arrays(X, y, prior=prior, family="multinomial").map(0.03)
    w = mode.coef.to_numpy()
    g = X.T @ (np.eye(3)[y] - special.softmax(X @ w + mode.intercept.to_numpy(), axis=1)) / 200
    slope = np.vstack([np.maximum(0.03 - np.abs(w[:3]) / 40, 0), np.abs(w[3]) / 2])
    assert_allclose(g[w != 0], (slope * np.sign(w))[w != 0], atol=1e-8)
    assert (np.abs(g) < slope + 1e-8).all()
    assert 2 < np.count_nonzero(w[:3]) < 9


def test_a_named_block_may_be_the_one_that_is_not_convex():
    z = np.array([3.0, 1.0, 1.0])
    prior = {("x0", "x1"): br.MCP(scale=0.05), ".": br.Laplace()}  # its lam is 1 / (40 * 0.05)
    model = br.Model.from_arrays(*orthonormal(z), prior=prior, sigma=1.0)
    assert_allclose(model.path([2.0, 0.2]).coef, [[3, 0.75, 0], [3, 0.75, 0.8]], atol=1e-9)


def test_a_path_ends_where_the_classes_separate():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 60))
    model = br.Model.from_arrays(
        X, X[:, 0] + rng.normal(size=40) > 0, prior=br.MCP(), family="binomial"
    )
    path = model.path()
    assert 3 < len(path.lams) < 100
    assert "The path ends early" in repr(path)
    with pytest.raises(br.InputError, match=r"no mode.*separated.*Use a larger lambda"):
        model.map(path.lams[-1] / 10)
    assert np.isfinite(br.cross_validate(model, folds=3, seed=0).table["error"][:2]).all()


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (br.Bridge(0.2, scale=1e-4), lambda x: -((x / 1e-4) ** 0.2)),
        (br.Bridge(0.9, scale=0.1), lambda x: -((x / 0.1) ** 0.9)),
        (br.GeneralizedDoublePareto(3, scale=0.05), lambda x: -4 * np.log1p(x / 0.15)),
        (
            br.SpikeSlabLasso(0.3, 10, scale=0.3),
            lambda x: np.logaddexp(np.log(0.3) - x / 0.3, np.log(7) - x / 0.03),
        ),
        pytest.param(
            br.MCP(scale=0.1),
            lambda x: -40 * PRIORS["mcp"].cost(x, 0.25, None),
            marks=pytest.mark.long,
        ),
    ],
    ids=["bridge 0.2", "bridge 0.9", "pareto", "spike-and-slab lasso", "mcp"],
)
@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.long)])
def test_the_posterior_against_quadrature(prior, log_density, sampler):
    z = np.array([0.05, -0.3, 0.6])
    model = br.Model.from_arrays(*orthonormal(z), prior=prior, sigma=1.0)
    posterior = model.sample(sampler=sampler, seed=0)

    def moment(k):
        def f(w):
            return w**k * np.exp(log_density(abs(w)) - 20 * (w - z) ** 2)

        return integrate.quad_vec(f, -3, 3, points=[0], epsrel=1e-8)[0]

    mean = moment(1) / moment(0)
    assert_moments(posterior.idata.posterior["w"], mean, np.sqrt(moment(2) / moment(0) - mean**2))


@pytest.mark.parametrize(
    ("scale", "z"), [(1e-7, 100), (1e-5, 10), (0.01, 0.3)], ids=["far tail", "two modes", "cusp"]
)
@pytest.mark.long
def test_nuts_on_a_bridge_against_quadrature(scale, z):
    """The first has a penalty of 31,000 nats, and the second a mode at 0 with almost no mass."""
    x, prior = np.resize([-1.0, 1.0], 50), br.Bridge(scale=scale)
    model = br.Model.from_arrays(x[:, None], z * x, prior=prior, sigma=1.0)
    posterior = model.sample(sampler="nuts", seed=0)

    def log_density(w):
        return -25 * (w[:, 0] - z) ** 2 - np.abs(w[:, 0] / scale) ** 0.5

    exact = grid_moments(log_density, midpoints(z - 5, z + 2, 70_000))
    assert_moments(posterior.idata.posterior["w"], *exact)
    assert posterior.idata.sample_stats["n_steps"].mean() < 50
    assert set(posterior.idata.posterior) == {"w", "intercept", "sigma", "local_scale"}


@pytest.mark.long
@pytest.mark.parametrize(("alpha", "scale"), [(0.05, 1e-12), (100, 0.005), (1e6, 0.01)])
def test_nuts_on_a_pareto_of_extreme_shape_against_quadrature(alpha, scale):
    x, prior = np.resize([-1.0, 1.0], 50), br.GeneralizedDoublePareto(alpha, scale=scale)
    model = br.Model.from_arrays(x[:, None], 5 * x, prior=prior, sigma=1.0)

    def log_density(w):
        return -25 * (w[:, 0] - 5) ** 2 - (alpha + 1) * np.log1p(w[:, 0] / (alpha * scale))

    w = model.sample(sampler="nuts", seed=0).idata.posterior["w"]
    assert_moments(w, *grid_moments(log_density, midpoints(1, 7, 1000)))


def test_a_subclass_that_nuts_cannot_take_as_a_mixture_keeps_its_density():
    class Shared(br.Bridge):
        def mixture(self, block):
            return replace(super().mixture(block), groups=np.zeros(block.size, int))

    class Normal(br.Bridge):
        def given_sigma(self, scale, block, sigma):
            return dist.Normal(0.0, scale * sigma)

    for prior in (Shared(scale=0.3), Normal(scale=0.3)):
        block = Block.plain(".", prior, 10, 2)
        assert prior.augmented(block, 2.0).log_prob(np.ones(2)) == pytest.approx(
            prior.distribution(block, 2.0).log_prob(np.ones(2))
        )


@pytest.mark.long
def test_nuts_warns_of_two_modes_that_it_cannot_cross():
    """The path's mode is 0, and nearly all the mass is near 3."""
    x, prior = np.resize([-1.0, 1.0], 50), br.GeneralizedDoublePareto(10, scale=1e-5)
    model = br.Model.from_arrays(x[:, None], 3 * x, prior=prior, sigma=1.0)
    with pytest.warns(br.ConvergenceWarning):
        assert "chains disagree" in model.sample(sampler="nuts", seed=0).problems[0]


@pytest.mark.long
def test_nuts_gives_each_class_its_own_local_scales():
    """With two classes the likelihood sees only the difference, whose prior is a convolution."""
    rng = np.random.default_rng(0)
    x = standardised(rng.standard_normal((60, 1)))
    y = (x[:, 0] + rng.logistic(size=60) > 0).astype(int)
    options = {"prior": br.Bridge(scale=0.05), "family": "multinomial", "intercept": False}
    w = br.Model.from_arrays(x, y, **options).sample(seed=0).idata.posterior["w"].values
    grid = midpoints(-8, 8, 8000)
    one = np.exp(-(np.abs(grid / 0.05) ** 0.5))
    prior, differences = np.convolve(one, one), 0.002 * np.arange(-7999, 8000)

    def log_density(d):
        return np.log(prior) + special.log_expit(d * x[:, 0] * (2 * y - 1)).sum(axis=1)

    assert_moments(w[..., 1] - w[..., 0], *grid_moments(log_density, differences))


def test_what_cannot_be_had_is_refused(diabetes):
    model = br.Model("y ~ .", diabetes, prior=br.SCAD())
    with pytest.raises(br.InputError, match=r"not convex.*Give lam="):
        model.map(budget=10)
    with pytest.raises(br.InputError, match=r"SCAD has flat tails.*model.at\(lam\)"):
        model.sample()
    with pytest.raises(br.InputError, match=r"improper under the flat tails.*8 rows cannot"):
        br.Model("y ~ .", diabetes[:8], prior=br.MCP()).at(5).sample()
    for asked in (model.at(5).sample_prior, lambda: br.calibrate(model.at(5))):
        with pytest.raises(br.InputError, match="tails"):
            asked()
    for make in (
        lambda: br.MCP(1),
        lambda: br.SCAD(2),
        lambda: br.Bridge(1.5),
        lambda: br.Bridge(0),
        lambda: br.SpikeSlabLasso(ratio=1e200),
    ):
        with pytest.raises(br.InputError, match=r"(gamma|power|ratio) must be"):
            make()
    lasso = br.Model("y ~ .", diabetes).map(budget=30)
    assert_allclose(br.Model("y ~ .", diabetes, prior=br.Bridge(1)).map(budget=30).coef, lasso.coef)
