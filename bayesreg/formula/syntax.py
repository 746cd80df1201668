"""The expressions in a formula, such as log(`body mass` + 1), as Python's syntax trees.

A back-quoted name is spelt in hexadecimal before any parser sees it, so that it is never read as
code, as a constant such as `1`, or as another name.
"""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Container, Iterator

from bayesreg.errors import InputError

# Python's own limit on recursion stops `ast.unparse` at about 320 levels.
MOST_NESTING = 250
TOO_DEEP = (
    f"The formula nests more than {MOST_NESTING} operations or brackets, which is the limit. "
    "Inside I() each summand counts as one: compute a long sum as a column of the data."
)

# It gives the operands of a node, or None if the node is not of the kind that it knows.
Operands = Callable[[ast.expr], list[ast.expr] | None]

STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_WORD = re.compile(STRING.pattern + r"|`([^`]*)`|(?<![\w.])([^\W\d][\w.]*)")
_ALIAS = re.compile(r"_quoted_((?:[0-9a-f]{2})*)_")


def aliased(text: str, known: Container[str] = ()) -> str:
    """Return the text with an alias for each back-quoted name, and each column that needs one."""

    def replaced(word: re.Match[str]) -> str:
        if word[1] is None and not (word[2] in known and _is_misread(word[2])):
            return word[0]
        return f" {alias(word[0].strip('`'))} "

    return _WORD.sub(replaced, text)


def alias(name: str) -> str:
    return f"_quoted_{name.encode(errors='surrogateescape').hex()}_"


def unaliased(name: str) -> str:
    match = _ALIAS.fullmatch(name)
    return bytes.fromhex(match[1]).decode(errors="surrogateescape") if match else name


def quoted(name: str) -> str:
    """Return a column's name as a formula must spell it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and not _is_misread(name)
    return name if is_plain else f"`{name}`"


def with_quotes(text: str) -> str:
    """Return the text with its aliases as back-quoted names again."""
    return _ALIAS.sub(lambda alias: f"`{unaliased(alias[0])}`", text)


def parse(text: str) -> ast.expr:
    try:
        return ast.parse(aliased(text).strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise InputError(f"{text!r} is not a valid expression.") from None
    except (RecursionError, MemoryError):
        raise InputError(TOO_DEEP) from None


def check_nesting(tree: ast.expr) -> None:
    level: list[ast.AST] = [tree]
    for _ in range(MOST_NESTING + 2):  # the leaves and their contexts are no operations
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return
    raise InputError(TOO_DEEP)


def unparse(node: ast.expr) -> str:
    return with_quotes(ast.unparse(node))


def column(node: ast.AST, known: Container[str]) -> str | None:
    """Return the column that a node looks up: x, `a b`, Q("a b"), or a known Sepal.Length."""
    match node:
        case ast.Name(name):
            return unaliased(name)
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
        case ast.Attribute() if ast.unparse(node) in known:
            return ast.unparse(node)
    return None


def columns(node: ast.AST, known: Container[str]) -> Iterator[str]:
    """Yield every column under a node. A name that is called is always a function."""
    if (name := column(node, known)) is not None:
        yield name
    elif not (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "np"):
        called = node.func if isinstance(node, ast.Call) else None
        for child in ast.iter_child_nodes(node):
            if not (child is called and isinstance(child, ast.Name)):
                yield from columns(child, known)


def first_unknown(node: ast.expr, known: Container[str], operands: Operands) -> str | None:
    """Return the first part of an expression that is no column and that `operands` rejects."""
    waiting = [node]
    while waiting:
        if column(node := waiting.pop(), known) is None:
            if (children := operands(node)) is None:
                return unparse(node)
            waiting += reversed(children)
    return None


def _is_misread(name: str) -> bool:
    """Python takes `yield` for a keyword, and turns the micro sign into the Greek letter."""
    is_keyword = keyword.iskeyword(name) and name not in ("True", "False", "None")
    return is_keyword or not unicodedata.is_normalized("NFKC", name)
