"""The precedence of `&`, `|` and `~` in a typed formula: below that of comparisons, as in R.

Python binds them first, and reads `age > 50 & sex == 1` as `age > (50 & sex) == 1`. The brackets go
into the text, so a saved expression is always read by Python's rules.
"""

import ast
import re
from functools import reduce

from bayesreg.errors import InputError
from bayesreg.formula import syntax

_LOGICAL = re.compile(r"[&|~]|\b(and|or|not)\b")
_OPERATOR = re.compile(syntax.STRING.pattern + r"|(&&?)|(\|\|?)")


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
