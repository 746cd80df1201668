"""How well a model predicts rows that it has not seen, in the measures of applied work."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.partitions import Partitions
from bayesreg.data.sources import is_partitioned
from bayesreg.data.subsample import balanced, drawn
from bayesreg.data.table import require
from bayesreg.errors import ConvergenceWarning, InputError, listing, option, warn
from bayesreg.families.base import Family, Part
from bayesreg.formula import Design, TallTable
from bayesreg.formula.expressions import columns_of
from bayesreg.formula.observed import observed
from bayesreg.formula.reader import Piece
from bayesreg.plots import curves, survival_check
from bayesreg.results import Mode, Posterior, display, loo, survival, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.partitioned import columns_to_read
from bayesreg.results.replicas import Replicas
from bayesreg.results.target import Request, Target
from bayesreg.workflow import concordance, measures
from bayesreg.workflow.held_out import HeldOut, KFold, tied_together
from bayesreg.workflow.left_out import left_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESAMPLES = 400
_CELLS = 2**21
# A table in partitions is scored on so many rows, by so many draws. With so many rows for each
# term, leaving one out would change nothing.
_MOST_ROWS, _TALL_DRAWS, _MANY = 200_000, 200, 100
_METHODS = {
    "loo": "Each row is predicted by leave-one-out (PSIS).",
    "kfold": "Each row is predicted without its fold.",
    "test": "The measures are on {:,} rows of the test data.",
    "fitted": "The measures are on {:,} of the fitted rows.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Performance(display.Shown):
    """Measures of a fit's mean predictions, each made without its row.

    Attributes:
        table: A row for each measure, and for each of several responses: `estimate` and `se`.
        predictions: For each row, `observed` and `predicted`, or a probability for each class.
        method: `"loo"`, `"kfold"` or `"test"`, or `"fitted"` for a table in partitions.
        problems: Each reason to doubt the table.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    method: str
    problems: list[str]
    _held_out: HeldOut
    _info: ModelInfo
    _part: Part

    def plot(self, ax: "Axes | None" = None, *, response: Any = None) -> "Axes":
        """The calibration plot: the mean outcome against the mean prediction, in bands of rows.

        Rows that the model cannot tell apart are in one band. Of several responses or classes it
        shows one. For survival it has a Kaplan-Meier curve for each third of the held-out risk,
        among the curves that those risks imply.
        """
        (design, predicted, _, standing, *_, noise), info = self._held_out, self._info
        if info.predictive_check == "hazards":
            eta = tied_together(np.log(predicted), standing) * np.ones(40)
            seen, times, simulated = survival.check(design, eta, np.random.default_rng(0))
            return survival_check(seen, simulated, times, ax)
        if info.predictive_check in ("times", "below"):
            eta = predicted[..., None] * np.ones(40)
            return Replicas.at(info, design, eta, noise).plot(info, response, ax)
        k, rows = info.column_of(response, predicted=True), design.pooled()
        y = info.family.indicators(rows.y.reshape(len(predicted), -1), len(info.predicted))[:, k]
        weights = rows.weights_or_ones
        part = self._part
        name = wording.outcome(info, k) if part.is_whole else part.words.removeprefix("the ")
        arrays = y, predicted[:, k], standing[:, k], weights, design.copies
        return curves.calibration(*arrays, ax, label=name, shares=part.family.classes)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = [_METHODS[self.method].format(len(self.predictions))]
        if self._info.family.parts(self._info.recipe):
            notes.append(f"What is scored is {self._part.words}.")
        if self.method != "test":
            if self.table.index.isin(measures.OF_RANKS, level=0).any():
                notes.append("Two rows are ranked only by a fit that saw neither.")
            if self._info.recipe.groupings and self._held_out.clusters is None:
                by_groups = option("kfold(groups=)")
                notes.append(f"That is within known groups. For new ones, use {by_groups}.")
        if self.table["estimate"].isna().any():
            notes.append("A measure is blank where the terms predict nothing, or y does not vary.")
            if self.method == "kfold":
                notes.append("A rank measure needs folds with two rows of different outcomes.")
        return f"Performance: {wording.heading(self._info)}", self.table, notes + self.problems


def performance(
    result: Posterior | Mode | KFold, data: Any = None, *, part: str | None = None, **given: Any
) -> Performance:
    """Measures that suit the family: on test `data`, or from a posterior by LOO, or from `kfold`.

    `data` has the response too, and may be a folder, or for a model of arrays is `(X, y)`.
    Beside it, `given` may have `weights`, and the `effects`, `offset`, `exposure`, `trials` and
    `strata` of `predict`.

    The measures are of the whole response as it is observed, or of a `part`, as in `predict`.
    Standard errors come from the Bayesian bootstrap of the rows, or of `kfold`'s groups.
    """
    if isinstance(result, Posterior | Mode) and is_partitioned(data):
        found = _on_partitions(result._parameters, Partitions.of(data), given, part)
    elif data is not None and isinstance(result, Posterior | Mode):
        found = _on_test_rows(result._parameters, data, given, part)
    elif data is not None or given:
        raise InputError(
            f"{listing(given) or 'data'} is for test rows: give a posterior or a mode, and data=."
        )
    elif isinstance(result, KFold):
        if part is not None:
            raise InputError("kfold keeps only whole predictions. For a part, give a posterior.")
        problems = ["Some folds did not converge."] if result.problems else []
        found = _scored(result._info, result._held_out, "kfold", problems)
    elif isinstance(result, Posterior) and result._tall_table:
        found = _in_sample(result._parameters, result._tall_table, _MOST_ROWS, part)
    elif isinstance(result, Posterior):
        result._info.check_loo(result._parameters.count)
        found = _by_loo(result, _rows_of(result), part)
    else:
        raise InputError(
            f"Without data=, performance takes a posterior or a kfold(model), not a "
            f"{type(result).__name__}. Give test rows, or use cross_validate(model, measure=)."
        )
    if isinstance(result, Posterior) and result.problems:
        found.problems.append("The posterior has not converged.")
    if found.problems:
        warn(" ".join(found.problems), ConvergenceWarning)
    return found


def for_report(posterior: Posterior, most: int) -> Performance:
    """Return it without a warning, on at `most` so many rows. Survival is scored in sample."""
    if posterior._tall_table:
        return _in_sample(posterior._parameters, posterior._tall_table, None, None)
    info, rows = posterior._info, _rows_of(posterior)
    if len(rows.y) > most:
        rows = rows.take(np.random.default_rng(0).choice(len(rows.y), most, replace=False))
    if info.family.pointwise or info.fits > 1:
        info.check_loo(posterior._parameters.count)
        return _by_loo(posterior, rows)
    draws, remedy = posterior._parameters, option("performance(kfold(model))")
    flatters = f"That flatters the model. For rows left out, use {remedy}."
    held_out = HeldOut.of_one_fit(rows, draws.mean(rows), draws.typical_noise)
    return _scored(info, held_out, "fitted", [flatters])


def _in_sample(draws: Parameters, table: TallTable, most: int | None, name: Any) -> Performance:
    """Return it on `most` of a table's rows, drawn in a pass, or else on its own subsample."""
    info, part = draws.info, _seen_part(draws.info, name)
    some = table.subsampled(_by_outcome, most) if most else table.subsample
    rows, draws = table.reader.design(some.frame), draws.thinned(_TALL_DRAWS)
    rows = rows.take(shown := part.shown_by(rows))
    weighted = _standing_for(part.outcomes(rows), some.weights[shown])
    held_out = HeldOut.of_one_fit(weighted, draws.mean(rows, part), draws.typical_noise)
    remedy = option("cross_validate")
    flatters = f"With so few rows for each term, that flatters the model: {remedy}."
    problems = [flatters] if table.n < _MANY * len(info.recipe.terms) else []
    return _scored(info, held_out, "fitted", problems, part)


def _by_outcome(piece: Piece) -> Floats:
    y = piece.design.y if piece.design.follow_up is None else piece.design.events
    return balanced(pd.DataFrame(y)) * (1.0 if piece.weights is None else piece.weights)


def _standing_for(rows: Design, weights: Floats) -> Design:
    """Return the rows of a subsample, each as one observation of its weight."""
    if (weights == 1).all():
        return rows
    return replace(rows, weights=rows.weights_or_ones * weights, weight_type="sampling")


def _on_partitions(
    draws: Parameters, partitions: Partitions, given: dict[str, Any], name: str | None
) -> Performance:
    recipe = draws.info.recipe
    if not all(map(np.isscalar, given.values())):
        raise InputError(f"In partitions, give {listing(given)} as columns' names.")
    outcomes = [x for variable in recipe.observed for x in columns_of(variable.source)]
    require(outcomes, partitions.columns, "the test data")
    columns = columns_to_read(partitions, recipe, *outcomes, *given.values())
    rare = outcomes[-1:] if recipe.joined_by == "Surv" else outcomes
    some = drawn(partitions, columns, lambda chunk: balanced(chunk.frame[rare]), _MOST_ROWS)
    return _on_test_rows(draws.thinned(_TALL_DRAWS), some.frame, given, name, some.weights)


def _on_test_rows(
    draws: Parameters, data: Any, given: dict[str, Any], name: str | None, stands_for: Any = 1.0
) -> Performance:
    asked = "offset", "exposure", "effects"
    if unknown := given.keys() - {"weights", "trials", "strata", *asked}:
        raise InputError(f"performance has no option {listing(sorted(unknown))}.")
    new, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    info, part = draws.info, _seen_part(draws.info, name)
    request = Request(part=name or "", **{x: given[x] for x in asked if x in given})
    target = Target.of(draws, new, request)
    predicted = target.means()
    usable: Any = ~np.isnan(predicted).any(axis=1)
    design, kept = observed(target.rows, info.recipe, usable, given | {"y": y}, info.weight_type)
    design = info.family.code_like(design, info.recipe)
    if design.weights is not None and not info.recipe.weights:  # nothing says that they count rows
        design = replace(design, weight_type="sampling")
    design = _standing_for(design, np.broadcast_to(stands_for, len(kept))[kept])
    offset = target.by_row(lambda piece: piece.offset, (), 1)[kept]
    design = replace(design, y=design.y.squeeze(), offset=offset, recipe=info.recipe)
    shown = part.shown_by(design)
    noise = {**dict.fromkeys(info.family.parameters, np.nan), **draws.typical_noise}
    held_out = HeldOut.of_one_fit(part.outcomes(design).take(shown), predicted[kept][shown], noise)
    return _scored(info, held_out, "test", [], part)


def _seen_part(info: ModelInfo, name: str | None) -> Part:
    if (part := info.part(name or "")).y is None:
        seen = [key for key, other in info.family.parts(info.recipe).items() if other.y]
        raise InputError(
            f"No row shows {part.words}, so that cannot be scored. Leave part out"
            f"{f', or give one of {listing(seen)}' if seen else ''}."
        )
    return part


def _rows_of(posterior: Posterior) -> Design:
    remedy = "Give test rows as data=, or save with rows=True."
    return posterior._rows("A measure of prediction", remedy)[0].with_weight()


def _scored(
    info: ModelInfo, held_out: HeldOut, method: str, problems: list[str], part: Part | None = None
) -> Performance:
    part = part or info.part("")
    if info.several and not info.has_classes:
        each = {name: _table(part.family, held_out, k) for k, name in enumerate(info.predicted)}
        table = pd.concat(each, names=["response"]).swaplevel()
    else:
        table = _table(part.family, held_out, slice(None))
    return Performance(table, _frame(info, held_out), method, problems, held_out, info, part)


def _by_loo(posterior: Posterior, design: Design, name: str | None = None) -> Performance:
    draws, info, part = posterior._parameters, posterior._info, _seen_part(posterior._info, name)
    if name is not None:
        design = design.take(part.shown_by(design))
    held_out, pareto_k = left_out(draws, design, part)
    problems = wording.loo_problems(info)
    if high := loo.high_k(pareto_k, draws.count):
        remedy = option("performance(kfold(model))")
        problems.append(f"{high}, so these figures may flatter the model. Use {remedy}.")
    return _scored(info, held_out, "loo", problems, part)


def _table(family: Family, held_out: HeldOut, k: int | slice) -> pd.DataFrame:
    design, predicted, clusters, _, fitted, pairs, noise = held_out
    seen = measures.Outcomes.of(family, design, 0 if isinstance(k, slice) else k, noise)
    predicted, fitted = (values[:, k].reshape(len(values), -1) for values in (predicted, fitted))
    names = family.measures()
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
    table[np.isinf(table["estimate"])] = np.nan  # a share of a y that does not vary
    # Leaving a row out moves its prediction away from it, which is all that such a slope shows.
    table[(table.index == "calibration_slope") & (table["estimate"] <= 0)] = np.nan
    return table


def _resampled(seen: measures.Outcomes, clusters: Ints | None, count: int, rng: Any) -> Floats:
    """The mean of c standard exponentials is gamma, so a count of rows needs no expanding."""
    if clusters is not None:
        by_cluster = rng.exponential(size=(count, clusters.max() + 1))
        return by_cluster[:, clusters[seen.rows]] * seen.weights
    copies = np.maximum(seen.design.copies, 1)
    return (rng.gamma(copies, size=(count, len(copies))) / copies)[:, seen.rows] * seen.weights


def _frame(info: ModelInfo, held_out: HeldOut) -> pd.DataFrame:
    design, predicted = held_out[:2]
    y = design.pooled().y.reshape(len(predicted), -1)
    if info.has_classes:
        classes = measures.Outcomes.of(info.family, design).y.astype(int)
        seen = pd.Series(pd.Categorical.from_codes(classes, info.predicted), design.rows)
        shares = pd.DataFrame(predicted, design.rows, info.predicted)
        return pd.concat([seen.rename("observed"), shares], axis="columns")
    names: Any = ["observed", "predicted"]
    names = pd.MultiIndex.from_product([info.predicted, names]) if info.several else names
    return pd.DataFrame(np.dstack([y, predicted]).reshape(len(y), -1), design.rows, names)
