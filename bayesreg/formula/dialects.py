"""What formulas in R and its packages write, and how it is written here.

In a typed formula `&`, `|` and `~` bind after comparisons, as in R.
Python binds them first, and reads `age > 50 & sex == 1` as `age > (50 & sex) == 1`. The brackets go
into the text, so a saved expression is always read by Python's rules.
"""

import ast
import re
from collections.abc import Container
from functools import reduce

from bayesreg.errors import InputError
from bayesreg.formula import syntax

_SPELLINGS = {
    "factor as.factor as.character": "C(x), or C(x, levels=['b', 'a'])",
    "ordered as.ordered": "C(x, contr.poly), or for a response C(y, levels=['low', 'high'])",
    "relevel": "C(g, Treatment('b'))",
    "as.numeric as.integer": "the column as it is, or I(x > 0) for a condition",
    "ifelse if_else": "where(condition, a, b)",
    "interaction": "a:b",
    "cut": "C(np.digitize(x, [30, 60]))",
    "c": "a list, as in [1, 2]",
    "pmin pmax": "minimum(a, b) or maximum(a, b)",
    "ceiling": "ceil(x)",
    "atan asinh": "arctan(x) or arcsinh(x)",
    "logit qlogis": "log(p / (1 - p))",
    "mean sd": "center(x) or scale(x)",
    "is.na": "a column that holds the answer, since no formula sees a missing value",
    "te ti t2": "s(x, z), or for a tensor product ns(x, 3) * ns(z, 3)",
    "lo pspline": "s(x)",
    "rcs": "ns(x, df)",
    "cluster": "cluster='g' beside the formula, or (1 | g) for a random intercept",
    "ar corAR1": "ar1(t), or ar1(t | g)",
    "frailty Error": "(1 | g), which gives each group a random intercept",
    "tt": "x:log(start), on start-stop rows with Surv(start, stop, event)",
    "TRUE FALSE T F": "True or False",
    "%in%": "I(g.isin(['a', 'b']))",
    "%% %/%": "% or //",
    "!": "~(x > 0)",
    "::": "the function without its package",
}
_OURS = {word: ours for words, ours in _SPELLINGS.items() for word in words.split()}
# One group for each of: a function, a constant, and an operator.
_FOREIGN = re.compile(
    r"(?<![\w.])([\w.]+)\(|= *(TRUE|FALSE|T|F)(?![\w.])"
    r"|(%in%(?= *(?:c\(|\[))|%/?%|!(?!=)|::(?=\w+\())"
)
_LOGICAL = re.compile(r"[&|~]|\b(and|or|not)\b")
_OPERATOR = re.compile(syntax.STRING.pattern + r"|(&&?)|(\|\|?)")


def check_spelling(formula: str, columns: Container[str]) -> None:
    """Refuse R's functions, constants and operators, with what to write in their place."""
    for function, constant, operator in _FOREIGN.findall(syntax.STRING.sub("''", formula)):
        word = function or constant or operator
        if word in _OURS and not (constant and constant in columns):
            theirs = f"{word}()" if function else word
            raise InputError(f"A formula here has no {theirs}. Write {_OURS[word]}.")


def bracketed(formula: str) -> str:
    """Return the formula, whose names are aliased, with brackets in its expressions."""
    from formulaic.parser.algos.tokenize import tokenize

    for token in reversed(list(tokenize(formula))):
        if token.kind is token.Kind.PYTHON and _LOGICAL.search(token.token):
            end = (token.source_end or 0) + 1
            formula = formula[: end - len(token.token)] + _regrouped(token.token) + formula[end:]
    return formula


def _regrouped(expression: str) -> str:
    """Python's `and` and `or` have the precedence that is wanted, so they stand in for parsing."""
    words = _OPERATOR.sub(lambda x: " and " if x[1] else " or " if x[2] else x[0], expression)
    return ast.unparse(_AsOperators().visit(ast.parse(words.strip(), mode="eval")))


class _AsOperators(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        for side in node.values:
            if not any(isinstance(part, ast.Name) for part in ast.walk(side)):
                raise InputError(
                    f"& and | join conditions on columns, and {ast.unparse(side)} is none. Write "
                    "each in full, as in I(k == 1 | k == 2), or for bits use np.bitwise_and(k, 4)."
                )
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda a, b: ast.BinOp(a, operator, b), map(self.visit, node.values))

    def visit_Not(self, node: ast.Not) -> ast.Invert:
        return ast.Invert()

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node.left:
            # Brackets around the left side would start the comparison before the ~.
            case ast.UnaryOp(ast.Invert(), operand) if node.left.col_offset == node.col_offset:
                node.left = operand
                return ast.UnaryOp(ast.Invert(), self.visit(node))
        return self.generic_visit(node)
