"""The one NumPyro model, which NUTS and `Model.numpyro_model` parametrise in different ways."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.transforms import AffineTransform, biject_to
from numpyro.primitives import Messenger

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.families.base import Noise
from bayesreg.hyper import Distribution
from bayesreg.priors import Block
from bayesreg.priors.mixture import Beta
from bayesreg.regression import Regression, contrasts
from bayesreg.regression.random_block import RandomBlock

# ArviZ 1 registers NumPyro as a lazy module. Anyone's `import numpyro.distributions` after that
# runs the package twice, and the second copy lacks this attribute, which `numpyro.factor` reads.
vars(dist).setdefault("distribution", import_module("numpyro.distributions.distribution"))

Result = TypeVar("Result")


class Scales(NamedTuple):
    """All that the coefficients' prior depends on."""

    noise: Noise
    priors: list[Distribution]  # of each block's w
    random: list[RandomBlock]  # with their scales and correlations set


# It returns theta and each random block's u, and accounts for their priors.
Parametrisation = Callable[[Scales], tuple[Traced, list[Traced]]]

_RESERVED = {"w", "intercept", "y", "sigma", "df", "dispersion", "zero", "theta", "whitened"}


def model(
    dense: Regression,
    coefficients: Parametrisation,
    response: Callable[[Traced, Noise], object] | None = None,
    augmented: bool = False,
) -> None:
    """Sample the scales, then theta and u, then y: as one factor, or by `response(eta, noise)`."""
    scales = sample_scales(dense, augmented)
    theta, effects = coefficients(scales)
    if dense.likelihood.has_shift:
        # Any density would do for the flat shifts that the classes share: results drop them.
        shared = contrasts.flat_directions(dense).T @ theta.sum(axis=1)
        numpyro.factor("shared shift", -jnp.sum(shared**2) / (2 * theta.shape[1]))
    # A product with a vector is quicker than one with a single column.
    eta = (dense.X @ theta[:, 0])[:, None] if theta.shape[1] == 1 else dense.X @ theta
    eta = sum((block.fit(u) for block, u in zip(dense.random, effects, strict=True)), eta)
    if dense.likelihood.scaled_intercepts:
        numpyro.factor("flat priors", dense.likelihood.log_intercept_prior(eta, jnp))
    if response is None:
        numpyro.factor("y", dense.likelihood.log_density(eta, scales.noise, jnp))
    else:
        response(eta, scales.noise)


def sample_scales(dense: Regression, augmented: bool = False) -> Scales:
    noise = sample_noise(dense)
    priors = [prior_of(block, noise.get("sigma", 1.0), augmented) for block in dense.blocks]
    return Scales(noise, priors, sample_covariances(dense))


def sample_covariances(dense: Regression) -> list[RandomBlock]:
    def fixed(block: RandomBlock) -> RandomBlock:
        values = {name: hyper.sample(name, setting) for name, setting in block.scales.items()}
        for name, law in block.partials.items():
            if isinstance(law, Beta):
                both_signs = AffineTransform(-1.0, 2.0, dist.constraints.unit_interval)
                partial = dist.TransformedDistribution(law.distribution(), both_signs)
                values[name] = numpyro.sample(name, partial)
        return block.fixed(values)

    return [fixed(block) for block in dense.random]


def sample_noise(dense: Regression) -> Noise:
    likelihood = dense.likelihood
    priors = likelihood.hyperpriors()
    for name, typical in likelihood.nuisance.items():
        flat = dist.ImproperUniform(dist.constraints.positive, (), typical.shape)
        priors[name] = dist.Gamma(2.0, 2 / typical).to_event(1) if likelihood.proper else flat
    return {name: hyper.sample(name, setting) for name, setting in priors.items()}


def prior_of(block: Block, sigma: Traced, augmented: bool = False) -> Distribution:
    """Sample the block's own variables, and return the distribution of its w given those."""
    with _InBlock(block):
        prior = (block.prior.augmented if augmented else block.prior.distribution)(
            block, block.unit_of(sigma)
        )
    shape = prior.shape() if isinstance(prior, dist.Distribution) else (0, 0, 0)
    fits = all(a in (1, b) for a, b in zip(shape[::-1], block.shape[::-1], strict=False))
    if not fits or len(shape) > len(block.shape):
        raise InputError(
            f"{block.prior.name}.distribution must return a NumPyro distribution that broadcasts "
            f"to the coefficients' shape, {block.shape}."
        )
    inner = prior
    while type(inner) in (dist.ExpandedDistribution, dist.Independent):
        inner = inner.base_dist
    if type(inner).log_prob is dist.Distribution.log_prob:
        raise InputError(f"{block.prior.name}'s {type(inner).__name__} needs a log_prob().")
    return prior


class _InBlock(Messenger):
    """Gives a prior's sites the names that they have in its block."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg.get("name") in _RESERVED:
            raise InputError(
                f"{self.block.prior.name} has a site named {msg['name']!r}. The model keeps the "
                f"names {listing(sorted(_RESERVED), 8)}: return w's distribution, and rename "
                "the site."
            )
        if msg["type"] in ("sample", "deterministic"):
            msg["name"] = self.block.site(msg["name"])


def probe(function: Callable[..., Result], *arguments: Any) -> tuple[dict[str, Floats], Result]:
    """Return the origin of each latent site's unconstrained space, and the result there."""
    origins = {}

    def at_origin(site: dict[str, Any]) -> Traced:
        if site["type"] != "sample" or site["is_observed"]:
            return None
        transform = biject_to(site["fn"].support)
        shape = site["kwargs"]["sample_shape"] + site["fn"].shape()
        origins[site["name"]] = np.zeros(transform.inverse_shape(shape))
        return transform(jnp.asarray(origins[site["name"]]))

    return origins, numpyro.handlers.substitute(function, substitute_fn=at_origin)(*arguments)


def has_local_scales(sites: dict[str, Floats]) -> bool:
    return any(site.size > 1 for site in sites.values())


def is_whitened(name: str) -> bool:
    """Return whether a site is only a coordinate of NUTS, which the draws leave out."""
    return name.partition(" ")[0] == "whitened"


def support(prior: Distribution, block: Block) -> tuple[Floats, Floats]:
    """Return the ends of each coefficient's range, cut by its sign, in the block's shape."""
    constraint = getattr(prior.support, "base_constraint", prior.support)
    signs = np.broadcast_to(block.spread(block.signs), block.shape)
    lower = np.maximum(getattr(constraint, "lower_bound", -np.inf), np.where(signs > 0, 0, -np.inf))
    upper = np.minimum(getattr(constraint, "upper_bound", np.inf), np.where(signs < 0, 0, np.inf))
    return np.asarray(lower), np.asarray(upper)
