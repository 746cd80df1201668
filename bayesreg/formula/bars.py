"""Finding the random-effect terms in a formula's text: `(x | g)` and `(x || g)`, and `ar1(t)`."""

from typing import NamedTuple

from bayesreg.errors import InputError


class Bar(NamedTuple):
    """The text on each side of the bar. A double bar leaves the effects uncorrelated."""

    varying: str
    factor: str
    correlated: bool
    is_series: bool = False  # as in ar1(t | g), where the first side is the time


def split(formula: str) -> tuple[str, list[Bar]]:
    """Return the formula without its random-effect terms, and those terms."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = list(tokenize(formula)) if "|" in formula or "ar1(" in formula else []
    fixed, bars, done, depth, first, bar = "", [], 0, 0, 0, None

    def take_out(first: int, last: int, end: int) -> None:
        nonlocal fixed, done
        before, after = tokens[max(first - 1, 0)], tokens[last + 1 : last + 2]
        if before.token not in ("+", "~") or any(x.token[0] not in "+-" for x in after):
            raise InputError("A random-effect term can only be added, as in y ~ x + (1 | g).")
        fixed += formula[done : before.source_start] + ("~ 1" if before.token == "~" else "")
        done = end + 1

    for i, token in enumerate(tokens):
        if token.token.startswith("ar1(") and not depth:
            time, _, factor = token.token[4:-1].partition("|")
            bars.append(Bar(time, factor, False, True))
            take_out(i, i, token.source_end or 0)
        elif token.token == "(" and (depth := depth + 1) == 1:
            first, bar = i, None
        elif token.token.startswith("|") and depth == 1:
            if bar is not None:
                raise InputError("A random-effect term has one bar, as in (1 | a) or (1 | a:b).")
            bar = token
        elif token.token == ")" and (depth := depth - 1) == 0 and bar is not None:
            start, middle, end = (x.source_start or 0 for x in (tokens[first], bar, token))
            double = formula.startswith("||", middle)
            sides = formula[start + 1 : middle], formula[middle + 1 + double : end]
            bars.append(Bar(*sides, not double))
            take_out(first, i, end)
    return fixed + formula[done:], bars
