"""The rows that a fit uses, with their weights and offsets, and what becomes of the others."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from bayesreg.arrays import Bools, Floats
from bayesreg.data.columns import gaps, matrix_gaps
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError, exclusion, listing, option, warn
from bayesreg.formula.options import Options
from bayesreg.formula.parts import Matrix, Part, Product, assemble, gaps_in, spread
from bayesreg.formula.roles import ROLES
from bayesreg.formula.vectors import total_offset

# For each column that has any, the rows in which it is missing or infinite.
Gaps = Mapping[str, Bools]
_MOST_SHOWN = 4


@dataclass(frozen=True)
class CompleteRows:
    """The rows of a table that are `kept`, because they have none of its `gaps`."""

    table: Table
    kept: Bools | slice
    gaps: Gaps
    weights: Floats | None
    offset: Floats | None
    trials: Floats | None
    strata: Floats | None  # positions among those of the whole table
    clusters: Floats | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, source: Table, used: Table, options: Options, others: Gaps, whole: bool = True
    ) -> "CompleteRows":
        """Vectors are looked up in `source`. `others` are gaps beside those of the `used` columns.

        A table that is not `whole` is one chunk of many, which may well have no complete row.
        """
        vectors = {role: ROLES[role](source, given) for role, given in options.vectors.items()}
        missing = {**others, **gaps(used.frame)}
        for role, given in options.vectors.items():
            name = given if isinstance(given, str) else f"the {role}"
            missing |= matrix_gaps(vectors[role][:, None], [name])
        lost = any_gap(missing, len(used))
        notes = _check_gaps(missing, lost, used, options.missing == "drop", whole)
        kept = ~lost if missing else slice(None)
        table = used.take(kept) if missing else used
        vectors = {role: values[kept] for role, values in vectors.items()}
        if (weights := vectors.get("weights")) is not None and (weights < 0).any():
            raise InputError(f"No weight can be negative, as it is in {table.where(weights < 0)}.")
        offset = total_offset(vectors.get("offset"), vectors.get("exposure"), table)
        by_row = vectors.get("trials"), vectors.get("strata"), vectors.get("cluster")
        return cls(table, kept, missing, weights, offset, *by_row, notes)

    @cached_property
    def with_weight(self) -> Table:
        """The rows that levels and transforms are learned from."""
        weights = self.weights
        return self.table if weights is None or weights.all() else self.table.take(weights > 0)

    def matrix(self, parts: Sequence[Part]) -> Matrix:
        """Return the parts' values, which are finite, with a row for each row.

        A row of weight 0 may lack a level or be outside the knots, or must be kept from the other
        rows, as in x - x.mean(). Then such rows are zeros.
        """
        if self.weights is None or self.weights.all():
            return _finite_matrix(parts, self.table)
        products = (part for part in parts if isinstance(part, Product))
        if not any(x.part_across_rows() for part in products for x in part.variables):
            with suppress(InputError):
                return _finite_matrix(parts, self.table)
        return spread(_finite_matrix(parts, self.with_weight), self.weights > 0)

    def offset_with(self, terms: Sequence[Product]) -> Floats | None:
        """Return the offset plus the formula's `offset()` terms, of shape (n,)."""
        if not terms:
            return self.offset
        return self.matrix(terms).sum(axis=1) + (0.0 if self.offset is None else self.offset)


def any_gap(missing: Gaps, n: int) -> Bools:
    return reduce(np.logical_or, missing.values(), np.zeros(n, dtype=bool))


def _check_gaps(
    missing: Gaps, lost: Bools, table: Table, drop: bool, whole: bool
) -> tuple[str, ...]:
    """Refuse the gaps, or return a note on the rows that are dropped, which is also a warning."""
    if whole and len(table) == 0:
        raise InputError("The data have no rows.")
    if whole and (empty := [name for name, mask in missing.items() if mask.all()]):
        raise InputError(f"Every value of {listing(empty)} is missing. Leave {exclusion('it')}.")
    if missing and not drop:
        remedy = option('missing="drop"', "--drop-missing")
        raise InputError(
            f"Values are missing or infinite: {_describe(missing, table)}. Fill them in, or leave "
            f"those rows out with {remedy}."
        )
    if not (missing and whole):
        return ()
    if lost.all():
        raise InputError(
            f"No row is complete: {_describe(missing, table)}. Leave "
            f"{exclusion('the columns with most gaps')}."
        )
    note = (
        f"Dropped {lost.sum():,} of {count(len(table), 'row')} with missing or infinite values: "
        f"{_describe(missing, table)}."
    )
    warn(note)
    return (note,)


def _finite_matrix(parts: Sequence[Part], table: Table) -> Matrix:
    X = assemble(parts, table)
    computed = any(isinstance(part, Product) and part.computes for part in parts)
    # Not a case for missing="drop": losing every row where x is 0 would bias the fit.
    if computed and (missing := gaps_in(X, [term for part in parts for term in part.terms])):
        raise InputError(
            f"The formula gives values that are not finite: {_describe(missing, table)}. "
            "Look for a logarithm or root of a value that is not positive, or a division by zero."
        )
    return X


def _describe(missing: Gaps, table: Table) -> str:
    """Return `'bmi' in rows 3 and 8; 'age' in row 5`, the column with most gaps first."""
    names = sorted(missing, key=lambda name: -missing[name].sum())
    shown = [f"{name!r} in {table.where(missing[name])}" for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        shown.append(f"and {count(len(names) - _MOST_SHOWN, 'more column')}")
    return "; ".join(shown)
