"""A coefficient as a sentence, for a reader who has never seen the name of its term."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesreg.errors import listing, quoted
from bayesreg.formula import Recipe, Smooth
from bayesreg.formula.expressions import columns_of
from bayesreg.formula.parts import Product, spans
from bayesreg.formula.variables import Variable
from bayesreg.results import display
from bayesreg.results.info import ModelInfo


def of_term(info: ModelInfo, term: str, row: Any, k: int, against: str | None) -> str:
    """`row` has the coefficient's `mean`, `median`, `lower` and `upper`, in column k of eta."""
    recipe, at = info.recipe, info.recipe.terms.index(term)
    made_of = _made_of(recipe, at)
    changes = [_change(recipe, x, j) for x, j in made_of if x.levels is None or x.baseline]
    if not changes or None in changes or any(x.contrasts for x, _ in made_of):
        numbers = map(display.number, row[["mean", "lower", "upper"]])
        return (
            "{}, which has no meaning apart from the other terms of {}, is {} ({} to {}).".format(
                f"The coefficient of {term}", recipe.groups[at], *numbers
            )
        )
    subject, is_ratio = _subject(info, at, k, against)
    more = " a further" if len(changes) > 1 else ""
    if is_ratio:
        size = "{} {} ({} to {}) times".format(
            more, *display.ratios(row[["median", "lower", "upper"]])
        )
    else:
        numbers = map(display.number, row[["mean", "lower", "upper"]])
        size = "{} change of {} ({} to {}) in".format(more or " a", *numbers)
    cause = ", together with ".join(map(str, changes)) + ("," if more else "")
    where = [
        f"{_name(x)} is {quoted(_level(x, j))}" for x, j in made_of if x.levels and not x.baseline
    ]
    where = list(dict.fromkeys([*where, *_held(recipe, at, [x for x, _ in made_of])]))
    ending = f", where {_joined(where)}" if where else ""
    return f"{cause[0].upper()}{cause[1:]} goes with{size} {subject}{ending}."


def of_smooth(info: ModelInfo, smooth: Smooth, curve: Any, k: int, against: str | None) -> str:
    """`curve` is the posterior mean along the smooth's variable."""
    subject, is_ratio = _subject(info, smooth.positions[0], k, against)
    low, high = (display.number(float(x)) for x in (curve.idxmin(), curve.idxmax()))
    rise = f"a factor of {np.exp(np.ptp(curve)):.3g}" if is_ratio else f"{np.ptp(curve):.3g}"
    own = "" if smooth.name == f"s({smooth.variable})" else f", in {smooth.name}"
    return (
        f"Along {quoted(smooth.variable)}{own}, the curve of {subject} is lowest at {low} and "
        f"highest at {high}, by about {rise}."
    )


def _subject(info: ModelInfo, term: int, k: int, against: str | None) -> tuple[str, bool]:
    """Return what the term moves, and whether it multiplies that."""
    if predictor := info.recipe.predictor_names[info.recipe.predictor_of[term]]:
        return f"the {predictor} of {listing(info.outcomes)}", True
    other = "" if against is None else f" rather than {quoted(against)}"
    return info.family.moved(info.recipe, k) + other, info.family.ratio is not None


def _made_of(recipe: Recipe, term: int) -> list[tuple[Variable, int]]:
    """Return the term's variables, each with the position of its own column."""
    part, span = next((part, span) for part, span in spans(recipe.parts) if term < span.stop)
    if not isinstance(part, Product):
        return [(Variable(name := part.terms[term - span.start], name), 0)]
    at = np.unravel_index(term - span.start, [x.width for x in part.variables], "F")
    return list(zip(part.variables, map(int, at), strict=True))


def _change(recipe: Recipe, variable: Variable, column: int) -> str | None:
    name = _name(variable)
    if variable.levels is not None:
        own, baseline = quoted(_level(variable, column)), quoted(str(variable.baseline))
        return f"having {name} at {own} in place of {baseline}"
    if variable.suffixes is not None:
        return None
    if variable.source in (recipe.binary or ()):
        return f"having {name} at 1 in place of 0"
    return f"one {'day' if variable.source in recipe.dates else 'unit'} more of {name}"


def _held(recipe: Recipe, term: int, own: list[Variable]) -> Iterator[str]:
    """Yield what the reading takes for granted: of its interactions, and of its columns' terms."""
    names, columns = {x.name for x in own}, {name for x in own for name in columns_of(x.source)}
    for part, span in spans(recipe.parts):
        if isinstance(part, Product) and recipe.predictor_of[term] in recipe.predictor_of[span]:
            is_above = names < {x.name for x in part.variables}
            for x in (x for x in part.variables if x.name not in names):
                if is_above and x.baseline:
                    yield f"{_name(x)} is {quoted(x.baseline)}"
                elif is_above and x.levels is None:
                    yield f"{_name(x)} is 0"
                elif columns.intersection(columns_of(x.source)):
                    yield f"{x.name} is left aside"


def _name(variable: Variable) -> str:
    return quoted(variable.source) if isinstance(variable.source, str) else variable.name


def _level(factor: Variable, column: int) -> str:
    return [level for level in factor.levels or () if level != factor.baseline][column]


def _joined(clauses: list[str]) -> str:
    shown = (
        clauses if len(clauses) <= 4 else [*clauses[:3], f"likewise for {len(clauses) - 3} more"]
    )
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
