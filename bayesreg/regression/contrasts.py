"""Coefficients by class, where the likelihood sees only their differences.

A proper prior settles the shift that all the classes share. A flat prior does not, and nor does the
lasso with an even number of classes, so a result takes one of the equal choices.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.priors import Uniform
from bayesreg.priors.block import REST
from bayesreg.proximal.penalties.separable import Separable

if TYPE_CHECKING:
    from bayesreg.regression.regression import Regression


def check(regression: "Regression") -> None:
    """Refuse what would be said of a coefficient on its own, which has no meaning."""
    for block in regression.blocks:
        stated = (block.signs != 0) | (regression.units.loc[block.positions] != 0)
        if isinstance(block.prior, Uniform):
            stated |= np.isfinite(block.prior.bounds(block)).any(axis=0)
        if stated.any():
            raise InputError(
                f"In the {regression.family.name} family only the differences between classes "
                f"count, so {listing(block.take(stated).terms)} cannot have a sign, a bound or a "
                "loc. Leave that out, or fit two of the classes by the binomial family."
            )


def flat_directions(regression: "Regression", lam: float | None = None) -> Floats:
    """Return orthonormal columns that span the directions of theta in which the prior is flat."""
    size = regression.shape[0]
    held, levels = np.zeros(size, dtype=bool), []
    for block in regression.blocks:
        flat, at = block.prior.flat(block), block.columns
        if block.key == REST and lam == 0 and block.prior.has_lambda:
            continue
        held[at] = True if (basis := block.prior.basis(block)) is not None else ~flat
        if basis is not None:
            levels.append(np.zeros((size, flat.sum())))
            levels[-1][at] = np.linalg.qr(basis[:, flat])[0]
    return np.hstack([1.0 * (np.arange(size)[:, None] == np.flatnonzero(~held)), *levels])


def centred(regression: "Regression", theta: Floats, lam: float | None) -> Floats:
    """Return theta, of shape (..., columns, classes), centred where the prior is flat.

    For a mode, at `lam`, a lasso term is shifted to make the earlier of its middle classes 0.
    """
    flat = flat_directions(regression, lam)
    theta -= (theta.mean(axis=-1) @ flat @ flat.T)[..., None]
    for block in regression.blocks if lam is not None and theta.shape[-1] % 2 == 0 else ():
        penalty, half = block.prior.penalty(block), theta.shape[-1] // 2
        if isinstance(penalty, Separable) and penalty.norm and (lam or block.key != REST):
            w = theta[at := block.columns]
            middle = np.argsort(w, axis=1, kind="stable")[:, half - 1 : half + 1].min(axis=1)
            theta[at] = w - w[np.arange(len(w)), middle, None]
    return theta
