"""The error of one fold's path on the rows that it holds out."""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.design import Design
from bayesreg.design.reduce import QRStatistics
from bayesreg.families.base import Family, Noise
from bayesreg.fitting import modes
from bayesreg.regression import Regression
from bayesreg.results import Path
from bayesreg.results.parameters import by_row
from bayesreg.results.random_effects import fit_at
from bayesreg.workflow import measures
from bayesreg.workflow.concordance import FoldPairs
from bayesreg.workflow.folds import in_fold

_CHUNK_CELLS = 2**21


class Score(NamedTuple):
    error: Floats  # by lambda
    n: float
    kkt: float
    level: float = 0.0  # the part of the error that says nothing of any fit


def score(
    number: int,
    regression: Regression,
    test: Design | QRStatistics,
    lams: Floats,
    noise: Noise,
    scorer: "Scorer | None",
) -> Score:
    with in_fold(number):
        path = modes.path(regression, lams, whole=True)
    shape = (len(lams), len(regression.recipe.terms), len(regression.recipe.responses))
    w, intercept = path.coef.to_numpy().reshape(shape), path.intercept.reshape(len(lams), -1)
    if isinstance(test, QRStatistics):
        return Score(_squared_error(test, w, intercept), test.n, path.kkt.max())
    if scorer:
        values = [scorer.at(test, path, w[i], intercept[i], i) for i in range(len(lams))]
        return Score(np.array(values), test.pooled().sums.total, path.kkt.max())
    family, test, noise = (
        regression.family,
        test.pooled().with_weight(),
        {**noise, **path._baseline},
    )
    given = family, noise, w, intercept, path._effects
    if not family.pointwise:
        # `test` has the training rows too, and scores what the others add to their deviance
        # (Verweij and van Houwelingen, 1993). Alone, a fold would have too few risk sets.
        train: Any = regression.design
        n = test.sums.total - (train := train.with_weight()).sums.total
        null: Any = family, noise, 0 * w[:1], intercept[:1], {}
        error, level = ((_deviance(test, *x) - _deviance(train, *x)) / n for x in (given, null))
        return Score(error, n, path.kkt.max(), level[0])
    n = test.sums.rows if test.precisions is not None and not family.quadratic else test.sums.total
    return Score(_deviance(test, *given), n, path.kkt.max())


class Scorer(NamedTuple):
    name: str
    null_errors: Floats  # of each response over all the rows
    pairs: FoldPairs

    def at(self, test: Design, path: Path, w: Floats, intercept: Floats, lam: int) -> float:
        """Return the measure at one of the lambdas, averaged over any several responses.

        Squared errors add up over the folds, however small. So rmse is squared, and r2 is against
        the null model of all the rows.
        """
        family, effects = path._info.family, {k: u[..., lam] for k, u in path._effects.items()}
        eta = test.X @ w + intercept + path._info.centring(w) + fit_at(effects, test.Z)
        eta = eta if test.offset is None else eta + test.offset[:, None]
        predicted = family.expected(eta, {k: v[:, lam] for k, v in path._baseline.items()})
        name, values = "rmse" if self.name == "r2" else self.name, []
        for k, own in enumerate([predicted] if family.categorical else predicted.T[..., None]):
            seen = measures.Outcomes.of(family, test, k)
            with np.errstate(all="ignore"):
                value = measures.measure(name, seen, own, self.pairs)(seen.weights[None])[0]
                value = value**2 if name == "rmse" else value
                values.append(1 - value / self.null_errors[k] if self.name == "r2" else value)
        return float(np.mean(values))


def null_errors(family: Family, design: Design) -> Floats:
    each = (measures.Outcomes.of(family, design, k) for k in range(len(design.recipe.responses)))
    return np.array([measures.null_error(seen)(seen.weights[None])[0] for seen in each])


def _squared_error(test: QRStatistics, w: Floats, intercept: Floats) -> Floats:
    """The residuals' variance plus their squared mean, averaged over the responses."""
    p = w.shape[1]
    variance = np.sum((test.R[:, p:] - test.R[:, :p] @ w) ** 2, axis=1) / test.n
    return np.mean(variance + (test.mean[p:] - test.mean[:p] @ w - intercept) ** 2, axis=1)


def _deviance(
    test: Design,
    family: Family,
    noise: Noise,
    w: Floats,
    intercept: Floats,
    effects: dict[str, Floats],
) -> Floats:
    """Return the mean by lambda, or the total in a family that is not pointwise."""
    errors, y = np.zeros(len(w)), test.y.reshape(len(test.y), -1, 1)
    offset = 0.0 if test.offset is None else test.offset[:, None, None]
    noise = {k: v if k == family.baseline else np.asarray(v)[..., None] for k, v in noise.items()}
    # A precision is in a row's parameters, or in the Gaussian family in its weight.
    precisions = None if family.quadratic else test.precisions
    step, weights = max(1, _CHUNK_CELLS // y.size), test.weights if precisions is None else None
    for start in range(0, len(w), step):
        some = slice(start, start + step)
        eta = np.stack([test.X @ w[some, :, k].T for k in range(w.shape[2])], axis=1)
        eta += fit_at({name: u[..., some] for name, u in effects.items()}, test.Z)
        eta += intercept[some].T + offset
        if not family.pointwise:
            errors[some] = family.total_deviance(test, eta)
            continue
        at_lams = {k: v[:, some] if k == family.baseline else v for k, v in noise.items()}
        errors[some] = np.average(family.deviance(y, eta, by_row(at_lams, precisions)), 0, weights)
    return errors


def pooled(scores: list[Score]) -> tuple[Floats, Floats]:
    """The mean over folds, each weighted by its size, and the standard error of that mean."""
    errors, sizes = np.array([s.error for s in scores]), [s.n for s in scores]
    varying = errors - [[s.level] for s in scores]
    with np.errstate(over="ignore", invalid="ignore"):
        variance = np.average((varying - np.average(varying, 0, sizes)) ** 2, 0, sizes)
    return np.average(errors, 0, sizes), np.sqrt(variance / (len(scores) - 1))
