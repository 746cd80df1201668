"""A formula's text as responses, interactions of variables, and offsets. formulaic parses it."""

import ast
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from bayesreg.design import syntax
from bayesreg.design.algebra import expand
from bayesreg.design.expressions import Expression
from bayesreg.errors import InputError
from bayesreg.tables.table import require

# Where a variable's values come from: a column's name, which is never evaluated, or an expression.
Source = str | Expression
_VARIABLES = ("name", "python")  # the kinds of token that are variables


class Mention(NamedTuple):
    """A variable as the formula has it. Its `wrapper`, if any, is `C` or `offset`."""

    name: str
    source: Source
    wrapper: str = ""


Interaction = tuple[Mention, ...]


@dataclass(frozen=True)
class AllOthers:
    """`responses ~ .`, kept as names so that none of them is ever parsed."""

    responses: tuple[str, ...]

    def __str__(self) -> str:
        return f"{' + '.join(map(syntax.quoted, self.responses))} ~ ."


@dataclass(frozen=True)
class Formula:
    """`implied` has the columns that only `.` brought in."""

    text: str | None
    responses: tuple[Mention, ...]
    interactions: tuple[Interaction, ...]
    intercept: bool
    implied: frozenset[str]
    offsets: tuple[Mention, ...] = ()


def formula_for(response: str | Sequence[str]) -> AllOthers:
    """Return the formula that explains these columns by all the others, whatever their names."""
    return AllOthers((response,) if isinstance(response, str) else tuple(map(str, response)))


def columns_of(source: Source) -> tuple[str, ...]:
    return (source,) if isinstance(source, str) else source.columns


def parse(formula: str | AllOthers, columns: list[str], reserved: Collection[str]) -> Formula:
    """`.` stands for the columns that are not `reserved`, and that no response or offset uses."""

    def others(used: Collection[Mention]) -> dict[str, Interaction]:
        taken = {*reserved, *(name for mention in used for name in columns_of(mention.source))}
        return {name: (Mention(name, name),) for name in columns if name not in taken}

    if isinstance(formula, AllOthers):
        responses = tuple(Mention(name, name) for name in dict.fromkeys(formula.responses))
        dot = others(responses)
        return Formula(str(formula), responses, tuple(dot.values()), True, frozenset(dot))
    known = set(columns)
    tokens, tree = _syntax_tree(formula, known)
    # Even a name that is only removed must exist, so that a misspelt `- name` does not pass.
    require((syntax.unaliased(text) for kind, text in tokens if kind == "name"), columns)
    leaves = {text: [(_mention(kind, text, known),)] for kind, text in tokens if kind in _VARIABLES}

    def side(node: Any, dot: list[Interaction]) -> list[Interaction]:
        return expand(node, lambda leaf: _leaf(leaf, leaves, dot))

    left, right = tree.args
    named = {mention for interaction in side(right, [()]) for mention in interaction}
    responses = tuple(mention for interaction in side(left, []) for mention in interaction)
    if both := [mention.name for mention in responses if mention in named]:
        raise InputError(f"{both[0]!r} is on both sides of the formula. Remove it from one.")
    offsets = {mention for mention in named if mention.wrapper == "offset"}
    dot = others([*responses, *offsets]) if ("operator", ".") in tokens else {}
    terms = side(right, list(dot.values()))
    if any(len(term) > 1 and offsets.intersection(term) for term in terms):
        raise InputError("An offset() has no coefficient, so it cannot be in an interaction.")
    return Formula(
        formula,
        responses,
        tuple(term for term in terms if term and term[0] not in offsets),
        () in terms[:1],
        frozenset(name for name, term in dot.items() if term[0] not in named),
        tuple(term[0] for term in terms if term and term[0] in offsets),
    )


def _leaf(node: Any, leaves: dict[str, Any], dot: list[Interaction]) -> list[Interaction]:
    if not hasattr(node, "token"):
        return dot
    if node.kind.value in _VARIABLES:
        return leaves[node.token]
    if node.token != "1":
        raise InputError(f"Arithmetic with {node.token} belongs inside I(), as in I(2 * x).")
    return [()]


def _mention(kind: str, text: str, known: Container[str]) -> Mention:
    if kind == "name":
        return Mention(syntax.unaliased(text), syntax.unaliased(text))
    node, wrapper = syntax.parse(text), ""
    syntax.check_nesting(node)
    match node:
        case ast.Call(ast.Name("C" as wrapper), [inner, *_]) | ast.Call(
            ast.Name("offset" as wrapper), [inner], []
        ):
            node = inner
    if (source := syntax.column(node, known)) is not None:
        return Mention(syntax.with_quotes(text), source, wrapper)
    columns = tuple(dict.fromkeys(syntax.columns(node, known)))
    return Mention(syntax.with_quotes(text), Expression(syntax.unparse(node), columns), wrapper)


def _syntax_tree(formula: str, known: Container[str]) -> tuple[list[tuple[str, str]], Any]:
    """Return each token's kind and text, and the tree, whose root is ~."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser()
    try:
        stream = list(parser.get_tokens(syntax.aliased(formula, known)))
        tokens = [(token.kind.value if token.kind else "", token.token) for token in stream]
        _check_tokens(formula, tokens)
        tree: Any = parser.get_ast_from_tokens(stream, context={})
    except (RecursionError, MemoryError):
        raise InputError(syntax.TOO_DEEP) from None
    except (FormulaicError, SyntaxError) as error:
        reason = syntax.with_quotes(str(error).partition("\n")[0]).rstrip(".") or "invalid syntax"
        raise InputError(
            f"The formula {formula!r} cannot be read: {reason}. "
            "Put back-quotes around names with spaces or symbols: `body mass`."
        ) from None
    return tokens, tree


def _check_tokens(formula: str, tokens: list[tuple[str, str]]) -> None:
    """Refuse what looks like arithmetic, but in a formula silently means something else."""
    operators = "".join(text for kind, text in tokens if kind == "operator")
    if "|" in operators or operators.count("~") > 1:
        raise InputError(f"The formula {formula!r} has several parts. Use one ~ and no |.")
    left = tokens[: tokens.index(("operator", "~"))] if ("operator", "~") in tokens else []
    if not left or any(kind == "value" or text == "." or "offset(" in text for kind, text in left):
        raise InputError(f"The formula {formula!r} needs a response before ~, as in 'y ~ x1 + x2'.")
    if operators.partition("~")[0].strip("+"):
        raise InputError(
            f"Only + may stand before ~ in {formula!r}, between responses. Put arithmetic inside "
            "I(), as in 'I(after - before) ~ x', and back-quotes around a name with symbols."
        )
    for (before, name), (kind, text) in pairwise(tokens):
        if kind == "operator" and text in ("**", "^") and before in _VARIABLES:
            name = syntax.with_quotes(name)
            raise InputError(
                f"In a formula {name}{text}2 means {name} crossed with itself, which is {name}. "
                f"For a power write I({name}**2) or poly({name}, 2)."
            )
    steps = (1 if text in "([" else -1 for kind, text in tokens if kind == "context")
    if max(accumulate(steps), default=0) > syntax.MOST_NESTING:
        raise InputError(syntax.TOO_DEEP)
