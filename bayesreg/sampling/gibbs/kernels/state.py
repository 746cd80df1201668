"""What the kernels read and write.

Columns are stored as rows, in the order: the penalised terms, the intercept if its prior is
normal, the columns with a flat prior, and last the response. Each ends in some zeros.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.sampling.gibbs.kernels.compiled import kernel
from bayesreg.sampling.gibbs.kernels.law import Law, Table

# A record with the fields below. Those that a model lacks stay at 1, or infinity for the slab.
Scalars = Any
SCALARS = np.dtype([(name, float) for name in ("sigma", "df", "scale", "slab_scale", "inclusion")])


class Rows(NamedTuple):
    """The data, for a family that reweights them in every sweep."""

    augmentation: int
    columns: Floats
    weights: Floats
    offset: Floats
    df: Law


class Hierarchy(NamedTuple):
    """The priors of the coefficients, of their scales and of sigma."""

    multipliers: Floats  # of each term's prior variance
    relative: bool
    intercept_variance: float
    local: Law
    table: Table
    scale: Law
    slab: Law
    sigma: Law
    inclusion: tuple[float, float]  # a beta's parameters, or zeros if it is fixed


class System(NamedTuple):
    """A regression with errors N(0, sigma^2), from which the flat columns are integrated out."""

    columns: Floats  # weighted, and orthogonal to the flat ones
    loadings: Floats  # of every column on an orthonormal basis of the flat ones
    squares: Floats  # the squared length of each column that is not flat
    residual: Floats
    dof: float  # n less the number of flat columns


class State(NamedTuple):
    w: Floats  # for every column but the response
    local: Floats
    scalars: Scalars


class Variance(NamedTuple):
    """The part of a term's prior variance that all terms share."""

    noise: float  # sigma^2 if the prior is relative, and otherwise 1
    scale: float
    slab_precision: float


class Neighbours(NamedTuple):
    """Pairs of correlated terms, and where each group of terms starts."""

    pairs: Ints
    starts: Ints


@kernel
def shared_variance(relative: bool, scalars: Scalars) -> Variance:
    noise = scalars.sigma**2 if relative else 1.0
    return Variance(noise, scalars.scale, 1 / scalars.slab_scale**2)


@kernel
def variance(shared: Variance, multiplier: float, local: float) -> float:
    product = (shared.scale * local) ** 2
    return shared.noise * multiplier * product / (1 + product * shared.slab_precision)
