"""How well a model predicts rows that it has not seen, in the measures of applied work."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import ConvergenceWarning, InputError, option, warn
from bayesreg.formula import Design
from bayesreg.plots import curves, survival_check
from bayesreg.results import Posterior, display, loo, survival, wording
from bayesreg.results.info import ModelInfo
from bayesreg.workflow import concordance, measures
from bayesreg.workflow.held_out import HeldOut, KFold, tied_together
from bayesreg.workflow.left_out import left_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESAMPLES = 400
_CELLS = 2**21


@dataclass(frozen=True, eq=False, repr=False)
class Performance(display.Shown):
    """Measures of the posterior's mean predictions, each made without its row.

    Attributes:
        table: A row for each measure, and for each of several responses: `estimate` and `se`.
        predictions: For each row, `observed` and `predicted`, or a probability for each class.
        method: `"loo"` or `"kfold"`.
        problems: Each reason to doubt the table.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    method: str
    problems: list[str]
    _held_out: HeldOut
    _info: ModelInfo

    def plot(self, ax: "Axes | None" = None, *, response: Any = None) -> "Axes":
        """The calibration plot: the mean outcome against the mean prediction, in bands of rows.

        Rows that the model cannot tell apart are in one band. Of several responses or classes it
        shows one. For survival it has a Kaplan-Meier curve for each third of the held-out risk,
        among the curves that those risks imply.
        """
        (design, predicted, _, standing, *_), info = self._held_out, self._info
        if not info.family.pointwise:
            eta = tied_together(np.log(predicted), standing) * np.ones(40)
            observed, times, simulated = survival.check(design, eta, np.random.default_rng(0))
            return survival_check(observed, simulated, times, ax)
        k, rows = info.column_of(response, predicted=True), design.pooled()
        y = info.family.indicators(rows.y.reshape(len(predicted), -1), len(info.predicted))[:, k]
        weights = rows.weights_or_ones
        name = info.predicted[k] if info.has_classes else info.outcomes[k]
        arrays = y, predicted[:, k], standing[:, k], weights, design.copies
        return curves.calibration(*arrays, ax, label=name, shares=info.family.classes)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        how = "leave-one-out (PSIS)" if self.method == "loo" else "its fold"
        notes = [f"Each row is predicted {'by' if self.method == 'loo' else 'without'} {how}."]
        if self.table.index.isin(measures.OF_RANKS, level=0).any():
            notes.append("Two rows are ranked only by a fit that saw neither.")
        if self._info.recipe.groupings and self._held_out.clusters is None:
            notes.append(
                f"That is within known groups. For new ones, use {option('kfold(groups=)')}."
            )
        if self.table["estimate"].isna().any():
            notes.append("A measure is blank where the terms predict nothing, or y does not vary.")
            if self.method == "kfold":
                notes.append("A rank measure needs folds with two rows of different outcomes.")
        return f"Performance: {wording.heading(self._info)}", self.table, notes + self.problems


def performance(result: Posterior | KFold) -> Performance:
    """Held-out measures that suit the family: from a posterior by LOO, or from `kfold(model)`.

    Standard errors come from the Bayesian bootstrap of the rows, or of `kfold`'s groups.
    """
    if isinstance(result, KFold):
        problems = ["Some folds did not converge."] * bool(result.problems)
        found = _scored(result._info, result._held_out, "kfold", problems)
    elif isinstance(result, Posterior):
        result._info.check_loo(result._parameters.count)
        found = _by_loo(result, _rows_of(result))
        found.problems.extend(["The posterior has not converged."] * bool(result.problems))
    else:
        raise InputError(
            f"performance takes what model.sample() or kfold(model) returns, not a "
            f"{type(result).__name__}. For a mode, use cross_validate(model, measure=)."
        )
    if found.problems:
        warn(" ".join(found.problems), ConvergenceWarning)
    return found


def for_report(posterior: Posterior, most: int) -> Performance:
    """Return it without a warning, on at `most` so many rows. Survival is scored in sample."""
    info, rows = posterior._info, _rows_of(posterior)
    if len(rows.y) > most:
        rows = rows.take(np.random.default_rng(0).choice(len(rows.y), most, replace=False))
    if info.family.pointwise or info.fits > 1:
        info.check_loo(posterior._parameters.count)
        return _by_loo(posterior, rows)
    flatters = (
        f"That flatters the model. For rows left out, use {option('performance(kfold(model))')}."
    )
    fitted = posterior._parameters.mean(rows)
    return _scored(info, HeldOut(rows, fitted, None, fitted, fitted, None), "fitted", [flatters])


def _rows_of(posterior: Posterior) -> Design:
    remedy = "Ask before saving, or use performance(kfold(model)) on a model of rows in memory."
    return posterior._rows("A measure of prediction", remedy)[0].with_weight()


def _scored(info: ModelInfo, held_out: HeldOut, method: str, problems: list[str]) -> Performance:
    if info.several and not info.has_classes:
        each = {name: _table(info, held_out, k) for k, name in enumerate(info.predicted)}
        table = pd.concat(each, names=["response"]).swaplevel()
    else:
        table = _table(info, held_out, slice(None))
    return Performance(table, _frame(info, held_out), method, problems, held_out, info)


def _by_loo(posterior: Posterior, design: Design) -> Performance:
    draws, info = posterior._parameters, posterior._info
    held_out, pareto_k = left_out(draws, design)
    problems = wording.loo_problems(info)
    if bad := int(np.sum(~(pareto_k <= (good := loo.good_k(draws.count))))):
        problems.append(
            f"Pareto k is above {good:.2g} for {bad} of {len(pareto_k)} rows, so these figures may "
            f"flatter the model. Use {option('performance(kfold(model))')}."
        )
    return _scored(info, held_out, "loo", problems)


def _table(info: ModelInfo, held_out: HeldOut, k: int | slice) -> pd.DataFrame:
    design, predicted, clusters, _, fitted, pairs = held_out
    seen = measures.Outcomes.of(info.family, design, 0 if isinstance(k, slice) else k)
    predicted, fitted = (values[:, k].reshape(len(values), -1) for values in (predicted, fitted))
    names = info.family.measures()
    if isinstance(pairs, measures.LeftOutPairs) and isinstance(k, int):
        pairs = measures.LeftOutPairs(fitted, pairs.swaps[[k]])
    rng, step = np.random.default_rng(0), max(1, _CELLS // len(seen.y))
    with np.errstate(all="ignore"):  # a measure that the rows do not define is NaN
        functions = [measures.measure(name, seen, predicted, pairs) for name in names]
        estimates = [function(seen.weights[None])[0] for function in functions]
        batches = (
            _resampled(seen, clusters, min(step, _RESAMPLES - done), rng)
            for done in range(0, _RESAMPLES, step)
        )
        spread = np.hstack([[function(W) for function in functions] for W in batches])
        se = spread.std(axis=1, ddof=1)
        if names[0] in measures.OF_RANKS:
            in_sample = measures.measure(names[0], seen, fitted)(seen.weights[None])[0]
            se[0] = concordance.with_refitting(se[0], estimates[0], in_sample)
    table = pd.DataFrame({"estimate": estimates, "se": se}, pd.Index(names, name="measure"))
    # Leaving a row out moves its prediction away from it, which is all that such a slope shows.
    table[(table.index == "calibration_slope") & (table["estimate"] <= 0)] = np.nan
    return table


def _resampled(seen: measures.Outcomes, clusters: Ints | None, count: int, rng: Any) -> Floats:
    """The mean of c standard exponentials is gamma, so a count of rows needs no expanding."""
    if clusters is not None:
        return (
            rng.exponential(size=(count, clusters.max() + 1))[:, clusters[seen.rows]] * seen.weights
        )
    copies = np.maximum(seen.design.copies, 1)
    return (rng.gamma(copies, size=(count, len(copies))) / copies)[:, seen.rows] * seen.weights


def _frame(info: ModelInfo, held_out: HeldOut) -> pd.DataFrame:
    design, predicted = held_out[:2]
    y = design.pooled().y.reshape(len(predicted), -1)
    if info.has_classes:
        classes = measures.Outcomes.of(info.family, design).y.astype(int)
        observed = pd.Series(pd.Categorical.from_codes(classes, info.predicted), design.rows)
        shares = pd.DataFrame(predicted, design.rows, info.predicted)
        return pd.concat([observed.rename("observed"), shares], axis="columns")
    names: Any = ["observed", "predicted"]
    names = pd.MultiIndex.from_product([info.predicted, names]) if info.several else names
    return pd.DataFrame(np.dstack([y, predicted]).reshape(len(y), -1), design.rows, names)
