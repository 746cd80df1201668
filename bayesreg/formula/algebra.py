"""From formulaic's syntax tree to interactions, in time proportional to their number.

It gives formulaic's terms in its order. formulaic itself copies every earlier term at each +, and
forms all p^k tuples for a power: 2,500 names take it 1.8 s, and so does (.)**5 on 10 columns.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain
from math import comb
from typing import Any, NamedTuple, TypeVar

from bayesreg.errors import InputError

MOST_TERMS = 1_000_000

T = TypeVar("T")
# Each interaction under its set of variables, since a:b is b:a. The empty one is the intercept.
Sum = dict[frozenset[Hashable], tuple[Any, ...]]


class _Size(NamedTuple):
    """How many interactions there are, and how many variables they have in all."""

    terms: int
    variables: int

    @classmethod
    def of(cls, interactions: list[tuple[Any, ...]]) -> "_Size":
        return cls(len(interactions), sum(map(len, interactions)))

    def plus(self, other: "_Size") -> "_Size":
        return _Size(self.terms + other.terms, self.variables + other.variables)

    def crossed(self, other: "_Size") -> "_Size":
        variables = self.variables * other.terms + other.variables * self.terms
        return _Size(self.terms * other.terms, variables)

    def nested(self, inner: "_Size") -> "_Size":
        return self.plus(_Size(1, self.variables).crossed(inner))

    def power(self, exponent: int) -> "_Size":
        orders = range(min(exponent, self.terms, 30))  # the 30th alone is past the limit
        repeats = sum(comb(self.terms - 1, k) for k in orders)
        return _Size(sum(comb(self.terms, k + 1) for k in orders), self.variables * repeats)


def expand(tree: Any, leaf: Callable[[Any], list[tuple[T, ...]]]) -> list[tuple[T, ...]]:
    """Return the interactions, lowest order first. `leaf` gives those of a token or of `.`."""
    _fold(tree, lambda node: _Size.of(leaf(node) if node is not None else []), _SIZES)
    whole = _fold(tree, lambda node: _add({}, leaf(node) if node is not None else ()), _SUMS)
    return sorted(whole.values(), key=len)


def distinct(interactions: Iterable[tuple[T, ...]]) -> list[tuple[T, ...]]:
    """Return the interactions without repeats, within one or among them, lowest order first."""
    return sorted(_add({}, interactions).values(), key=len)


def check_size(terms: int) -> None:
    if terms > MOST_TERMS:
        raise InputError(
            f"The formula makes more than {MOST_TERMS:,} terms or multiplications, which is the "
            "limit. Cross fewer columns or factors, or lower the power."
        )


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
        if isinstance(value, _Size):  # a:b:c is one term, and two multiplications
            check_size(max(value.terms, value.variables - value.terms))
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
    total: Sum = {}
    for variables, a in left.items():
        for others, b in right.items():
            if (key := variables | others) not in total:  # a union does not hash them again
                total[key] = a + b if len(key) == len(a) + len(b) else tuple(dict.fromkeys(a + b))
    return total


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
# Their sizes if nothing repeats or is removed.
_SIZES: dict[str, Callable[..., _Size]] = {
    "+": _Size.plus,
    "-": lambda a, b: a,
    ":": _Size.crossed,
    "*": lambda a, b: a.plus(b).plus(a.crossed(b)),
    "/": _Size.nested,
    "in": lambda a, b: b.nested(a),
    "**": _Size.power,
}
