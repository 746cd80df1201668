"""What the Gibbs engine cannot take."""

import numpy as np

from bayesreg import hyper
from bayesreg.errors import listing
from bayesreg.families.augmentation import Augmentation
from bayesreg.priors import Prior
from bayesreg.priors.mixture import Spike
from bayesreg.sampling.gibbs import laws
from bayesreg.sampling.gibbs.problem import mixture_of
from bayesreg.sampling.target import Target

# A row costs one Polya-Gamma draw for each unit of its weight, which NUTS does not pay.
_MOST_TRIALS = 20_000
_MOST_TRIALS_PER_ROW = 20


def obstacle(target: Target) -> str | None:
    """Why the engine cannot sample this target and what would work, or None if it can."""
    prior = target.prior
    has_nuts = prior.has_distribution and prior.continuous
    reason = _in_data(target, has_nuts) or _in_prior(target)
    if reason is None:
        return None
    if has_nuts:
        return f"The Gibbs engine {reason}. Use sampler='nuts'."
    return (
        f"{prior.name} needs the Gibbs engine, which {reason}. "
        "A continuous prior such as RegularizedHorseshoe() would work, through NUTS."
    )


def _in_data(target: Target, has_nuts: bool) -> str | None:
    augmentation, weights = target.family.augmentation(), target.weights
    if augmentation is None:
        return f"does not take the {target.family.name} family"
    if target.y.ndim > 1:
        return "takes only one response at a time"
    if target.signs.any():
        return "does not take signs"
    if augmentation == Augmentation.POLYA_GAMMA and weights is not None:
        if (weights != np.round(weights)).any():
            return f"needs whole-number weights in the {target.family.name} family"
        if has_nuts and target.n > max(_MOST_TRIALS, _MOST_TRIALS_PER_ROW * len(weights)):
            return f"would be slow on weights that sum to {target.n:,.0f}"
    return None


def _in_prior(target: Target) -> str | None:
    mixture, name = mixture_of(target), target.prior.name
    if mixture is None:
        return f"needs a scale mixture of normals, which {name} does not declare"
    if target.block.size and _outdated_mixture(target.prior):
        return f"needs {name} to define mixture(), since it changes the density that it inherits"
    if not laws.can_draw(mixture.local):
        return f"needs the local scales of {name} as a LocalScale"
    smooth = mixture.local is not None and not isinstance(mixture.local, Spike)
    if mixture.slab is not None and not (
        mixture.sparse and smooth and hyper.is_learned(mixture.scale)
    ):
        return "takes a slab only with sparse=True, a learned scale and continuous local scales"
    for label, setting in {**target.noise, "scale": mixture.scale}.items():
        if not laws.is_known(setting):
            return (
                f"does not take a {type(setting).__name__} for {label}, only a number, None or "
                f"one of {listing(laws.NUMPYRO_NAMES, 10)}"
            )
    return None


def _outdated_mixture(prior: Prior) -> bool:
    """Whether a subclass has a density of its own but its parent's mixture."""
    for kind in type(prior).__mro__:
        if "mixture" in vars(kind):
            break
        if {"distribution", "given_scale"} & set(vars(kind)):
            return True
    return False
