"""Choose lambda by the error of the mode on rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats
from bayesreg.engines import modes
from bayesreg.engines.run import whole
from bayesreg.errors import InputError, option
from bayesreg.formula import Design, ReducedTable
from bayesreg.formula.reduce import QRStatistics, merge, triangle
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.regression import Regression, on_rows, passes
from bayesreg.regression.estimates import with_plugin_estimates
from bayesreg.results import Path, display, wording
from bayesreg.workflow import measures
from bayesreg.workflow.concordance import FoldPairs
from bayesreg.workflow.folds import Folds, split
from bayesreg.workflow.jobs import regression_of, rows_of, run_jobs
from bayesreg.workflow.scores import Scorer, Split, in_passes, null_errors, pooled, score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(display.Shown):
    """The held-out error at each lambda.

    Attributes:
        table: A row for each lambda, in the order given: the mean of the measure as `error`,
            its standard error `se`, and the number of `nonzero` coefficients in the fit to all the
            rows. With several classes or responses, `terms` counts those that have any.
        lam_min: The lambda with the best error.
        lam_1se: The largest lambda whose error is within one standard error of that.
        measure: `"mean squared error"`, `"mean deviance"`, or the one that was asked for.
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
            f"Over {self._folds} folds, the held-out {self.measure} is best at lam_min = "
            f"{self.lam_min:.4g}, and within one standard error up to lam_1se = "
            f"{self.lam_1se:.4g}.",
            *self.path._counted,
        ]
        if 0 < self.lam_min == lams.min() < lams.max():
            notes.append("lam_min is the smallest lambda tried, so a smaller one may do better.")
        notes.append(f"Largest optimality residual (kkt): {self.kkt:.0e}.")
        table = self.table.rename(columns={"error": self.measure}).assign(**{"": marks})[shown]
        return f"Cross-validation: {wording.heading(self.path._info)}", table, notes


def cross_validate(
    model: Model,
    lams: ArrayLike | None = None,
    *,
    folds: Any = 10,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    groups: Any = None,
    measure: str | None = None,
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
        measure: One of those of `performance`, such as `"auc"`, in place of the deviance.
    """
    regression = regression_of(model, "cross_validate")
    seed = None if seed is None else whole("seed", seed, 0)
    if measure is None and passes.are_needed(regression):
        count = _at_random(regression, folds, groups)
        path = modes.as_path(*(solved := modes.along(regression, lams)))
        scores = in_passes(solved[0], count, seed)
    else:
        count, splits = _splits(regression, folds, seed, groups, measure)
        path, noise = modes.path(regression, lams), _noise(regression)
        jobs = ((k, each, path.lams, noise) for k, each in enumerate(splits, 1))
        scores = run_jobs(score, jobs, count=count, n_jobs=n_jobs, label="Folds", progress=progress)
    error, se = pooled(scores)
    if measure == "rmse":
        error, se = error**0.5, se / (2 * error**0.5)
    best = measures.BEST.get(measure or "", -np.inf)
    loss = np.abs(error - best) if np.isfinite(best) else -np.sign(best) * error
    if not np.isfinite(loss).any():
        raise InputError(
            f"The {measure} is not defined in some fold, which is too small or has only one "
            f"outcome. Use fewer {option('folds', '--folds')}."
        )
    lam_min = path.lams[loss == np.nanmin(loss)].max()
    within = loss <= np.nanmin(loss) + np.nan_to_num(se[path.lams == lam_min][0])
    is_quadratic = regression.likelihood.is_quadratic
    usual = "squared error" if is_quadratic else regression.family.deviance_name
    return CrossValidation(
        table=pd.DataFrame({"error": error, "se": se, **path._sizes}, path.coef.index),
        lam_min=float(lam_min),
        lam_1se=float(path.lams[within].max()),
        measure=measure or f"mean {usual}",
        path=path,
        kkt=float(max(path.kkt.max(), *(fold.kkt for fold in scores))),
        _folds=count,
    )


def _noise(regression: Regression) -> dict[str, Any]:
    """Every fold is scored with the same sigma, df or dispersion, so that their errors compare."""
    is_needed = not regression.likelihood.is_quadratic
    return dict(with_plugin_estimates(regression).likelihood.settings) if is_needed else {}


def _splits(
    regression: Regression, folds: Any, seed: int | None, groups: Any, measure: str | None
) -> tuple[int, Iterator[Split]]:
    """Return the number of folds, and for each the regression on the rest and its own rows."""
    family = regression.family
    design: Any = regression.design
    if measure is not None:
        measures.check(family, measure)
        design = rows_of(regression, option("measure", "--measure"))
    if not isinstance(design, Design):
        if not hasattr(design, "folds"):
            raise InputError(
                "Cross-validation needs rows, and sums of squares have none. Use sample()."
            )
        parts = design.folds(_at_random(regression, folds, groups), seed)
        if not all(part.n for part in parts):
            raise InputError(f"{design.sums.rows} rows left one of {folds} folds empty. Use fewer.")
        return len(parts), _by_triangles(regression, parts)
    dealt = split(design, folds, seed, family, groups)
    # Merging a triangle for each fold beats reading the training rows again only if they are many.
    many = len(design.y) > 20 * len(dealt) * (design.X.shape[1] + 1)
    reduces = regression.likelihood.is_quadratic and not regression.random and measure is None
    if reduces and isinstance(design.X, np.ndarray) and dealt.trains is None and many:
        y = design.y_less_offset
        parts = [triangle(design.X[rows], y[rows], weights) for rows, weights in dealt.tests]
        return len(parts), _by_triangles(regression, parts)
    return len(dealt), _by_rows(regression, design, dealt, measure)


def _by_rows(
    regression: Regression, design: Design, dealt: Folds, measure: str | None
) -> Iterator[Split]:
    family = regression.family
    null = null_errors(measure, family, design, _noise(regression)) if measure else np.empty(0)
    for train, test in dealt:
        fitted = on_rows(regression, train.taken(design))
        if measure is None:
            yield Split(fitted, family.scored_rows(train, test).taken(design))
        else:
            ranked = FoldPairs.of(design, dealt.groups, test.rows, 0 * test.rows)
            yield Split(fitted, test.taken(design), Scorer(measure, null, ranked))


def _at_random(regression: Regression, folds: Any, groups: Any) -> int:
    """Return the number of folds of a table in partitions."""
    if not isinstance(folds, int | np.integer) or groups is not None:
        raise InputError("A table in partitions is split at random: give folds as a number.")
    if (rows := regression.design.sums.rows) < whole("folds", folds, 2):
        raise InputError(f"{rows} rows left one of {folds} folds empty. Use fewer.")
    return int(folds)


def _by_triangles(regression: Regression, parts: list[QRStatistics]) -> Iterator[Split]:
    for k, part in enumerate(parts):
        others = merge(parts[:k] + parts[k + 1 :])
        table = ReducedTable(regression.recipe, others, regression.design.weight_type, ())
        yield Split(on_rows(regression, table), part)
