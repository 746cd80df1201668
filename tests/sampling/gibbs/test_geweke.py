"""Geweke's (2004) joint-distribution check of each move, in its one-step form.

Parameters drawn from the prior are a posterior draw for the data that they generate. So they are
still draws from the prior after any valid move, and no statistic of theirs may drift. Where y is
eta plus an error, the same holds for the errors beside a flat intercept of any value.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.priors import GammaPower, LocalScale, Mixture, ScaledPrior
from bayesreg.sampling.gibbs import focus, tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.steps import Schedule
from bayesreg.sampling.gibbs.workspace import pose
from tests.monte_carlo import LIMIT

REPLICATES = 3000
TALL, WIDE = (8, 4), (6, 24)
SCALE = dist.LogNormal(-1.0, 0.7), stats.lognorm(0.7, scale=np.exp(-1))
SIGMA = dist.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)
DF = dist.Uniform(2.0, 9.0), stats.uniform(2, 7)
BY_TERM = np.array([0.1, 0.8, 0.5, 0.95])
WEIBULL = stats.weibull_min(0.8)


def first_two_together(size):
    return np.r_[0, np.arange(size - 1)]


@dataclass(frozen=True)
class Tabulated(ScaledPrior):
    def mixture(self, block):
        local = LocalScale(lambda rng, size: WEIBULL.rvs(size, random_state=rng), WEIBULL.logpdf)
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True)


@dataclass(frozen=True)
class Shaped(ScaledPrior):
    """Much of the local scales' mass is below the floor of their tables."""

    def mixture(self, block):
        given = self.scale, self.relative, block.factors, lambda shape: GammaPower(shape, shape, 2)
        return Mixture(*given, sparse=True, shape=dist.LogUniform(0.005, 2.0))


def shaped_scales(workspace, rng, size):
    """Return a shape's position among its values, and local scales under it from SciPy."""
    nodes, edges = rng.integers(81, size=REPLICATES), workspace.shapes[-1]
    a = np.exp(edges[1:] + edges[:-1])[nodes, None] ** 0.5
    logs = (stats.loggamma.rvs(a, size=(REPLICATES, size), random_state=rng) - np.log(a)) / 2
    floor = workspace.priors["local"]["lower"][-1] + 20
    return nodes, np.exp(np.where(logs < floor, rng.logistic(floor, 0.7, logs.shape), logs))


def grouped(kind):
    class Grouped(kind):
        def mixture(self, block):
            return replace(super().mixture(block), groups=first_two_together(block.size))

    return Grouped


class Case(NamedTuple):
    prior: br.Prior
    scale: object  # a number, or SciPy's law
    local: object = None


PRIORS = {
    "gaussian": Case(br.Gaussian(SCALE[0]), SCALE[1]),
    "relative gaussian": Case(br.Gaussian(SCALE[0], relative=True), SCALE[1]),
    "fixed gaussian": Case(br.Gaussian(0.8), 0.8),
    "fixed relative gaussian": Case(br.Gaussian(0.8, relative=True), 0.8),
    "laplace": Case(br.Laplace(SCALE[0], relative=True), SCALE[1], stats.rayleigh()),
    "fixed laplace": Case(br.Laplace(0.6), 0.6, stats.rayleigh()),
    "horseshoe": Case(br.Horseshoe(SCALE[0], relative=True), SCALE[1], stats.halfcauchy()),
    "absolute horseshoe": Case(br.Horseshoe(SCALE[0]), SCALE[1], stats.halfcauchy()),
    "grouped horseshoe": Case(
        grouped(br.Horseshoe)(SCALE[0], relative=True), SCALE[1], stats.halfcauchy()
    ),
    "regularized": Case(br.RegularizedHorseshoe(2, slab_width=0.6), None, stats.halfcauchy()),
    "grouped spike": Case(
        grouped(br.SpikeSlab)(dist.Beta(4.0, 2.0), scale=SCALE[0], relative=True), SCALE[1]
    ),
    "spike by term": Case(br.SpikeSlab(BY_TERM, scale=SCALE[0], relative=True), SCALE[1]),
    "shaped": Case(Shaped(SCALE[0], relative=True), SCALE[1]),
    "grouped shaped": Case(grouped(Shaped)(SCALE[0]), SCALE[1]),
    "tabulated": Case(Tabulated(SCALE[0], relative=True), SCALE[1], WEIBULL),
}
NOISE = {"gaussian": {"sigma": SIGMA}, "student_t": {"sigma": SIGMA, "df": DF}, "binomial": {}}


def posed(names, family, shape, rng):
    """The last prior has `shape[1]` terms, and each one before it has two more."""
    n, p = shape[0], shape[1] + 2 * (len(names) - 1)
    X = rng.standard_normal((n, p)) + 1.5 * rng.standard_normal((n, 1))
    keys = [(f"x{2 * b}", f"x{2 * b + 1}") for b in range(len(names) - 1)] + ["."]
    dense = br.Model.from_arrays(
        X,
        np.arange(n) % 2,
        prior={key: PRIORS[name].prior for key, name in zip(keys, names, strict=True)},
        family=family,
        intercept=family != "binomial",
        penalty_factors=np.linspace(0.7, 1.5, p),
        **{key: pair[0] for key, pair in NOISE[family].items()},
    )._regression.dense()
    X = X if family == "binomial" else np.column_stack([np.ones(n), X])
    offset = rng.standard_normal((n, 1)) if family == "binomial" else None
    likelihood = replace(dense.likelihood, y=np.zeros((n, 1)), offset=offset)
    return replace(dense, X=X, likelihood=likelihood)


class Parameters(NamedTuple):
    noise: dict
    scales: list[dict]  # by block
    local: np.ndarray
    w: np.ndarray  # with any intercept last


def from_the_prior(names, dense, rng):
    def draw(law, *shape):
        shape = (REPLICATES, *shape)
        return np.full(shape, law) if np.isscalar(law) else law.rvs(shape, random_state=rng)

    noise = {key: draw(pair[1]) for key, pair in NOISE[dense.family.name].items()}
    scales, locals_ = [], []
    for name, block in zip(names, dense.blocks, strict=True):
        case = PRIORS[name]
        own = {"scale": draw(case.scale or stats.halfcauchy(scale=block.prior.scale.scale))}
        local = draw(case.local or 1.0, block.size)
        if name == "regularized":
            own["slab_scale"] = 0.6 * np.sqrt(4 / rng.chisquare(4, REPLICATES))
        if "shaped" in name:
            own["node"], local = shaped_scales(pose(dense), rng, block.size)
        if name == "spike by term":
            local = 1.0 * (rng.random(local.shape) < BY_TERM)
        elif "spike" in name:
            own["inclusion"] = rng.beta(4, 2, REPLICATES)
            local = 1.0 * (rng.random(local.shape) < own["inclusion"][:, None])
        if "grouped" in name:
            local[:, 0] = local[:, 1]
        scales.append(own)
        locals_.append(local)
    drawn = Parameters(noise, scales, np.hstack(locals_), np.zeros((REPLICATES, dense.shape[0])))
    sd = prior_sd(names, dense, drawn)
    drawn.w[:, : sd.shape[1]] = sd * rng.standard_normal(sd.shape)
    return drawn


def prior_sd(names, dense, drawn):
    parts, start = [], 0
    for name, block, scales in zip(names, dense.blocks, drawn.scales, strict=True):
        sd = scales["scale"][:, None] * drawn.local[:, start : (start := start + block.size)]
        if name == "regularized":
            sd = (sd**-2 + scales["slab_scale"][:, None] ** -2) ** -0.5
        if "sigma" in drawn.noise and getattr(block.prior, "relative", True):
            sd = sd * drawn.noise["sigma"][:, None]
        parts.append(sd / block.factors ** (0.5 if "gaussian" in name else 1))
    return np.hstack(parts)


def predictor(dense, w):
    if dense.family.name == "binomial":
        return w @ dense.X.T + dense.likelihood.offset.T
    return np.roll(w, 1, axis=1) @ dense.X.T


def responses(dense, drawn, rng):
    eta = predictor(dense, drawn.w)
    if dense.family.name == "binomial":
        return 1.0 * (rng.random(eta.shape) < special.expit(eta))
    df = drawn.noise.get("df")
    errors = (
        rng.standard_normal(eta.shape) if df is None else rng.standard_t(df[:, None], eta.shape)
    )
    return eta + drawn.noise["sigma"][:, None] * errors


def statistics(names, dense, y, drawn):
    """Light-tailed functions of the parameters alone, and of how they fit each other and y."""
    noise, scales, local, w = drawn
    sd, eta = prior_sd(names, dense, drawn), predictor(dense, w)
    w = w[:, : sd.shape[1]]
    standard = np.abs(w) / np.where(sd > 0, sd, 1)
    errors = (y - eta) / noise["sigma"][:, None] if "sigma" in noise else (2 * y - 1) * eta
    logs = np.log(
        np.column_stack([v + (k == "node") for each in (noise, *scales) for k, v in each.items()])
    )
    arrays = [np.arcsinh(part) for part in (local, 1 / (local + 0.01), np.abs(w), np.abs(errors))]
    arrays += [np.arcsinh(errors), standard, standard**2]
    shown = 2 * len(names)
    summaries = [part[:, :shown] for part in arrays] + [part.mean(axis=1) for part in arrays]
    pairs = logs[:, 1:] * logs[:, :-1]
    return np.column_stack([logs, logs**2, pairs, np.arcsinh(errors.mean(axis=1) ** 2), *summaries])


def set_response(workspace, y):
    """In the Gaussian family the intercept is projected out of it beforehand."""
    if not workspace.augmented:
        loadings = workspace.system.loadings
        loadings[0, -1], y = y.mean() * loadings[0, -2], y - y.mean()
    workspace.data.columns[-1, : len(y)] = y


def largest_drift(priors, family, shape, moves, spoil=None):
    """In standard errors, after a few sweeps of only these moves, or of the engine's own."""
    names, rng = priors.split(" + "), np.random.default_rng(0)
    dense = posed(names, family, shape, rng)
    workspace, drawn = pose(dense), from_the_prior(names, dense, rng)
    y = responses(dense, drawn, rng)
    before = statistics(names, dense, y, drawn)
    schedule = tuning.schedule(workspace)
    if moves not in ("all", "focus"):
        schedule = Schedule(*[False] * 6, 0)._replace(**{moves: 1 if moves == "whole" else True})
    chain = Chain(spoil(workspace) if spoil else workspace, schedule, 1)
    chain.thin, state = 2 if moves == "focus" else 6, chain.state
    if moves == "focus":
        chain.focus = focus.narrowed(workspace, workspace.swappable[[0, 1, 3, 6, 7]])
    records = list(zip([state.noise, *state.scales], [drawn.noise, *drawn.scales], strict=True))
    for i in range(REPLICATES):
        for each in filter(None, [workspace, chain.focus]):
            set_response(each, y[i])
        state.w[:], state.local[:] = drawn.w[i], drawn.local[i]
        for record, scalars in records:
            for key, values in scalars.items():
                record[key] = values[i]
        chain.warm_up(1)
        drawn.w[i], drawn.local[i] = state.w, state.local
        for record, scalars in records:
            for key, values in scalars.items():
                values[i] = record[key]
    change = statistics(names, dense, y, drawn) - before
    change = change[:, change.std(axis=0) > 1e-9]
    assert change.shape[1] > 8, "the move changed nothing but the intercept"
    return np.abs(change.mean(axis=0) / stats.sem(change)).max()


@pytest.mark.parametrize(
    ("priors", "family", "shape", "moves"),
    [
        ("gaussian", "gaussian", TALL, "whole"),
        ("laplace", "gaussian", WIDE, "whole"),
        ("fixed laplace", "gaussian", WIDE, "whole"),
        ("regularized", "gaussian", WIDE, "whole"),
        ("laplace", "gaussian", TALL, "locals"),
        ("regularized", "gaussian", WIDE, "locals"),
        ("tabulated", "gaussian", WIDE, "locals"),
        ("grouped horseshoe", "gaussian", TALL, "locals"),
        ("horseshoe", "gaussian", TALL, "active"),
        ("horseshoe", "gaussian", TALL, "swaps"),
        ("grouped spike", "gaussian", TALL, "swaps"),
        ("grouped spike", "gaussian", TALL, "spikes"),
        ("absolute horseshoe", "gaussian", WIDE, "interweave"),
        ("regularized", "gaussian", TALL, "interweave"),
        ("regularized", "gaussian", TALL, "sigma"),
        ("fixed laplace", "binomial", TALL, "all"),
        ("regularized", "binomial", TALL, "all"),
        ("absolute horseshoe", "student_t", TALL, "all"),
        ("grouped spike", "student_t", WIDE, "all"),
        ("grouped horseshoe", "student_t", TALL, "all"),
        ("tabulated", "gaussian", TALL, "all"),
        ("spike by term", "gaussian", TALL, "spikes"),
        ("spike by term", "gaussian", TALL, "swaps"),
        ("shaped", "gaussian", TALL, "locals"),
        ("grouped shaped", "gaussian", TALL, "locals"),
        ("shaped", "binomial", WIDE, "all"),
        ("gaussian + shaped", "gaussian", WIDE, "focus"),
        ("horseshoe", "gaussian", WIDE, "focus"),
        ("grouped spike", "binomial", WIDE, "focus"),
        ("gaussian + horseshoe", "gaussian", TALL, "whole"),
        ("gaussian + horseshoe", "gaussian", TALL, "active"),
        ("gaussian + horseshoe", "gaussian", WIDE, "all"),
        ("relative gaussian + horseshoe", "gaussian", TALL, "all"),
        ("relative gaussian + horseshoe", "gaussian", WIDE, "focus"),
        ("relative gaussian + horseshoe", "binomial", TALL, "all"),
        ("fixed gaussian + fixed relative gaussian + laplace", "gaussian", TALL, "whole"),
        ("fixed gaussian + gaussian + regularized", "gaussian", WIDE, "whole"),
        ("fixed relative gaussian + absolute horseshoe + horseshoe", "gaussian", TALL, "all"),
        ("laplace + horseshoe + grouped spike", "student_t", TALL, "all"),
    ],
    ids=str,
)
def test_a_move_keeps_the_joint_distribution(priors, family, shape, moves):
    assert largest_drift(priors, family, shape, moves) < LIMIT


@pytest.mark.parametrize("priors", ["gaussian", "gaussian + horseshoe"])
def test_the_check_sees_one_degree_of_freedom_too_few(priors):
    def spoil(workspace):
        return replace(workspace, system=workspace.system._replace(dof=workspace.system.dof - 1))

    assert largest_drift(priors, "gaussian", TALL, "whole", spoil) > LIMIT
