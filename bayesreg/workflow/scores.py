"""The error of one fold's path on the rows that it holds out."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines import modes
from bayesreg.families.base import Family, Noise
from bayesreg.formula import Design
from bayesreg.formula.reader import Piece
from bayesreg.formula.reduce import QRStatistics
from bayesreg.regression import Regression, passes
from bayesreg.results import Path
from bayesreg.results.parameters import Parameters
from bayesreg.workflow import measures
from bayesreg.workflow.concordance import FoldPairs
from bayesreg.workflow.folds import in_fold

_CHUNK_CELLS = 2**21


class Score(NamedTuple):
    error: Floats  # by lambda
    n: float
    kkt: float
    level: float = 0.0  # the part of the error that says nothing of any fit


class Split(NamedTuple):
    """The regression on a fold's training rows, and what it is scored on: by default, deviance."""

    regression: Regression
    test: Design | QRStatistics
    scorer: "Scorer | None" = None


def score(number: int, split: Split, lams: Floats, noise: Noise) -> Score:
    regression, test, scorer = split
    with in_fold(number):
        path = modes.path(regression, lams, whole=True)
    given, family = _parameters(path, noise), regression.family
    if isinstance(test, QRStatistics):
        return Score(_squared_error(test, given.w, given.intercept), test.n, path.kkt.max())
    if scorer:
        values = [scorer.at(test, given, i) for i in range(len(lams))]
        return Score(np.array(values), test.pooled().sums.total, path.kkt.max())
    test = test.pooled().with_weight()
    if not family.pointwise:
        # `test` has the training rows too, and scores what the others add to their deviance
        # (Verweij and van Houwelingen, 1993). Alone, a fold would have too few risk sets.
        train: Any = regression.design
        n = test.sums.total - (train := train.with_weight()).sums.total
        zeros = {name: 0 * u[..., :1] for name, u in path._effects.items()}
        null = Parameters.of_modes(path._info, 0 * given.w[:1], given.intercept[:1], zeros, {})
        error, level = ((_deviance(test, x) - _deviance(train, x)) / n for x in (given, null))
        return Score(error, n, path.kkt.max(), level[0])
    return Score(_deviance(test, given) / (n := _size(test, given)), n, path.kkt.max())


def in_passes(fits: Sequence[passes.Fit], folds: int, seed: int | None) -> list[Score]:
    """Return the scores of a table in partitions. Each fold starts from the fits to it all."""
    regression, count = fits[0].regression, len(fits)
    noise, entropy = regression.likelihood.settings, np.random.SeedSequence(seed).entropy
    own = passes.Passes.of(regression, noise, (), folds, entropy)
    starts = [(regression.theta(x.solution), x.expansion.point, x.solution.lam) for x in fits]
    found = own.minimised(passes.whole_penalty(regression), starts, np.arange(folds))
    paths = [modes.as_path(found[k * count : (k + 1) * count]) for k in range(folds)]
    work = partial(_of_piece, [_parameters(path, noise) for path in paths])
    totals = zip(*own.table.over(work, passes.summed, folds, own.seed), paths, strict=True)
    return [Score(error / n, n, path.kkt.max()) for error, n, path in totals]


def _of_piece(paths: list[Parameters], piece: Piece, fold: Ints) -> tuple[Floats, Floats]:
    errors, sizes = np.zeros((len(paths), paths[0].count)), np.zeros(len(paths))
    for k in np.unique(fold):
        test = piece.design.take(fold == k).pooled()
        errors[k], sizes[k] = _deviance(test, paths[k]), _size(test, paths[k])
    return errors, sizes


def _parameters(path: Path, noise: Noise) -> Parameters:
    recipe, count = path._info.recipe, len(path.lams)
    w = path.coef.to_numpy().reshape(count, len(recipe.terms), len(recipe.responses))
    intercept, noise = path.intercept.reshape(count, -1), {**noise, **path._baseline}
    return Parameters.of_modes(path._info, w, intercept, path._effects, noise)


def _size(test: Design, path: Parameters) -> float:
    return test.sums.rows if test.precisions is not None and path.noise else test.sums.total


class Scorer(NamedTuple):
    name: str
    null_errors: Floats  # of each response over all the rows
    pairs: FoldPairs

    def at(self, test: Design, path: Parameters, lam: int) -> float:
        """Return the measure at one of the lambdas, averaged over any several responses.

        Errors add up over the folds, however small. So rmse is squared, and a share is against
        the null model of all the rows.
        """
        family = path.family
        predicted = family.expected(*path.on(test, [lam]))[..., 0]
        name, values, noise = self.name, [], path.typical_noise
        for k, own in enumerate([predicted] if path.info.has_classes else predicted.T[..., None]):
            seen = measures.Outcomes.of(family, test, k, noise)
            with np.errstate(all="ignore"):
                if name in ("rmse", *measures.SHARES):
                    value = np.average(measures.errors(name, seen, own[:, 0]), 0, seen.weights)
                else:
                    value = measures.measure(name, seen, own, self.pairs)(seen.weights[None])[0]
                values.append(1 - value / self.null_errors[k] if name in measures.SHARES else value)
        return float(np.mean(values))


def null_errors(name: str, family: Family, design: Design, noise: Noise) -> Floats:
    """Return those of each response, if the measure is a share."""
    count = len(design.recipe.responses) if name in measures.SHARES else 0
    each = (measures.Outcomes.of(family, design, k, noise) for k in range(count))
    return np.array([measures.null_error(name, seen)(seen.weights[None])[0] for seen in each])


def _squared_error(test: QRStatistics, w: Floats, intercept: Floats) -> Floats:
    """The residuals' variance plus their squared mean, averaged over the responses."""
    p = w.shape[1]
    variance = np.sum((test.R[:, p:] - test.R[:, :p] @ w) ** 2, axis=1) / test.n
    return np.mean(variance + (test.mean[p:] - test.mean[:p] @ w - intercept) ** 2, axis=1)


def _deviance(test: Design, path: Parameters) -> Floats:
    """Return the total by lambda."""
    step = max(1, _CHUNK_CELLS // test.y.size)
    runs = (slice(start, start + step) for start in range(0, path.count, step))
    return np.concatenate([path.family.total_deviance(test, *path.on(test, x)) for x in runs])


def pooled(scores: list[Score]) -> tuple[Floats, Floats]:
    """The mean over folds, each weighted by its size, and the standard error of that mean."""
    errors, sizes = np.array([s.error for s in scores]), [s.n for s in scores]
    varying = errors - [[s.level] for s in scores]
    with np.errstate(over="ignore", invalid="ignore"):
        variance = np.average((varying - np.average(varying, 0, sizes)) ** 2, 0, sizes)
    return np.average(errors, 0, sizes), np.sqrt(variance / (len(scores) - 1))
