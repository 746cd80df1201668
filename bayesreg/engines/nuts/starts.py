"""Where the chains start."""

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions.transforms import biject_to
from numpyro.handlers import substitute

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.engines.model import is_whitened, prior_of
from bayesreg.engines.nuts.coordinates import Near, Probed
from bayesreg.engines.nuts.kernel import Inputs, Program
from bayesreg.priors import Block
from bayesreg.regression import Regression

_SCORES = np.sinh(np.arange(0, 10, 0.05))


def tuned_start(program: Program, inputs: Inputs, scalars: int, centre: Floats) -> Inputs:
    """Put the origin at this centre, but each scalar's at its nearest mode, with that one's width.

    With u = 0 the potential is the Laplace approximation to the scales' marginal posterior. So
    chains start well whatever the units of y, and with a step size that suits every direction.
    """
    x, width = centre.copy(), np.ones(len(centre))

    def potential(j: int, step: float) -> float:
        moved = x.copy()
        moved[j] += step
        value = float(program.start(inputs, moved, np.zeros(2, np.uint32)).potential_energy)
        return value if np.isfinite(value) else np.inf

    for j in list(range(scalars)) * 2:
        here, step = potential(j, 0), width[j]
        for _ in range(80):
            below, above = potential(j, -step), potential(j, step)
            if min(below, above) < here:
                x[j] += step if above < below else -step
                here, step = min(below, above), min(2 * step, 1)
            elif below + above - 2 * here > 2:
                step /= 2
            else:
                break
        width[j] = step
    return inputs._replace(origin=x, width=width)


def centres(
    dense: Regression, near: Near, probed: list[Probed], sites: dict[str, Floats]
) -> list[Floats]:
    """Return the points about which the chains start in turn: the mode, no fit, and a first fit.

    A prior that is too narrow for an effect can give it a second mode at zero, where the noise
    absorbs it or a non-convex prior has its spike. NUTS cannot cross between the two, but R-hat
    shows them. The points differ only in the noise, and in the local scales of a prior whose scale
    is fixed. `tuned_start` takes the noise from there to its nearest mode.
    """
    fitted, high = _noise_levels(dense, near)
    may_absorb = high and any(block.prior.may_be_too_narrow for block in dense.blocks)
    absorbed = [(np.zeros_like(near.theta), high)] if may_absorb else []
    found: dict[bytes, Floats] = {}
    for theta, noise in (near.theta, fitted), *absorbed, (near.unshrunk, fitted):
        start, sigma = sites | _unconstrained(dense, noise), (near.noise | noise).get("sigma", 1.0)
        for block, (own, _) in zip(dense.blocks, probed, strict=True):
            if own and all(map(is_whitened, own)):
                w = theta[block.columns].reshape(block.shape)
                start |= dict.fromkeys(own, _best_scores(block, list(own), w, sigma))
        centre = np.concatenate([site.ravel() for site in start.values()])
        found[centre.tobytes()] = centre
    return list(found.values())


def _noise_levels(dense: Regression, near: Near) -> tuple[dict[str, float], dict[str, float]]:
    """Return any learned sigma, dispersion and random sds: as fitted, and above every mode."""
    likelihood = dense.likelihood
    fitted = {
        name: near.noise[name] for name in likelihood.learned if name in ("sigma", "dispersion")
    }
    high = {name: 10 * likelihood.first_guess()[name] for name in fitted}
    unit = likelihood.row_sd if "sigma" in likelihood.settings else 1.0
    for block, estimated in zip(dense.random, near.random, strict=False):
        for name, size in zip(block.scales, np.abs(block.values).mean(axis=0), strict=True):
            if name in block.learned and size:
                fitted[name], high[name] = estimated.scales[name], 10 * unit / size
    return fitted, high


def _unconstrained(dense: Regression, noise: dict[str, float]) -> dict[str, Floats]:
    """A value that its prior rules out goes just inside the nearer bound."""
    settings, values = dense.likelihood.hyperpriors(), {}
    settings |= {name: prior for block in dense.random for name, prior in block.scales.items()}
    for name, value in noise.items():
        support = hyper.as_distribution(settings[name]).support
        lower = support.lower_bound
        span = getattr(support, "upper_bound", np.inf) - lower
        inside = np.clip(value, lower + 0.05 * min(lower, span), lower + 0.95 * span)
        values[name] = np.asarray(biject_to(support).inv(inside), float)
    return values


def _best_scores(block: Block, names: list[str], w: Floats, sigma: float) -> Floats:
    """Return for each coefficient the most probable normal score, which all its sites share."""

    def log_density(score: Traced) -> Traced:
        scores = dict.fromkeys(names, jnp.full(block.shape, score))
        prior = substitute(prior_of, scores)(block, sigma, True)
        return prior.log_prob(w) - len(names) * score**2 / 2

    return _SCORES[np.argmax(jax.vmap(log_density)(_SCORES), axis=0)]
