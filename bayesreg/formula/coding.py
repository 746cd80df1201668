"""Which factors of an interaction drop their baseline, so that no column is redundant.

A factor with every level spans the constant and its contrasts. So `a:b` spans four pieces: the
constant, a's contrasts, b's, and their products. An interaction takes the pieces that no earlier
one took, and joins them where it can. This is formulaic's rule, but formulaic applies it only
while it builds the columns, which `parts` does faster.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations, groupby

from bayesreg.errors import InputError
from bayesreg.formula.algebra import check_size
from bayesreg.formula.parsing import Interaction, Mention
from bayesreg.formula.parts import Columns, Part, Product
from bayesreg.formula.variables import Variable

# An interaction of k factors has 2^k pieces.
MOST_CROSSED_FACTORS = 12

# The factors in a piece, and for each whether it has every level.
Piece = dict[Mention, bool]


def parts_of(
    interactions: Sequence[Interaction], learned: Mapping[Mention, Variable], intercept: bool
) -> tuple[Part, ...]:
    """Lay out the design. A variable that is not in `learned` is a plain numeric column."""
    taken: set[frozenset[Mention]] = {frozenset()} if intercept else set()
    mentions = set(chain.from_iterable(term for term in interactions if len(term) > 1))
    variables = {x: Variable(x.name, x.source) for x in mentions} | dict(learned)
    factors = {mention for mention, variable in learned.items() if variable.levels is not None}
    parts: list[Part] = []
    for plain, run in groupby(interactions, lambda term: len(term) == 1 and term[0] not in learned):
        if plain:
            taken.update(map(frozenset, terms := list(run)))
            parts.append(Columns(tuple(term[0].name for term in terms)))
            continue
        for term in run:
            parts += _products(term, variables, factors, taken)
    check_size(sum(part.width for part in parts if isinstance(part, Product)))
    return tuple(parts)


def _products(
    term: Interaction,
    variables: Mapping[Mention, Variable],
    every_factor: set[Mention],
    taken: set[frozenset[Mention]],
) -> Iterator[Product]:
    group = ":".join([mention.name for mention in term])
    factors = [mention for mention in term if mention in every_factor] if every_factor else []
    if len(factors) > MOST_CROSSED_FACTORS:
        raise InputError(f"{group} crosses more than {MOST_CROSSED_FACTORS} factors, the limit.")
    numbers = frozenset(term).difference(factors)
    pieces: list[Piece] = []
    # A piece is never taken before its own pieces, so after every margin only the whole is left.
    after_margins = all(numbers.union(factors) - {x} in taken for x in factors)
    for size in range(len(factors) if after_margins else 0, len(factors) + 1):
        for subset in combinations(factors, size):
            if (span := numbers.union(subset)) not in taken:
                taken.add(span)
                _join(pieces, dict.fromkeys(subset, False))
    for piece in pieces:
        kept = [x for x in term if x in numbers or x in piece] if factors else term
        coded = [variables[x].with_every_level() if piece.get(x) else variables[x] for x in kept]
        yield Product(group, tuple(coded))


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
