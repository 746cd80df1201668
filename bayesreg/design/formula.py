"""A formula's text as responses and interactions of variables. formulaic does the algebra."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from bayesreg.design.syntax import Syntax
from bayesreg.errors import InputError, option

# formulaic tells variables apart by their text alone, so these columns would be its constants.
_LITERALS = frozenset({"0", "1"})
_WORD = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d][\w.]*)""")


class Mention(NamedTuple):
    """A variable as the formula has it: a column's name, or if `computed` an expression."""

    text: str
    computed: bool = False


Interaction = tuple[Mention, ...]


@dataclass(frozen=True)
class AllOthers:
    """`responses ~ .`, kept as names so that none of them is ever parsed."""

    responses: tuple[str, ...]

    def __str__(self) -> str:
        names = (name if name.isidentifier() else f"`{name}`" for name in self.responses)
        return f"{' + '.join(names)} ~ ."


@dataclass(frozen=True)
class Formula:
    """`implied` has the columns that only `.` brought in."""

    responses: tuple[Mention, ...]
    interactions: tuple[Interaction, ...]
    intercept: bool
    implied: frozenset[str]


def formula_for(response: str | Sequence[str]) -> AllOthers:
    """The formula that explains these columns by all the others, whatever their names."""
    return AllOthers((response,) if isinstance(response, str) else tuple(map(str, response)))


def parse(formula: str | AllOthers, columns: Sequence[str], reserved: Collection[str]) -> Formula:
    """`.` stands for the columns that are neither `reserved` nor used by a response."""
    if isinstance(formula, AllOthers):
        others = [
            name for name in columns if name not in reserved and name not in formula.responses
        ]
        responses = tuple(map(Mention, dict.fromkeys(formula.responses)))
        return Formula(
            responses, tuple((Mention(name),) for name in others), True, frozenset(others)
        )
    awkward = _LITERALS | {name for name in columns if name in formula and _is_misread(name)}
    formula = _WORD.sub(lambda word: f"`{word[1]}`" if word[1] in awkward else word[0], formula)
    # Expanding `.` to one stand-in shows what the formula names itself.
    left, right = _expand(formula, ["."], aliased=awkward)
    if not left or any(len(interaction) != 1 for interaction in left) or (Mention("."),) in left:
        raise InputError(f"The formula {formula!r} needs a response before ~, as in 'y ~ x1 + x2'.")
    responses = tuple(interaction[0] for interaction in left)
    named = {mention for interaction in right for mention in interaction}
    others = []
    if Mention(".") in named:
        taken = {*reserved, *(name for item in responses for name in _columns(item, columns))}
        others = [name for name in dict.fromkeys(columns) if name not in taken]
    expressions = {mention.text for mention in named if mention.computed}
    right = _expand(formula, others, aliased=awkward | (expressions & set(columns)))[1]
    if both := [mention for mention in responses if mention in named]:
        raise InputError(f"{both[0].text!r} is on both sides of the formula. Remove it from one.")
    implied = frozenset(name for name in others if Mention(name) not in named)
    return Formula(responses, tuple(filter(None, right)), () in right, implied)


def _is_misread(name: str) -> bool:
    """Python takes `yield` for a keyword, and turns the micro sign into the Greek letter."""
    is_keyword = keyword.iskeyword(name) and name not in ("True", "False", "None")
    return is_keyword or not unicodedata.is_normalized("NFKC", name)


def names_in(formula: str | AllOthers) -> list[str]:
    """Every column named outside a function, so that a misspelt `- name` does not pass."""
    if isinstance(formula, AllOthers):
        return []
    return [text for kind, text in _tokens(formula) if kind == "name" and text != "."]


def _columns(mention: Mention, known: Sequence[str]) -> list[str]:
    if not mention.computed:
        return [mention.text]
    parsed = Syntax.parse(mention.text)
    return list(parsed.columns(parsed.tree, known))


def _expand(
    formula: str, dot: Sequence[str], aliased: Collection[str]
) -> tuple[list[Interaction], list[Interaction]]:
    """The two sides, with the empty interaction for the intercept."""
    from formulaic import Formula as Algebra
    from formulaic import SimpleFormula
    from formulaic.errors import FormulaicError

    aliases = {name: f"_column_{i}_" for i, name in enumerate(sorted(aliased))}
    text = re.sub("`([^`]*)`", lambda match: f"`{aliases.get(match[1], match[1])}`", formula)
    context = {"__formulaic_variables_available__": [aliases.get(name, name) for name in dot]}
    try:
        _check_operators(formula)
        parsed: Any = Algebra(text, _context=context)
    except (FormulaicError, SyntaxError) as error:
        reason = (str(error).splitlines() or ["invalid syntax"])[0].rstrip(".")
        raise InputError(
            f"The formula {formula!r} cannot be read: {reason}. "
            "Put back-quotes around names with spaces or symbols: `body mass`."
        ) from None
    sides = getattr(parsed, "lhs", SimpleFormula([])), getattr(parsed, "rhs", parsed)
    names = {alias: name for name, alias in aliases.items()}
    left, right = ([_interaction(term, names) for term in side] for side in sides)
    return left, right


def _interaction(term: Any, names: dict[str, str]) -> Interaction:
    mentions = []
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            mentions.append(Mention(names.get(factor.expr, factor.expr)))
        elif factor.eval_method.value == "python":
            text = re.sub("`([^`]*)`", lambda m: f"`{names.get(m[1], m[1])}`", factor.expr)
            mentions.append(Mention(text, computed=True))
        elif factor.expr != "1":
            raise InputError(f"Arithmetic with {factor.expr} belongs inside I(), as in I(2 * x).")
    return tuple(mentions)


def _tokens(formula: str) -> list[tuple[str, str]]:
    from formulaic.parser.algos import tokenize

    return [(token.kind.value if token.kind else "", token.token) for token in tokenize(formula)]


def _check_operators(formula: str) -> None:
    """Refuse what looks like arithmetic, but in a formula silently means something else."""
    tokens = _tokens(formula)
    operators = "".join(text for kind, text in tokens if kind == "operator")
    if "|" in operators or operators.count("~") > 1:
        raise InputError(f"The formula {formula!r} has several parts. Use one ~ and no |.")
    if "~" in operators and operators.partition("~")[0].strip("+"):
        raise InputError(
            f"Only + may stand before ~ in {formula!r}, between responses. Put arithmetic inside "
            "I(), as in 'I(after - before) ~ x', and back-quotes around a name with symbols."
        )
    for (before, name), (kind, text) in pairwise(tokens):
        if kind == "operator" and text in ("**", "^") and before != "context" and name != ".":
            raise InputError(
                f"In a formula {name}{text}2 means {name} crossed with itself, which is {name}. "
                f"For a power write I({name}**2) or poly({name}, 2)."
            )
        if kind == "python" and text.startswith("offset("):
            ways = option("offset=", "--offset"), option("exposure=", "--exposure")
            raise InputError(f"Give an offset as {' or '.join(ways)}, not inside the formula.")
