"""What formulas in R and its packages write, and how it is written here."""

import re
from collections.abc import Container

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
    "te ti t2": "s(x) + s(z), s(x, by=z), or for a tensor product ns(x, 3) * ns(z, 3)",
    "lo pspline": "s(x)",
    "rcs": "ns(x, df)",
    "cluster frailty Error": "(1 | g), which gives each group a random intercept",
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


def check_spelling(formula: str, columns: Container[str]) -> None:
    """Refuse R's functions, constants and operators, with what to write in their place."""
    for function, constant, operator in _FOREIGN.findall(syntax.STRING.sub("''", formula)):
        word = function or constant or operator
        if word in _OURS and not (constant and constant in columns):
            theirs = f"{word}()" if function else word
            raise InputError(f"A formula here has no {theirs}. Write {_OURS[word]}.")
