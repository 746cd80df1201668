"""Computing a formula's expressions on a frame.

Operations that may be saved are interpreted, in float64, so that a loaded formula never reaches
`eval` and no integer overflows. Anything else is handed to Python, as formulaic would.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.data.columns import floats, is_numeric, label
from bayesreg.data.single_precision import as_decimals
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula import allowed, levels, syntax, transforms
from bayesreg.formula.dates import are_dates, days, in_zone
from bayesreg.formula.splines import Learned

_ORDERINGS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_UNORDERED = (
    "< and > need an order, which these labels do not have. Make the column an ordered "
    "Categorical, or name the levels with == and |"
)


@dataclass(frozen=True)
class Expression:
    """`learned` has what each call such as `scale` or `bs` learned, inner calls first.

    Its `text_columns` hold labels, and its other `columns` numbers or dates. `orders` has the
    categories of the ordered ones among the first, if their order may matter. With `decimals`, a
    float32 0.2 is the decimal 0.2, and not the 0.20000000298 that stands for it.
    """

    text: str
    columns: tuple[str, ...]
    text_columns: tuple[str, ...] = ()
    orders: dict[str, tuple[str | int | float, ...]] = field(default_factory=dict, hash=False)
    learned: tuple[Learned, ...] = field(default=(), hash=False)
    decimals: bool = False
    constant: bool = False  # whether one number may stand for all the rows

    def unsaved_part(self) -> str | None:
        """Return the part that keeps this expression from being saved, if there is one."""
        return syntax.first_unknown(syntax.parse(self.text), self.columns, allowed.saved_operands)

    def part_across_rows(self) -> str | None:
        """Return the part in which a row may see the others, as in x.mean(), if there is one."""
        operands = partial(allowed.row_wise_operands, self.orders)
        return syntax.first_unknown(syntax.parse(self.text), self.columns, operands)

    def learn(self, table: Table, weights: Floats | None) -> tuple["Expression", Any]:
        """Return the expression with what it learns from these rows, and its values on them."""
        dtypes = {name: table.frame[name].dtype for name in self.columns}
        text = tuple(name for name, dtype in dtypes.items() if dtype.kind not in "fiubM")
        nodes = ast.walk(syntax.parse(self.text))
        ranks = any(isinstance(node, _ORDERINGS | ast.Attribute) for node in nodes)
        orders = {
            name: tuple(x if isinstance(x, int | float) else label(x) for x in dtype.categories)
            for name, dtype in dtypes.items()
            if ranks and getattr(dtype, "ordered", False)
        }
        typed = replace(self, text_columns=text, orders=orders, decimals=True)
        run = _Run(typed, table, np.ones(len(table)) if weights is None else weights)
        values = run.result()
        return replace(typed, learned=tuple(run.learned)), values

    def evaluate(self, table: Table) -> Any:
        """Return the values, of shape (n,) or (n, k)."""
        return _Run(self, table).result()


# Where a variable's values come from: a column's name, which is never evaluated, or an expression.
Source = str | Expression


def columns_of(source: Source) -> tuple[str, ...]:
    return (source,) if isinstance(source, str) else source.columns


def columns_in(variables: Iterable[Any]) -> list[str]:
    """Return the columns that some variables or mentions are made from, each once."""
    return list(dict.fromkeys(name for x in variables for name in columns_of(x.source)))


def numbers(values: Any) -> Floats:
    """Return numbers, booleans or dates as float64."""
    if isinstance(values, pd.Series) and values.dtype.kind in "fiubM":
        return days(values) if are_dates(values) else floats(values)
    if not is_numeric(np.asarray(values).dtype):
        raise ValueError("it does arithmetic on text")
    return np.asarray(values, dtype=np.float64)


@dataclass
class _Run:
    """One evaluation. Given `weights` it learns its transforms; without, it repeats them."""

    expression: Expression
    table: Table
    weights: Floats | None = None
    learned: list[Learned] = field(default_factory=list)

    def result(self) -> Any:
        text = self.expression.text
        try:
            with np.errstate(all="ignore"):
                values = self.value(syntax.parse(text))
        except Exception as error:  # The user's own Python can raise anything.
            raise InputError(f"{text} cannot be computed: {str(error).rstrip('.')}.") from error
        if self.expression.constant and np.ndim(values) == 0:
            return np.full(len(self.table), values)
        if np.ndim(values) not in (1, 2) or len(values) != len(self.table):
            raise InputError(f"{text} does not give a value for each row.")
        return values

    def value(self, node: ast.expr) -> Any:
        if (name := syntax.column(node, self.expression.columns)) is not None:
            column = self.column(name)
            if name in self.expression.text_columns:
                return column if name in self.expression.orders else _labels(column)
            return column if are_dates(column) else floats(column)
        if (operands := allowed.saved_operands(node)) is None:
            return self.python(node)
        values = [self.value(operand) for operand in operands]
        match node:
            case ast.Constant(constant):
                return constant
            case ast.BinOp(op=op) | ast.UnaryOp(op=op):
                return allowed.OPERATORS[type(op)](*map(numbers, values))
            case ast.Compare(ops=ops):
                return reduce(np.logical_and, map(self.compare, ops, pairwise(values)))
            case ast.Call():
                return self.call(node, values)
        assert isinstance(node, ast.Attribute)
        if not values:
            return getattr(np, node.attr)
        if not are_dates(values[0]):
            raise ValueError(".dt needs a column of dates")
        return floats(getattr(values[0].dt, allowed.DATE_FIELDS[node.attr]))

    def column(self, name: str) -> pd.Series:
        column = self.table.frame[name]
        if (order := self.expression.orders.get(name)) is None:
            return as_decimals(column) if self.expression.decimals else column
        codes = levels.codes(name, column, list(map(label, order)), self.table)
        return pd.Series(pd.Categorical.from_codes(codes, order, True), column.index, name=name)

    def call(self, node: ast.Call, values: list[Any]) -> Any:
        name = allowed.called(node)
        if name == "I":
            return values[0]
        if name == "where":
            return np.where(numbers(values[0]), *map(_plain, values[1:]))
        if name in allowed.FUNCTIONS:
            return allowed.FUNCTIONS[name][0](*map(numbers, values))
        settings = {str(key.arg): ast.literal_eval(key.value) for key in node.keywords}
        if name == "s":
            x = np.column_stack(list(map(numbers, values))) if values[1:] else values[0]
            return self.transform(name, x, **settings)
        return self.transform(name, values[0], *map(ast.literal_eval, node.args[1:]), **settings)

    def transform(self, name: str, values: Any, /, *args: Any, **settings: Any) -> Floats:
        if (x := numbers(values)).ndim != 1 and (name != "s" or x.shape[1] != 2):
            raise ValueError(f"{name} takes a single column")
        if self.weights is None:
            self.learned.append(self.expression.learned[len(self.learned)])
        else:
            rows = np.isfinite(x.reshape(len(x), -1)).all(axis=1)
            learner = transforms.LEARNERS[name]
            self.learned.append(learner(x[rows], self.weights[rows], *args, **settings))
        return transforms.basis(x, **self.learned[-1])

    def compare(self, op: ast.cmpop, sides: tuple[Any, Any]) -> Bools:
        left, right = sides
        dated, factor = next(filter(are_dates, sides), None), next(filter(_is_factor, sides), None)
        if dated is not None:
            left, right = (days(in_zone(pd.Series(x, name=dated.name), dated.dt.tz)) for x in sides)
        elif factor is not None and isinstance(op, _ORDERINGS):
            left, right = (_ranks(side, factor) for side in sides)
        else:
            left, right = map(_plain, sides)
            if is_numeric(left.dtype) != is_numeric(right.dtype):
                raise ValueError("it compares text with a number")
            # Only a fit refuses this: a saved file of version 1 may hold such a comparison.
            if isinstance(op, _ORDERINGS) and self.weights is not None and left.dtype.kind in "OU":
                raise ValueError(_UNORDERED)
        return allowed.OPERATORS[type(op)](left, right)

    def python(self, node: ast.expr) -> Any:
        if any(isinstance(part, ast.BitXor) for part in ast.walk(node)):
            raise ValueError("a power is written ** inside a function, not ^")
        columns = {name: self.column(name) for name in self.expression.columns}
        names = {
            **{name: function for name, (function, _) in allowed.FUNCTIONS.items()},
            **{name: partial(self.transform, name) for name in transforms.LEARNERS},
            "np": np,
            "Q": columns.__getitem__,
            **{syntax.aliased(f"`{name}`").strip(): column for name, column in columns.items()},
        }
        return eval(compile(ast.Expression(node), "<formula>", "eval"), names | columns)


def _is_factor(values: object) -> bool:
    return isinstance(values, pd.Series) and values.dtype == "category"


def _plain(values: object) -> np.ndarray:
    """Return an array, in which a factor is labels and dates are days."""
    if are_dates(values):
        return days(values)
    return _labels(values) if _is_factor(values) else np.asarray(values)


def _ranks(side: Any, factor: pd.Series) -> Ints | int:
    """Return where a level, or a factor's values, stand in this factor's order."""
    if not factor.cat.ordered or (np.ndim(side) and factor.dtype != side.dtype):
        raise ValueError(_UNORDERED)
    if np.ndim(side):
        return side.cat.codes.to_numpy()
    order = list(map(label, factor.cat.categories))
    return levels.position(str(factor.name), np.asarray(side).item(), order)


def _labels(column: pd.Series) -> np.ndarray:
    """Return the values as text. Dates that a file's reader has parsed are spelt as they were."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    midnight = " 00:00:00" if are_dates(column) else ""
    return np.array([label(x).removesuffix(midnight) for x in distinct], dtype=object)[codes]
