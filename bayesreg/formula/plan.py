"""What a formula and the options ask for, and the recipe that they learn from rows."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from bayesreg.arrays import Floats
from bayesreg.data.columns import is_numeric, with_columns, with_types
from bayesreg.data.single_precision import as_decimals
from bayesreg.data.table import Table, require
from bayesreg.errors import InputError, exclusion, listing, offers, option, warn
from bayesreg.formula import roles, syntax, variables
from bayesreg.formula.coding import parts_of
from bayesreg.formula.dates import zone_of
from bayesreg.formula.expressions import columns_in
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.levels import near_duplicates
from bayesreg.formula.names import prefixed
from bayesreg.formula.options import Options
from bayesreg.formula.parsing import AllOthers, Formula, Mention, RandomTerm, parse, parse_predictor
from bayesreg.formula.parts import Product
from bayesreg.formula.recipe import Predictor, Recipe
from bayesreg.formula.variables import Variable


@dataclass(frozen=True)
class Plan:
    """All that is known from the formula and the names of the columns, before any row is seen."""

    formula: Formula
    options: Options
    others: dict[str, Formula] = field(default_factory=dict)  # of the family's parameters

    @classmethod
    def of(cls, formula: str | AllOthers, columns: list[str], options: Options) -> "Plan":
        require([*options.named, *options.factors, *options.exclude], columns)
        parsed = parse(formula, columns, {*options.named, *options.exclude})
        if (given := roles.joined_strata(options.vectors.get("strata"), parsed.strata)) is not None:
            options = replace(options, vectors=options.vectors | {"strata": given})
        beside = parsed, columns, {*options.named, *options.exclude}
        others = {k: parse_predictor(k, text, *beside) for k, text in options.predictors.items()}
        others = {k: own for k, own in others.items() if own.interactions or own.random}
        shifted = parsed.offsets or options.vectors.keys() & {"offset", "exposure"}
        if parsed.interactions or parsed.random or shifted:
            text = str(parsed.text).partition("~")[2].strip()
            own = replace(parsed, text=text, intercept=True, offsets=())
            others = dict.fromkeys(options.like_mean, own) | others
        plan = cls(*_offsets_as_options(parsed, options), others)
        require([*plan.columns, *plan.options.named], columns)
        if used := sorted(set(options.exclude).intersection(plan.columns)):
            raise InputError(f"The formula uses {listing(used)}, which is also to be excluded.")
        return plan

    @classmethod
    def of_arrays(
        cls, responses: Mapping[str, str], columns: list[str], intercept: bool, options: Options
    ) -> "Plan":
        """`responses` maps each one's name to its column. The other columns are the terms."""
        plan = cls.of(AllOthers(tuple(responses.values())), columns, options)
        named = tuple(Mention(*item) for item in responses.items())
        formula = replace(plan.formula, text=None, responses=named, intercept=intercept)
        return cls(formula, options, plan.others)

    @cached_property
    def predictors(self) -> list[Mention]:
        each = self.formula, *self.others.values()
        random = (term.mentions for formula in each for term in formula.random)
        terms = chain(*(formula.interactions for formula in each), random)
        return list(dict.fromkeys(chain.from_iterable(terms)))

    @cached_property
    def implied(self) -> frozenset[str]:
        return self.formula.implied.union(*(formula.implied for formula in self.others.values()))

    @property
    def mentions(self) -> list[Mention]:
        return [*self.formula.responses, *self.predictors, *self.formula.offsets]

    @cached_property
    def columns(self) -> list[str]:
        return columns_in(self.mentions)

    @cached_property
    def factors(self) -> set[Mention]:
        """The variables that the user has declared to be factors."""
        named = set(self.options.factors)
        return {x for x in self.mentions if x.wrapper in ("C", "|") or x.source in named}

    @property
    def factor_columns(self) -> set[str]:
        return {x.source for x in self.factors if isinstance(x.source, str)}

    def typed(self, table: Table) -> Table:
        """Return the table with each column as numbers, dates or labels.

        Text stays text, though it may spell dates, if only `.` takes it or if `.str` is used on it.
        """
        expressions = [x.source for x in self.mentions if not isinstance(x.source, str)]
        computed = {name for source in expressions for name in source.columns}
        spelt = {name for source in expressions if ".str" in source.text for name in source.columns}
        times = table.frame.columns.intersection(self._survival_columns)
        table = with_columns(table, {name: as_decimals(table.frame[name]) for name in times})
        return with_types(table, self.factor_columns, self.implied - computed | spelt)

    def learn(self, table: Table, weights: Floats | None) -> tuple[Recipe, list[Product]]:
        """Return the recipe, and a part for each response. The rows are complete, of weight > 0."""
        formula = self.formula
        dtypes = dict(table.frame.dtypes.items()) if self.predictors or formula.offsets else {}
        dated = {name for name, dtype in dtypes.items() if dtype.kind == "M"}
        if swept := sorted(dated & self.implied & {x.name for x in self.predictors}):
            raise InputError(
                f"Column {swept[0]!r} holds dates or times, which `.` does not take. Name it in "
                f"the formula for a slope per day, or leave {exclusion('it')}."
            )
        numeric = {name for name, dtype in dtypes.items() if is_numeric(dtype)}
        learned = {
            x: variables.predictor(x, table, weights, x in self.factors, self._baseline(x))
            for x in [*self.predictors, *formula.offsets]
            if x.name != x.source or x.name not in numeric or x in self.factors
        }
        responses = [
            variables.response(x, table, weights, x in self.factors, self._baseline(x))
            for x in formula.responses
        ]
        if any(table.frame[name].dtype.kind == "M" for name in self._survival_columns):
            raise InputError(
                "The times in Surv() are numbers, counted from each subject's own start, and not "
                "dates. Write them as in Surv((end - entry).dt.days, event)."
            )
        self._check_baselines([x for x in learned.values() if x.levels is not None], responses)
        if wrong := [x.name for x in formula.offsets if learned[x].suffixes is not None]:
            raise InputError(f"{wrong[0]} must give one number for each row.")
        labels, first = tuple(response.levels for response in responses), formula.responses[0]
        each = {"": formula} | self.others
        parts = {name: parts_of(x.interactions, learned, x.intercept) for name, x in each.items()}
        recipe = Recipe(
            tuple(chain.from_iterable(parts.values())),
            responses=tuple(response.name for response in responses),
            observed=tuple(responses),
            labels=labels if any(labels) else None,
            intercept=formula.intercept,
            formula=formula.text,
            offset=self.options.recalled("offset"),
            exposure=self.options.recalled("exposure"),
            offset_terms=tuple(Product(x.name, (learned[x],)) for x in formula.offsets),
            weights=self.options.recalled("weights"),
            dates={x: zone_of(table.frame[x]) for x in columns_in(learned) if x in dated},
            groupings=tuple(
                replace(grouping, name=prefixed(name, grouping.name), predictor=name)
                for name, x in each.items()
                for grouping in _groupings(x, learned, table)
            ),
            joined_by=first.wrapper if first.wrapper != "C" else "",
            ordered=variables.is_ordered(first, table) and self._baseline(first) is None,
            trials=self.options.recalled("trials"),
            robust=self.options.robust,
            cluster=self.options.recalled("cluster"),
            reference=labels[0][0] if labels[0] and self._baseline(first) is not None else None,
            named=tuple(prefixed(name, group) for name, x in each.items() for group in x.named),
            predictors=tuple(
                Predictor(k, str(x.text), len(parts[k]), k in self.options.like_mean)
                for k, x in self.others.items()
            ),
        )
        return recipe, [Product(response.name, (response,)) for response in responses]

    def check_levels(self, recipe: Recipe, n: float) -> None:
        """Refuse identifiers that `.` swept in, and point out factors that explain nothing."""
        factors = recipe.factors
        # The more levels there are, the more rows each must have: 2 for 200, and 10 for 1,000.
        most = max(min(n / 2, 10 * n**0.5), 2)
        for name in self.implied.intersection(factors) - set(self.options.factors):
            if len(levels := factors[name].levels or ()) > most:
                insist = f", or insist with {option('factors=', '--factor')}"
                raise InputError(
                    f"Column {name!r} has {len(levels):,} different values in {n:,.0f} rows "
                    f"({listing(levels, most=3)}), so it looks like names, ids or dates. "
                    f"Leave {exclusion('it')}, or give each value a random intercept with "
                    f"(1 | {syntax.quoted(name)}){insist if offers('--factor') else ''}."
                )
        if single := [name for name, factor in factors.items() if not factor.suffixes]:
            warn(f"A factor with one level gives no term: {listing(single)}.")
        for name, factor in factors.items():
            if alike := near_duplicates(factor.levels or ()):
                warn(
                    f"Levels of {name!r} differ only in punctuation or width, or only in case or "
                    f"spacing: {listing(alike)}."
                )

    @property
    def _survival_columns(self) -> list[str]:
        sources = (x.source for x in self.formula.responses if x.wrapper == "Surv")
        return [source for source in sources if isinstance(source, str)]

    def _baseline(self, mention: Mention) -> object:
        reference = self.options.reference
        return reference.get(mention.name, reference.get(mention.source))

    def _check_baselines(self, factors: list[Variable], responses: list[Variable]) -> None:
        known = {key for x in [*factors, *responses] for key in (x.name, x.source)}
        if unknown := [name for name in self.options.reference if name not in known]:
            raise InputError(
                f"A baseline was given for {listing(unknown)}, which is not a factor of the model "
                f"(those are: {listing(factor.name for factor in factors) or 'none'}), nor a "
                "response as the model names it. To make a numeric column a factor, name it in "
                f"{option('factors=', '--factor')}."
            )


def _groupings(
    formula: Formula, learned: Mapping[Mention, Variable], table: Table
) -> Iterator[Grouping]:
    """Yield one for each grouping factor, however many of the formula's terms name it."""
    if len(series := [term for term in formula.random if term.time]) > 1:
        raise InputError("A formula takes one ar1(). For a second trend, use s(t).")
    for *labels, time in (term.labels for term in series):
        factors = [learned[x].with_every_level() for x in labels]
        variable = learned.get(time, Variable(time.name, time.source))
        yield Grouping.of_series(factors, variable, table)
    by_factor: dict[frozenset[Mention], list[RandomTerm]] = {}
    for term in (term for term in formula.random if not term.time):
        by_factor.setdefault(frozenset(term.factors), []).append(term)
    if wide := [x.name for key in by_factor for x in key if learned[x].levels is None]:
        raise InputError(f"{wide[0]} gives several columns, so it cannot be a grouping factor.")
    for terms in by_factor.values():
        factors = [learned[x].with_every_level() for x in terms[0].factors]
        each = [
            (x.intercept, parts_of(x.slopes, learned, x.intercept), x.correlated) for x in terms
        ]
        yield Grouping.of(factors, each, table)


def _offsets_as_options(formula: Formula, options: Options) -> tuple[Formula, Options]:
    """Turn offset(z) into offset="z" and offset(log(e)) into exposure="e"."""
    if formula.offsets and (given := {"offset", "exposure"}.intersection(options.vectors)):
        role = min(given)
        raise InputError(
            f"The formula has {formula.offsets[0].name}, so {option(f'{role}=', f'--{role}')} "
            "might count it twice. Put every offset in the formula, or none."
        )
    vectors, others = dict(options.vectors), []
    for mention in formula.offsets:
        role, column = "offset", mention.source
        if not isinstance(source := mention.source, str):
            match syntax.parse(source.text):
                case ast.Call(log, [inner], []) if ast.unparse(log) in ("log", "np.log"):
                    role, column = "exposure", syntax.column(inner, source.columns) or source
        if isinstance(column, str) and role not in vectors:
            vectors[role] = column
        else:
            others.append(mention)
    return replace(formula, offsets=tuple(others)), replace(options, vectors=vectors)
