"""From a table and a formula to a design."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Floats
from bayesreg.design import notes
from bayesreg.design.coding import parts_of
from bayesreg.design.design import Design
from bayesreg.design.expressions import Expression
from bayesreg.design.formula import AllOthers, Formula, Mention, names_in, parse
from bayesreg.design.missing import complete_rows, describe
from bayesreg.design.options import Options
from bayesreg.design.parts import Factor, Numeric, assemble, columns_of, values_of
from bayesreg.design.recipe import Labels, Recipe
from bayesreg.design.variables import Variable
from bayesreg.design.vectors import check_weights, code_response, total_offset, vector
from bayesreg.design.weights import FRACTIONAL, WeightSums, settled_type
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.memory import check_memory
from bayesreg.tables.columns import gaps, is_numeric, matrix_gaps, settle
from bayesreg.tables.table import Table, count, require


@dataclass(frozen=True)
class Plan:
    """All that is known from the formula and the names of the columns, before any row is seen."""

    text: str | None
    formula: Formula
    variables: dict[Mention, Variable]
    options: Options

    @classmethod
    def of(cls, formula: str | AllOthers, columns: list[str], options: Options) -> "Plan":
        require([*options.named, *options.factors, *options.exclude], columns)
        parsed = parse(formula, columns, {*options.named, *options.exclude})
        require(names_in(formula), columns)
        known, factors = set(columns), set(options.factors)
        mentions = [*parsed.responses, *(item for items in parsed.interactions for item in items)]
        variables = {item: Variable.of(item, known, factors) for item in dict.fromkeys(mentions)}
        plan = cls(str(formula), parsed, variables, options)
        require(plan.columns, columns)
        if used := sorted(set(options.exclude).intersection(plan.columns)):
            raise InputError(f"The formula uses {listing(used)}, which is also to be excluded.")
        return plan

    @property
    def columns(self) -> list[str]:
        sources = (variable.source for variable in self.variables.values())
        return list(dict.fromkeys(name for source in sources for name in columns_of(source)))

    @property
    def factor_columns(self) -> set[str]:
        """The columns that the user has declared to be factors."""
        sources = (v.source for v in self.variables.values() if v.is_factor)
        return {source for source in sources if isinstance(source, str)}

    def recipe(self, table: Table, weights: Floats | None) -> Recipe:
        """Learn levels and transforms from complete rows. The responses are left unlabelled."""
        numeric = {name for name, dtype in table.frame.dtypes.items() if is_numeric(dtype)}
        predictors = dict.fromkeys(item for items in self.formula.interactions for item in items)
        learned = {
            item: self.variables[item].learn(table, weights, self.options.reference)
            for item in predictors
            if item.computed or item.text not in numeric or self.variables[item].is_factor
        }
        self._check_reference(learned.values())
        return Recipe(
            parts_of(self.formula.interactions, learned, self.formula.intercept),
            responses=tuple(item.text for item in self.formula.responses),
            intercept=self.formula.intercept,
            formula=self.text,
            offset=self.options.recalled("offset"),
            exposure=self.options.recalled("exposure"),
        )

    def check_levels(self, recipe: Recipe, n: float) -> None:
        """Refuse identifiers that `.` swept in, and point out factors that explain nothing."""
        factors = {v.name: v for v in recipe.variables if isinstance(v, Factor)}
        for name in self.formula.implied.intersection(factors) - set(self.options.factors):
            if len(levels := factors[name].levels) > max(n / 2, 2):
                raise InputError(
                    f"Column {name!r} has {len(levels):,} different values in {n:,.0f} rows "
                    f"({listing(levels, most=3)}), so it looks like names, ids or dates. Leave it "
                    f"out with {option('exclude=', '--exclude')}, or insist with "
                    f"{option('factors=', '--factor')}."
                )
        if single := [name for name, factor in factors.items() if not factor.suffixes]:
            warn(f"A factor with one level gives no term: {listing(single)}.")
        for name, factor in factors.items():
            spellings = Counter(level.strip().casefold() for level in factor.levels)
            alike = [x for x in factor.levels if len(x) > 2 and spellings[x.strip().casefold()] > 1]
            if alike:
                warn(f"Levels of {name!r} differ only in case or spacing: {listing(alike)}.")

    def responses(self, table: Table, weights: Floats | None) -> dict[str, pd.Series]:
        found = {}
        for item in self.formula.responses:
            source = self.variables[item].source
            if isinstance(source, Expression):
                source = source.learn(table.frame, weights)
            if np.ndim(values := values_of(source, table.frame)) != 1:
                raise InputError(f"The response {item.text} must be a single column.")
            values = pd.Series(values)
            is_factor = self.variables[item].is_factor
            found[item.text] = values.astype("category") if is_factor else values
        return found

    def _check_reference(self, learned: Iterable[Numeric | Factor]) -> None:
        factors = [variable for variable in learned if isinstance(variable, Factor)]
        known = {key for factor in factors for key in (factor.name, factor.source)}
        if unknown := [name for name in self.options.reference if name not in known]:
            raise InputError(
                f"A baseline was given for {listing(unknown)}, which is not a factor of the model "
                f"(those are: {listing(factor.name for factor in factors) or 'none'}), nor a "
                "response as the model names it. To make a numeric column a factor, name it in "
                f"{option('factors=', '--factor')}."
            )


@dataclass(frozen=True)
class CompleteRows:
    """The complete rows of the columns in use, with their weights and offsets."""

    table: Table
    kept: Bools | slice
    weights: Floats | None
    offset: Floats | None
    notes: list[str]
    weight_type: str

    @property
    def counts(self) -> Floats | None:
        """The weights as counts of rows, for learning transforms. Other types average 1."""
        if self.weights is None or self.weight_type in ("frequency", FRACTIONAL):
            return self.weights
        return self.weights / self.weights[self.weights > 0].mean()

    def design(self, X: Any, y: Floats, recipe: Recipe, notes: Iterable[str]) -> Design:
        rows = self.table.frame.index
        return Design(X, y, self.weights, self.offset, rows, recipe, tuple(notes), self.weight_type)

    @classmethod
    def of(
        cls, source: Table, used: Table, found: dict[str, Bools], options: Options
    ) -> "CompleteRows":
        """`found` has the gaps in the `used` columns; `source` is where vectors are looked up."""
        vectors = {role: vector(source, given, role) for role, given in options.vectors.items()}
        for role, given in options.vectors.items():
            name = given if isinstance(given, str) else f"the {role}"
            found = found | matrix_gaps(vectors[role][:, None], [name])
        kept, dropped = complete_rows(found, used, options.missing)
        table = used.take(kept)
        vectors = {role: values[kept] for role, values in vectors.items()}
        check_weights(vectors.get("weights"), table)
        offset = total_offset(vectors.get("offset"), vectors.get("exposure"), table)
        weights = vectors.get("weights")
        weight_type = settled_type(options.weight_type, WeightSums.of(weights, len(table)))
        return cls(table, kept, weights, offset, dropped, weight_type)


def build(plan: Plan, source: Table, given_y: Table | None = None) -> Design:
    """`given_y` has the responses when they are not among the table's columns."""
    _check_size(len(source), len(plan.columns) - len(plan.formula.responses))
    used = settle(source.select(plan.columns), plan.factor_columns)
    found = gaps(used.frame)
    if given_y is not None:
        found |= {name: mask | found.get(name, False) for name, mask in gaps(given_y.frame).items()}
    rows = CompleteRows.of(source, used, found, plan.options)
    table, n = rows.table, len(rows.table)
    names = [item.text for item in plan.formula.responses] if given_y is None else given_y.frame
    baselines = plan.options.reference
    plan = replace(plan, options=for_predictors(plan.options, names))
    recipe = plan.recipe(table, rows.counts)
    plan.check_levels(recipe, n if rows.counts is None else max(n, rows.counts.sum()))
    if given_y is None:
        y, labels = code_responses(plan.responses(table, rows.counts), table, baselines)
    else:
        y, labels = code_responses(dict(given_y.take(rows.kept).frame.items()), table, baselines)
        recipe = replace(recipe, responses=tuple(given_y.frame.columns))
    recipe = replace(recipe, labels=labels)
    X = matrix(recipe, table)
    said = [*source.notes, *rows.notes, *notes.describe(recipe, n, plan.options)]
    said += notes.integer_hints(recipe, table)
    return rows.design(X, y, recipe, said)


def matrix(recipe: Recipe, table: Table) -> Floats:
    """The design matrix of complete rows."""
    _check_size(len(table), sum(part.width for part in recipe.parts))
    X = assemble(recipe.parts, table)
    if recipe.variables:
        _check_computed(matrix_gaps(X, recipe.terms), table)
    return X


def for_predictors(options: Options, responses: Container[object]) -> Options:
    """Return the options without the baselines of these responses."""
    others = {name: level for name, level in options.reference.items() if name not in responses}
    return replace(options, reference=others)


def code_responses(
    responses: dict[str, pd.Series], table: Table, baselines: Mapping[str, object] | None = None
) -> tuple[Floats, Labels | None]:
    coded = [code_response(name, v, (baselines or {}).get(name)) for name, v in responses.items()]
    y = np.column_stack([values for values, _ in coded])
    _check_computed(matrix_gaps(y, list(responses)), table)
    labels = tuple(pair for _, pair in coded)
    return (y[:, 0] if len(coded) == 1 else y), (labels if any(labels) else None)


def _check_size(n: int, p: int) -> None:
    what = f"a design of {count(n, 'row')} and {count(p, 'term')}"
    check_memory(8 * n * p, what, "the rows, the columns or the levels of factors")


def _check_computed(found: dict[str, Bools], table: Table) -> None:
    # Not a case for missing="drop": losing every row where x is 0 would bias the fit.
    if found:
        raise InputError(
            f"The formula gives values that are not finite: {describe(found, table)}. "
            "Look for a logarithm or root of a value that is not positive, or a division by zero."
        )
