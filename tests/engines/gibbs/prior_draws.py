"""The priors of the joint-distribution check, and draws from them that use only SciPy and NumPy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from scipy import stats

import bayesreg as br
from bayesreg.engines.gibbs.densities import local_density
from bayesreg.priors import GammaPower, LocalScale, Mixture, ScaledPrior

REPLICATES = 3000
SCALE = dist.LogNormal(-1.0, 0.7), stats.lognorm(0.7, scale=np.exp(-1))
SIGMA = dist.Gamma(3.0, 2.0), stats.gamma(3, scale=0.5)
DF = dist.Uniform(2.0, 9.0), stats.uniform(2, 7)
DISPERSION = dist.Gamma(3.0, 5.0), stats.gamma(3, scale=0.2)
L1_RATIO, CONCENTRATION, ALPHA = 0.3, 0.8, 3.0
BY_TERM = np.array([0.1, 0.8, 0.5, 0.95])
PARITIES = "even", "odd"  # the groups that have a scale, in a model of one block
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
        return Mixture(*given, sparse=True, by_term=True, shape=dist.LogUniform(0.005, 2.0))


def shaped_scales(block, rng, size):
    """Return a shape's position among its values, and local scales under it from SciPy."""
    density, *_, edges = local_density(block.prior.mixture(block))
    nodes = rng.integers(81, size=REPLICATES)
    a = np.exp(edges[1:] + edges[:-1])[nodes, None] ** 0.5
    logs = (stats.loggamma.rvs(a, size=(REPLICATES, size), random_state=rng) - np.log(a)) / 2
    floor = density.lower + 20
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
    "scaled horseshoe": Case(
        br.Horseshoe(SCALE[0], relative=True, groups=PARITIES * 2), SCALE[1], stats.halfcauchy()
    ),
    "regularized": Case(br.RegularizedHorseshoe(2, slab_width=0.6), None, stats.halfcauchy()),
    "grouped spike": Case(
        grouped(br.SpikeSlab)(dist.Beta(4.0, 2.0), scale=SCALE[0], relative=True), SCALE[1]
    ),
    "spike by term": Case(br.SpikeSlab(BY_TERM, scale=SCALE[0], relative=True), SCALE[1]),
    "shaped": Case(Shaped(SCALE[0], relative=True), SCALE[1]),
    "grouped shaped": Case(grouped(Shaped)(SCALE[0]), SCALE[1]),
    "tabulated": Case(Tabulated(SCALE[0], relative=True), SCALE[1], WEIBULL),
    "net": Case(br.ElasticNet(l1_ratio=L1_RATIO, scale=SCALE[0], relative=True), SCALE[1]),
    "absolute net": Case(br.ElasticNet(l1_ratio=L1_RATIO, scale=SCALE[0]), SCALE[1]),
    "fixed net": Case(br.ElasticNet(l1_ratio=L1_RATIO, scale=0.6), 0.6),
    "group lasso": Case(
        br.GroupLasso(groups=dict.fromkeys(["x0", "x1", "x2"], "a"), scale=SCALE[0], relative=True),
        SCALE[1],
        stats.rayleigh(),
    ),
    "r2d2": Case(
        br.R2D2(mean=0.3, precision=5.0, concentration=CONCENTRATION),
        None,
        stats.gengamma(CONCENTRATION, 2),
    ),
    "pareto": Case(
        br.GeneralizedDoublePareto(alpha=ALPHA, scale=SCALE[0], relative=True),
        SCALE[1],
        stats.rayleigh(),
    ),
}
NOISE = {
    "gaussian": {"sigma": SIGMA},
    "student_t": {"sigma": SIGMA, "df": DF},
    "binomial": {},
    "poisson": {},
    "negative_binomial": {"dispersion": DISPERSION},
    "gamma": {"dispersion": DISPERSION},
    "multinomial": {},
}


class Parameters(NamedTuple):
    noise: dict
    scales: list[dict]  # by block
    local: np.ndarray
    w: np.ndarray  # with any intercept last


def from_the_prior(names, family, dense, rng):
    def draw(law, *shape):
        shape = (REPLICATES, *shape)
        return np.full(shape, law) if np.isscalar(law) else law.rvs(shape, random_state=rng)

    noise = {key: draw(pair[1]) for key, pair in NOISE[family].items()}
    scales, locals_, k = [], [], dense.shape[1]
    for name, block in zip(names, dense.blocks, strict=True):
        case = PRIORS[name]
        if name == "r2d2":
            odds = draw(stats.beta(1.5, block.size * CONCENTRATION - 1.5)) / draw(stats.gamma(3.5))
            own = {"scale": block.prior.unit * np.sqrt(odds)}
        else:
            own = {"scale": draw(case.scale or stats.halfcauchy(scale=block.prior.scale.scale))}
        # These give each class a local scale of its own.
        each = k if any(word in name for word in ("laplace", "net", "pareto")) else 1
        local = draw(case.local or 1.0, block.size * each)
        if name == "regularized":
            own["slab_scale"] = 0.6 * np.sqrt(4 / rng.chisquare(4, REPLICATES))
        if name == "scaled horseshoe":
            own |= {key: draw(stats.halfcauchy()) for key in PARITIES}
        if "net" in name:
            scale = own["scale"] * (noise.get("sigma", 1.0) if block.prior.relative else 1.0)
            own, local = net_scales(scale, block.factors.repeat(k), rng)
        if name == "group lasso":
            local = draw(stats.chi(k + 1), block.size)
            local[:, :3] = draw(stats.chi(3 * k + 1), 1)
        if name == "pareto":
            local /= draw(stats.gamma(ALPHA, scale=1 / ALPHA), block.size * k)
        if "shaped" in name:
            own["node"], local = shaped_scales(block, rng, block.size)
        if name == "spike by term":
            local = 1.0 * (rng.random(local.shape) < BY_TERM)
        elif "spike" in name:
            own["inclusion"] = rng.beta(4, 2, REPLICATES)
            local = 1.0 * (rng.random(local.shape) < own["inclusion"][:, None])
        if "grouped" in name:
            local[:, 0] = local[:, 1]
        scales.append(own)
        locals_.append(local.repeat(k // each, axis=1))
    drawn = Parameters(
        noise, scales, np.hstack(locals_), np.zeros((REPLICATES, dense.shape[0] * k))
    )
    sd = prior_sd(names, dense, drawn)
    drawn.w[:, : sd.shape[1]] = sd * rng.standard_normal(sd.shape)
    signs = np.concatenate([block.signs for block in dense.blocks]).repeat(k)
    drawn.w[:, : len(signs)] *= np.where(signs, signs * np.sign(drawn.w[:, : len(signs)]), 1)
    return drawn


def net_scales(scale, factors, rng):
    """Keep the local scales of those Laplace draws that pass the net's normal factor."""
    rates = factors / scale[:, None]
    local = np.zeros(rates.shape)
    while not local.all():
        proposed = rng.rayleigh(size=local.shape)
        w = rng.normal(0, proposed / (L1_RATIO * rates))
        kept = (1 - L1_RATIO) * rates * w**2 / 2 < rng.standard_exponential(local.shape)
        local = np.where(kept & (local == 0), proposed, local)
    slab = np.sqrt(scale / (1 - L1_RATIO))
    return {"net": scale, "scale": scale / L1_RATIO, "slab_scale": slab}, local


def prior_sd(names, dense, drawn):
    parts, start, k = [], 0, dense.shape[1]
    for name, block, scales in zip(names, dense.blocks, drawn.scales, strict=True):
        sd = scales["scale"][:, None] * drawn.local[:, start : (start := start + block.size * k)]
        factors = block.factors.repeat(k)
        if name == "regularized":
            sd = (sd**-2 + scales["slab_scale"][:, None] ** -2) ** -0.5
        if name == "scaled horseshoe":
            sd = sd * np.column_stack([scales[key] for key in PARITIES * 2]).repeat(k, axis=1)
        sd = sd / factors ** (0.5 if "gaussian" in name else 1)
        if name == "group lasso":
            sd /= np.sqrt(k * np.where(np.arange(sd.shape[1]) < 3 * k, 3, 1))
        if "net" in name:
            sd = (sd**-2 + (1 - L1_RATIO) * factors / scales["net"][:, None]) ** -0.5
        elif "sigma" in drawn.noise and getattr(block.prior, "relative", True):
            sd = sd * drawn.noise["sigma"][:, None]
        parts.append(sd)
    return np.hstack(parts)
