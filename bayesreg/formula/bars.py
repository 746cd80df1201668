"""Finding the random-effect terms in a formula's text: `(x | g)` and `(x || g)`, as in lme4."""

from typing import NamedTuple

from bayesreg.errors import InputError


class Bar(NamedTuple):
    """The text on each side of the bar. A double bar leaves the effects uncorrelated."""

    varying: str
    factor: str
    correlated: bool


def split(formula: str) -> tuple[str, list[Bar]]:
    """Return the formula without its random-effect terms, and those terms."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = list(tokenize(formula)) if "|" in formula else []
    fixed, bars, done, depth, first, bar = "", [], 0, 0, 0, None
    for i, token in enumerate(tokens):
        if token.token == "(" and (depth := depth + 1) == 1:
            first, bar = i, None
        elif token.token.startswith("|") and depth == 1:
            if bar is not None:
                raise InputError("A random-effect term has one bar, as in (1 | a) or (1 | a:b).")
            bar = token
        elif token.token == ")" and (depth := depth - 1) == 0 and bar is not None:
            before, after = tokens[max(first - 1, 0)], tokens[i + 1 : i + 2]
            if before.token not in ("+", "~") or any(x.token[0] not in "+-" for x in after):
                raise InputError("A random-effect term can only be added, as in y ~ x + (1 | g).")
            start, middle, end = (x.source_start or 0 for x in (tokens[first], bar, token))
            double = formula.startswith("||", middle)
            sides = formula[start + 1 : middle], formula[middle + 1 + double : end]
            bars.append(Bar(*sides, not double))
            fixed += formula[done : before.source_start] + "~ 1" * (before.token == "~")
            done = end + 1
    return fixed + formula[done:], bars
