"""What the kernels read and write.

Columns are stored as rows, in the order: each block's terms, the columns with a flat prior, and
last the response. Each ends in some zeros. What varies in number, such as blocks, is held in
record arrays, so that one compilation serves every model.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints, Record, Records
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.density import DENSITY, DensityTable, log_density_at
from bayesreg.engines.gibbs.kernels.linear import dot

# Variables that a model lacks stay at 1, or at infinity for the slab. A relative scale is a
# multiple of `sigma` times `ratio`, which is 1 unless the rows are only a working Gaussian.
NOISE = np.dtype([("sigma", float), ("ratio", float)])
# One of the family's positive parameters. Its logarithm has this `share` in that of the sigma to
# which scales are relative, and it `stretches` if it is in the units of eta.
PARAMETER = np.dtype([("density", DENSITY), ("share", float), ("stretches", np.int64)])
# `node` is the position of a learned shape among its values.
SCALES = np.dtype(
    [
        ("scale", float),
        ("slab_scale", float),
        ("inclusion", float),
        ("net", float),
        ("node", np.int64),
    ]
)
PRIOR = np.dtype(
    # The block's terms, groups, pairs and groups with a scale of their own, each as a range.
    [(x + end, np.int64) for x in ("", "group_", "pair_", "scaled_") for end in ("start", "stop")]
    # In a shrunk block, such as a horseshoe, each term has a local scale and few are large.
    + [("relative", np.int64), ("shrunk", np.int64)]
    # A term is lone if its group has only `width` columns: its own in each class or response, if
    # those share a local scale. They are orthogonal, and have one length.
    + [("width", np.int64)]
    # Whether a group of d terms has a chi local scale with d + 1 degrees of freedom.
    + [("by_size", np.int64)]
    # An elastic net's ratio, or 0. Its own scale is `net`, from which its scale and slab follow.
    + [("l1_ratio", float), ("net", DENSITY), ("net_relative", np.int64)]
    # Its first table of local scales, and their number: one for each value of a learned shape.
    + [("table", np.int64), ("nodes", np.int64)]
    + [(name, DENSITY) for name in ("local", "scale", "slab_scale", "group_scale")]
    # The beta prior of the inclusion probability, or zeros if that is fixed.
    + [("a", float), ("b", float)]
)


class Observations(NamedTuple):
    """The data, for a family that reweights them in every sweep."""

    augmented: bool
    columns: Floats  # beside `Sparse` ones, only the flat columns and the response
    weights: Floats  # the power of each row's likelihood
    precisions: Floats  # each row's scale is sigma over the root of this
    offset: Floats
    counts: Floats  # two rows: a negative binomial's values of y, and their total weights
    scaled_intercepts: int  # as in `Likelihood`


class Hierarchy(NamedTuple):
    """The priors of the coefficients, of their scales and of the family's parameters."""

    priors: Records  # a PRIOR for each block
    multipliers: Floats  # of each term's prior variance
    log_odds: Floats  # of each term's inclusion, beyond its block's
    bounds: Floats  # of shape (terms, 2): the ends of each coefficient's range
    scaled_groups: tuple[Ints, Ints]  # the terms that have a group's scale, and each group's start
    tables: Floats  # each has the first two arrays of a DensityTable
    guides: Ints  # and this is the third
    log_masses: Floats  # the prior of each table's shape
    sigma: Record  # its DENSITY
    parameters: Records  # a PARAMETER for each of the others


class System(NamedTuple):
    """A regression with errors N(0, sigma^2), from which the flat columns are integrated out."""

    columns: Any  # weighted, and orthogonal to the flat ones: an array, `Sparse` or `Lazy`
    loadings: Floats  # of every column on an orthonormal basis of the flat ones
    squares: Floats  # the squared length of each column that is not flat
    response: Floats  # of an array, its last row
    residual: Floats
    dof: float  # n less the number of flat columns


class State(NamedTuple):
    w: Floats  # for every column but the response
    local: Floats
    noise: Record  # NOISE
    scales: Records  # SCALES for each block
    parameters: Floats
    grouped: Floats  # two rows, if there are group scales: each term's, and the chain's multipliers


class Visits(NamedTuple):
    """What a chain has learned of which groups are worth a visit: see `visits`."""

    chances: Floats  # of each group
    ages: Ints  # for each block, the scans that it has learned from, or 0 if it does not learn


class Variance(NamedTuple):
    """The part of a term's prior variance that its whole block shares."""

    noise: float  # sigma^2 if the prior is relative, and otherwise 1
    scale: float
    slab_precision: float
    net: bool


class Neighbours(NamedTuple):
    """Pairs of correlated terms, and where each group of terms starts."""

    pairs: Ints
    starts: Ints


@kernel
def table_of(hierarchy: Hierarchy, state: State, b: int) -> DensityTable:
    return table_at(hierarchy, hierarchy.priors[b].table + state.scales[b].node)


@kernel
def table_at(hierarchy: Hierarchy, row: int) -> DensityTable:
    return DensityTable(hierarchy.tables[row, 0], hierarchy.tables[row, 1], hierarchy.guides[row])


@kernel
def is_bounded(hierarchy: Hierarchy, j: int) -> bool:
    return hierarchy.bounds[j, 0] > -math.inf or hierarchy.bounds[j, 1] < math.inf


@kernel
def has_bound(hierarchy: Hierarchy, terms: tuple[int, int]) -> bool:
    found = False
    for j in range(terms[0], terms[1]):
        found |= is_bounded(hierarchy, j)
    return found


@kernel
def is_within(hierarchy: Hierarchy, j: int, w: float) -> bool:
    return hierarchy.bounds[j, 0] <= w <= hierarchy.bounds[j, 1]


@kernel
def reference_sigma(state: State) -> float:
    return state.noise.sigma * state.noise.ratio


@kernel
def shared_variance(hierarchy: Hierarchy, state: State, b: int) -> Variance:
    noise = reference_sigma(state) ** 2 if hierarchy.priors[b].relative else 1.0
    return Variance(
        noise,
        state.scales[b].scale,
        1 / state.scales[b].slab_scale ** 2,
        hierarchy.priors[b].l1_ratio > 0,
    )


@kernel
def variance(shared: Variance, multiplier: float, local: float) -> float:
    product = (shared.scale * local) ** 2
    return shared.noise * multiplier * product / _damping(shared, multiplier, product)


@kernel
def _damping(shared: Variance, multiplier: float, product: float) -> float:
    return 1 + product * shared.slab_precision * (math.sqrt(multiplier) if shared.net else 1.0)


@kernel
def tilt(shared: Variance, multiplier: float, local: float) -> float:
    """An elastic net's local scale has its plain density over the root of this."""
    return _damping(shared, multiplier, (shared.scale * local) ** 2) if shared.net else 1.0


@kernel
def log_sigma_prior(hierarchy: Hierarchy, state: State, step: float) -> float:
    """At sigma exp(step). An elastic net's scale stays, so its ratio to sigma moves."""
    total = log_density_at(hierarchy.sigma, state.noise.sigma, step)
    for b in range(len(state.scales)):
        if hierarchy.priors[b].net_relative:
            ratio = state.scales[b].net / state.noise.sigma
            total += log_density_at(hierarchy.priors[b].net, ratio, -step)
    return total


@kernel
def typical_share(hierarchy: Hierarchy, b: int, system: System, state: State) -> float:
    """Return block b's mean prior variance over the sampling variance, at a local scale of 1."""
    shared, prior = shared_variance(hierarchy, state, b), hierarchy.priors[b]
    start, terms = prior.start, prior.stop - prior.start
    mean = dot(hierarchy.multipliers[start:], system.squares[start:], terms) / terms
    return mean * shared.noise * (shared.scale / state.noise.sigma) ** 2


@kernel
def standardised_squares(hierarchy: Hierarchy, state: State, b: int) -> tuple[int, float]:
    """Return how many of block b's terms have a prior variance, and their sum of w^2 over it."""
    shared, count, total = shared_variance(hierarchy, state, b), 0, 0.0
    for j in range(hierarchy.priors[b].start, hierarchy.priors[b].stop):
        if state.local[j]:
            count += 1
            total += state.w[j] ** 2 / variance(shared, hierarchy.multipliers[j], state.local[j])
    return count, total
