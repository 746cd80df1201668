"""From formulaic's syntax tree to interactions, in time proportional to their number.

It gives formulaic's terms in its order. formulaic itself copies every earlier term at each +, and
forms all p^k tuples for a power: 2,500 names take it 1.8 s, and so does (.)**5 on 10 columns.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain
from math import comb
from typing import Any, TypeVar

from bayesreg.errors import InputError

MOST_TERMS = 1_000_000

T = TypeVar("T")
# Each interaction under its set of variables, since a:b is b:a. The empty one is the intercept.
Sum = dict[frozenset[Hashable], tuple[Any, ...]]


def expand(tree: Any, leaf: Callable[[Any], list[tuple[T, ...]]]) -> list[tuple[T, ...]]:
    """Return the interactions, lowest order first. `leaf` gives those of a token or of `.`."""
    _fold(tree, lambda node: len(leaf(node)) if node is not None else 0, _SIZES)
    whole = _fold(tree, lambda node: _add({}, leaf(node) if node is not None else ()), _SUMS)
    return sorted(whole.values(), key=len)


def check_size(terms: int) -> int:
    if terms > MOST_TERMS:
        raise InputError(
            f"The formula makes more than {MOST_TERMS:,} terms, which is the limit. Cross fewer "
            "columns or factors, or lower the power."
        )
    return terms


def _fold(node: Any, leaf: Callable[[Any], Any], rules: Mapping[str, Callable[..., Any]]) -> Any:
    """Evaluate the tree. A long sum leans to the left, so that side is a loop."""
    steps = []
    while getattr(node, "args", None):
        *left, right = node.args  # a sign has nothing on its left
        steps.append((node.operator.symbol.replace("^", "**"), right))
        node = left[0] if left else None
    value = leaf(node)
    for symbol, right in reversed(steps):
        value = rules[symbol](
            value, _exponent(right) if symbol == "**" else _fold(right, leaf, rules)
        )
        check_size(value if isinstance(value, int) else 0)
    return value


def _exponent(node: Any) -> int:
    if not getattr(node, "token", "").isdecimal():
        raise InputError("In a formula ** takes a positive whole number, as in (a + b + c)**2.")
    return int(node.token)


def _add(total: Sum, interactions: Iterable[tuple[Any, ...]]) -> Sum:
    for interaction in interactions:
        if (key := frozenset(interaction)) not in total:
            total[key] = tuple(dict.fromkeys(interaction))
    return total


def _remove(total: Sum, removed: Sum) -> Sum:
    for key in removed:
        total.pop(key, None)
    return total


def _cross(left: Sum, right: Sum) -> Sum:
    return _add({}, (a + b for a in left.values() for b in right.values()))


def _nest(outer: Sum, inner: Sum) -> Sum:
    return _add(outer, _cross(_add({}, [tuple(chain(*outer.values()))]), inner).values())


def _power(base: Sum, exponent: int) -> Sum:
    total = base
    for _ in range(min(exponent, len(base)) - 1):
        total = _cross(total, base)
    return total


_SUMS: dict[str, Callable[..., Sum]] = {
    "+": lambda a, b: _add(a, b.values()),
    "-": _remove,
    ":": _cross,
    "*": lambda a, b: _add(a, [*b.values(), *_cross(a, b).values()]),
    "/": _nest,
    "in": lambda a, b: _nest(b, a),
    "**": _power,
}
# Their sizes if nothing repeats or is removed. A power's 30th term alone is past the limit.
_SIZES: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(["+", "/", "in"], operator.add),
    "-": lambda a, b: a,
    ":": operator.mul,
    "*": lambda a, b: a + b + a * b,
    "**": lambda a, k: sum(comb(a, j + 1) for j in range(min(k, 30))),
}
