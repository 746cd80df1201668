"""The calls in a formula as it was typed: which functions exist, and which arguments they take."""

import ast
import builtins
import inspect
from contextlib import suppress

import numpy as np

from bayesreg.errors import InputError
from bayesreg.formula import syntax
from bayesreg.formula.allowed import FUNCTIONS, called
from bayesreg.formula.transforms import LEARNERS

_WHOLE_TERMS = ("C", "offset", "strata", "Surv", "cbind", "censored", "ar1")
_OWN = {"Q", *FUNCTIONS, *LEARNERS}


def resolve(expression: ast.expr) -> None:
    """Check every call, and write each `log(x, base)` in functions of one argument, in place."""
    for node in ast.walk(expression):
        match node:
            case ast.Call(ast.Name("log"), [x, base], []):
                node.func, node.args = _logarithm(x, base)
            case ast.Call(ast.Name("log"), [x], [ast.keyword("base", base)]):
                node.func, node.args, node.keywords = *_logarithm(x, base), []
            case ast.Call(ast.Name(name)) if name not in _OWN and not hasattr(builtins, name):
                raise InputError(_why_unknown(name))
            case ast.Call(ast.Name(name), [_, ast.Name(), *_]) if name in LEARNERS.keys() - {"s"}:
                raise InputError(
                    f"{syntax.unparse(node)}: {name} takes one variable, and then its settings. "
                    "For two variables, cross two terms, as in poly(x, 2) * poly(z, 2)."
                )
            case ast.Call(ast.Name() | ast.Attribute(ast.Name("np"))):
                _check_arguments(node)


def _logarithm(x: ast.expr, base: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Return a function and its arguments. As in R, powers of 2 and 10 have exact logarithms."""
    if isinstance(base, ast.Constant) and base.value in (2, 10):
        return ast.Name("log2" if base.value == 2 else "log10"), [x]
    above, below = (ast.Call(ast.Name("log"), [side], []) for side in (x, base))
    return ast.Name("I"), [ast.BinOp(above, ast.Div(), below)]


def _why_unknown(name: str) -> str:
    if name in _WHOLE_TERMS:
        return f"{name}() must be a whole term with nothing around it, as in y ~ C(g) + offset(z)."
    if callable(vars(np).get(name)):
        return f"A formula here has no {name}(). For NumPy's, write np.{name}()."
    return (
        f"A formula here has no {syntax.with_quotes(name)}(). It has C, offset, "
        f"{', '.join(sorted(_OWN))}, and NumPy's functions after np."
    )


def _check_arguments(node: ast.Call) -> None:
    """NumPy takes one argument too many as `out`, and with `where` leaves rows uninitialised."""
    name, text = called(node), syntax.unparse(node)
    if (most := _most_arguments(name, isinstance(node.func, ast.Attribute))) is None:
        return
    if len(node.args) > most:
        advice = ""
        if name.startswith("log") and most == 1:
            advice = " For another base write log(x, base), without np."
        elif most == 2 and name not in LEARNERS:
            advice = f" To combine more, nest the calls: {name}({name}(a, b), c)."
        takes = "one argument" if most == 1 else f"at most {most} arguments"
        raise InputError(f"{text}: {name} takes {takes}, not {len(node.args)}.{advice}")
    if any(key.arg in ("out", "where") for key in node.keywords):
        raise InputError(f"{text}: a formula has no out= or where=. Use where(condition, a, b).")


def _most_arguments(name: str, of_numpy: bool) -> int | None:
    """Return how many positional arguments are inputs, or None to leave it to the function."""
    if name in FUNCTIONS:
        return FUNCTIONS[name][1]
    if not of_numpy:
        if name == "s":
            return 2
        if name not in LEARNERS:
            return 1 if name in ("Q", "sum") else None
        parameters = inspect.signature(LEARNERS[name]).parameters.values()
        return sum(x.kind is not x.KEYWORD_ONLY for x in parameters) - 1  # less the weights
    if isinstance(function := vars(np).get(name), np.ufunc):
        return function.nin
    with suppress(TypeError, ValueError):  # it is no function, or has no `out`
        return list(inspect.signature(function).parameters).index("out")  # type: ignore[arg-type]
    return None
