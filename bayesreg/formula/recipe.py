"""How a table became a design, in a form that repeats it on new rows."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bayesreg.arrays import Bools, Ints
from bayesreg.data.columns import as_numbers, with_columns
from bayesreg.data.numerals import as_labels
from bayesreg.errors import InputError, listing, option
from bayesreg.formula import levels, new_rows, recipe_json
from bayesreg.formula.dates import as_dates
from bayesreg.formula.expressions import Expression, columns_in
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.names import prefixed, unique_names
from bayesreg.formula.new_rows import NewRows
from bayesreg.formula.parts import Columns, Part, Product, spans
from bayesreg.formula.smooths import Smooth
from bayesreg.formula.variables import Variable
from bayesreg.formula.vectors import adopt_index

# Rows that results add to the terms.
RESERVED: tuple[str, ...] = ("(intercept)", "(sigma)", "(df)", "(dispersion)", "(scale)")
RESERVED += ("(zero)", "(quantile)", "(bandwidth)")


@dataclass(frozen=True)
class Predictor:
    """The formula of one of a family's parameters, and how many of the recipe's parts it has.

    With an `offset_centre`, the mean's offset counts against it too, from there.
    """

    name: str
    formula: str
    parts: int
    like_mean: bool = False  # whether the formula is the mean's, for want of its own
    offset_centre: float | None = None

    def offset(self, of_mean: Any) -> Any:
        return 0 * of_mean if self.offset_centre is None else self.offset_centre - of_mean

    @property
    def intercept(self) -> str:
        return prefixed(self.name, "(intercept)")


@dataclass(frozen=True, repr=False)
class Recipe:
    """It holds no row of the fitted data.

    `labels` has, for each response, the labels coded 0, 1, ... or None, and is itself None when
    all are numeric. `offset` and `exposure` are a column's name, True for an array, or False, and
    the `offset_terms` are added to them. `array_columns` names the columns of an array of new rows,
    where those are not simply the terms. `dates` has the time zone of each column of dates.
    The random effects of the `groupings` are not among the terms.

    The responses may be `joined_by` Surv, cbind or censored. `ordered` is about the first's labels.
    A family that recodes them keeps their former name as the `outcome`. `trials` is as `offset`,
    and `strata` has the labels of the strata, which may come from `strata_columns`. In the
    `verbatim` columns a label is its spelling, even where it looks like a number.
    """

    parts: tuple[Part, ...]
    responses: tuple[str, ...]
    labels: tuple[tuple[str, ...] | None, ...] | None = None
    intercept: bool = True
    formula: str | None = None
    offset: str | bool = False
    exposure: str | bool = False
    array_columns: tuple[str, ...] | None = None
    offset_terms: tuple[Product, ...] = ()
    dates: dict[str, str | None] = field(default_factory=dict, hash=False)
    groupings: tuple[Grouping, ...] = ()
    joined_by: str = ""
    ordered: bool = False
    outcome: str | None = None
    trials: str | bool = False
    strata: tuple[str, ...] = ()
    strata_columns: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the groups that the formula spells out, and that are not from `.`
    reference: str | None = None  # the first response's baseline, if the user named one
    verbatim: tuple[str, ...] = ()
    weights: str | bool = False  # as `offset`
    observed: tuple[Variable, ...] = ()  # the formula's left side, before a family codes it
    # The columns that were 0 or 1, if the rows were all in memory.
    binary: tuple[str, ...] | None = field(default=None, compare=False)
    predictors: tuple[Predictor, ...] = ()  # their parts follow the mean's
    robust: bool = False  # whether the intervals are the sandwich's
    cluster: str | bool = False  # as `offset`
    date_column: str | None = None  # along which the residuals are checked

    @property
    def terms(self) -> tuple[str, ...]:
        """A name for each column of the design. One that would clash is put in back-quotes."""
        return self._names[0]

    @property
    def groups(self) -> tuple[str, ...]:
        """For each term, its part of the formula."""
        return self._names[1]

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """The mean's is the first, and is empty."""
        return "", *(x.name for x in self.predictors)

    @cached_property
    def predictor_of(self) -> Ints:
        """For each term, the position of its predictor among the `predictor_names`."""
        return np.repeat(self._predictor_of_parts, [part.width for part in self.parts]).astype(int)

    def terms_of(self, predictor: str) -> Bools:
        return self.predictor_of == self.predictor_names.index(predictor)

    @property
    def events(self) -> list[str | int]:
        """For each binary response, the label that counts as 1."""
        return [pair[1] if pair else 1 for pair in self.labels or (None,) * len(self.responses)]

    @property
    def counts(self) -> tuple[Variable, ...]:
        """The arguments of any cbind."""
        return self.observed if self.joined_by == "cbind" else ()

    @property
    def limits(self) -> tuple[Variable, ...]:
        """Those of a censored response."""
        return self.observed[1:] if self.joined_by == "censored" else ()

    @property
    def cuts(self) -> list[str]:
        """The labels of the cutpoints between ordered classes."""
        return list(map("|".join, pairwise(self.classes)))

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels of a response that a family has coded as several classes."""
        return self.labels[0] or () if self.labels else self.responses

    @property
    def parents(self) -> dict[str, list[str]]:
        """For each interaction, the parts of the formula that have only some of its variables."""
        made_of: dict[str, set[object]] = defaultdict(set)
        for part, span in spans(self.parts[: self._predictor_of_parts.count(0)]):
            if isinstance(part, Product):
                made_of[part.group].update((x.name, x.source) for x in part.variables)
            else:
                made_of |= {g: {(x, x)} for g, x in zip(self.groups[span], part.terms, strict=True)}
        return {
            group: [other for other, theirs in made_of.items() if theirs < variables]
            for group, variables in made_of.items()
            if len(variables) > 1
        }

    @property
    def plain_columns(self) -> list[str]:
        each = (x.terms for x in self._parts if isinstance(x, Columns))
        return list(dict.fromkeys(chain.from_iterable(each)))

    @cached_property
    def variables(self) -> list[Variable]:
        """All that is not a plain column. One that many products share is listed once."""
        factors = [x for each in self.groupings for x in (*each.factors, each.time) if x]
        products = (part for part in self._parts if isinstance(part, Product))
        objects = {id(x): x for part in products for x in part.variables}  # spares the hashing
        return factors + list(dict.fromkeys(objects.values()))

    @cached_property
    def smooths(self) -> list[Smooth]:
        curves = []
        for part, span in spans(self.parts):
            x = part.variables[0] if isinstance(part, Product) else None
            if x and isinstance(x.source, Expression) and x.is_smooth:
                for at in np.arange(span.start, span.stop).reshape(-1, x.width):
                    name = self.terms[at[0]].replace(x.terms[0], x.name, 1)
                    group, learned = self.groups[at[0]], x.source.learned[-1]
                    variable = x.name[2:-1].partition(", period=")[0]
                    curves.append(Smooth(name, group, variable, at, learned))
        return curves

    @cached_property
    def indicators(self) -> Bools:
        """Which terms are 0 or 1: levels, columns that were so in the fit, and their products."""
        binary, marks = set(self.binary or ()), []

        def indicates(x: Variable) -> bool:
            return x.contrasts is None if x.levels else x.source in binary

        for part in self.parts:
            if isinstance(part, Columns):
                marks += [name in binary for name in part.terms]
            else:
                marks += [all(map(indicates, part.variables))] * part.width
        return np.array(marks, dtype=bool)

    @property
    def factors(self) -> dict[str, Variable]:
        return {x.name: x for x in self.variables if x.levels is not None}

    @property
    def baselines(self) -> dict[str, str]:
        return {x.name: x.baseline for x in self.variables if x.baseline is not None}

    @property
    def columns(self) -> list[str]:
        """The columns that the terms are made from."""
        return list(dict.fromkeys([*self.plain_columns, *columns_in(self.variables)]))

    @property
    def is_plain(self) -> bool:
        """Whether the terms are simply the `columns`."""
        return not (self.variables or self.predictors)

    @property
    def has_offset(self) -> bool:
        return bool(self.offset or self.exposure or self.offset_terms)

    @property
    def vector_columns(self) -> list[str]:
        """The further columns that a prediction uses, if the new rows have them."""
        vectors = self.offset, self.exposure, self.trials, self.weights
        named = *vectors, *self.strata_columns, *columns_in(self.limits)
        return [name for name in named if isinstance(name, str)]

    @cached_property
    def numeric_columns(self) -> set[str]:
        """Those of the `columns` that must hold numbers."""
        names = set(self.plain_columns)
        for variable in self.variables:
            if not isinstance(source := variable.source, str):
                names.update(set(source.columns) - set(source.text_columns))
            elif variable.levels is None:
                names.add(source)
        return names.difference(self.dates)

    @property
    def text_columns(self) -> list[str]:
        """The other `columns`, which hold labels or dates."""
        return [name for name in self.columns if name not in self.numeric_columns]

    def for_arrays(self, columns: list[str]) -> "Recipe":
        """Return the same recipe, for which an array of new rows has these columns."""
        are_terms = self.is_plain and self.columns == columns
        return self if are_terms else replace(self, array_columns=tuple(columns))

    def without_levels(self) -> "Recipe":
        """Return the recipe for rows that need not say which groups they are in."""
        groupings = tuple(replace(x, factors=(), time=None) for x in self.groupings)
        return replace(self, groupings=groupings)

    def array_names(self) -> list[str]:
        """Return what the columns of an array of new rows stand for."""
        if self.array_columns is None and not self.is_plain:
            raise InputError(
                f"The new rows must be a frame or a file with the columns {listing(self.columns)}, "
                "because the formula makes its terms from them."
            )
        return self.columns if self.array_columns is None else list(self.array_columns)

    def rows(
        self, new: Any, *, offset: Any = None, exposure: Any = None, absent: Any = None
    ) -> NewRows:
        """Return new rows, from a frame, a file or an array, ready to be turned into terms.

        `absent` maps some columns to a value that they take if the rows lack them.
        """
        for variable in self.variables:
            variable.check_row_wise()
        table, matrix = new_rows.read(new, self.columns, self.array_names, self.formula is None)
        if matrix is not None and self.array_columns is not None:
            table, matrix = new_rows.as_columns(matrix, self.array_names()), None
        if matrix is None:
            filled = {name: x for name, x in (absent or {}).items() if name not in table.frame}
            table = with_columns(table, filled)
            self.check_levels_are_given(table.columns)
        table = replace(as_labels(table, self._spelt_columns), verbatim=self.verbatim)
        table = adopt_index(table, given := {"offset": offset, "exposure": exposure})
        shift = new_rows.offset(table, {"offset": self.offset, "exposure": self.exposure}, given)
        source = table
        if matrix is None:
            table = as_numbers(table.select(self.columns, "the new rows"), self.numeric_columns)
        table = as_dates(table, self.dates)
        return NewRows(table, self.parts, self.offset_terms, self.groupings, matrix, shift, source)

    def check_levels_are_given(self, columns: list[str]) -> None:
        labels = {*self.columns} - {*columns} if self.groupings else set()
        if labels and labels.isdisjoint(self.without_levels().columns):
            population = option("effects='population'", "--effects population")
            raise InputError(
                f"There is no column {listing(sorted(labels))} in the new rows, to give each its "
                f"own group's effects. For the average over the groups give {population}, and for "
                "a group whose effects are 0 give 'typical'."
            )

    def to_json(self) -> str:
        """Return plain JSON, or refuse if the terms go beyond what can be saved."""
        sources = (x.source for x in self.observed if isinstance(x.source, Expression))
        is_whole = not any(source.unsaved_part() for source in sources)
        return recipe_json.write(self if is_whole else replace(self, observed=()))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        """Read `to_json`'s text. Nothing in it is ever run as code."""
        return recipe_json.read(text, cls)

    def __repr__(self) -> str:
        return f"<Recipe: {self.formula or 'arrays'}, {len(self.terms)} terms>"

    @property
    def _parts(self) -> list[Part]:
        """Those of the terms, of the offset and of the random slopes."""
        slopes = (part for grouping in self.groupings for part in grouping.parts)
        return [*self.parts, *self.offset_terms, *slopes]

    @cached_property
    def _predictor_of_parts(self) -> list[int]:
        others = [j for j, x in enumerate(self.predictors, 1) for _ in range(x.parts)]
        return [0] * (len(self.parts) - len(others)) + others

    @cached_property
    def _spelt_columns(self) -> list[str]:
        """Where a file's numbers are labels. Nothing but spelling tells twin levels apart."""
        twinned = {x.source for x in self.factors.values() if levels.twins(x.levels or ())}
        spelt = twinned.union(self.verbatim)
        return [name for name in self.text_columns if name in spelt]

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        taken = {*RESERVED, *(x.intercept for x in self.predictors)}
        parts = [
            (part, partial(prefixed, self.predictor_names[j]))
            for part, j in zip(self.parts, self._predictor_of_parts, strict=True)
        ]
        # Terms that the formula made keep their names, and a column that imitates one gives way.
        products = [(part, name) for part, name in parts if isinstance(part, Product)]
        made = iter([unique_names(list(map(name, x.terms)), taken) for x, name in products])
        taken.update(name(part.group) for part, name in products)
        terms: list[str] = []
        groups: list[str] = []
        for part, name in parts:
            if isinstance(part, Product):
                terms += next(made)
                groups += [name(part.group)] * part.width
            else:
                terms += (names := unique_names(list(map(name, part.terms)), taken))
                groups += names
        return tuple(terms), tuple(groups)
