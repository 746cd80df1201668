"""Average effects: set a column in every row, predict, and average over the rows in each draw.

This is g-computation, or the average marginal effect. The rows are taken as given, so the doubt is
only that of the posterior. Memory goes with the draws, and not with the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg import plots
from bayesreg.arrays import Floats, Ints
from bayesreg.design import Design
from bayesreg.design.interventions import Column, column_of, fitted_rows, weights_in
from bayesreg.design.responses import log_of_base
from bayesreg.errors import InputError, listing, warn
from bayesreg.results import display, summary
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.prediction import Request, Target
from bayesreg.threads import in_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = 2**19
_MOST_GROUPS = 100
_POINTS, _MOST_CURVES = 30, 10
# So many draws serve to tell how far the prior has moved an effect.
_LIFTED_DRAWS = 20
# A plot thins the draws, to no fewer than 400, until it needs only so many predictions.
_MOST_PLOTTED = 2e8


@dataclass(frozen=True, eq=False)
class Population:
    """Some rows to average over, in groups, under some draws."""

    draws: Parameters
    target: Target
    column: Column
    weights: Floats
    groups: Ints  # -1 leaves a row out
    labels: dict[str, list[Any]]  # of the groups, by each column that makes them
    log_bases: Floats | None = None  # by response, if its logarithm is to be undone, and else 0
    lift: Floats | None = None  # of shape (terms, k): added to w in a change, but not in its base

    @classmethod
    def of(
        cls,
        draws: Parameters,
        data: Any,
        design: Design | None,
        variable: str,
        by: Any,
        given: dict[str, Any],
    ) -> "Population":
        """Without `data` the rows are those of the fit's design. Weights and trials count."""
        info = draws.info
        names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        if not all(isinstance(name, str) for name in [variable, *names]):
            raise InputError("An effect is of one column, and by= takes columns: give their names.")
        request = _request(given, with_data=data is not None)
        if data is None:
            assert design is not None
            target, weights, strata = _own_rows(info, design, request)
        else:
            target, strata = Target.of(info, data, request), {}
            weights = _weights_of(target)
        columns = {
            x: strata[x] if x in strata else column_of(target.rows, info.recipe, x) for x in names
        }
        (groups, keys), count = _groups(columns), len(target.rows)
        by_row = np.ones(count) if weights is None else weights, np.broadcast_to(groups, count)
        # An offset that is given beside the data stands in the place of its column.
        others = {x: v for x in ("offset", "exposure") if (v := given.get(x)) is not None}
        others = {x: v if isinstance(v, str) else True for x, v in others.items()}
        column = Column(variable, replace(info.recipe, **others), target.rows)
        return cls(draws, target, column, *by_row, keys)

    def means(self, settings: Sequence[Any], stride: int = 1) -> Floats:
        """Return the mean response, of shape (settings, groups, outputs, draws)."""
        return np.array([self._average([values], None, stride)[0] for values in settings])

    def changes(self, levels: Sequence[Any] | None, stride: int = 1) -> Floats:
        """Return the mean response and its mean change, each as `means` would.

        The change is from the first of the `levels` to each other, or without those the slope.
        """
        if levels is not None:
            one = np.ones(len(self.weights))
            return np.stack(
                [self._average([levels[0], x], one, stride) for x in levels[1:]], axis=1
            )
        below, above, distance = self.column.around()
        return self._average([below, above], np.nan_to_num(distance, nan=1.0), stride)[:, None]

    def _average(self, settings: list[Any], distance: Floats | None, stride: int) -> Floats:
        draws, target, some = self.draws, self.target, slice(None, None, stride)
        noise = {name: values[..., some] for name, values in draws.noise.items()}
        count = max(map(len, self.labels.values()), default=1)

        def work(piece: _Piece) -> tuple[Floats, Floats]:
            at, (X, shift, Z) = piece.rows, piece.terms[0]
            entries = None if target.entries is None else target.entries[at]
            weights = self.weights[at] * piece.complete * (self.groups[at] >= 0)
            shares = sparse.csr_array(
                (weights, (self.groups[at].clip(0), np.arange(len(weights)))), (count, len(weights))
            )
            eta = draws.eta(X, shift if piece.offset is None else piece.offset + shift, Z, some)
            values = [self._expected(eta, noise, entries)]
            if distance is not None:
                new_X, new_shift, new_Z = piece.terms[1]
                change = draws.change(X, Z, new_X, new_Z, some) + (new_shift - shift)[:, None, None]
                if self.lift is not None:
                    change += ((new_X - X) @ self.lift)[..., None]
                if not draws.family.additive or self.log_bases is not None:
                    change = self._expected(eta + change, noise, entries) - values[0]
                values.append(change / distance[at, None, None])
            sums = [shares @ v.reshape(len(weights), -1) for v in values]
            return np.reshape(sums, (len(sums), count, *values[0].shape[1:])), shares.sum(axis=1)

        total: Any = 0.0
        weight: Any = 0.0
        for pieces in self._pieces(settings, len(target.labels) * draws.count // stride):
            for sums, weights in in_threads(work, pieces):
                total, weight = total + sums, weight + weights
        if not np.any(weight):
            raise InputError("The data have no complete row to average over.")
        return total / np.where(weight > 0, weight, np.nan)[:, None, None]

    def _expected(self, eta: Floats, noise: Any, entries: Any) -> Floats:
        """Undoing a logarithm leaves out a factor for the noise, which cancels in a ratio."""
        mean = self.target.expected(eta, noise, entries)
        if self.log_bases is None:
            return mean
        return np.where(self.log_bases[:, None], np.exp(mean * self.log_bases[:, None]), mean)

    def _pieces(self, settings: list[Any], cost: int) -> Iterator[list["_Piece"]]:
        recipe, rows = self.column.recipe, self.target.rows
        step, start = max(1, _CELLS // max(cost, len(recipe.terms))), 0
        # A term such as x - x.mean() has its fitted values only on all the fitted rows at once.
        size = len(rows) if any(x.part_across_rows() for x in recipe.variables) else 16 * step
        changed = (self.column.chunks(values, size) for values in settings)
        for (_, offset, _, complete), *terms in zip(rows.chunks(size), *changed, strict=True):
            if any((complete & ~still).any() for *_, still in terms):
                raise InputError(
                    f"Some term is not finite at the values that {self.column.name!r} is set to. "
                    "Give data that keep within the range of its logarithm or root."
                )
            parts = (slice(i, min(i + step, len(complete))) for i in range(0, len(complete), step))
            yield [
                _Piece(
                    slice(start + part.start, start + part.stop),
                    [(X[part], v[part], None if Z is None else Z[part]) for X, v, Z, _ in terms],
                    None if offset is None else offset[part],
                    complete[part],
                )
                for part in parts
            ]
            start += len(complete)


class _Piece(NamedTuple):
    rows: slice
    terms: list[tuple[Any, Floats, Any]]  # X, the offset's change and Z under each setting
    offset: Floats | None
    complete: Any


def table(populations: list[Population], scale: str, prob: float) -> pd.DataFrame:
    """Return a row for each contrast, group and output. Each population has its own draws."""
    if scale not in ("difference", "ratio"):
        raise InputError(f"scale must be 'difference' or 'ratio', not {scale!r}.")
    first, ratio = _checked(populations), scale == "ratio"
    name, levels, what = first.column.name, first.column.levels, first.target.scale
    if ratio and (log_bases := _log_bases(first.draws.info)).any():
        populations = [replace(each, log_bases=log_bases) for each in populations]
        what += " with its logarithm undone"
    if levels is None:
        _check_not_binary(first)
        values, names = None, [f"{name}: {'per unit' if ratio else 'slope'}"]
    else:
        values, (baseline, *others) = list(levels.values()), levels
        names = [f"{name}: {x} {'/' if ratio else '-'} {baseline}" for x in others]
    if not names:
        raise InputError(f"{name!r} has only one level in these rows, so there is no contrast.")
    base, change = np.concatenate([each.changes(values) for each in populations], axis=-1)
    if ratio and (np.minimum(base, base + change * (levels is not None)) <= 0).any():
        raise InputError(
            "A ratio needs an expected response that is positive in every draw. Use "
            "scale='difference', or a family with a log link."
        )

    def measured(base: Floats, change: Floats) -> Floats:
        """A ratio is on the log scale."""
        if not ratio:
            return change
        return change / base if levels is None else np.log1p((change / base).clip(1e-9 - 1))

    rows = _summary(effects := measured(base, change), prob, ratio)
    rows.index = _index({"contrast": names}, first)
    if (moves := first.draws.info.moves) is not None:
        count = first.draws.count
        stride = max(count // _LIFTED_DRAWS, 1)
        lifted = measured(*replace(populations[0], lift=-moves).changes(values, stride))
        _check_moves(effects, np.median(effects[..., :count:stride] - lifted, axis=-1), rows.index)
    rows.attrs["scale"] = f"the {scale} in {what}, averaged over the rows"
    if np.ptp(first.weights):
        rows.attrs["scale"] += " by their weights"
    return rows


def plot(populations: list[Population], prob: float, ax: "Axes | None") -> "Axes":
    first = _checked(populations)
    column, levels = first.column, first.column.levels
    if levels is None:
        ends = column.values.min(), column.values.max()
        grid = [*(ends[0] + (ends[1] - ends[0]) * np.linspace(0, 1, _POINTS)[:-1]), ends[1]]
    else:
        grid = list(levels.values())
    index = _index({"at": range(len(grid))}, first)
    if len(index) > _MOST_CURVES * len(grid):
        raise InputError(f"The plot takes {_MOST_CURVES} curves, one for each group and outcome.")
    cost = len(grid) * len(first.target.rows) * len(first.target.labels) * first.draws.count
    stride = int(np.clip(cost / _MOST_PLOTTED, 1, max(first.draws.count // 400, 1)))
    means = np.concatenate([each.means(grid, stride) for each in populations], axis=-1)
    rows, count = _summary(means, prob, False), len(index) // len(grid)
    names = [""] if index.nlevels == 1 else display.labels(index.droplevel(0)[:count])
    at = grid if levels is None else list(levels)
    curves = {name: rows[i::count].set_axis(at) for i, name in enumerate(names)}
    title = ", ".join(map(str, index.names[1:]))
    words = {"x": column.name, "y": first.target.scale.removeprefix("the "), "title": title}
    return plots.effect(curves, levels is not None, prob, ax, **words)


def contrast(info: ModelInfo, draws: Parameters, weights: Any, prob: float, exp: bool) -> Any:
    """Return a row for a combination of coefficients, or one for each response if it names none."""
    if not (isinstance(weights, dict | pd.Series) and len(weights := dict(weights))):
        raise InputError("A contrast is a dict of weights by term, such as {'a': 1, 'b': -1}.")
    terms = [*info.recipe.terms, *["(intercept)"] * info.has_intercept]
    by_response = {isinstance(key, tuple) for key in weights}
    if by_response == {True, False} or (info.family.contrasts and by_response == {False}):
        example = {(terms[0], info.predicted[-1]): 1, (terms[0], info.predicted[0]): -1}
        raise InputError(f"Name the response or class in every key, as in {example}.")
    total: Any = 0.0
    moved: Any = 0.0
    words = ""
    for key, weight in weights.items():
        term, k = (
            (key[0], [info.column_of(key[1])]) if isinstance(key, tuple) else (key, slice(None))
        )
        if term not in terms or term in info.not_estimated:
            raise InputError(f"{term!r} is not among the estimated terms, {listing(terms, 12)}.")
        if not (isinstance(weight, int | float | np.number) and np.isfinite(weight)):
            raise InputError(f"The weight of {key!r} must be a finite number, not {weight!r}.")
        values = draws.intercept if term == "(intercept)" else draws.w[:, terms.index(term)]
        total = total + weight * values[:, k]
        if info.moves is not None and term != "(intercept)":
            moved = moved + weight * info.moves[terms.index(term), k]
        size, name = f"{abs(weight):g} " * int(abs(weight) != 1), display.labels(pd.Index([key]))[0]
        words += f" {'-' if weight < 0 else '+'} {size}{name}"
    index = info.index((words.removeprefix(" +").strip(),))
    index = index if by_response == {False} else index.get_level_values(0)[:1]
    _check_moves(total.T, moved, index)
    return _summary(total.T, prob, exp).set_axis(
        index.set_names("contrast", level=0 if index.nlevels > 1 else None)
    )


def _check_moves(draws: Floats, moves: Any, index: pd.Index) -> None:
    """Warn if the prior has moved any row by more than its sd. The draws' last axis is the draw."""
    sds = np.ravel(draws.std(axis=-1))
    sizes = np.divide(np.ravel(moves), sds, np.zeros(len(sds)), where=sds > 0)
    if abs(size := sizes[at := np.abs(sizes).argmax()]) > 1:
        warn(
            f"The prior has moved {display.labels(index)[at]!r} {'up' if size > 0 else 'down'} by "
            f"about {abs(size):.2g} posterior sds from what the data alone say. To estimate it "
            "without shrinkage, name its terms in the formula and leave out prior=, or give them "
            "Uniform() in a dict of priors."
        )


def _request(given: dict[str, Any], with_data: bool) -> Request:
    known = {"times", "offset", "exposure", "strata"} if with_data else {"times"}
    if unknown := given.keys() - known:
        raise InputError(
            f"An effect takes times=, and beside data also offset=, exposure= and strata=, but "
            f"not {listing(sorted(unknown))}."
        )
    return Request(**given)


def _log_bases(info: ModelInfo) -> Floats:
    """Return `log_of_base` for each response, or refuse a transform whose ratios mean nothing."""
    family, recipe = info.family, info.recipe
    if family.classes or not family.pointwise:
        return np.zeros(1)
    logs = {response: log_of_base(recipe, response) for response in recipe.responses}
    if wrong := [
        name for name, log in logs.items() if log is None or (log and not family.additive)
    ]:
        raise InputError(
            f"{wrong[0]} is a transform, so a ratio of its averages is no ratio of the response. "
            "Use scale='difference', or fit the response as it stands under a log link, or its "
            "log() in the Gaussian or Student-t family."
        )
    return np.array(list(logs.values()))


def _check_not_binary(population: Population) -> None:
    """Refuse a slope at 0 or 1, if the column may have been 0/1 and its contrast would differ."""
    column, linear = population.column, population.draws.family.additive
    unknown = column.recipe.binary is None and not (linear and column.is_plain)
    if unknown and column.values.dropna().isin([0, 1]).all():
        raise InputError(
            f"This posterior does not record whether {column.name!r} was 0 or 1 in the fit. Give "
            f"rows with more of its values, and by={column.name!r} to keep them apart."
        )


def _weights_of(target: Target) -> Floats | None:
    """Return the weights of given rows, from the columns of weights and trials that the fit had."""
    recipe, kind = target.info.recipe, target.info.weight_type
    if kind == "precision":
        return None
    # A file may be older than the recipe's `weights` and `counts`.
    named = isinstance(recipe.weights, str)
    unnamed_weights = not named and (recipe.weights or kind != "frequency")
    if unnamed_weights or (recipe.trials is True and not (named or recipe.counts)):
        warn(
            "The fit does not record a column for its weights or trials, so they do not count in "
            "these rows. Leave out the data, or fit with the name of a column."
        )
    return weights_in(target.rows.source, recipe)


def _own_rows(
    info: ModelInfo, design: Design, request: Request
) -> tuple[Target, Floats | None, dict[str, pd.Series]]:
    """Return the fit's own rows, their weights, and the column of strata if it is a single one."""
    kept, recipe = design.with_weight(), info.recipe
    labels = np.array(recipe.strata)[kept.strata] if recipe.strata else None
    if request.times is not None:
        request = request._replace(strata=labels)
    weights = None if kept.weight_type == "precision" else kept.pooled().weights
    single = len(recipe.strata_columns) == 1
    strata = {recipe.strata_columns[0]: pd.Series(labels)} if single else {}
    return Target(info, fitted_rows(design), request), weights, strata


def _checked(populations: list[Population]) -> Population:
    """Return the first, having checked that all have its groups."""
    first = populations[0]
    if any(each.labels != first.labels for each in populations):
        raise InputError("The imputed tables have different groups under by=. Give the data.")
    return first


def _groups(columns: dict[str, pd.Series]) -> tuple[Ints, dict[str, list[Any]]]:
    if not columns:
        return np.zeros(1, dtype=int), {}
    grouped = pd.DataFrame({k: v.array for k, v in columns.items()}).groupby(
        list(columns), observed=True
    )
    if grouped.ngroups > _MOST_GROUPS:
        raise InputError(
            f"by={listing(columns)} makes {grouped.ngroups:,} groups, and the most is "
            f"{_MOST_GROUPS}. Give the data, with a column of bands such as pd.qcut makes."
        )
    keys = grouped.size().index.to_frame(index=False)
    return grouped.ngroup().fillna(-1).to_numpy(int), {x: keys[x].tolist() for x in columns}


def _index(leading: dict[str, Any], population: Population) -> pd.Index:
    target, labels = population.target, population.labels
    outputs = [(x,) for x in target.labels] if target.several else [()]
    groups = list(zip(*labels.values(), strict=True)) or [()]
    keys = [(a, *b, *c) for a, b, c in product(*leading.values(), groups, outputs)]
    names = [*leading, *labels, *[target.labels.name or "response"] * target.several]
    index = pd.MultiIndex.from_tuples(keys, names=names)
    return index if len(names) > 1 else index.get_level_values(0)


def _summary(values: Floats, prob: float, exp: bool) -> pd.DataFrame:
    """The last axis is the draw. A row with a missing draw is blank."""
    draws = values.reshape(-1, values.shape[-1]).T
    rows = summary.describe(np.nan_to_num(draws)[None], summary.checked_prob(prob), "eti", exp)
    rows.loc[np.isnan(draws).any(axis=0)] = np.nan
    return rows
