"""Refusing a predictor that is made from the outcome.

A predictor may share a column that is known beforehand: the baseline in `I(post - pre) ~ pre`, the
trials in `cbind(k, n - k) ~ log(n)`, a row's start, or the response of an earlier row.
"""

import ast
from collections.abc import Collection, Iterator, Sequence

from bayesreg.errors import InputError
from bayesreg.formula import syntax
from bayesreg.formula.expressions import Source, columns_of

_START_STOP = (
    " For an effect that changes with time, split the follow-up into start-stop rows and use their "
    "start, as in Surv(start, stop, event) ~ x + x:log(start + 1)."
)


def check_sides(responses: Sequence[Source], joined_by: str, others: Collection[Source]) -> None:
    """`responses` may be the arguments of Surv or cbind, and `others` are the right side's."""
    outcomes = _survival_columns(responses) if joined_by == "Surv" else _sole_columns(responses)
    ends = responses[-2:] if joined_by == "Surv" else responses
    computed = {syntax.unparse(_tree(source)) for source in ends if len(columns_of(source)) > 1}
    total = sorted(syntax.unparse(_tree(x)) for x in responses) if joined_by == "cbind" else None
    shared = {name for source in responses for name in columns_of(source)}
    for source in others:
        if shared.isdisjoint(columns := columns_of(source)):
            continue
        for node in _same_row_nodes(_tree(source), total):
            name, text = syntax.column(node, columns), syntax.unparse(node)
            if name in outcomes or text in computed:
                raise InputError(
                    f"{name or text!r} is on both sides of the formula, so the outcome would "
                    f"predict itself. Remove {syntax.unparse(_tree(source))} from the right."
                    + (_START_STOP if joined_by == "Surv" else "")
                )


def _tree(source: Source) -> ast.expr:
    if isinstance(source, str):
        return ast.Name(syntax.alias(source) if syntax.quoted(source) != source else source)
    match node := syntax.parse(source.text):
        case ast.Call(ast.Name("I"), [inner]):
            return inner
    return node


def _sole_columns(responses: Sequence[Source]) -> set[str]:
    """Of several columns in one response, there is no telling which is the outcome."""
    return {columns[0] for columns in map(columns_of, responses) if len(columns) == 1}


def _survival_columns(arguments: Sequence[Source]) -> set[str]:
    """Return the columns of the time and the event, without those of the start and the origin."""
    if len(arguments) < 2:
        return _sole_columns(arguments)
    *starts, time, event = arguments
    ends = set(columns := columns_of(time))
    origins = {
        name
        for node in ast.walk(_tree(time))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
        for name in syntax.columns(node.right, columns)
    }
    known = {name for start in starts for name in columns_of(start)}
    known |= origins if origins < ends else set()
    # An event such as `status * (g == 'a')` may be made with a predictor, as a response may.
    status = set(columns_of(event)) - ends
    return (ends | (status if len(status) == 1 else set())) - known


def _same_row_nodes(tree: ast.expr, total: list[str] | None) -> Iterator[ast.expr]:
    """Yield the parts of an expression, except a lag, and the sum of the counts in `total`."""
    waiting = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Call(ast.Attribute(_, "shift" | "roll")):
                continue
            case ast.BinOp(op=ast.Add()) if sorted(_summands(node)) == total:
                continue
            case ast.Call(function, arguments, keywords):
                waiting += [*arguments, *(key.value for key in keywords)]
                waiting += [] if isinstance(function, ast.Name) else [function]
            case _:
                waiting += [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        yield node


def _summands(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield syntax.unparse(node.right)
        node = node.left
    yield syntax.unparse(node)
