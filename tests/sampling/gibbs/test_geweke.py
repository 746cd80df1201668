"""Geweke's (2004) joint-distribution check of each move, in its one-step form.

Parameters drawn from the prior are a posterior draw for the data that they generate. So they are
still draws from the prior after any valid move, and no statistic of theirs may drift.
"""

from dataclasses import dataclass, replace

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.fitting import targets
from bayesreg.priors import LocalScale, Mixture, ScaledPrior
from bayesreg.sampling.gibbs import focus, tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.kernels.sweep import Schedule
from bayesreg.sampling.gibbs.problem import pose
from tests.monte_carlo import LIMIT

REPLICATES = 3000
TALL, WIDE = (8, 4), (6, 24)
SCALE = dist.LogNormal(-1.0, 0.7), stats.lognorm(0.7, scale=np.exp(-1))
SIGMA = dist.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)
DF = dist.Uniform(2.0, 9.0), stats.uniform(2, 7)
WEIBULL = stats.weibull_min(0.8)


@dataclass(frozen=True)
class Tabulated(ScaledPrior):
    def mixture(self, block):
        local = LocalScale(lambda rng, size: WEIBULL.rvs(size, random_state=rng), WEIBULL.logpdf)
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True)


# Each prior, with SciPy's laws for its scale and its local scales.
PRIORS = {
    "gaussian": (br.Gaussian(SCALE[0]), SCALE[1], None),
    "laplace": (br.Laplace(SCALE[0], relative=True), SCALE[1], stats.rayleigh()),
    "fixed laplace": (br.Laplace(0.6), 0.6, stats.rayleigh()),
    "horseshoe": (br.Horseshoe(SCALE[0], relative=True), SCALE[1], stats.halfcauchy()),
    "absolute horseshoe": (br.Horseshoe(SCALE[0]), SCALE[1], stats.halfcauchy()),
    "regularized": (br.RegularizedHorseshoe(2, slab_width=0.6), None, stats.halfcauchy()),
    "spike": (br.SpikeSlab(dist.Beta(4.0, 2.0), scale=SCALE[0], relative=True), SCALE[1], None),
    "tabulated": (Tabulated(SCALE[0], relative=True), SCALE[1], WEIBULL),
}
NOISE = {"gaussian": {"sigma": SIGMA}, "student_t": {"sigma": SIGMA, "df": DF}, "binomial": {}}


def posed(name, family, shape, rng):
    n, p = shape
    X = rng.standard_normal(shape) + 1.5 * rng.standard_normal((n, 1))
    noise = {key: pair[0] for key, pair in NOISE[family].items()}
    factors = np.linspace(0.7, 1.5, p)
    model = br.Model.from_arrays(
        X, np.arange(n) % 2, prior=PRIORS[name][0], family=family, penalty_factors=factors, **noise
    )
    target = replace(
        targets.target(model._spec),
        X=np.column_stack([np.ones(n), X]),
        y=np.zeros(n),
        offset=None if family == "gaussian" else rng.standard_normal(n),
        intercept_prior=(0.0, 0.8),
    )
    mixture = target.prior.mixture(target.block)
    if name == "spike":  # the first two terms are one group
        mixture = replace(mixture, local=mixture.local._replace(groups=np.r_[0, np.arange(p - 1)]))
    return target, pose(target, mixture)


def from_the_prior(name, target, rng):
    """The scalars by name, the local scales, and the coefficients with the intercept last."""
    _, scale, local = PRIORS[name]
    p = target.block.size
    laws = {key: pair[1] for key, pair in NOISE[target.family.name].items()} | {"scale": scale}
    if name == "regularized":
        laws["scale"] = stats.halfcauchy(scale=target.prior.scale.scale)
    scalars = {
        key: np.full(REPLICATES, law) if np.isscalar(law) else law.rvs(REPLICATES, random_state=rng)
        for key, law in laws.items()
    }
    if name == "regularized":
        scalars["slab_scale"] = 0.6 * np.sqrt(4 / rng.chisquare(4, REPLICATES))
    local = (
        np.ones((REPLICATES, p)) if local is None else local.rvs((REPLICATES, p), random_state=rng)
    )
    if name == "spike":
        scalars["inclusion"] = rng.beta(4, 2, REPLICATES)
        local = 1.0 * (rng.random((REPLICATES, p)) < scalars["inclusion"][:, None])
        local[:, 0] = local[:, 1]
    w = prior_sd(name, target, scalars, local) * rng.standard_normal((REPLICATES, p))
    return scalars, local, np.column_stack([w, 0.8 * rng.standard_normal(REPLICATES)])


def prior_sd(name, target, scalars, local):
    sd = scalars["scale"][:, None] * local
    if name == "regularized":
        sd = (sd**-2 + scalars["slab_scale"][:, None] ** -2) ** -0.5
    if "sigma" in scalars and getattr(target.prior, "relative", True):
        sd = sd * scalars["sigma"][:, None]
    return sd / target.block.factors ** (0.5 if name == "gaussian" else 1)


def predictor(target, w):
    return np.roll(w, 1, axis=1) @ target.X.T + (0 if target.offset is None else target.offset)


def responses(target, scalars, w, rng):
    eta = predictor(target, w)
    if target.family.name == "binomial":
        return 1.0 * (rng.random(eta.shape) < special.expit(eta))
    df = scalars.get("df")
    errors = (
        rng.standard_normal(eta.shape) if df is None else rng.standard_t(df[:, None], eta.shape)
    )
    return eta + scalars["sigma"][:, None] * errors


def statistics(name, target, y, scalars, local, w):
    """Light-tailed functions of the parameters alone, and of how they fit each other and y."""
    sd, eta = prior_sd(name, target, scalars, local), predictor(target, w)
    standard = np.abs(w[:, :-1]) / np.where(sd > 0, sd, 1)
    errors = (y - eta) / scalars["sigma"][:, None] if "sigma" in scalars else (2 * y - 1) * eta
    logs = np.log(np.column_stack(list(scalars.values())))
    arrays = [np.arcsinh(part) for part in (local, 1 / (local + 0.01), np.abs(w), np.abs(errors))]
    arrays += [np.arcsinh(errors), standard, standard**2]
    summaries = [part[:, :2] for part in arrays] + [part.mean(axis=1) for part in arrays]
    return np.column_stack([logs, logs**2, w[:, -1], w[:, -1] ** 2, *summaries])


def largest_drift(name, family, shape, moves, spoil=None):
    """In standard errors, after a few sweeps of only these moves, or of the engine's own."""
    rng = np.random.default_rng(0)
    target, problem = posed(name, family, shape, rng)
    scalars, local, w = from_the_prior(name, target, rng)
    y = responses(target, scalars, w, rng)
    before = statistics(name, target, y, scalars, local, w)
    schedule = tuning.schedule(problem)
    if moves not in ("all", "focus"):
        schedule = Schedule(*[False] * 6, 0)._replace(**{moves: 1 if moves == "whole" else True})
    chain = Chain(spoil(problem) if spoil else problem, schedule, 1)
    chain.thin, state = 2 if moves == "focus" else 6, chain.state
    if moves == "focus":
        chain.focus = focus.narrowed(problem, np.array([2, 3, 5, 8, 9]))
    for i in range(REPLICATES):
        for each in filter(None, [problem, chain.focus]):
            each.data.columns[-1, : shape[0]] = y[i]
        state.w[:], state.local[:] = w[i], local[i]
        for key, values in scalars.items():
            state.scalars[key] = values[i]
        chain.warm_up(1)
        w[i], local[i] = state.w, state.local
        for key, values in scalars.items():
            values[i] = state.scalars[key]
    change = statistics(name, target, y, scalars, local, w) - before
    change = change[:, change.std(axis=0) > 1e-9]
    assert change.shape[1] > 8, "the move changed nothing but the intercept"
    return np.abs(change.mean(axis=0) / stats.sem(change)).max()


@pytest.mark.parametrize(
    ("name", "family", "shape", "moves"),
    [
        ("gaussian", "gaussian", TALL, "whole"),
        ("laplace", "gaussian", WIDE, "whole"),
        ("fixed laplace", "gaussian", WIDE, "whole"),
        ("regularized", "gaussian", WIDE, "whole"),
        ("laplace", "gaussian", TALL, "locals"),
        ("regularized", "gaussian", WIDE, "locals"),
        ("tabulated", "gaussian", WIDE, "locals"),
        ("horseshoe", "gaussian", TALL, "active"),
        ("horseshoe", "gaussian", TALL, "swaps"),
        ("spike", "gaussian", TALL, "swaps"),
        ("spike", "gaussian", TALL, "spikes"),
        ("absolute horseshoe", "gaussian", WIDE, "interweave"),
        ("regularized", "gaussian", TALL, "interweave"),
        ("regularized", "gaussian", TALL, "sigma"),
        ("fixed laplace", "binomial", TALL, "all"),
        ("regularized", "binomial", TALL, "all"),
        ("absolute horseshoe", "student_t", TALL, "all"),
        ("spike", "student_t", WIDE, "all"),
        ("tabulated", "gaussian", TALL, "all"),
        ("horseshoe", "gaussian", WIDE, "focus"),
        ("spike", "binomial", WIDE, "focus"),
    ],
    ids=str,
)
def test_a_move_keeps_the_joint_distribution(name, family, shape, moves):
    assert largest_drift(name, family, shape, moves) < LIMIT


def test_the_check_sees_one_degree_of_freedom_too_few():
    def spoil(problem):
        return replace(problem, system=problem.system._replace(dof=problem.system.dof - 1))

    assert largest_drift("gaussian", "gaussian", TALL, "whole", spoil) > LIMIT
