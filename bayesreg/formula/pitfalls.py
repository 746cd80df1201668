"""Formulas that suit one prior and not another.

The arrays have shape (terms,). Without an intercept the means are 0, and no fault arises.
"""

import ast
from collections.abc import Iterator
from itertools import chain

import numpy as np

from bayesreg.arrays import Bools, Floats
from bayesreg.errors import InputError, listing, warn
from bayesreg.formula import syntax
from bayesreg.formula.parts import Columns, Product, spans
from bayesreg.formula.recipe import Recipe

# With the mean of x this many sds from 0, x z has a correlation near 0.9 with z itself.
FAR_FROM_CENTRED = 2.0


def check_products(recipe: Recipe, mean: Floats, sd: Floats, penalised: Bools) -> None:
    """Warn of a penalised product or power of uncentred numbers."""
    products = {
        variable: part.group
        for part, span in spans(recipe.parts)
        if isinstance(part, Product) and penalised[span].any()
        for variable in _multiplied(part)
    }
    crossed = {_spelling(*variable): group for variable, group in products.items()}
    far = {
        name: centre
        for name, centre, variance in (_moments(recipe, mean, sd) if crossed else ())
        if name in crossed and centre**2 > FAR_FROM_CENTRED**2 * variance
        if variance and not np.isclose(variance, centre * (1 - centre), 1e-6, 0)  # an indicator
    }
    if name := next(iter(far), None):
        warn(
            f"The term {crossed[name]!r} is penalised, and {listing(far)} "
            f"{'is' if len(far) == 1 else 'are'} far from centred. The prior then shrinks the "
            f"effects at {name} = 0, far from the data, so the fit depends on that origin. Write "
            f"center({name}) in place of {name}, or subtract a typical value: {far[name]:.3g}."
        )


def _multiplied(product: Product) -> Iterator[tuple[str, object]]:
    """Yield the name and source of each variable that is multiplied by another, or by itself."""
    for x in product.variables:
        if len(product.variables) > 1:
            yield x.name, x.source
        if not isinstance(x.source, str):
            for node in chain.from_iterable(map(_factors, ast.walk(syntax.parse(x.source.text)))):
                if name := syntax.column(node, x.source.columns):
                    yield name, name


def _factors(node: ast.AST) -> list[ast.expr]:
    """Return the operands of a power, or of a product of two things that are not constants."""
    match node:
        case ast.BinOp(ast.Constant(), ast.Mult(), _) | ast.BinOp(_, ast.Mult(), ast.Constant()):
            return []
        case ast.BinOp(left, ast.Mult(), right):
            return [left, right]
        case ast.BinOp(base, ast.Pow(), _):
            return [base]
        case ast.Call(ast.Attribute(_, "power" | "square"), [base, *_]):
            return [base]
        case ast.Call(ast.Name("poly"), [base, *_], keywords):
            raw = any(key.arg == "raw" and getattr(key.value, "value", 0) for key in keywords)
            return [base] if raw else []
    return []


def _moments(recipe: Recipe, mean: Floats, sd: Floats) -> Iterator[tuple[str, float, float]]:
    """Yield the mean and variance of each number with a term, or with one per level as in g / x."""
    for part, span in spans(recipe.parts):
        if isinstance(part, Columns):
            yield from zip(map(syntax.quoted, part.terms), mean[span], sd[span] ** 2, strict=True)
            continue
        others = [x for x in part.variables if x.levels is None or x.suffixes != x.levels]
        if len(others) == 1 and others[0].suffixes is None:
            centre = mean[span].sum()
            variance = np.sum(sd[span] ** 2) + (np.sum(mean[span] ** 2) - centre**2)
            yield _spelling(others[0].name, others[0].source), centre, variance


def _spelling(name: str, source: object) -> str:
    return syntax.quoted(name) if name == source else name


def check_splines(recipe: Recipe, mean: Floats, penalised: Bools) -> None:
    """Refuse a spline that needs a penalty and has none."""
    for part, span in spans(recipe.parts):
        if not isinstance(part, Product) or part.width == 1 or penalised[span].any():
            continue
        learned = getattr(part.variables[0].source, "learned", ())
        if learned and "knots" in learned[-1] and abs(mean[span].sum() - 1) < 1e-12:
            raise InputError(
                f"The columns of {part.group} add up to 1, so without a penalty they cannot be "
                "told from the intercept. Use ns(x, df), which leaves the constant out, or for a "
                "cyclic spline constraints='center'."
            )
