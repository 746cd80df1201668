"""Which factors of an interaction drop their baseline, so that no column is redundant.

A factor with every level spans the constant and its contrasts. So `a:b` spans four pieces: the
constant, a's contrasts, b's, and their products. An interaction takes the pieces that no earlier
one took, and joins them where it can. patsy and formulaic follow the same rule.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, groupby

from bayesreg.design.formula import Interaction, Mention
from bayesreg.design.parts import Columns, Factor, Numeric, Part, Product
from bayesreg.design.variables import indicators

# The factors in a piece, and for each whether it has every level.
Piece = dict[Mention, bool]


def parts_of(
    interactions: Iterable[Interaction],
    learned: Mapping[Mention, Numeric | Factor],
    intercept: bool,
) -> tuple[Part, ...]:
    """Lay out the design. A variable that is not in `learned` is a plain numeric column."""

    def is_plain(interaction: Interaction) -> bool:
        return len(interaction) == 1 and interaction[0] not in learned

    taken: set[frozenset[Mention]] = {frozenset()} if intercept else set()
    parts: list[Part] = []
    for plain, run in groupby(interactions, is_plain):
        if plain:
            names = [interaction[0] for interaction in run]
            taken.update(frozenset([name]) for name in names)
            parts.append(Columns(tuple(name.text for name in names)))
        else:
            parts += [part for item in run for part in _products(item, learned, taken)]
    return tuple(parts)


def _products(
    interaction: Interaction,
    learned: Mapping[Mention, Numeric | Factor],
    taken: set[frozenset[Mention]],
) -> Iterator[Product]:
    variables = {item: learned.get(item, Numeric(item.text, item.text)) for item in interaction}
    factors = [item for item in interaction if isinstance(variables[item], Factor)]
    numbers = frozenset(interaction) - set(factors)
    pieces: list[Piece] = []
    for size in range(len(factors) + 1):
        for subset in combinations(factors, size):
            if numbers.union(subset) not in taken:
                taken.add(numbers.union(subset))
                _join(pieces, dict.fromkeys(subset, False))
    for piece in pieces:
        coded = (
            indicators(variable) if isinstance(variable, Factor) and piece[item] else variable
            for item, variable in variables.items()
            if item in numbers or item in piece
        )
        yield Product(":".join(item.text for item in interaction), tuple(coded))


def _join(pieces: list[Piece], new: Piece) -> None:
    """Add a piece. P and P x (contrasts of f) together are P x (every level of f)."""
    for old in pieces:
        extra = new.items() - old.items()
        if len(new) == len(old) + 1 and len(extra) == 1:
            factor, every_level = extra.pop()
            if not every_level:
                pieces.remove(old)
                return _join(pieces, {**new, factor: True})
    pieces.append(new)
    pieces.sort(key=len)
    return None
