"""What the engine takes, what it refuses, and what it promises about a run."""

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.engines.choice import choose, for_sampling
from bayesreg.engines.gibbs import densities, neighbours, tables, tuning
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.engines.gibbs.kernels import density as kernels
from bayesreg.engines.gibbs.kernels.state import NOISE, SCALES
from bayesreg.engines.gibbs.kernels.sweep import Trace, advance
from bayesreg.engines.gibbs.workspace import pose
from bayesreg.engines.run import Run
from bayesreg.hyper import Gamma, HalfT
from bayesreg.priors import LocalScale, Mixture, ScaledPrior
from tests.cases import simulated
from tests.monte_carlo import assert_mean, standard_error

SPARSE = [br.Horseshoe(), br.RegularizedHorseshoe(), br.SpikeSlab()]


def sample(X, y, run=None, **options):
    dense = for_sampling(br.Model.from_arrays(X, y, **options)._regression)
    run = run or Run(seed=0)
    draws = choose(dense, run, "gibbs")[1](dense, run.seed)
    return replace(draws, theta=draws.theta[..., 0])


def assert_alike(draws, reference):
    assert_mean(draws, reference.mean(axis=(0, 1)), standard_error(reference))


@pytest.mark.parametrize("prior", SPARSE, ids=lambda prior: prior.name)
def test_the_defaults_converge_on_diabetes(prior, diabetes):
    posterior = br.Model("y ~ .", diabetes, prior=prior).sample(seed=0)
    summary = posterior.summary()
    assert posterior.idata.posterior.attrs["sampler"] == "gibbs"
    # At this effective sample size, chance alone takes an R-hat past 1.01 now and then.
    assert summary["ess_bulk"].min() >= 400


@pytest.mark.parametrize("prior", [br.Horseshoe(), br.SpikeSlab()], ids=lambda prior: prior.name)
def test_an_effect_is_shared_evenly_among_copies_in_wide_data(prior):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 500))
    copies = [3, 170, 499]
    X[:, copies] = X[:, :1].copy()
    X[:, 0] = rng.standard_normal(30)
    y = 3 * X[:, 3] + rng.standard_normal(30)
    w = sample(X, y, Run(draws=250, warmup=100, thin=2, seed=0), prior=prior).theta[..., 1:]
    holder = np.abs(w[..., copies]).argmax(axis=-1)[..., None] == np.arange(3)
    assert_mean(holder, 1 / 3)
    assert standard_error(holder).max() < 0.025


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
@pytest.mark.parametrize("prior", [br.Laplace(), *SPARSE], ids=lambda prior: prior.name)
def test_draws_scale_with_y(prior, family):
    X, y = simulated(family, n=20)
    run = Run(draws=500, seed=0)
    plain = sample(X, y, run, prior=prior, family=family)
    for unit in (1e-8, 1e8):
        scaled = sample(X + 1e6, unit * (y + 1e4), run, prior=prior, family=family)
        assert_alike(scaled.theta[..., 1:] / unit, plain.theta[..., 1:])
        assert_alike(scaled.variables["sigma"] / unit, plain.variables["sigma"])


@pytest.mark.parametrize("family", ["binomial", "student_t"])
def test_weight_two_is_the_row_twice(family):
    X, y = simulated(family, n=15, p=3)
    weights = np.arange(15) % 3
    options = {"prior": br.SpikeSlab(), "family": family}
    weighted = sample(X, y, weights=weights, **options)
    repeated = sample(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert_alike(np.arcsinh(weighted.theta), np.arcsinh(repeated.theta))
    for name in weighted.variables.keys() - {"prior_sd"}:
        assert_alike(np.arcsinh(weighted.variables[name]), np.arcsinh(repeated.variables[name]))


def test_a_seed_fixes_the_draws_on_any_number_of_threads(monkeypatch):
    X, y = simulated("binomial")
    runs = []
    for cores in (1, 4):
        monkeypatch.setattr("bayesreg.threads.cores", lambda cores=cores: cores)
        runs.append(sample(X, y, Run(draws=50, seed=1), prior=br.Horseshoe(), family="binomial"))
    assert np.array_equal(runs[0].theta, runs[1].theta)
    assert not np.array_equal(*runs[0].theta[:2])


@pytest.mark.parametrize("warmup", [0, 7, 100, 1500])
def test_thin_and_warmup_are_recorded(warmup):
    X, y = simulated("gaussian")
    draws = sample(X, y, Run(draws=10, chains=1, warmup=warmup, thin=3), prior=br.Horseshoe())
    assert draws.attrs == {"thin": 3, "warmup": warmup}
    assert draws.variables["local_scale"].shape == (1, 10, 5)


def test_a_harder_posterior_gets_more_sweeps():
    X = np.random.default_rng(0).standard_normal((390, 2))  # too few rows for a surrogate
    even, rare = (1.0 * (np.arange(390) < ones) for ones in (195, 3))
    run, wide = Run(draws=4, seed=0), br.Gaussian(1.0)  # fixed, so that only the events count
    thins = [sample(X, y, run, prior=wide, family="binomial").attrs["thin"] for y in (even, rare)]
    assert thins[1] > 2 * thins[0]


def test_default_hyperpriors_need_no_jax():
    X, y = simulated("gaussian")
    sample(X, y, Run(draws=4))  # fills Numba's cache for the process below
    script = (
        "import sys, bayesreg as br\n"
        "for prior in br.Laplace(), br.RegularizedHorseshoe(), br.SpikeSlab():\n"
        "    br.Model('y ~ .', br.datasets.diabetes(), prior=prior).sample(seed=0)\n"
        # ArviZ may register `jax` and `numpyro` as lazy modules, without running them.
        "print({'jaxlib', 'numpyro.distributions'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "setting",
    [
        HalfT(3.0, 2.0),
        Gamma(2.0, 0.1),
        dist.HalfNormal(2.0),
        dist.HalfCauchy(0.3),
        dist.Exponential(3.0),
        dist.Gamma(0.5, 2.0),
        dist.InverseGamma(3.0, 2.0),
        dist.LogNormal(0.5, 0.4),
        dist.LogUniform(0.1, 5.0),
        dist.Uniform(0.0, 5.0),
    ],
    ids=lambda setting: type(setting).__name__,
)
def test_a_scale_has_numpyros_density(setting):
    x = np.array([0.2, 0.7, 1.5, 4.0])
    reference = setting.distribution() if isinstance(setting, tuple) else setting
    ours = [kernels.log_density.py_func(densities.density_of(setting), u) for u in np.log(x)]
    assert np.ptp(ours - np.log(x) - np.asarray(reference.log_prob(x))) < 1e-5


def local_scale(draws, density=None):
    log_density = (density or draws).logpdf
    return LocalScale(lambda rng, size: draws.rvs(size, random_state=rng), log_density)


@pytest.mark.parametrize(
    "frozen", [stats.halfcauchy(), stats.rayleigh(), stats.uniform(1, 2), stats.lognorm(0.01)]
)
def test_a_table_follows_the_density(frozen):
    law, (table,) = tables.tabulate(((local_scale(frozen),),))
    table = kernels.DensityTable(*table, *tables.guides([table]))
    x = frozen.ppf(np.linspace(1e-4, 1 - 1e-4, 200))
    ours = [kernels.local_log_density.py_func(law, table, u) for u in np.log(x)]
    assert np.ptp(ours - np.log(x) - frozen.logpdf(x)) < 1e-4


@pytest.mark.parametrize(
    ("local", "message"),
    [
        (local_scale(stats.expon(scale=2), stats.rayleigh()), "disagree"),
        (local_scale(stats.norm()), "positive numbers"),
        (local_scale(stats.expon(), stats.uniform(5, 1)), "disagree"),
        (local_scale(stats.expon(), stats.uniform(-2, 1)), "finite where"),
        (LocalScale(lambda rng, size: rng.random(size), lambda x: 0.0), "each entry"),
    ],
)
def test_a_faulty_local_scale_is_refused(local, message):
    with pytest.raises(br.InputError, match=message):
        tables.tabulate(((local,),))


@dataclass(frozen=True)
class OwnLaplace(ScaledPrior):
    def mixture(self, block):
        return Mixture(self.scale, self.relative, block.factors, local_scale(stats.rayleigh()))


def test_a_users_mixture_gives_the_posterior_of_the_librarys(diabetes):
    X, y = diabetes.drop(columns="y"), diabetes["y"]
    priors = (kind(HalfT(3.0, 0.2), relative=True) for kind in (OwnLaplace, br.Laplace))
    own, library = (sample(X, y, prior=prior) for prior in priors)
    assert_alike(own.theta, library.theta)
    assert_alike(own.variables["scale"], library.variables["scale"])


class Cauchy(br.Laplace):
    def given_scale(self, scale, block):
        return dist.Cauchy(0.0, scale)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"family": "multinomial", "prior": OwnLaplace()},
            "OwnLaplace to set by_term.*Regularized",
        ),
        (
            {"sigma": dist.Weibull(1.0, 2.0), "prior": br.SpikeSlab()},
            "SpikeSlab needs.*Regularized",
        ),
        ({"prior": br.TotalVariation()}, "scale mixture.*TotalVariation"),
        ({"prior": Cauchy()}, "Cauchy to define mixture"),
        ({"sigma": dist.Weibull(1.0, 2.0)}, "Weibull for sigma.*HalfNormal"),
    ],
)
def test_an_obstacle_names_its_cause_and_a_remedy(options, message):
    with pytest.raises(br.InputError, match=message):
        sample(*simulated("binomial"), **options)


def test_neighbours_are_the_correlated_candidates_each_pair_once():
    columns = np.random.default_rng(0).standard_normal((600, 600))
    columns[[7, 300, 599]] = columns[2] * [[-1], [1e-8], [1]]
    among = np.arange(599)
    assert neighbours.correlated_pairs(columns, among, among).tolist() == [
        [2, 7],
        [2, 300],
        [7, 300],
    ]
    assert neighbours.correlated_pairs(columns, among, among[7:9]).tolist() == [[2, 7], [7, 300]]


def test_a_wide_design_may_have_no_correlated_pair():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 600))
    y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(200)
    theta = sample(X, y, Run(50, 2, 100, 2, seed=0), prior=br.Horseshoe()).theta[..., 1:3]
    exact = np.linalg.lstsq(X[:, :2] - X[:, :2].mean(axis=0), y)[0] * X[:, :2].std(axis=0)
    assert (np.abs(theta.mean(axis=(0, 1)) - exact) < theta.std(axis=(0, 1))).all()


def test_rounding_errors_do_not_build_up_within_a_long_draw():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 3)), rng.standard_normal(30)
    model = br.Model.from_arrays(X, y + 3 * X[:, 0], prior=br.Horseshoe())
    workspace = pose(for_sampling(model._regression))
    chain = Chain(workspace, tuning.schedule(workspace), 0)
    whole, columns = chain.subproblem(), workspace.system.columns
    residual = whole.system.residual
    for _ in range(20):
        scalars = np.empty(1, NOISE), np.empty((1, 1), SCALES), np.empty((1, 0))
        trace = Trace(np.empty((1, 4)), *scalars, *np.empty((3, 1, 0), np.float32))
        advance(chain.rng, whole, None, None, (0, 10_000), trace)
        np.testing.assert_allclose(residual, columns[-1] - chain.state.w[:3] @ columns[:3], 0, 1e-9)


def test_a_vague_prior_on_df_keeps_its_far_tail():
    """Beyond a df of 10,000 the likelihood is flat, so the posterior there is the prior."""
    X, y = np.split(np.random.default_rng(0).standard_normal((100, 2)), 2, axis=1)
    vague = dist.LogUniform(1e4, 1e20)
    df = sample(X, y[:, 0], Run(thin=50, seed=0), family="student_t", df=vague).variables["df"]
    assert_mean(np.log10(df), 12.0)


@dataclass(frozen=True)
class Plain(ScaledPrior):
    slab: object = None

    def mixture(self, block):
        sparse = self.slab is None
        return Mixture(self.scale, self.relative, block.factors, sparse=sparse, slab=self.slab)


def test_a_sparse_mixture_without_local_scales_is_the_gaussian_prior():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 1)) + 0.3 * rng.standard_normal((40, 3))
    y = 3 * X[:, 0] + rng.standard_normal(40)
    assert_alike(sample(X, y, prior=Plain(0.1)).theta, sample(X, y, prior=br.Gaussian(0.1)).theta)
    with pytest.raises(br.InputError, match="takes a slab only with sparse=True"):
        sample(X, y, prior=Plain(slab=HalfT(3.0, 1.0)))
