"""Rows in which a column is set, predicted and averaged in each draw.

Memory goes with the draws, and not with the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import Design
from bayesreg.formula.interventions import Column, column_of, fitted_rows, weights_in
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.prediction import Request, Target
from bayesreg.threads import in_threads

_CELLS = 2**19
_MOST_GROUPS = 100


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
        count = max(map(len, self.labels.values()), default=1)

        def work(piece: _Piece) -> tuple[Floats, Floats]:
            at, (X, shift, Z) = piece.rows, piece.terms[0]
            entries = None if target.entries is None else target.entries[at]
            weights = self.weights[at] * piece.complete * (self.groups[at] >= 0)
            shares = sparse.csr_array(
                (weights, (self.groups[at].clip(0), np.arange(len(weights)))), (count, len(weights))
            )
            eta = draws.eta(X, shift if piece.offset is None else piece.offset + shift, Z, some)
            values = [self._expected(eta, draws.noise_at(X, Z, some), entries)]
            if distance is not None:
                new_X, new_shift, new_Z = piece.terms[1]
                change = draws.change(X, Z, new_X, new_Z, some) + (new_shift - shift)[:, None, None]
                if self.lift is not None:
                    change += ((new_X - X) @ (self.lift.T * draws.info.recipe.terms_of("")).T)[
                        ..., None
                    ]
                if not draws.family.additive or self.log_bases is not None:
                    noise = draws.noise_at(new_X, new_Z, some)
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


def _request(given: dict[str, Any], with_data: bool) -> Request:
    known = {"times", "offset", "exposure", "strata"} if with_data else {"times"}
    if unknown := given.keys() - known:
        raise InputError(
            f"An effect takes times=, and beside data also offset=, exposure= and strata=, but "
            f"not {listing(sorted(unknown))}."
        )
    return Request(**given)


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
