"""The skewness and kurtosis that the other sites give a marginal, beside those of its own site.

A site with the skewness g, whose variable has the correlation r with a term, adds g r^3 to the
term's to first order, and likewise r^4 times its kurtosis (Opper, Paquet and Winther, 2013). The
marginals are corrected for those sums. Their size then says how far they can be trusted.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.ep.normal import Normal
from bayesreg.engines.ep.sites import Problem, Solution

_Z, _FACTORIALS = 1.96, 1 / np.array([6, 24])
# The series is no guide beyond this gain for a row. The work is in multiplications.
_MOST_GAIN, _MOST_WORK = 0.1, 2e9
# From comparisons with exact draws: see docs/approximation.md.
_SECOND_ORDER = 3.5
# The terms that are looked at: all that the data mostly determine, and at least so many.
_FEWEST, _LEVELS, _BATCH_CELLS = 50, 64, 2**20
# How many of the priors' sites, and of the rows', stand for all in the evidence.
_IN_EVIDENCE = 16, 100


class Shapes(NamedTuple):
    skewness: Floats
    kurtosis: Floats

    @property
    def moves(self) -> Floats:
        """How far they move the ends of a 95% interval, in sds, by Cornish and Fisher's series."""
        return _FACTORIALS * [_Z**2 - 1, _Z**3 - 3 * _Z] @ np.abs(self)

    @property
    def left(self) -> Floats:
        """The error that a correction leaves, which is of the second order until it is large."""
        return self.moves * np.minimum(_SECOND_ORDER * self.moves, 1)

    def factor(self, z: Floats) -> Floats:
        """Return Edgeworth's factor, kept positive, at so many sds from the mean."""
        (skewness, kurtosis), z = np.nan_to_num(self)[..., None], z.clip(-4, 4)
        squares = z * z
        u = skewness / 6 * z * (squares - 3) + kurtosis / 24 * (squares * (squares - 6) + 3)
        return np.where(u > -0.8, 1 + u, 0.04 / (-0.6 - u).clip(0.2))


def omitted(
    problem: Problem, solution: Solution, normal: Normal, terms: Any
) -> tuple[Shapes, dict[str, Shapes]]:
    """Return the shapes of `terms`, NaN if not looked at, and of some levels by site."""
    size = len(solution.variances)
    # Only a term that the data determine can be closely correlated with another site.
    determined = (1 - problem.precisions(solution.sites) * solution.variances).clip(1e-300)
    shares = ((terms[:, :size] != 0) * determined).max(axis=1).toarray().ravel()
    count = min(max(_FEWEST, np.count_nonzero(shares > 0.5)), np.count_nonzero(shares))
    chosen = np.union1d(np.argsort(-shares, kind="stable")[:count], len(shares) - 1)
    of_terms = np.full((2, len(shares)), np.nan)
    of_terms[:, chosen] = _of_rows(problem, solution, normal, terms[chosen])[:2]
    effects = {}
    for site, matrix in problem.effects.items():
        some = matrix[_spread_evenly(matrix.shape[0], _LEVELS)]
        effects[site] = Shapes(*_of_rows(problem, solution, normal, some)[:2])
    return Shapes(*of_terms), effects


def in_evidence(problem: Problem, solution: Solution, normal: Normal) -> float:
    """Return what the log evidence gains from the pairs of sites.

    Where there are many, a sample gives the ratio of that to the sum of the sites' own shapes.
    """
    own, shapes, total = len(problem.bent), np.array(solution.tilted[3:]), 0.0
    sizes = _FACTORIALS @ shapes**2
    for sites, most in zip(np.split(np.arange(len(sizes)), [own]), _IN_EVIDENCE, strict=True):
        if len(at := sites[_spread_evenly(len(sites), most)]):
            rows = normal.rows(at - own) if at[0] >= own else normal.units(problem.bent[at])
            others = _of_rows(problem, solution, normal, rows, at)[:2]
            gains = _FACTORIALS @ (shapes[:, at] * others)
            total += gains.sum() / 2 * sizes[sites].sum() / (sizes[at].sum() + 1e-300)
    return total


def in_left_out(problem: Problem, solution: Solution, normal: Normal, copies: Ints) -> Floats:
    """Return what the log density of one of each row's `copies`, given all else, gains.

    That is the mean of Edgeworth's factor under the tilted density, less that under the cavity.
    Pairs of skewed sites also widen the row's eta a little, which counts over thousands of rows.
    Where there are too many rows, those outside a sample get its mean.
    """
    own = len(problem.bent)
    at = _spread_evenly(len(copies), _FEWEST + int(_MOST_WORK / (normal.X.size + 25 * len(copies))))
    *omitted, pairs = _of_rows(problem, solution, normal, normal.rows(at), sites := own + at)
    sd, share = solution.sd[sites], 1 / copies[at]
    ratio = 1 / (1 - share * solution.sites.precision[sites] * sd**2).clip(1e-12)
    mean, excess = share * solution.cavity.slope[sites] * sd * ratio, ratio - 1
    hermite = mean**3 + 3 * mean * excess, mean**4 + 6 * mean**2 * excess + 3 * excess**2
    gains = _FACTORIALS @ (omitted * (share * np.array(solution.tilted[3:])[:, sites] - hermite))
    gains = (gains - pairs / 4 * (mean**2 + excess)).clip(-_MOST_GAIN, _MOST_GAIN)
    every = np.full(len(copies), gains.mean())
    every[at] = gains
    return every


def _spread_evenly(size: int, most: int) -> Ints:
    """The golden ratio keeps clear of any period in the rows' order."""
    if size <= most:
        return np.arange(size)
    return np.unique(np.arange(most) * 0.618034 % 1 * size // 1).astype(int)


def _of_rows(
    problem: Problem, solution: Solution, normal: Normal, rows: Any, sites: Ints | None = None
) -> Floats:
    """Return each row's skewness and kurtosis, and the sum of products of two parts of the first.

    A row is a combination of the normal's variables, and may be one of the `sites`.
    """
    tilted, found = solution.tilted, np.zeros((3, rows.shape[0]))
    step = 1 + _BATCH_CELLS // max(len(tilted.sd), rows.shape[1])
    for start in range(0, rows.shape[0] if len(tilted.sd) else 0, step):
        some = rows[at := slice(start, start + step)].toarray().T
        covariances = normal.solve(some)
        r = problem.at_sites(normal, covariances)
        r /= np.outer(solution.sd, np.vecdot(some.T, covariances.T).clip(1e-280) ** 0.5)
        if sites is None:
            r[: len(problem.bent)] *= (some[problem.bent] == 0) | (np.count_nonzero(some, 0) > 1)
        else:
            r[sites[at], np.arange(r.shape[1])] = 0
        skewness = tilted.skewness @ (cubes := r * r * r)
        pairs = skewness**2 - tilted.skewness**2 @ (cubes * cubes)
        found[:, at] = skewness, tilted.kurtosis @ (cubes * r), pairs
    return found
