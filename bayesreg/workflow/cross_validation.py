"""Choose lambda by the error of the mode on rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats
from bayesreg.design import Design, Recipe
from bayesreg.design.reduce import Triangle, merge, triangle
from bayesreg.errors import InputError
from bayesreg.families import Family, Noise
from bayesreg.fitting import modes
from bayesreg.fitting.spec import Spec
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.results import Path, display
from bayesreg.workflow.arguments import checked_seed, spec_of, whole
from bayesreg.workflow.folds import Folds, in_fold, split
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
        return f"Cross-validation: {self.path._about.heading()}", table, notes


def cross_validate(
    model: Model,
    lams: ArrayLike | None = None,
    *,
    folds: Any = 10,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """The held-out error of `model.map(lam)` at each lambda, with `lam_min` and `lam_1se`.

    Each fold is standardised from its own training rows.

    Args:
        lams: By default those of `model.path()`.
        folds: A number of random folds (stratified for a binary outcome), a label for each row,
            (train, test) pairs of row positions, or a scikit-learn splitter.
        seed: The same seed gives the same folds.
        n_jobs: How many folds to fit at once, as in joblib.
        progress: Whether to show a bar. By default, only on a terminal.
    """
    spec = spec_of(model, "cross_validate")
    count, pairs = _pairs(spec, folds, checked_seed(seed))
    path = modes.path(spec, lams)
    # Every fold is scored with the same sigma, df or dispersion, so that their errors compare.
    noise = {} if spec.family.quadratic else spec.held
    jobs = ((k, *pair, path.lams, noise) for k, pair in enumerate(pairs, 1))
    found = run_jobs(_score, jobs, count=count, n_jobs=n_jobs, label="Folds", progress=progress)
    error, se = _pooled(found)
    lam_min = path.lams[error == error.min()].max()
    within = error <= error.min() + np.nan_to_num(se[path.lams == lam_min][0])
    nonzero = np.count_nonzero(path.coef.to_numpy(), axis=1)
    return CrossValidation(
        table=pd.DataFrame({"error": error, "se": se, "nonzero": nonzero}, path.coef.index),
        lam_min=float(lam_min),
        lam_1se=float(path.lams[within].max()),
        measure="mean squared error" if spec.family.quadratic else "mean deviance",
        path=path,
        kkt=float(max(path.kkt.max(), *(fold.kkt for fold in found))),
        _folds=count,
    )


class _Score(NamedTuple):
    error: Floats  # by lambda
    n: float
    kkt: float


@dataclass(frozen=True, eq=False)
class _Reduced:
    """A table of which only the sums of squares are left."""

    recipe: Recipe
    triangle: Triangle


def _pairs(spec: Spec, folds: Any, seed: int | None) -> tuple[int, Iterator[tuple[Spec, Any]]]:
    """The number of folds, and for each the model of its training rows and its held-out rows."""
    design = spec.data.design
    if not spec.data.has_rows:
        if not isinstance(folds, int | np.integer):
            raise InputError("A table in partitions is split at random: give folds as a number.")
        parts = [table.triangle for table in design.folds(whole("folds", folds, 2), seed)]
        if not all(part.n for part in parts):
            raise InputError(f"{spec.data.n:g} rows left one of {folds} folds empty. Use fewer.")
        return len(parts), _by_triangles(spec, parts)
    found = split(spec, folds, seed)
    if not _worth_reducing(spec, found):
        return len(found), ((spec.on(a.taken(design)), b.taken(design)) for a, b in found)
    y = spec.data.y_less_offset
    parts = [triangle(design.X[rows], y[rows], weights) for rows, weights in found.tests]
    return len(parts), _by_triangles(spec, parts)


def _worth_reducing(spec: Spec, folds: Folds) -> bool:
    """Whether merging a triangle for each fold beats reading the training rows again."""
    rows, terms = spec.data.design.X.shape
    return spec.data.reduced and folds.trains is None and rows > 20 * len(folds) * (terms + 1)


def _by_triangles(spec: Spec, parts: list[Triangle]) -> Iterator[tuple[Spec, Triangle]]:
    for k, part in enumerate(parts):
        yield spec.on(_Reduced(spec.recipe, merge(parts[:k] + parts[k + 1 :]))), part


def _score(number: int, spec: Spec, test: Design | Triangle, lams: Floats, noise: Noise) -> _Score:
    with in_fold(number):
        path = modes.path(spec, lams)
    shape = (len(lams), len(spec.recipe.terms), len(spec.recipe.responses))
    w, intercept = path.coef.to_numpy().reshape(shape), path.intercept.reshape(len(lams), -1)
    if isinstance(test, Triangle):
        return _Score(_squared_error(test, w, intercept), test.n, path.kkt.max())
    n = len(test.y) if test.weights is None else test.weights.sum()
    return _Score(_deviance(test, spec.family, noise, w, intercept), n, path.kkt.max())


def _squared_error(test: Triangle, w: Floats, intercept: Floats) -> Floats:
    """The residuals' variance plus their squared mean, averaged over the responses."""
    p = w.shape[1]
    variance = np.sum((test.R[:, p:] - test.R[:, :p] @ w) ** 2, axis=1) / test.n
    return np.mean(variance + (test.mean[p:] - test.mean[:p] @ w - intercept) ** 2, axis=1)


def _deviance(test: Design, family: Family, noise: Noise, w: Floats, intercept: Floats) -> Floats:
    """Twice the loss beyond that of a perfect fit. For the Gaussian family, the squared error."""
    errors = np.zeros(len(w))
    offset = 0.0 if test.offset is None else test.offset[:, None]
    step = max(1, _CHUNK_CELLS // len(test.y))
    for k, y in enumerate(test.y.reshape(len(test.y), -1).T[..., None]):
        for start in range(0, len(w), step):
            some = slice(start, start + step)
            eta = test.X @ w[some, :, k].T + intercept[some, k] + offset
            errors[some] += np.average(_each(family, noise, y, eta), 0, test.weights)
    return errors / w.shape[2]


def _each(family: Family, noise: Noise, y: Floats, eta: Floats) -> Floats:
    if family.quadratic:
        return (y - eta) ** 2
    with np.errstate(divide="ignore", over="ignore"):
        perfect = np.nan_to_num(family.link(y), neginf=-700, posinf=700)
        return 2 * (family.loss(y, eta, noise) - family.loss(y, perfect, noise))


def _pooled(scores: list[_Score]) -> tuple[Floats, Floats]:
    """The mean over folds, each weighted by its size, and the standard error of that mean."""
    errors, sizes = np.array([s.error for s in scores]), [s.n for s in scores]
    mean = np.average(errors, 0, sizes)
    with np.errstate(over="ignore", invalid="ignore"):
        return mean, np.sqrt(np.average((errors - mean) ** 2, 0, sizes) / (len(scores) - 1))
