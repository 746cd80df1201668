"""A formula's text as responses, interactions, offsets and random effects. formulaic parses it."""

import ast
import re
from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from bayesreg.data.table import require
from bayesreg.errors import InputError
from bayesreg.formula import bars, calls, dialects, leakage, syntax
from bayesreg.formula.algebra import distinct, expand
from bayesreg.formula.expressions import Expression, Source, columns_in

_VARIABLES = ("name", "python")  # the kinds of token that are variables
_JOINED = ("Surv", "cbind", "censored")  # the calls that make one response of several columns
_SURV_ARGUMENTS = ("time", "time2", "event")
_SPANNING = ("center", "scale", "standardize", "poly", "ns", "bs", "cr", "cs")


class Mention(NamedTuple):
    """A variable as the formula has it.

    Its `wrapper`, if any, is `C`, `offset`, `strata`, `s`, `|`, `Surv`, `cbind` or `censored`.
    """

    name: str
    source: Source
    wrapper: str = ""


Interaction = tuple[Mention, ...]


class RandomTerm(NamedTuple):
    """An intercept or slopes that vary among the cells of some `factors`."""

    factors: Interaction
    intercept: bool
    slopes: tuple[Interaction, ...]
    correlated: bool
    time: Mention | None = None  # of an autoregression, whose series the factors label

    @property
    def labels(self) -> Interaction:
        return (*self.factors, self.time) if self.time else self.factors

    @property
    def mentions(self) -> list[Mention]:
        return list(chain(self.labels, *self.slopes))


@dataclass(frozen=True)
class AllOthers:
    """`responses ~ .`, kept as names so that none of them is ever parsed."""

    responses: tuple[str, ...]

    def __str__(self) -> str:
        return f"{' + '.join(map(syntax.quoted, self.responses))} ~ ."


@dataclass(frozen=True)
class Formula:
    """`implied` has the columns that only `.` brought in. The `named` terms owe nothing to `.`."""

    text: str | None
    responses: tuple[Mention, ...]
    interactions: tuple[Interaction, ...]
    intercept: bool
    implied: frozenset[str]
    offsets: tuple[Mention, ...] = ()
    random: tuple[RandomTerm, ...] = ()
    strata: tuple[str, ...] = ()
    named: tuple[str, ...] = ()


def formula_for(response: str | Sequence[str]) -> AllOthers:
    """Return the formula that explains these columns by all the others, whatever their names."""
    return AllOthers((response,) if isinstance(response, str) else tuple(map(str, response)))


def parse(formula: str | AllOthers, columns: list[str], reserved: Collection[str]) -> Formula:
    """`.` stands for the columns that are not `reserved` or a response, offset, smooth or group."""
    if isinstance(formula, AllOthers):
        return _parse(formula, columns, reserved)
    dialects.check_spelling(text := syntax.aliased(formula, known := set(columns)), known)
    with _reading(formula):
        fixed, terms = bars.split(text)
    random = tuple(term for bar in terms for term in _random_terms(bar, columns))
    groups = columns_in(x for term in random for x in term.labels)
    parsed = _parse(syntax.with_quotes(fixed) if terms else formula, columns, {*reserved, *groups})
    _check_sides(parsed.responses, [x for term in random for x in term.mentions])
    return replace(parsed, text=formula, random=random)


def parse_predictor(
    name: str, text: str, mean: Formula, columns: list[str], reserved: Collection[str]
) -> Formula:
    """Return the formula of one of the family's parameters, beside that of the `mean`."""
    taken = {*reserved, *columns_in([*mean.responses, *mean.offsets])}
    try:
        own = parse(f"I(0) ~ {text.strip().removeprefix('~')}", columns, taken)
    except InputError as error:
        raise InputError(str(error).replace("I(0) ~", f"{name} ~")) from None
    if own.offsets or own.strata or not own.intercept:
        raise InputError(
            f"The formula of {name}, {text!r}, must keep its intercept, and takes no offset() or "
            "strata(). Rows whose relative variances are known take precision weights."
        )
    _check_sides(mean.responses, list(chain(*own.interactions, *(x.mentions for x in own.random))))
    return replace(own, text=text)


def _check_sides(responses: Sequence[Mention], others: Collection[Mention]) -> None:
    wrappers = {mention.wrapper if mention.wrapper in _JOINED else "" for mention in responses}
    if len(wrappers) > 1 or any(mention.wrapper in _JOINED for mention in others):
        raise InputError(
            "Surv(), cbind() or censored() must stand alone before the ~ of a formula."
        )
    responses = responses[:1] if "censored" in wrappers else responses  # limits are known before
    [joined_by] = wrappers or [""]
    leakage.check_sides([x.source for x in responses], joined_by, [x.source for x in others])


def _random_terms(bar: bars.Bar, columns: list[str]) -> Iterator[RandomTerm]:
    """`(x | a/b)` is `(x | a) + (x | a:b)`."""
    texts = [syntax.with_quotes(side).strip() for side in bar[:2]]
    if bar.is_series:
        yield _series(texts, columns)
        return
    sides = [_parse(f"I(0) ~ {text}", columns, columns) for text in texts]
    has_smooth = any(x.wrapper == "s" for side in sides for x in chain(*side.interactions))
    special = has_smooth or any(side.offsets or side.strata for side in sides)
    if special or "." in texts or not (all(texts) and sides[1].interactions):
        raise InputError(
            f"({' | '.join(texts)}) needs 1 or some terms before the bar, and a column after it, "
            "as in (1 + x | g). They cannot be `.`, an offset(), strata() or an s()."
        )
    for factors in sides[1].interactions:
        marked = tuple(x._replace(wrapper="|") for x in factors)
        yield RandomTerm(marked, sides[0].intercept, sides[0].interactions, bar.correlated)


def _series(texts: list[str], columns: list[str]) -> RandomTerm:
    sides = (text if text and "," not in re.sub(r"\(.*\)|`.*`", "", text) else 1 for text in texts)
    time, factors = (_parse(f"I(0) ~ {side}", columns, columns).interactions for side in sides)
    if len(time) != 1 or len(time[0]) != 1 or time[0][0].wrapper or len(factors) != bool(texts[1]):
        raise InputError("ar1 takes one column of times, as in ar1(t), or by series ar1(t | g).")
    marked = tuple(x._replace(wrapper="|") for term in factors for x in term)
    return RandomTerm(marked, True, (), False, time[0][0])


def _parse(formula: str | AllOthers, columns: list[str], reserved: Collection[str]) -> Formula:
    def others(used: Collection[Mention]) -> dict[str, Interaction]:
        taken = {*reserved, *columns_in(used)}
        return {name: (Mention(name, name),) for name in columns if name not in taken}

    if isinstance(formula, AllOthers):
        responses = tuple(Mention(name, name) for name in dict.fromkeys(formula.responses))
        dot = others(responses)
        return Formula(str(formula), responses, tuple(dot.values()), True, frozenset(dot))
    known = set(columns)
    tokens, tree = _syntax_tree(formula, known)
    # Even a name that is only removed must exist, so that a misspelt `- name` does not pass.
    require((syntax.unaliased(text) for kind, text in tokens if kind == "name"), columns)
    leaves = {text: _terms_of(kind, text, known) for kind, text in tokens if kind in _VARIABLES}

    def side(node: Any, dot: list[Interaction]) -> list[Interaction]:
        return expand(node, lambda leaf: _leaf(leaf, leaves, dot))

    left, right = tree.args
    named = dict.fromkeys(chain.from_iterable(side(right, [()])))
    responses = tuple(mention for interaction in side(left, []) for mention in interaction)
    _check_sides(responses, named)
    offsets = {mention for mention in named if mention.wrapper in ("offset", "strata")}
    smooths = {mention for mention in named if mention.wrapper == "s"}
    spelt = {frozenset(term) for term in side(right, []) if term and term[0] not in offsets}
    dot = others([*responses, *offsets, *smooths]) if ("operator", ".") in tokens else {}
    terms = _without_copies(side(right, list(dot.values())), spelt, named)
    terms = list(map(_smooth_first, terms)) if smooths else terms
    if len({mention.name for mention in smooths}) < len(smooths):
        raise InputError("Two smooths of one variable must have the same k.")
    if any(len(term) > 1 and offsets.intersection(term) for term in terms):
        raise InputError(
            "An offset() has no coefficient, so it cannot be in an interaction. Nor can strata(): "
            "for an effect in each stratum, write x:g + strata(g)."
        )
    apart = [term[0] for term in terms if term and term[0] in offsets]
    return Formula(
        formula,
        responses,
        tuple(term for term in terms if term and term[0] not in offsets),
        () in terms[:1],
        frozenset(name for name, term in dot.items() if term[0] not in named),
        tuple(mention for mention in apart if mention.wrapper == "offset"),
        strata=tuple(mention.name for mention in apart if mention.wrapper == "strata"),
        named=tuple(":".join(x.name for x in term) for term in terms if frozenset(term) in spelt),
    )


def _column_spanned(mention: Mention) -> str | None:
    """Return the column that it recodes, rescales, or expands in a basis with a straight line."""
    if isinstance(source := mention.source, str):
        return source if source != mention.name and mention.wrapper in ("", "C") else None
    match syntax.parse(source.text):
        case ast.Call(ast.Name(name), [x, *_]) if name in _SPANNING and not mention.wrapper:
            return syntax.column(x, source.columns)
    return None


def _without_copies(
    terms: list[Interaction], spelt: Container[frozenset[Mention]], named: Container[Mention]
) -> list[Interaction]:
    """Where C(g) or center(g) is a term of its own, make the g that `.` brings that same variable.

    The terms that are `spelt` out stay as they are, and so does a g that is `named` in a product.
    """
    recoded = {
        Mention(column, column): term[0]
        for term in terms
        if len(term) == 1 and (column := _column_spanned(term[0])) is not None
    }

    def with_recoded(term: Interaction) -> Interaction:
        if frozenset(term) in spelt:
            return term
        return tuple(x if len(term) > 1 and x in named else recoded.get(x, x) for x in term)

    return distinct(map(with_recoded, terms)) if recoded else terms


def _leaf(node: Any, leaves: dict[str, Any], dot: list[Interaction]) -> list[Interaction]:
    if not hasattr(node, "token"):
        return dot
    if node.kind.value in _VARIABLES:
        return leaves[node.token]
    if node.token != "1":
        raise InputError(f"Arithmetic with {node.token} belongs inside I(), as in I(2 * x).")
    return [()]


def _smooth_first(term: Interaction) -> Interaction:
    """Return the term in the order that keeps each curve's columns together."""
    if sum(mention.wrapper == "s" for mention in term) > 1:
        raise InputError(
            "A smooth cannot be crossed with another smooth. Add them, or write s(x, z)."
        )
    return tuple(sorted(term, key=lambda mention: mention.wrapper != "s"))


def _terms_of(kind: str, text: str, known: Container[str]) -> list[Interaction]:
    """Return a token's interactions: itself, or for `s(x, by=g)` those of `g + s(x):g`."""
    if kind == "name":
        return [(Mention(syntax.unaliased(text), syntax.unaliased(text)),)]
    syntax.check_nesting(node := syntax.parse(text))
    match node:
        case ast.Call(
            ast.Name("s"), [_] | [_, ast.Name() | ast.Call() | ast.BinOp()] as xs, keywords
        ) if {key.arg for key in keywords} <= {"k", "by", "period"}:
            by = [key.value for key in keywords if key.arg == "by"]
            node.keywords = [key for key in keywords if key.arg != "by"]
            cycle = [f"period={syntax.unparse(x.value)}" for x in keywords if x.arg == "period"]
            name = f"s({', '.join([*map(syntax.unparse, xs), *cycle])})"
            smooth = _mention(name, node, known)._replace(wrapper="s")
            others = tuple(_argument(g, known) for g in by)
            return [others, (smooth, *others)] if others else [(smooth,)]
        case ast.Call(ast.Name("Surv" | "cbind" | "strata" as wrapper), arguments, keywords):
            by_name = {key.arg: key.value for key in keywords if wrapper == "Surv"}
            nodes = [*arguments, *(by_name[name] for name in _SURV_ARGUMENTS if name in by_name)]
            parts = [_argument(x, known) for x in nodes]
            computed = wrapper == "strata" and any(x.name != x.source for x in parts)
            if computed or len(set(parts)) < max(1, len(arguments) + len(keywords)):
                raise InputError(
                    f"{syntax.with_quotes(text)} cannot be read. The forms are Surv(time, event), "
                    "Surv(start, stop, event), cbind(successes, failures) and strata(a, b), with "
                    "different columns."
                )
            return [(mention._replace(wrapper=wrapper),) for mention in parts]
        case ast.Call(ast.Name("censored"), arguments, keywords):
            return _censored(text, arguments, keywords, known)
        case ast.Call(ast.Name("s")):
            raise InputError(
                f"{syntax.with_quotes(text)}: a smooth has one variable or two, and may have k=, "
                "by= and period=."
            )
    return [(_mention(syntax.with_quotes(text), node, known),)]


def _censored(
    text: str, arguments: list[ast.expr], keywords: list[ast.keyword], known: Container[str]
) -> list[Interaction]:
    """Return the response, and then its limits under names such as `lower=0`."""
    if len(arguments) != 1 or not keywords or {key.arg for key in keywords} - {"lower", "upper"}:
        raise InputError(
            f"{syntax.with_quotes(text)} cannot be read. Write censored(y, lower=0, upper=u), with "
            "either limit or both."
        )
    parts = [_argument(arguments[0], known)]
    for key in keywords:
        limit = _mention(f"{key.arg}={syntax.unparse(key.value)}", key.value, known)
        if isinstance(limit.source, Expression):
            limit = limit._replace(source=replace(limit.source, constant=True))
        parts.append(limit)
    return [(mention._replace(wrapper="censored"),) for mention in parts]


def _argument(node: ast.expr, known: Container[str]) -> Mention:
    """Return a call's argument, under the name of its column if it is one."""
    return _mention(syntax.column(node, known) or syntax.unparse(node), node, known)


def _mention(name: str, node: ast.expr, known: Container[str]) -> Mention:
    wrapper = ""
    match node:
        case ast.Call(ast.Name("C" as wrapper), [inner, *_]):
            node = inner
        case ast.Call(ast.Name("offset" as wrapper), [inner], []):
            node = inner
    if (source := syntax.column(node, known)) is not None:
        return Mention(name, source, wrapper)
    calls.resolve(node)
    columns = tuple(dict.fromkeys(syntax.columns(node, known)))
    return Mention(name, Expression(syntax.unparse(node), columns), wrapper)


def _syntax_tree(formula: str, known: Container[str]) -> tuple[list[tuple[str, str]], Any]:
    """Return each token's kind and text, and the tree, whose root is ~."""
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser()
    with _reading(formula):
        stream = list(parser.get_tokens(dialects.bracketed(syntax.aliased(formula, known))))
        tokens = [(token.kind.value if token.kind else "", token.token) for token in stream]
        _check_tokens(formula, tokens)
        return tokens, parser.get_ast_from_tokens(stream, context={})


@contextmanager
def _reading(formula: str) -> Iterator[None]:
    from formulaic.errors import FormulaicError

    try:
        yield
    except (RecursionError, MemoryError):
        raise InputError(syntax.TOO_DEEP) from None
    except (FormulaicError, SyntaxError) as error:
        reason = syntax.with_quotes(str(error).partition("\n")[0]).rstrip(".") or "invalid syntax"
        raise InputError(
            f"The formula {formula!r} cannot be read: {reason}. "
            "Put back-quotes around names with spaces or symbols: `body mass`."
        ) from None


def _check_tokens(formula: str, tokens: list[tuple[str, str]]) -> None:
    """Refuse what looks like arithmetic, but in a formula silently means something else."""
    operators = "".join(text for kind, text in tokens if kind == "operator")
    if "|" in operators or operators.count("~") > 1:
        raise InputError(
            f"The formula {formula!r} has several parts. Use one ~, and | only in a random-effect "
            "term with its own brackets, as in y ~ x + (1 | g)."
        )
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
