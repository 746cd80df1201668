"""What the Gibbs engine cannot take."""

import numpy as np

from bayesreg import hyper
from bayesreg.errors import listing, option
from bayesreg.families.augmentation import Augmentation
from bayesreg.priors import Block, Uniform
from bayesreg.priors.mixture import GammaPower, Net, Spike
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression
from bayesreg.sampling.gibbs import densities
from bayesreg.sampling.gibbs.kernels.subset import MOST_SPARSE

# Polya-Gamma steps are short where one outcome is rare among many trials (Johndrow et al., 2019).
_MOST_TRIALS = 20_000
_MOST_TRIALS_PER_ROW = 20
_RARE = 0.02
# The prior probability that any term of a block has a local scale above its table.
_MOST_CUT_OFF = 1e-3
# Below this many rows or columns, a dense sweep that integrates w out is the quicker.
_LEAST_SPARSE, _MOST_FILLED, _MOST_FLAT = 500, 0.1, 50


def obstacle(dense: Regression) -> str | None:
    """Return why the engine cannot sample this regression and what would work, or None."""
    rough = [block.prior.name for block in dense.blocks if not block.prior.has_nuts]
    # Flat columns are integrated out. A model with nothing else is left to NUTS.
    proper = [block for block in dense.blocks if not _is_flat(block)]
    blocks = proper if proper or dense.random else filter(None, [dense.rest])
    reasons = [_in_data(dense, not rough), *map(_in_prior, blocks)]
    reasons += [_in_net(block, dense) for block in proper]
    reasons += [_in_setting(*pair) for pair in dense.likelihood.hyperpriors().items()]
    reasons += [_in_setting("an sd", x) for block in dense.random for x in block.scales.values()]
    if (reason := next(filter(None, reasons), None)) is None:
        return None
    if not rough:
        instead = option("sampler='nuts'", "--sampler nuts")
        return f"The Gibbs engine {reason}. Use {instead}."
    instead = option("RegularizedHorseshoe()", "--prior regularized-horseshoe")
    return (
        f"{rough[0]} needs the Gibbs engine, which {reason}. "
        f"A continuous prior such as {instead} would work, through NUTS."
    )


def _is_flat(block: Block) -> bool:
    return type(block.prior) is Uniform and bool(np.isinf(block.prior.bounds(block)).all())


def _in_data(dense: Regression, has_nuts: bool) -> str | None:
    family, weights, n = dense.family, dense.likelihood.weights, dense.likelihood.n
    if family.augmentation is None:
        return f"does not take the {family.name} family"
    if dense.random and family.augmentation == Augmentation.POISSON:
        return "does not take random effects in the poisson family"
    if dense.shape[1] > 1:
        return "takes only one response at a time"
    if dense.by_column("signs").any():
        return "does not take signs"
    if family.augmentation == Augmentation.POLYA_GAMMA and weights is not None:
        if (weights % 1).any():
            return f"needs whole-number weights in the {family.name} family"
        share = np.average(dense.likelihood.y, weights=weights)
        many = n > max(_MOST_TRIALS, _MOST_TRIALS_PER_ROW * len(weights))
        if has_nuts and many and min(share, 1 - share) < _RARE:
            return f"would be slow on an outcome that is so rare in {n:,.0f} trials"
    return None


def _in_prior(block: Block) -> str | None:
    mixture, name = block.prior.mixture(block), block.prior.name
    if mixture is None:
        return f"needs a scale mixture of normals, which {name} does not declare"
    if block.prior.outdates("mixture"):
        return f"needs {name} to define mixture(), since it changes the density that it inherits"
    has_density = hasattr(mixture.shape, "log_prob") or isinstance(mixture.shape, hyper.LogUniform)
    if mixture.shape is not None and (mixture.slab or not has_density):
        return f"needs the shape of {name} as a NumPyro distribution, and takes no slab beside it"
    if not densities.can_draw(mixture):
        return (
            f"needs the local scales of {name} as a LocalScale, HalfT or GammaPower, as a list of "
            "those, or beside a shape as a function that returns one"
        )
    if densities.mass_cut_off(mixture, block.size) > _MOST_CUT_OFF:
        return f"cannot follow tails as heavy as those of this {name}"
    if mixture.groups is not None and np.shape(mixture.groups) != (block.size,):
        return f"needs the groups of {name} to hold a label for each of its {block.size} terms"
    smooth = mixture.local is not None and not isinstance(mixture.local, Spike)
    if mixture.slab is not None and not (
        mixture.sparse and smooth and hyper.is_learned(mixture.scale) and mixture.groups is None
    ):
        return "takes a slab only with sparse=True, a learned scale and a local scale for each term"
    if not isinstance(mixture.slab, GammaPower | None):
        return f"needs the slab of {name} to be learned, under a GammaPower"
    return _in_setting("scale", mixture.scale)


def _in_net(block: Block, dense: Regression) -> str | None:
    if (mixture := block.prior.mixture(block)) is None or not isinstance(mixture.local, Net):
        return None
    if (
        mixture.relative
        and not hyper.is_learned(mixture.scale)
        and "sigma" in dense.likelihood.learned
    ):
        return (
            f"does not take a fixed multiple of a learned sigma as the scale of {block.prior.name}"
        )
    return None


def keeps_sparse(regression: Regression) -> bool:
    """Return whether the engine takes this X as it stands, and gains by that."""
    X, mixtures = regression.X, [block.prior.mixture(block) for block in regression.blocks]
    if not isinstance(X, SparseColumns) or not regression.family.quadratic or regression.random:
        return False
    if regression.design.weight_type == "sampling" or obstacle(regression):
        return False
    groups = [np.bincount(m.group_of_each(1)).max() for m in mixtures if m is not None]
    flat = sum(b.size for b, m in zip(regression.blocks, mixtures, strict=True) if m is None)
    nets = any(m is not None and isinstance(m.local, Net) for m in mixtures)
    large = min(X.shape) > _LEAST_SPARSE and X.matrix.nnz < _MOST_FILLED * X.shape[0] * X.shape[1]
    return large and max(groups) <= MOST_SPARSE and flat <= _MOST_FLAT and not nets


def _in_setting(name: str, setting: hyper.Setting) -> str | None:
    if densities.is_known(setting):
        return None
    return (
        f"does not take a {type(setting).__name__} for {name}, only a number, None or "
        f"one of {listing(densities.NUMPYRO_NAMES, 10)}"
    )
