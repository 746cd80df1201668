"""A coefficient as a sentence, for a reader who has never seen the name of its term."""

from typing import Any

import numpy as np

from bayesreg.errors import quoted
from bayesreg.formula import Recipe, Smooth
from bayesreg.formula.expressions import columns_of
from bayesreg.formula.parts import Product, spans
from bayesreg.formula.variables import Variable
from bayesreg.results import display
from bayesreg.results.info import ModelInfo

# A term's variables, each with the position of its own column.
MadeOf = list[tuple[Variable, int]]


def of_term(info: ModelInfo, term: str, row: Any, k: int, against: str | None) -> str:
    """`row` has the coefficient's `mean`, `median`, `lower` and `upper`, in column k of eta."""
    recipe, at = info.recipe, info.recipe.terms.index(term)
    made_of, (subject, is_ratio) = _made_of(recipe, at), _subject(info, at, k, against)
    (changes, cells), (held, entwined) = _changes(recipe, made_of), _beside(recipe, at, made_of)
    plain = "{} ({} to {})".format(*map(display.number, row[["mean", "lower", "upper"]]))
    if changes is None or entwined:
        others = _joined(entwined) if entwined else f"the other terms of {recipe.groups[at]}"
        return f"The coefficient of {term}, which has no meaning apart from {others}, is {plain}."
    if not changes:
        where = f"{_joined(cells)} and other terms are 0"
        return f"The {info.family.predictor} is {plain} where {where}."
    more = " a further" if len(changes) > 1 else ""
    size = f"{more or ' a'} change of {plain} in"
    if is_ratio:
        median, lower, upper = display.ratios(row[["median", "lower", "upper"]])
        size = f"{more} {median} ({lower} to {upper}) times"
    cause = ", together with ".join(changes) + ("," if more else "")
    ending = f", where {_joined(cells + held)}" if cells + held else ""
    return f"{cause[0].upper()}{cause[1:]} goes with{size} {subject}{ending}."


def of_smooth(info: ModelInfo, smooth: Smooth, curve: Any, k: int, against: str | None) -> str:
    """`curve` is the posterior mean along the smooth's variable."""
    recipe, at = info.recipe, smooth.positions[0]
    made_of, (subject, is_ratio) = _made_of(recipe, at), _subject(info, at, k, against)
    (changes, cells), (held, _) = _changes(recipe, made_of[1:]), _beside(recipe, at, made_of)
    if changes is None:
        subject = f"{smooth.name} in {subject}"
    elif changes:
        subject = f"what {' with '.join(changes)} does to {subject}"
    where = f", where {_joined(cells + held)}," if cells + held else ""
    ends = np.atleast_1d(curve.idxmin()), np.atleast_1d(curve.idxmax())
    low, high = (", ".join(display.number(float(x)) for x in end) for end in ends)
    gap = f"a factor of {np.exp(np.ptp(curve)):.3g}" if is_ratio else f"{np.ptp(curve):.3g}"
    return (
        f"The curve of {subject}{where} is lowest where {quoted(smooth.variable)} is {low}, and "
        f"highest where it is {high}. They differ by about {gap}."
    )


def _subject(info: ModelInfo, term: int, k: int, against: str | None) -> tuple[str, bool]:
    """Return what the term moves, and whether it multiplies that."""
    if predictor := info.recipe.predictor_names[info.recipe.predictor_of[term]]:
        return info.family.moved(info.recipe, k, predictor), True
    other = "" if against is None else f" rather than {quoted(against)}"
    return info.family.moved(info.recipe, k) + other, info.family.ratio is not None


def _made_of(recipe: Recipe, term: int) -> MadeOf:
    part, span = next((part, span) for part, span in spans(recipe.parts) if term < span.stop)
    if not isinstance(part, Product):
        return [(Variable(name := part.terms[term - span.start], name), 0)]
    at = np.unravel_index(term - span.start, [x.width for x in part.variables], "F")
    return list(zip(part.variables, map(int, at), strict=True))


def _changes(recipe: Recipe, made_of: MadeOf) -> tuple[list[str] | None, list[str]]:
    """Return the step in each variable, unless one has no plain step, and any cell of the term."""
    changes, cells = [], []
    for x, column in made_of:
        if x.contrasts or (x.levels is None and x.suffixes is not None):
            return None, []
        if x.levels is None and x.source in (recipe.binary or ()):
            changes.append(f"having {_name(x)} at 1 in place of 0")
        elif x.levels is None:
            step = "day" if x.source in recipe.dates else "unit"
            changes.append(f"one {step} more of {_name(x)}")
        elif x.baseline is None:
            cells.append(f"{_name(x)} is {quoted(_level(x, column))}")
        else:
            own, baseline = quoted(_level(x, column)), quoted(x.baseline)
            changes.append(f"having {_name(x)} at {own} in place of {baseline}")
    return changes, cells


def _beside(recipe: Recipe, term: int, made_of: MadeOf) -> tuple[list[str], list[str]]:
    """Return where the term's interactions vanish, and the other variables of its columns."""
    names = {x.name for x, _ in made_of}
    columns = {name for x, _ in made_of for name in columns_of(x.source)}
    held, entwined = list[str](), list[str]()
    for part, span in spans(recipe.parts):
        if recipe.predictor_of[term] not in recipe.predictor_of[span][:1]:
            continue
        if not isinstance(part, Product):
            entwined += map(quoted, sorted(columns.intersection(part.terms) - names))
            continue
        is_above = names < {x.name for x in part.variables}
        for x in (x for x in part.variables if x.name not in names):
            if columns.intersection(columns_of(x.source)):
                entwined.append(x.name)
            elif is_above and x.baseline is not None:
                held.append(f"{_name(x)} is {quoted(x.baseline)}")
            elif is_above and (x.contrasts or x.is_smooth):
                held.append(f"{_name(x)} is averaged over")
            elif is_above and x.levels is None:
                held.append(f"{_name(x)} is 0")
    return list(dict.fromkeys(held)), list(dict.fromkeys(entwined))


def _name(variable: Variable) -> str:
    return quoted(variable.source) if isinstance(variable.source, str) else variable.name


def _level(factor: Variable, column: int) -> str:
    return [level for level in factor.levels or () if level != factor.baseline][column]


def _joined(clauses: list[str]) -> str:
    shown = clauses if len(clauses) <= 4 else [*clauses[:3], f"{len(clauses) - 3} more such"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
