"""The scale that a formula puts a response on, which decides what a ratio of responses means."""

import ast
import math

from bayesreg.formula import syntax
from bayesreg.formula.allowed import called
from bayesreg.formula.recipe import Recipe

_BASES = {"log": math.e, "log2": 2, "log10": 10}


def log_of_base(recipe: Recipe, response: str) -> float | None:
    """Return it for a quantity's logarithm, 0 for a quantity, and None for any other transform.

    A quantity is a column, or arithmetic that keeps its zero, as in `cost / days` or `y / 1000`.
    """
    if "(" not in response or recipe.formula is None or f"`{response}`" in recipe.formula:
        return 0.0
    match node := _unwrapped(syntax.parse(response)):
        case ast.Call(_, [x, *rest], keywords) if called(node) in _BASES and _is_quantity(x):
            match [*rest, *(keyword.value for keyword in keywords)]:
                case []:
                    return math.log(_BASES[called(node)])
                case [ast.Constant(int(base) | float(base))]:
                    return math.log(base)
    return 0.0 if _is_quantity(node) else None


def _unwrapped(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(ast.Name("I"), [inner], []):
            return _unwrapped(inner)
    return node


def _is_quantity(node: ast.expr) -> bool:
    match _unwrapped(node):
        case ast.Name() | ast.Attribute() | ast.Call(ast.Name("Q")):
            return True
        case (
            ast.UnaryOp(ast.USub(), x)
            | ast.BinOp(x, ast.Mult() | ast.Div(), ast.Constant())
            | ast.BinOp(ast.Constant(), ast.Mult(), x)
        ):
            return _is_quantity(x)
        case ast.BinOp(a, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), b):
            return ast.dump(a) != ast.dump(b) and _is_quantity(a) and _is_quantity(b)
    return False
