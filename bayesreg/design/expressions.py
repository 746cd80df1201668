"""Computing a formula's expressions on a frame.

Operations on the documented list are interpreted here, node by node. Anything else is handed to
Python, and only for an expression that the user typed in this process: never for a loaded one.
"""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.design import syntax
from bayesreg.design.syntax import Syntax
from bayesreg.design.transforms import Transform
from bayesreg.errors import InputError
from bayesreg.tables.columns import floats, is_numeric, label


@dataclass(frozen=True)
class Expression:
    """`learned` has what each call such as `scale` or `bs` learned, inner calls first.

    Its `text_columns` hold labels, and its other `columns` numbers.
    `row_by_row` is false if a row's value depends on the other rows, as in `x - x.mean()`.
    """

    text: str
    columns: tuple[str, ...]
    text_columns: tuple[str, ...] = ()
    learned: tuple[Transform, ...] = ()
    trusted: bool = False
    row_by_row: bool = True

    @classmethod
    def typed_by_user(cls, text: str, known: Collection[str]) -> "Expression":
        parsed = Syntax.parse(text)
        return cls(text, tuple(dict.fromkeys(parsed.columns(parsed.tree, known))), trusted=True)

    def beyond_list(self) -> str | None:
        """The part that keeps this expression from being saved, if there is one."""
        parsed = Syntax.parse(self.text)
        node = parsed.beyond_list(parsed.tree, self.columns)
        return None if node is None else parsed.text(node)

    def learn(self, frame: pd.DataFrame, weights: Floats | None) -> "Expression":
        text = tuple(name for name in self.columns if not is_numeric(frame[name].dtype))
        typed = replace(self, text_columns=text)
        run = _Run(typed, frame, np.ones(len(frame)) if weights is None else weights)
        values = run.result()
        learned = replace(typed, learned=tuple(run.learned))
        if self.beyond_list() is None or learned._same_in_pieces(frame, values):
            return learned
        return replace(learned, row_by_row=False)

    def evaluate(self, frame: pd.DataFrame) -> Any:
        """A value, or a row of values, for each row."""
        return _Run(self, frame).result()

    def _same_in_pieces(self, frame: pd.DataFrame, values: Any) -> bool:
        half = len(frame) // 2
        try:
            return all(
                pd.DataFrame(np.asarray(self.evaluate(frame.iloc[rows])), dtype=object).equals(
                    pd.DataFrame(np.asarray(values)[rows], dtype=object)
                )
                for rows in (slice(half), slice(half, None), slice(1), slice(-1, None))
            )
        except InputError:
            return False


@dataclass
class _Run:
    """One evaluation. Given `weights` it learns its transforms; without, it repeats them."""

    expression: Expression
    frame: pd.DataFrame
    weights: Floats | None = None
    learned: list[Transform] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.parsed = Syntax.parse(self.expression.text)
        self.remaining: Iterator[Transform] = iter(self.expression.learned)

    def result(self) -> Any:
        text = self.expression.text
        try:
            with np.errstate(all="ignore"):
                values = self.value(self.parsed.tree)
        except Exception as error:  # The user's own Python can raise anything.
            raise InputError(f"{text} cannot be computed: {str(error).rstrip('.')}.") from error
        if np.ndim(values) not in (1, 2) or len(values) != len(self.frame):
            raise InputError(f"{text} does not give a value for each row.")
        return values

    def value(self, node: ast.expr) -> Any:
        if (name := self.parsed.column(node, self.expression.columns)) is not None:
            return self.column(name)
        if (operands := syntax.operands(node)) is None:
            return self.python(node)
        values = [self.value(operand) for operand in operands]
        match node:
            case ast.Constant(constant):
                return constant
            case ast.BinOp() | ast.UnaryOp():
                return syntax.ARITHMETIC[type(node.op)](*map(_real, values))
            case ast.Compare(ops=ops):
                steps = zip(ops, pairwise(values), strict=True)
                return reduce(np.logical_and, (_compare(op, *pair) for op, pair in steps))
            case ast.Call():
                return self.call(node, values)
        return syntax.CONSTANTS[ast.unparse(node)]

    def column(self, name: str) -> Any:
        column = self.frame[name]
        if name not in self.expression.text_columns:
            return floats(column)
        return np.array([label(value) for value in column], dtype=object)

    def call(self, node: ast.Call, values: list[Any]) -> Any:
        name = syntax.called(node)
        if name == "I":
            return values[0]
        if name == "where":
            return np.where(_real(values[0]), *values[1:])
        if name in syntax.FUNCTIONS:
            return syntax.FUNCTIONS[name][0](*map(_real, values))
        settings = {str(key.arg): ast.literal_eval(key.value) for key in node.keywords}
        return self.transform(name, values[0], *map(ast.literal_eval, node.args[1:]), **settings)

    def transform(self, name: str, values: Any, /, *args: Any, **settings: Any) -> Floats:
        x = _real(values)
        if x.ndim != 1:
            raise ValueError(f"{name} takes a single column")
        if self.weights is None:
            return next(self.remaining)(x)
        counts = (self.weights > 0) & np.isfinite(x)
        self.learned.append(
            syntax.LEARNERS[name](x[counts], self.weights[counts], *args, **settings)
        )
        return self.learned[-1](x)

    def python(self, node: ast.expr) -> Any:
        if not self.expression.trusted:
            raise ValueError(f"{self.parsed.text(node)} is not among the functions that are saved")
        if any(isinstance(getattr(part, "op", None), ast.BitXor) for part in ast.walk(node)):
            raise ValueError("a power is written ** inside a function, not ^")
        names = {
            **{name: function for name, (function, _) in syntax.FUNCTIONS.items()},
            **{name: partial(self.transform, name) for name in syntax.LEARNERS},
            "np": np,
            "I": lambda x: x,
            "Q": self.frame.__getitem__,
            **{name: self.frame[name] for name in self.expression.columns},
            **{f"_quoted_{i}_": self.frame[name] for i, name in enumerate(self.parsed.quoted)},
        }
        return eval(compile(ast.Expression(node), "<formula>", "eval"), names)


def _real(values: Any) -> Floats:
    if np.asarray(values).dtype.kind not in "fiub":
        raise ValueError("it does arithmetic on text")
    return np.asarray(values, dtype=np.float64)


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if (np.asarray(left).dtype.kind in "fiub") != (np.asarray(right).dtype.kind in "fiub"):
        raise ValueError("it compares text with a number")
    return syntax.COMPARISONS[type(op)](np.asarray(left), np.asarray(right))
