"""Choose lambda by the error of the mode on rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats
from bayesreg.design import Design, ReducedTable
from bayesreg.design.reduce import QRStatistics, merge, triangle
from bayesreg.errors import InputError
from bayesreg.families.base import Family, Noise
from bayesreg.fitting import modes
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.regression import Regression, on_rows
from bayesreg.regression.estimates import with_plugin_estimates
from bayesreg.results import Path, display
from bayesreg.results.parameters import by_row
from bayesreg.results.random_effects import fit_at
from bayesreg.sampling.run import whole
from bayesreg.workflow.arguments import regression_of
from bayesreg.workflow.folds import in_fold, split
from bayesreg.workflow.jobs import run_jobs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 10
_CHUNK_CELLS = 2**21


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(display.Shown):
    """The held-out error at each lambda.

    Attributes:
        table: A row for each lambda, in the order given: the mean `error`, its standard error
            `se`, and the number of `nonzero` coefficients in the fit to all the rows.
        lam_min: The lambda with the least error.
        lam_1se: The largest lambda whose error is within one standard error of that.
        measure: `"mean squared error"` or `"mean deviance"`.
        path: The fit to all the rows.
        kkt: The largest optimality residual in any fold.
    """

    table: pd.DataFrame
    lam_min: float
    lam_1se: float
    measure: str
    path: Path
    kkt: float
    _folds: int

    @property
    def lams(self) -> Floats:
        return self.path.lams

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The error against lambda, with a band of one standard error and both choices marked."""
        chosen = {"lam_min": self.lam_min, "lam_1se": self.lam_1se}
        return curves.error_curve(self.table, chosen, self.measure, ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        lams = self.lams
        shown = np.isin(lams, [self.lam_min, self.lam_1se])
        shown[np.linspace(0, len(lams) - 1, _ROWS_SHOWN).round().astype(int)] = True
        marks = np.select([lams == self.lam_min, lams == self.lam_1se], ["lam_min", "lam_1se"], "")
        notes = [
            f"error is the {self.measure} over {self._folds} folds. It is least at lam_min = "
            f"{self.lam_min:.4g}, and within one standard error up to lam_1se = {self.lam_1se:.4g}."
        ]
        if 0 < self.lam_min == lams.min() < lams.max():
            notes.append("lam_min is the smallest lambda tried, so a smaller one may do better.")
        notes.append(f"Largest optimality residual (kkt): {self.kkt:.0e}.")
        table = self.table.assign(**{"": marks})[shown]
        return f"Cross-validation: {self.path._info.heading()}", table, notes


def cross_validate(
    model: Model,
    lams: ArrayLike | None = None,
    *,
    folds: Any = 10,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    groups: Any = None,
) -> CrossValidation:
    """The held-out error of `model.map(lam)` at each lambda, with `lam_min` and `lam_1se`.

    Each fold is standardised from its own training rows.

    Args:
        lams: By default those of `model.path()`.
        folds: A number of random folds (stratified by class or event), a label for each row,
            (train, test) pairs of row positions, or a scikit-learn splitter.
        seed: The same seed gives the same folds.
        n_jobs: How many folds to fit at once, as in joblib.
        progress: Whether to show a bar. By default, only on a terminal.
        groups: The name of a grouping factor, or a label for each row. The random folds then keep
            each group whole, and so measure how well new groups are predicted.
    """
    regression = regression_of(model, "cross_validate")
    seed = None if seed is None else whole("seed", seed, 0)
    count, pairs = _pairs(regression, folds, seed, groups)
    path = modes.path(regression, lams)
    # Every fold is scored with the same sigma, df or dispersion, so that their errors compare.
    quadratic = regression.family.quadratic
    noise = {} if quadratic else with_plugin_estimates(regression).likelihood.settings
    jobs = ((k, *pair, path.lams, noise) for k, pair in enumerate(pairs, 1))
    scores = run_jobs(_score, jobs, count=count, n_jobs=n_jobs, label="Folds", progress=progress)
    error, se = _pooled(scores)
    lam_min = path.lams[error == error.min()].max()
    within = error <= error.min() + np.nan_to_num(se[path.lams == lam_min][0])
    return CrossValidation(
        table=pd.DataFrame({"error": error, "se": se, "nonzero": path._nonzero}, path.coef.index),
        lam_min=float(lam_min),
        lam_1se=float(path.lams[within].max()),
        measure="mean squared error" if quadratic else "mean deviance",
        path=path,
        kkt=float(max(path.kkt.max(), *(fold.kkt for fold in scores))),
        _folds=count,
    )


class _Score(NamedTuple):
    error: Floats  # by lambda
    n: float
    kkt: float
    level: float = 0.0  # the part of the error that says nothing of any fit


def _pairs(
    regression: Regression, folds: Any, seed: int | None, groups: Any
) -> tuple[int, Iterator[Any]]:
    """Return the number of folds, and for each the regression on the rest and its own rows."""
    design: Any = regression.design
    if not isinstance(design, Design):
        if not isinstance(folds, int | np.integer) or groups is not None:
            raise InputError("A table in partitions is split at random: give folds as a number.")
        parts = design.folds(whole("folds", folds, 2), seed)
        if not all(part.n for part in parts):
            raise InputError(f"{design.sums.rows} rows left one of {folds} folds empty. Use fewer.")
        return len(parts), _by_triangles(regression, parts)
    dealt = split(design, folds, seed, regression.family.stratified, groups)
    if not regression.family.pointwise:
        return len(dealt), (
            (on_rows(regression, a.taken(design)), (a | b).taken(design)) for a, b in dealt
        )
    # Merging a triangle for each fold beats reading the training rows again only if they are many.
    many = len(design.y) > 20 * len(dealt) * (design.X.shape[1] + 1)
    if not (regression.reduced and dealt.trains is None and many):
        return len(dealt), (
            (on_rows(regression, a.taken(design)), b.taken(design)) for a, b in dealt
        )
    y = design.y_less_offset
    parts = [triangle(design.X[rows], y[rows], weights) for rows, weights in dealt.tests]
    return len(parts), _by_triangles(regression, parts)


def _by_triangles(
    regression: Regression, parts: list[QRStatistics]
) -> Iterator[tuple[Regression, QRStatistics]]:
    for k, part in enumerate(parts):
        others = merge(parts[:k] + parts[k + 1 :])
        yield (
            on_rows(
                regression,
                ReducedTable(regression.recipe, others, regression.design.weight_type, ()),
            ),
            part,
        )


def _score(
    number: int, regression: Regression, test: Design | QRStatistics, lams: Floats, noise: Noise
) -> _Score:
    with in_fold(number):
        path = modes.path(regression, lams)
    shape = (len(lams), len(regression.recipe.terms), len(regression.recipe.responses))
    w, intercept = path.coef.to_numpy().reshape(shape), path.intercept.reshape(len(lams), -1)
    if isinstance(test, QRStatistics):
        return _Score(_squared_error(test, w, intercept), test.n, path.kkt.max())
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
        null = family, noise, 0 * w[:1], intercept[:1], {}
        error, level = ((_deviance(test, *x) - _deviance(train, *x)) / n for x in (given, null))
        return _Score(error, n, path.kkt.max(), level[0])
    n = test.sums.rows if test.precisions is not None and not family.quadratic else test.sums.total
    return _Score(_deviance(test, *given), n, path.kkt.max())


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
    # A precision is in a row's sigma, or in the Gaussian family in its weight.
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


def _pooled(scores: list[_Score]) -> tuple[Floats, Floats]:
    """The mean over folds, each weighted by its size, and the standard error of that mean."""
    errors, sizes = np.array([s.error for s in scores]), [s.n for s in scores]
    varying = errors - [[s.level] for s in scores]
    with np.errstate(over="ignore", invalid="ignore"):
        variance = np.average((varying - np.average(varying, 0, sizes)) ** 2, 0, sizes)
    return np.average(errors, 0, sizes), np.sqrt(variance / (len(scores) - 1))
