"""K-fold log predictive densities: the posterior is sampled afresh without each fold."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesreg.arrays import Floats, Ints
from bayesreg.engines import posteriors
from bayesreg.engines.choice import choose, for_engine
from bayesreg.engines.describe import describe
from bayesreg.engines.run import Run
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.families.base import Noise
from bayesreg.formula import Design
from bayesreg.formula.weights import require_type
from bayesreg.memory import check_memory
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.regression import Regression, on_rows
from bayesreg.results import diagnostics, display, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.workflow.concordance import FoldPairs, dense_ranks
from bayesreg.workflow.folds import Folds, Share, in_fold, split
from bayesreg.workflow.jobs import regression_of, rows_of, run_jobs
from bayesreg.workflow.measures import Pairs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class HeldOut(NamedTuple):
    """Rows, with the mean prediction of each from a fit without it.

    Predictions of different fits are never ranked together. A row's `standing` is its rank among
    the predictions that its own fit makes for other rows, as a share.
    """

    design: Design
    predicted: Floats  # of shape (rows, outputs)
    clusters: Ints | None  # of rows that were held out together, and may be alike
    standing: Floats
    fitted: Floats  # the predictions of fits that saw the rows
    pairs: Pairs
    noise: Noise  # typical values of the family's parameters

    @classmethod
    def of_one_fit(cls, design: Design, predicted: Floats, noise: Noise) -> "HeldOut":
        """All the rows are predicted by the same draws, so any two can be ranked."""
        return cls(design, predicted, None, predicted, predicted, None, noise)


def tied_together(standing: Floats, scores: Floats) -> Floats:
    """Return the mean standing of the rows that have the same score, in each column."""
    ties = map(dense_ranks, scores.T)
    columns = zip(ties, standing.T, strict=True)
    return np.column_stack([(np.bincount(t, own) / np.bincount(t))[t] for t, own in columns])


@dataclass(frozen=True, eq=False, repr=False)
class KFold(display.Shown):
    """How well the posterior predicts observations that it has not seen.

    Attributes:
        elpd_i: Each observation's held-out log density, in the order of `Posterior.loo()`.
            A partial likelihood has one for each fold: what its rows add to that of the others.
        table: A row for each fold: its size `n`, its `elpd`, and its fit's worst diagnostics.
        problems: Each way in which a fold's run falls short. Empty if all converged.
    """

    elpd_i: pd.Series
    table: pd.DataFrame
    problems: list[str]
    _y: Floats
    _clusters: list[Ints]  # each observation's group, or its fold if the user chose the folds
    _info: ModelInfo
    _held_out: HeldOut

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the observations."""
        return float(self.elpd_i.sum())

    @property
    def se(self) -> float:
        """Its standard error. Groups, and folds of your own, count as clusters."""
        return standard_error(self.elpd_i.to_numpy(), self._clusters)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each observation's held-out log density, with the worst predicted ones named."""
        return curves.pointwise(self.elpd_i, ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = [f"elpd {self.elpd:.1f}, standard error {self.se:.1f}."]
        if len(self.table) > display.MOST_ROWS:
            notes.append(f"Showing the first {display.MOST_ROWS} of {len(self.table):,} folds.")
        notes += [f"{diagnostics.failure(self.table)} {problem}" for problem in self.problems[:3]]
        return f"K-fold: {wording.heading(self._info)}", self.table.head(display.MOST_ROWS), notes


def kfold(
    model: Model,
    *,
    folds: Any = 10,
    seed: int | None = None,
    n_jobs: int | None = None,
    sampler: str = "auto",
    groups: Any = None,
    **options: Any,
) -> KFold:
    """Each observation's log density under the posterior that was fitted without its fold.

    It answers the same question as `Posterior.loo()`, and also where that is unreliable.
    `folds`, `groups` and `n_jobs` are as for `cross_validate`, and `options` as for `Model.sample`.
    The same `seed` gives the same folds and the same draws.
    """
    regression, run = regression_of(model, "kfold"), Run.of(options | {"seed": seed})
    design = rows_of(regression, "kfold")
    choose(for_engine(regression, run, sampler), run, sampler)  # so that no fold is blamed
    require_type(design.untyped)
    check_memory(40 * design.copies.sum(), "A density for each observation", "the weights")
    dealt = split(design, folds, seed, regression.family, groups)
    order = np.argsort(_held_out_rows(design, dealt), kind="stable")
    jobs = (
        (k, on_rows(regression, train.taken(design), True), design, train, test, one, sampler)
        for k, ((train, test), one) in enumerate(zip(dealt, run.spawn(len(dealt)), strict=True), 1)
    )
    fits = run_jobs(
        _fit, jobs, count=len(dealt), n_jobs=n_jobs, label="Folds", progress=run.progress
    )
    index = pd.RangeIndex(1, len(fits) + 1, name="fold")
    table = pd.DataFrame([fit.row for fit in fits], index)
    problems = [f"Fold {k}: {text}" for k, fit in enumerate(fits, 1) for text in fit.problems]
    if problems:
        fault = "failed its check" if sampler == "ep" else "did not converge"
        failing = [k for k, fit in enumerate(fits, 1) if fit.problems]
        warn(
            f"The fit {fault} in {len(failing)} of {len(fits)} folds "
            f"({listing(failing)}), so elpd may be wrong. {problems[0]}",
            ConvergenceWarning,
        )
    held_out, info = _gathered(design, dealt, fits), describe(regression, sampled=True)
    if not regression.family.pointwise:
        which = np.concatenate([np.full(fit.row["n"], k) for k, fit in enumerate(fits)])[order]
        y = np.column_stack([design.y[design.observations()], which])
        return KFold(table["elpd"], table, problems, y, [], info, held_out)
    rows, elpd_i = design.observations(), np.concatenate([fit.elpd_i for fit in fits])[order]
    labelled = pd.Series(elpd_i, design.rows[rows], name="elpd")
    clusters: list[Ints] = []
    if dealt.groups is not None:
        clusters.append(np.unique(dealt.groups[rows], return_inverse=True)[1])
    elif not dealt.random:
        clusters.append(np.repeat(np.arange(len(fits)), table["n"])[order])
    return KFold(labelled, table, problems, design.y[rows], clusters, info, held_out)


def standard_error(pointwise: Floats, clusters: list[Ints]) -> float:
    """Return that of the sum over observations, allowing for each way to label their clusters.

    Within a cluster they may be alike, and then its sum is the unit. With few clusters that
    estimate is rough, so it is never let below the one for independent observations.
    """
    with np.errstate(invalid="ignore"):
        centred = pointwise - pointwise.mean()
        sums = [centred, *(np.bincount(labels, centred) for labels in clusters)]
        return float(np.sqrt(np.max([len(s) * s.var(ddof=1) for s in sums])))


class _Fold(NamedTuple):
    elpd_i: Floats
    row: dict[str, Any]
    problems: list[str]
    predicted: Floats  # for all the rows
    noise: Noise


def _gathered(design: Design, folds: Folds, fits: list[_Fold]) -> HeldOut:
    """A row whose count is split among the folds is there once for each."""
    rows, weights = (np.concatenate(part) for part in zip(*folds.tests, strict=True))
    order, sizes = np.argsort(rows, kind="stable"), [len(test.rows) for test in folds.tests]
    rows, fold = rows[order], np.repeat(np.arange(len(fits)), sizes)[order]
    every = np.array([fit.predicted for fit in fits])
    standing = np.array([pd.DataFrame(one).rank(pct=True) for one in every])[fold, rows]
    without_terms = replace(design, X=np.empty((len(design.y), 0)), Z=None)
    return HeldOut(
        Share(rows, weights[order]).taken(without_terms),
        every[fold, rows],
        None if folds.groups is None else folds.groups[rows],
        tied_together(standing, fitted := every.mean(axis=0)[rows]),
        fitted,
        FoldPairs.of(design, folds.groups, rows, fold),
        {name: np.mean([fit.noise[name] for fit in fits], axis=0) for name in fits[0].noise},
    )


def _held_out_rows(design: Design, folds: Folds) -> Ints:
    """Return the row of each held-out observation, fold after fold."""
    rows, weights = (np.concatenate(part) for part in zip(*folds.tests, strict=True))
    if not np.array_equal(np.bincount(rows, weights, len(folds.weights)), folds.weights):
        raise InputError(
            "kfold needs folds that hold out every row exactly once, such as a number of folds "
            "or a label for each row."
        )
    return np.repeat(rows, weights.astype(int)) if design.weight_type == "frequency" else rows


def _fit(
    number: int,
    regression: Regression,
    design: Design,
    train: Share,
    test: Share,
    run: Run,
    sampler: str,
) -> _Fold:
    with in_fold(number):
        posterior = posteriors.sample_without_warning(regression, run, sampler)
    draws, rows = posterior._parameters, test.taken(design)
    predicted = draws.mean(design)
    if regression.family.pointwise:
        elpd_i = draws.log_likelihood(rows, mean=True)[rows.observations(), 0]
    else:
        gains = _partial(draws, (train | test).taken(design)) - _partial(draws, train.taken(design))
        elpd_i = np.array([logsumexp(gains) - np.log(draws.count)])
        # Hazard ratios of all the folds are to be against one row.
        centre = np.average(design.X @ draws.w.mean(axis=0), 0, design.weights)
        predicted /= np.exp(centre + draws.intercept.mean(axis=0))
    evidence = diagnostics.worst(posterior._checks) | {"divergences": posterior.divergences}
    row = {"n": int(rows.copies.sum()), "elpd": elpd_i.sum(), **evidence}
    return _Fold(elpd_i, row, posterior.problems, predicted, draws.typical_noise)


def _partial(draws: Parameters, rows: Design) -> Floats:
    """Return the log of the partial likelihood of these rows, by draw."""
    batches = np.array_split(np.arange(draws.count), 1 + len(rows.y) * draws.count // 2**21)
    etas = (draws.eta(rows.X, rows.offset, rows.Z, some) for some in batches)
    return -np.concatenate([draws.family.total_deviance(rows, eta, {}) for eta in etas]) / 2
