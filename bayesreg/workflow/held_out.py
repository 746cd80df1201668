"""K-fold log predictive densities: the posterior is sampled afresh without each fold."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Ints
from bayesreg.design import Design, check_memory
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.fitting import posteriors, targets
from bayesreg.fitting.spec import Spec
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.results import diagnostics, display
from bayesreg.results.about import About
from bayesreg.results.inference_data import observations
from bayesreg.results.prediction import in_pieces
from bayesreg.sampling.target import Run
from bayesreg.workflow.arguments import spec_of
from bayesreg.workflow.folds import Folds, counts_copies, in_fold, split
from bayesreg.workflow.jobs import run_jobs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class KFold(display.Shown):
    """How well the posterior predicts observations that it has not seen.

    Attributes:
        elpd_i: Each observation's held-out log density, in the order of `Posterior.loo()`.
        table: A row for each fold: its size `n`, its `elpd`, and its fit's worst diagnostics.
        problems: Each way in which a fold's run falls short. Empty if all converged.
    """

    elpd_i: pd.Series
    table: pd.DataFrame
    problems: list[str]
    _y: Floats
    _about: About

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the observations."""
        return float(self.elpd_i.sum())

    @property
    def se(self) -> float:
        return standard_error(self.elpd_i.to_numpy())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each observation's held-out log density, with the worst predicted ones named."""
        return curves.pointwise(self.elpd_i, ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = [f"elpd {self.elpd:.1f}, standard error {self.se:.1f}."]
        if len(self.table) > display.MOST_ROWS:
            notes.append(f"Showing the first {display.MOST_ROWS} of {len(self.table):,} folds.")
        notes += [f"Not converged. {problem}" for problem in self.problems[:3]]
        return f"K-fold: {self._about.heading()}", self.table.head(display.MOST_ROWS), notes


def kfold(
    model: Model,
    *,
    folds: Any = 10,
    seed: int | None = None,
    n_jobs: int | None = None,
    sampler: str = "auto",
    **options: Any,
) -> KFold:
    """Each observation's log density under the posterior that was fitted without its fold.

    It answers the same question as `Posterior.loo()`, and also where that is unreliable.
    `folds` and `n_jobs` are as for `cross_validate`, and `options` as for `Model.sample`.
    The same `seed` gives the same folds and the same draws.
    """
    spec, run = spec_of(model, "kfold", rows=True), Run.of(options | {"seed": seed})
    design = spec.data.design
    targets.choose(targets.target(spec), run, sampler)  # so that no fold is blamed for a refusal
    check_memory(40 * spec.data.n, "A density for each observation", "the weights")
    found = split(spec, folds, seed)
    owners = _owners(found)
    copies = counts_copies(found.weights)
    streams = np.random.SeedSequence(seed).spawn(len(found))
    runs = (posteriors.with_seed(replace(run, progress=False), stream) for stream in streams)
    jobs = (
        (k, spec.on(train.taken(design), sampled=True), test.taken(design), copies, own, sampler)
        for k, ((train, test), own) in enumerate(zip(found, runs, strict=True), 1)
    )
    fits = run_jobs(
        _fit, jobs, count=len(found), n_jobs=n_jobs, label="Folds", progress=run.progress
    )
    index = pd.RangeIndex(1, len(fits) + 1, name="fold")
    table = pd.DataFrame([fit.row for fit in fits], index)
    problems = [f"Fold {k}: {text}" for k, fit in enumerate(fits, 1) for text in fit.problems]
    if problems:
        failing = [k for k, fit in enumerate(fits, 1) if fit.problems]
        warn(
            f"The fit did not converge in {len(failing)} of {len(fits)} folds "
            f"({listing(failing)}), so elpd may be wrong. {problems[0]}",
            ConvergenceWarning,
        )
    rows = observations(design)
    elpd_i = np.concatenate([fit.elpd_i for fit in fits])[np.argsort(owners, kind="stable")]
    labelled = pd.Series(elpd_i, design.rows[rows], name="elpd")
    return KFold(labelled, table, problems, design.y[rows], spec.about())


def standard_error(pointwise: Floats) -> float:
    """Of the sum over observations."""
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(len(pointwise) * pointwise.var(ddof=1)))


class _Fit(NamedTuple):
    elpd_i: Floats
    row: dict[str, float]
    problems: list[str]


def _owners(folds: Folds) -> Ints:
    """The row of each held-out observation, fold after fold."""
    rows, weights = (np.concatenate(part) for part in zip(*folds.tests, strict=True))
    if not np.array_equal(np.bincount(rows, weights, len(folds.weights)), folds.weights):
        raise InputError(
            "kfold needs folds that hold out every row exactly once, such as a number of folds "
            "or a label for each row."
        )
    return np.repeat(rows, weights.astype(int)) if counts_copies(folds.weights) else rows


def _fit(number: int, spec: Spec, test: Design, copies: bool, run: Run, sampler: str) -> _Fit:
    with in_fold(number):
        posterior = posteriors.quietly(spec, run, sampler)
    draws = posterior._parameters
    weights = np.ones(len(test.y)) if test.weights is None else test.weights

    def density(X: Any, y: Floats, offset: Floats | None, weights: Floats) -> Floats:
        each = draws.log_likelihood(X, y, offset) * (1 if copies else weights[:, None])
        return logsumexp(each, axis=1) - np.log(draws.count)

    elpd_i = np.empty(len(test.y))
    in_pieces(density, elpd_i, draws.count, test.X, test.y, test.offset, weights)
    elpd_i = np.repeat(elpd_i, weights.astype(int)) if copies else elpd_i
    evidence = diagnostics.worst(posterior._checks) | {"divergences": posterior.divergences}
    return _Fit(elpd_i, {"n": len(elpd_i), "elpd": elpd_i.sum(), **evidence}, posterior.problems)
