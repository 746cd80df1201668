"""What the Gibbs engine cannot take."""

import numpy as np

from bayesreg import hyper
from bayesreg.engines.gibbs import densities
from bayesreg.engines.gibbs.kernels.subset import MOST_SPARSE
from bayesreg.engines.gibbs.workspace import is_g_prior, mixtures, needs_dense
from bayesreg.errors import listing, option
from bayesreg.priors import Block, Uniform
from bayesreg.priors.mixture import GammaPower, Mixture, Net, Spike
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression, sandwich

# The prior probability that any term of a block has a local scale above its table.
_MOST_CUT_OFF = 1e-3
# Below this many rows or columns, a dense sweep that integrates w out is the quicker.
_LEAST_SPARSE, _MOST_FILLED, _MOST_FLAT = 500, 0.1, 50
# Up to so many cells that holds for any X, if the sweep then has a better working Gaussian, or
# integrates random effects out.
_MOST_DENSE = 3e7


def obstacle(dense: Regression) -> str | None:
    """Return why the engine cannot sample this regression and what would work, or None."""
    blocks = mixtures(dense)
    proper = [pair for pair in blocks if pair[1]]
    is_plain = dense.likelihood.augmentation == "none" and not dense.random
    if is_g_prior(proper) and not (is_plain and len(proper) == dense.shape[1] == 1):
        return (
            "The g-prior is for one response in the Gaussian family, beside flat terms only, and "
            "with no random effects or smooths. The normal slab of SpikeSlab() has no such limits."
        )
    needs_gibbs = [block.prior.name for block in dense.blocks if not block.prior.has_nuts]
    reasons = [_in_prior(*pair, "sigma" in dense.likelihood.learned) for pair in blocks]
    reasons += [_in_setting(*pair) for pair in dense.likelihood.hyperpriors().items()]
    reasons += [_in_setting("an sd", x) for block in dense.random for x in block.scales.values()]
    if (reason := next(filter(None, reasons), None)) is None:
        return None
    if not needs_gibbs:
        instead = option("sampler='nuts'", "--sampler nuts")
        return f"The Gibbs engine {reason}. Use {instead}."
    instead = option("RegularizedHorseshoe()", "--prior regularized-horseshoe")
    return (
        f"{needs_gibbs[0]} needs the Gibbs engine, which {reason}. "
        f"A continuous prior such as {instead} would work, through NUTS."
    )


def _in_prior(block: Block, mixture: Mixture | None, learns_sigma: bool) -> str | None:
    name = block.prior.name
    if mixture is None:
        return f"needs a scale mixture of normals, which {name} does not declare"
    if type(block.prior) is not Uniform and block.prior.overrides_density("mixture"):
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
    if mixture.group_scale is not None and not (
        isinstance(mixture.group_scale, hyper.HalfT | GammaPower)
        and mixture.groups is not None
        and mixture.has_simple_laws
    ):
        return "takes a group_scale as a HalfT or GammaPower, beside groups and local scales"
    if mixture.slab is not None and not (
        mixture.sparse and smooth and hyper.is_learned(mixture.scale) and mixture.groups is None
    ):
        return "takes a slab only with sparse=True, a learned scale and a local scale for each term"
    if not isinstance(mixture.slab, GammaPower | None):
        return f"needs the slab of {name} to be learned, under a GammaPower"
    if len(block.shape) > 1 and mixture.local is not None and mixture.by_term is None:
        return f"needs the mixture of {name} to set by_term, for several responses or classes"
    is_tied = mixture.relative and learns_sigma and not hyper.is_learned(mixture.scale)
    if is_tied and isinstance(mixture.local, Net):
        return f"does not take a fixed multiple of a learned sigma as the scale of {name}"
    return _in_setting("scale", mixture.scale)


def keeps_sparse(regression: Regression) -> bool:
    """Return whether the engine takes this X as it stands, and gains by that."""
    X, is_tied = regression.X, any(block.structure for block in regression.random)
    if not isinstance(X, SparseColumns) or is_tied:
        return False
    if sandwich.is_asked(regression) or obstacle(regression):
        return False
    proper = [(block.size, m) for block, m in mixtures(regression) if m is not None]
    (rows, columns), k = X.shape, regression.shape[1]
    widest = max((np.bincount(m.group_of_each(1, k)).max() for _, m in proper), default=np.inf)
    flat = columns - sum(size for size, _ in proper)
    large = min(X.shape) > _LEAST_SPARSE and X.matrix.nnz - rows < _MOST_FILLED * rows * columns
    if regression.random or regression.likelihood.augmentation != "none":
        large &= rows * columns > _MOST_DENSE
    return large and widest <= MOST_SPARSE and flat <= _MOST_FLAT and not needs_dense(proper)


def _in_setting(name: str, setting: hyper.Setting) -> str | None:
    if densities.is_known(setting):
        return None
    return (
        f"does not take a {type(setting).__name__} for {name}, only a number, None or "
        f"one of {listing(densities.NUMPYRO_NAMES, 10)}"
    )
