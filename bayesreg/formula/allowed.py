"""The operations that a saved formula may hold, and the Python that is known to work row by row."""

import ast
import operator
from collections.abc import Callable, Container
from functools import partial
from typing import Any

import numpy as np

from bayesreg.formula import syntax
from bayesreg.formula.transforms import LEARNERS

# The number is how many arguments each takes: NumPy's next is an output.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{
        name: (getattr(np, name), getattr(np, name).nin)
        for name in (
            *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square"),
            *("abs", "sign", "floor", "ceil", "sin", "cos", "tan", "arctan", "tanh", "arcsinh"),
            *("power", "minimum", "maximum"),
        )
    },
    "exp10": (partial(np.power, 10.0), 1),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "I": (lambda x: x, 1),
}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power,
    ast.USub: np.negative, ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or, ast.Invert: np.logical_not,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
# Each with the name that pandas will keep for it.
DATE_FIELDS = {
    name: name for name in ("year", "quarter", "month", "day", "hour", "day_of_week", "day_of_year")
} | {"weekday": "day_of_week", "dayofweek": "day_of_week", "dayofyear": "day_of_year"}

# Functions and methods that work row by row, as NumPy's ufuncs and `.str` and `.dt` also do. In the
# second set only the first argument may vary, since the others are tables to look it up in.
_ROW_WISE = {
    *("round", "around", "astype", "to_numpy", "values", "float64", "int64", "sinc", "nan_to_num"),
    *("between", "mask", "fillna", "isna", "notna", "select", "column_stack", "stack", "pow"),
    *("add", "sub", "mul", "div", "mod", "eq", "ne", "lt", "le", "gt", "ge", *FUNCTIONS),
}
_LOOKUPS = {"isin", "map", "replace", "digitize", "interp"}


def saved_operands(node: ast.expr) -> list[ast.expr] | None:
    """Return the operands of an operation that may be saved, and None for any other."""
    match node:
        case ast.Constant(int() | float() | str()) | ast.Attribute(ast.Name("np"), "pi" | "e"):
            return []
        case ast.Attribute(ast.Attribute(dates, "dt"), field) if field in DATE_FIELDS:
            return [dates]
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return [left, right]
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return [operand]
        case ast.Compare(left, ops, rest) if all(type(op) in OPERATORS for op in ops):
            return [left, *rest]
        case ast.Call(_, args, []) if FUNCTIONS.get(called(node), (None, -1))[1] == len(args):
            return args
        case ast.Call(ast.Name("s"), [_, z] as both, keywords) if not _is_literal(z):
            return both if all(_is_literal(keyword.value) for keyword in keywords) else None
        case ast.Call(ast.Name(name), [operand, *rest], keywords) if name in LEARNERS:
            settings = [*rest, *(keyword.value for keyword in keywords)]
            return [operand] if all(map(_is_literal, settings)) else None
    return None


def row_wise_operands(ordered: Container[str], node: ast.expr) -> list[ast.expr] | None:
    """Return the operands of an operation in which no row sees another, and None for any other.

    The `ordered` columns have the categories of the fit, whatever the rows.
    """
    match node:
        case ast.Constant() | ast.Attribute(ast.Name("np")):
            return []
        case ast.List(items) | ast.Tuple(items) | ast.Dict(_, items):
            return items
        case ast.Attribute(ast.Attribute(x, "str" | "dt"), name):
            return None if name in ("cat", "get_dummies", "freq") else [x]
        case ast.Attribute(ast.Attribute(x, "cat"), "codes") if syntax.column(x, ()) in ordered:
            return []
        case ast.Attribute(x, name) if name in _ROW_WISE | _LOOKUPS:
            return [x]
        case ast.Subscript(ast.Attribute(ast.Name("np"), "c_") as x, part) | ast.Subscript(
            ast.Attribute(x, "str"), part
        ):
            return [x, part] if isinstance(part, ast.Tuple) else [x]
        case ast.Subscript(x, ast.Tuple([ast.Slice(None, None, None), part])):
            return None if any(syntax.columns(part, ())) else [x]
        case ast.Call(ast.Attribute(x, "apply"), [ast.Attribute(ast.Name("np"), name)], []):
            return [x] if _is_ufunc(name) else None
        case ast.Call(ast.Name("s"), [_, _] as both):
            return both
        case ast.Call(ast.Name(name), [x, *_]) if name in LEARNERS:
            return [x]  # what the other arguments gave in the fit is remembered
        case ast.Call():
            return _row_wise_arguments(node)
    return saved_operands(node)


def learns_from_rows(node: ast.AST) -> bool:
    """Return whether this is a call, such as `scale(x)`, whose values depend on the fitted rows."""
    if not (isinstance(node, ast.Call) and called(node) in LEARNERS):
        return False
    given = {key.arg: ast.unparse(key.value) for key in node.keywords}
    named = {name for name, value in given.items() if value != "None"}
    placed = {"knots", "lower_bound", "upper_bound"} <= named and "constraints" not in named
    return not placed and given.get("raw") != "True"


def called(node: ast.Call) -> str:
    return ast.unparse(node.func).removeprefix("np.")


def _row_wise_arguments(node: ast.Call) -> list[ast.expr] | None:
    *receiver, name = called(node).rsplit(".", 1)
    arguments = [*[node.func] * len(receiver), *node.args, *(key.value for key in node.keywords)]
    varies = name in _LOOKUPS and any(any(syntax.columns(table, ())) for table in arguments[1:])
    if varies or any(key.arg == "method" for key in node.keywords):  # as in method="ffill"
        return None
    return arguments if receiver or name in _ROW_WISE | _LOOKUPS or _is_ufunc(name) else None


def _is_ufunc(name: str) -> bool:
    function = vars(np).get(name)
    return isinstance(function, np.ufunc) and function.signature is None


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return all(map(_is_literal, items))
        case ast.UnaryOp(ast.USub(), operand):
            return isinstance(operand, ast.Constant)
    return isinstance(node, ast.Constant)
