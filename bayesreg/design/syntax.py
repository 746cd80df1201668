"""The expressions in a formula, such as log(`body mass` + 1), and which can be saved."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesreg.design import splines, transforms
from bayesreg.errors import InputError

# Each works row by row. The number is how many arguments it takes: NumPy's next is an output.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{
        name: (getattr(np, name), 1)
        for name in (
            *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square"),
            *("abs", "sign", "floor", "ceil", "sin", "cos", "tan", "arctan", "tanh", "arcsinh"),
        )
    },
    "exp10": (partial(np.power, 10.0), 1),
    "power": (np.power, 2),
    "minimum": (np.minimum, 2),
    "maximum": (np.maximum, 2),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
}
LEARNERS: dict[str, Callable[..., transforms.Transform]] = {
    "center": transforms.learn_center,
    "scale": transforms.learn_scale,
    "standardize": transforms.learn_standardize,
    "poly": transforms.learn_poly,
    "bs": splines.learn_bs,
    "cr": splines.learn_cubic,
    "cs": splines.learn_cubic,
    "cc": partial(splines.learn_cubic, cyclic=True),
}
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

_STRING_OR_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")
_ALIAS = re.compile(r"_quoted_(\d+)_")


@dataclass(frozen=True)
class Syntax:
    """A parsed expression. Back-quoted names stand in the tree as `_quoted_0_`, and so on."""

    tree: ast.expr
    quoted: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Syntax":
        quoted: list[str] = []

        def alias(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            quoted.append(match[1])
            return f" _quoted_{len(quoted) - 1}_ "

        try:
            tree = ast.parse(_STRING_OR_QUOTED.sub(alias, text).strip(), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"{text!r} is not a valid expression.") from None
        return cls(tree.body, tuple(quoted))

    def text(self, node: ast.expr) -> str:
        return _ALIAS.sub(lambda match: f"`{self._unquote(match[0])}`", ast.unparse(node))

    def column(self, node: ast.AST, known: Collection[str]) -> str | None:
        """The column that a node looks up: x, `a b`, Q("a b"), or Sepal.Length if it is known."""
        match node:
            case ast.Name(name):
                return self._unquote(name)
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return name
            case ast.Attribute() if ast.unparse(node) in known:
                return ast.unparse(node)
        return None

    def columns(self, node: ast.AST, known: Collection[str]) -> Iterator[str]:
        """Every column under a node. A name that is called is always a function."""
        if (name := self.column(node, known)) is not None:
            yield name
        elif not (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "np"):
            called = node.func if isinstance(node, ast.Call) else None
            for child in ast.iter_child_nodes(node):
                if not (child is called and isinstance(child, ast.Name)):
                    yield from self.columns(child, known)

    def beyond_list(self, node: ast.expr, known: Collection[str]) -> ast.expr | None:
        """The first part of the expression that is not on the documented list, if any is."""
        if self.column(node, known) is not None:
            return None
        if (children := operands(node)) is None:
            return node
        return next(filter(None, (self.beyond_list(child, known) for child in children)), None)

    def learns_from_rows(self) -> bool:
        """Whether a call such as `scale(x)` makes a row's value depend on the fitted rows."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Call) and called(node) in LEARNERS:
                given = {key.arg: ast.unparse(key.value) for key in node.keywords}
                named = {name for name, value in given.items() if value != "None"}
                placed = {"knots", "lower_bound", "upper_bound"} <= named
                if given.get("raw") != "True" and (not placed or "constraints" in named):
                    return True
        return False

    def _unquote(self, name: str) -> str:
        match = _ALIAS.fullmatch(name)
        return self.quoted[int(match[1])] if match and int(match[1]) < len(self.quoted) else name


def operands(node: ast.expr) -> list[ast.expr] | None:
    """What an operation on the documented list is applied to. None for any other operation."""
    match node:
        case ast.Constant(int() | float() | str()):
            return []
        case ast.Attribute() if ast.unparse(node) in CONSTANTS:
            return []
        case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
            return [left, right]
        case ast.UnaryOp(op, operand) if type(op) in ARITHMETIC:
            return [operand]
        case ast.Compare(left, ops, rest) if all(type(op) in COMPARISONS for op in ops):
            return [left, *rest]
        case ast.Call(ast.Name("I"), [operand], []):
            return [operand]
        case ast.Call(_, args, []) if FUNCTIONS.get(called(node), (None, -1))[1] == len(args):
            return args
        case ast.Call(ast.Name(name), [operand, *rest], keywords) if name in LEARNERS:
            settings = [*rest, *(keyword.value for keyword in keywords)]
            return [operand] if all(map(_is_literal, settings)) else None
    return None


def called(node: ast.Call) -> str:
    return ast.unparse(node.func).removeprefix("np.")


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return all(map(_is_literal, items))
        case ast.UnaryOp(ast.USub(), operand):
            return isinstance(operand, ast.Constant)
    return isinstance(node, ast.Constant)
