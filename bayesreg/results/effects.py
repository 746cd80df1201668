"""Averages and their contrasts: set some columns in every row, predict, and average in each draw.

This is g-computation, or standardisation. The rows are taken as given, so the doubt is only that of
the posterior.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.data.columns import label
from bayesreg.errors import InputError
from bayesreg.results import display, summary
from bayesreg.results.contrasts import check_moves
from bayesreg.results.parameters import Parameters
from bayesreg.results.population import Population, Setting
from bayesreg.results.posterior_draws import PosteriorDraws
from bayesreg.results.tall_population import TallPopulation, is_tall

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MOST_CURVES, _MOST_SETTINGS = 30, 10, 1000
# So many draws serve to tell how far the prior has moved an effect.
_LIFTED_DRAWS = 20
# A plot thins the draws, to no fewer than 400, until it needs only so many predictions.
_MOST_PLOTTED = 2e8


@dataclass(frozen=True, eq=False)
class Averages:
    """A population for each of some sets of draws, and the values that columns are set `at`."""

    populations: list[Population]
    at: dict[str, list[Any]]
    tall: TallPopulation | None = None  # of which the one population is a subsample

    @classmethod
    def of(
        cls,
        posterior: PosteriorDraws,
        data: Any,
        at: Any,
        options: dict[str, Any],
        varied: Sequence[tuple[str, Any]],
    ) -> "Averages":
        """`varied` has the column of an effect, with any values that were given for it."""
        rows = _rows_by_fit(posterior, data)
        if not all(isinstance(name, str) for name, _ in varied):
            raise InputError("An effect is of one column: give its name.")
        if not (isinstance(at, Mapping | None) and all(isinstance(x, str) for x in at or ())):
            raise InputError("at= maps the names of columns to values, as in {'age': [25, 50]}.")
        at = {name: _listed(name, values) for name, values in (at or {}).items()}
        if (count := math.prod(map(len, at.values()))) > _MOST_SETTINGS:
            raise InputError(f"at= makes {count:,} settings, and the most is {_MOST_SETTINGS:,}.")
        every = at | {name: _listed(name, x) for name, x in varied if x is not None}
        absent = {name: values[0] for name, values in every.items()}
        if is_tall(rows[0][1]):
            tall = TallPopulation.of(*rows[0], absent, options)
            populations = [tall.subsample]
        else:
            tall, populations = None, [Population.of(*x, absent, options) for x in rows]
        if twice := [name for name in at if name in dict(varied) or name in populations[0].labels]:
            raise InputError(f"{twice[0]!r} is in at=, so it cannot also be the effect or in by=.")
        if any(each.labels != populations[0].labels for each in populations):
            raise InputError("The imputed tables have different groups under by=. Give the data.")
        return cls(populations, at, tall)

    def means(self, prob: float) -> pd.DataFrame:
        """Return a row for each setting, group and output."""
        return self._table(self._means([{}], 1), {}, prob, False, self._first.target.scale)

    def effect(self, name: str, values: Any, scale: str | None, prob: float) -> pd.DataFrame:
        """Return those rows for each contrast, of the `values` or else of the column's levels."""
        target = self._first.target
        usual = target.family.effect_scale if target.entries is None else "difference"
        scale = scale or usual
        if scale not in ("difference", "ratio"):
            raise InputError(f"scale must be 'difference' or 'ratio', not {scale!r}.")
        # A hazard has no level of its own to average, so its ratio is the rows' geometric mean.
        is_log = (ratio := scale == "ratio") and usual == "ratio"
        for each in self.populations if ratio else ():
            _for_ratios(each, is_log)
        levels = self._levels(name, values)
        names = [f"{name}: {'per unit' if ratio else 'slope'}"]
        if levels is not None:
            baseline, *others = levels
            names = [f"{name}: {x} {'/' if ratio else '-'} {baseline}" for x in others]

        def measured(base: Floats, change: Floats) -> Floats:
            """A ratio is on the log scale."""
            if is_log or not ratio:
                return change
            return change / base if levels is None else np.log1p((change / base).clip(1e-9 - 1))

        changes = partial(_changes, name, levels, self._settings, is_log if ratio else None)
        shift = self.tall.shift(changes) if self.tall else 0.0
        base, change = np.concatenate([changes(x, 1) for x in self.populations], -1) + shift
        least = base if levels is None else np.minimum(base, base + change)
        if ratio and not is_log and (least <= 0).any():
            raise InputError(
                "A ratio needs an expected response that is positive in every draw. Use "
                "scale='difference', or a family with a log link."
            )
        effects = measured(base, change)
        words = f"the {target.family.ratio}" if is_log else f"the {scale} in {target.scale}"
        rows = self._table(effects, {"contrast": names}, prob, ratio, words)
        if (moves := target.info.moves) is not None:
            count = target.draws.count
            stride = max(count // _LIFTED_DRAWS, 1)
            lifted = changes(replace(self._first, lift=-moves), stride) + shift
            moved = effects[..., :count:stride] - measured(*lifted)
            check_moves(effects, np.median(moved, axis=-1), rows.index)
        return rows

    def plot(self, name: str, prob: float, ax: "Axes | None") -> "Axes":
        target, column = self._first.target, self._first.column(name)
        if (levels := column.levels) is None:
            ends = column.values.min(), column.values.max()
            grid = [*(ends[0] + (ends[1] - ends[0]) * np.linspace(0, 1, _POINTS)[:-1]), ends[1]]
        else:
            grid = list(levels.values())
        index = self._index({"at": range(len(grid))})
        if (count := len(index) // len(grid)) > _MOST_CURVES:
            raise InputError(
                f"The plot takes {_MOST_CURVES} curves, one for each group and outcome."
            )
        cost = len(index) * len(target.rows) * target.draws.count / len(self._first.keys)
        stride = int(np.clip(cost / _MOST_PLOTTED, 1, max(target.draws.count // 400, 1)))
        rows = summary.by_row(self._means([{name: x} for x in grid], stride), prob, False)
        names = [""] if index.nlevels == 1 else display.labels(index.droplevel(0)[:count])
        at = grid if levels is None else list(levels)
        curves = {curve: rows[i::count].set_axis(at) for i, curve in enumerate(names)}
        title = ", ".join(map(str, index.names[1:]))
        words = {"x": name, "y": target.scale.removeprefix("the "), "title": title}
        return plots.effect(curves, levels is not None, prob, ax, **words)

    @property
    def _first(self) -> Population:
        return self.populations[0]

    @property
    def _settings(self) -> list[dict[str, Any]]:
        return [dict(zip(self.at, each, strict=True)) for each in product(*self.at.values())]

    def _means(self, leading: list[Setting], stride: int) -> Floats:
        settings = [{**setting, **first} for first in leading for setting in self._settings]
        work = partial(_means, settings)
        shift = self.tall.shift(work) if self.tall else 0.0
        return np.concatenate([work(each, stride) for each in self.populations], axis=-1) + shift

    def _levels(self, name: str, values: Any) -> dict[str, Any] | None:
        """Return what is compared by its label, the baseline first, or None for a slope."""
        column, target = self._first.column(name), self._first.target
        if values is not None:
            if len(given := _listed(name, values)) < 2:
                raise InputError(
                    "values= takes two or more, as in (25, 50). The first is the base."
                )
            return {label(value): value for value in given}
        if column.levels is not None and len(column.levels) < 2:
            raise InputError(f"{name!r} has only one level in these rows, so there is no contrast.")
        unknown = column.recipe.binary is None and not (target.is_linear and column.is_plain)
        if column.levels is None and unknown and column.values.dropna().isin([0, 1]).all():
            raise InputError(
                f"This posterior does not record whether {name!r} was 0 or 1 in the fit. If it "
                "was, give values=(0, 1). If not, give rows with more of its values."
            )
        return column.levels

    def _table(self, draws: Floats, leading: Any, prob: float, exp: bool, words: str) -> Any:
        rows = summary.by_row(draws, prob, exp).set_axis(self._index(leading))
        weighted = " by their weights" if np.ptp(self._first.weights) else ""
        rows.attrs["scale"] = f"{words}, averaged over the rows{weighted}"
        return rows

    def _index(self, leading: dict[str, Any]) -> pd.Index:
        target, axes = self._first.target, [*leading.values(), *self.at.values()]
        outputs = [(x,) for x in target.labels] if target.several else [()]
        keys = [(*a, *b, *c) for a, b, c in product(product(*axes), self._first.keys, outputs)]
        names = [*leading, *self.at, *self._first.labels]
        names += [target.labels.name or "response"] if target.several else []
        if not names:
            return pd.Index(["average"])
        index = pd.MultiIndex.from_tuples(keys, names=names)
        return index if len(names) > 1 else index.get_level_values(0)


def _rows_by_fit(posterior: PosteriorDraws, data: Any) -> list[tuple[Parameters, Any]]:
    """Return draws with their rows. Without `data`, each of several pooled fits takes its own."""
    data = posterior._tall_table if data is None else data
    rows = posterior._rows("An average", "Give it the data.") if data is None else [data]
    draws = posterior._draws
    chains = draws.sizes["chain"] // len(rows)
    each = (draws.isel(chain=slice(i * chains, (i + 1) * chains)) for i in range(len(rows)))
    return [(Parameters(posterior._info, own), x) for own, x in zip(each, rows, strict=True)]


def _means(settings: list[Any], rows: Population, stride: int) -> Floats:
    return np.array([rows.mean(setting, stride) for setting in settings])


def _for_ratios(rows: Population, is_log: bool) -> None:
    rows.target.undo_logarithms(up_to_a_factor=True)
    rows.target.is_linear |= is_log


def _changes(
    name: str, levels: Any, settings: list[Any], is_log: bool | None, rows: Population, stride: int
) -> Floats:
    """Return the mean response and its change, each by contrast and setting.

    `is_log` is None unless they are for a ratio.
    """
    if is_log is not None:
        _for_ratios(rows, is_log)
    if levels is None:
        below, above, distance = rows.column(name).around()
        pairs: Any = [(below, above, np.nan_to_num(distance, nan=1.0))]
    else:
        baseline, *others = levels.values()
        pairs = [(baseline, other, 1.0) for other in others]
    found = [
        rows.change(setting | {name: a}, setting | {name: b}, distance, stride)
        for (a, b, distance), setting in product(pairs, settings)
    ]
    return np.stack(found, axis=1)


def _listed(name: str, values: Any) -> list[Any]:
    given = list(values) if is_list_like(values) else [values]
    is_plain = all(is_scalar(x) and not pd.isna(x) for x in given)
    if not (given and is_plain) or len(set(map(label, given))) < len(given):
        raise InputError(
            f"Set {name!r} to a value or to a list of different ones, not to {given!r:.80}."
        )
    return given
