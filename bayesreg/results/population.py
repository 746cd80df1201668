"""Rows in which some columns are set, and whose predictions are averaged in each draw."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import Design, NewRows
from bayesreg.formula.interventions import Column, column_of, fitted_rows, weights_in
from bayesreg.results.parameters import Parameters
from bayesreg.results.target import Piece, Request, Target

_MOST_GROUPS = 100
# A value, or one for each row, by column.
Setting = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Population:
    """Some rows to average over, in groups."""

    target: Target
    weights: Floats
    groups: Ints  # -1 leaves a row out
    labels: dict[str, list[Any]]  # of the groups, by each column that makes them
    lift: Floats | None = None  # of shape (terms, k): added to w in a change, but not in its base

    @classmethod
    def of(cls, draws: Parameters, rows: Any, absent: Setting, options: dict[str, Any]) -> Any:
        """`rows` are new ones or the fit's design. `options` has `by`, `weights` and a request."""
        given, is_own = dict(options), isinstance(rows, Design)
        names, _, weights = by_names(given), given.pop("by", None), given.pop("weights", None)
        if is_own:
            target, fitted, strata = _own_rows(draws, rows, _request(given, False))
        else:
            target, strata = Target.of(draws, rows, _request(given, True), absent), {}
            # An offset that is given beside the data stands in the place of its column.
            others = {x: v for x in ("offset", "exposure") if (v := given.get(x)) is not None}
            others = {x: v if isinstance(v, str) else True for x, v in others.items()}
            target.recipe = replace(target.recipe, **others)
        if weights is not None or not is_own:
            fitted = _weights_of(target, weights)
        columns = {
            x: strata[x] if x in strata else column_of(target.rows, target.recipe, x) for x in names
        }
        (groups, keys), count = _groups(columns), len(target.rows)
        if (lost := groups < 0).any():
            where = target.rows.table.where(lost)
            warn(f"The averages leave out {where}, where {listing(names)} is missing.")
        by_row = np.ones(count) if fitted is None else fitted, np.broadcast_to(groups, count)
        return cls(target, *by_row, keys)

    @property
    def keys(self) -> list[tuple[Any, ...]]:
        """The labels of each group."""
        return list(zip(*self.labels.values(), strict=True)) or [()]

    def sizes(self) -> Floats:
        """Return the weight of each group's complete rows."""
        ones = self.target.by_row(lambda piece: np.ones(len(piece.complete)), (), 1)
        sizes = np.bincount(self.groups + 1, self.weights * (ones == 1), len(self.keys) + 1)
        return 1.0 * sizes[1:]

    def column(self, name: str) -> Column:
        return Column(name, self.target.recipe, self.target.rows)

    def mean(self, setting: Setting, stride: int = 1) -> Floats:
        """Return the mean response, of shape (groups, outputs, draws), in every so-manyth draw."""
        return self._average([setting], 1.0, stride)[0]

    def change(self, first: Setting, second: Setting, distance: Any, stride: int = 1) -> Floats:
        """Return the first `mean`, and that of each row's change over its `distance`."""
        return self._average([first, second], distance, stride)

    def _average(self, settings: list[Setting], distance: Any, stride: int) -> Floats:
        target, draws, some = self.target, self.target.draws, slice(None, None, stride)
        count = len(self.keys)
        distances = np.broadcast_to(distance, len(self.weights))[:, None, None]

        def work(own: Piece, *pieces: Piece) -> tuple[Floats, Floats]:
            if any((own.complete & ~piece.complete).any() for piece in pieces):
                raise InputError(
                    f"Some term is not finite at the values that {listing(settings[0])} is set "
                    "to. Keep within the range of its logarithm or root."
                )
            groups, old = self.groups[own.at], pieces[0]
            weights = self.weights[own.at] * own.complete * (groups >= 0)
            cells = groups.clip(0), np.arange(len(weights))
            shares = sparse.csr_array((weights, cells), (count, len(weights)))
            shares.eliminate_zeros()  # a row that is left out may be blank
            eta = draws.eta(old.X, old.offset, old.Z, some)
            values = [target.expected(old, some, eta)]
            for new in pieces[1:]:
                change = self._change_in_eta(old, new, some)
                if not target.is_linear:
                    change = target.expected(new, some, eta + change) - values[0]
                values.append(change / distances[own.at])
            sums = [shares @ v.reshape(len(weights), -1) for v in values]
            return np.reshape(sums, (len(sums), count, *values[0].shape[1:])), shares.sum(axis=1)

        total: Any = 0.0
        weight: Any = 0.0
        cost = len(target.labels) * draws.count // stride
        for sums, weights in target.map(work, cost, *map(self._rows_at, settings)):
            total, weight = total + sums, weight + weights
        if not np.any(weight):
            raise InputError("The data have no complete row with weight to average over.")
        return total / np.where(weight > 0, weight, np.nan)[:, None, None]

    def _change_in_eta(self, old: Piece, new: Piece, some: slice) -> Floats:
        change = self.target.draws.change(old.X, old.Z, new.X, new.Z, some)
        change += (new.offset - old.offset)[:, None, None]
        if self.lift is not None:
            lift = self.lift * self.target.recipe.terms_of("")[:, None]
            change += ((new.X - old.X) @ lift)[..., None]
        return change

    def _rows_at(self, setting: Setting) -> NewRows:
        rows = replace(self.target.rows, warned=True)
        for name, values in setting.items():
            if name in self.target.info.recipe.columns and name not in self.target.recipe.columns:
                raise InputError(f"{name!r} only labels groups, so setting it needs effects='own'.")
            rows = Column(name, self.target.recipe, rows).set_to(values)
        return rows


def by_names(options: Mapping[str, Any]) -> list[str]:
    by = options.get("by")
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise InputError("by= takes columns: give their names.")
    return names


def _request(given: dict[str, Any], with_data: bool) -> Request:
    known = {"times", "part", "effects", "back_transform"}
    if with_data:
        known |= {"offset", "exposure", "strata"}
    if unknown := given.keys() - known:
        raise InputError(
            f"An average takes times= and part=, and beside data also offset=, exposure= and "
            f"strata=, but not {listing(sorted(unknown))}."
        )
    return Request(**given)


def _weights_of(target: Target, given: Any) -> Floats | None:
    """Return those that are given, or else those of the fit's columns of weights and trials."""
    recipe, kind = target.info.recipe, target.info.weight_type
    if given is not None:
        named = isinstance(given, str)
        values = column_of(target.rows, recipe, given) if named else given
        return weights_in(target.rows.source, recipe, values)
    if kind == "precision":
        return None
    # A file may be older than the recipe's `weights` and `observed`.
    named = isinstance(recipe.weights, str)
    unnamed_weights = not named and (recipe.weights or kind != "frequency")
    if unnamed_weights or (recipe.trials is True and not (named or recipe.counts)):
        warn(
            "The fit does not record a column for its weights or trials, so they do not count in "
            "these rows. Give weights=, or leave out the data."
        )
    return weights_in(target.rows.source, recipe)


def _own_rows(
    draws: Parameters, design: Design, request: Request
) -> tuple[Target, Floats | None, dict[str, pd.Series]]:
    """Return the fit's own rows, their weights, and the column of strata if it is a single one."""
    kept, recipe = design.with_weight(), request.recipe(draws.info)
    labels = np.array(recipe.strata)[kept.strata] if recipe.strata else None
    if request.times is not None:
        request = request._replace(strata=labels)
    weights = None if kept.weight_type == "precision" else kept.pooled().weights
    single = len(recipe.strata_columns) == 1
    strata = {recipe.strata_columns[0]: pd.Series(labels)} if single else {}
    return Target(draws, fitted_rows(design, recipe), request, kept), weights, strata


def _groups(columns: dict[str, pd.Series]) -> tuple[Ints, dict[str, list[Any]]]:
    if not columns:
        return np.zeros(1, dtype=int), {}
    frame = pd.DataFrame({name: values.array for name, values in columns.items()})
    grouped = frame.groupby(list(columns), observed=True)
    if grouped.ngroups > _MOST_GROUPS:
        raise InputError(
            f"by={listing(columns)} makes {grouped.ngroups:,} groups, and the most is "
            f"{_MOST_GROUPS}. Give the data, with a column of bands such as pd.qcut makes."
        )
    keys = grouped.size().index.to_frame(index=False)
    return grouped.ngroup().fillna(-1).to_numpy(int), {x: keys[x].tolist() for x in columns}
