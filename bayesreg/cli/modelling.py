"""The flags that choose the priors and the family, and the model that all the flags describe."""

import ast
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesreg import families, priors
from bayesreg.cli import console, table, values
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.model import Model

# SpikeSlab is spike-slab.
_PRIORS = {re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower(): name for name in priors.NAMES}
_NICKNAMES = {"lasso": "laplace", "ridge": "gaussian"}
# The settings of the other terms' prior that have a flag of their own.
_SETTINGS = ("l1_ratio", "expected")


class _Stated(NamedTuple):
    """One --prior: TERMS=NAME(ARGUMENTS)."""

    terms: str
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]


def add_arguments(parser: ArgumentParser) -> Any:
    """Return the group of flags, for a command to add its own."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--prior",
        metavar="[TERMS=]NAME",
        type=_stated,
        action="append",
        default=[],
        help=f"{', '.join(_PRIORS)}. lasso is laplace, and ridge is gaussian. By default a lambda "
        "is the lasso's, and without one the terms that --formula names are almost unshrunk. "
        "Repeat it to give terms their own, as in 'age=gaussian(0.2, loc=0.7)' or a,b=uniform",
    )
    group.add_argument(
        "--family",
        metavar="NAME",
        type=values.one_of(families.NAMES),
        default="gaussian",
        help=f"{', '.join(families.NAMES)} (default: gaussian)",
    )
    group.add_argument(
        "--predictor",
        metavar="NAME=TERMS",
        type=_predictor,
        action="append",
        default=[],
        help="a formula for sigma, dispersion or zero, as in 'sigma=s(x) + g'",
    )
    group.add_argument(
        "--quantile",
        metavar="Q",
        type=values.probability,
        help="the one that --family quantile fits (default: 0.5)",
    )
    group.add_argument(
        "--l1-ratio",
        metavar="A",
        type=values.number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
        help="the lasso's share of the elastic net (default: 0.5)",
    )
    return group


def check(args: Namespace, without_lambda: str | None) -> None:
    """Refuse bad priors before the table is read. A remedy means that a lambda is needed."""
    for stated in args.prior:
        _prior(stated)
    if not _prior(rest := _rest(args)).has_path and without_lambda:
        raise InputError(
            f"--prior {rest.name} has no lambda. {without_lambda}, or use a prior that has one, "
            "such as lasso or ridge."
        )


def model(args: Namespace, **settings: Any) -> "Model":
    """Return the model that the flags describe. How the table was read goes to stderr."""
    from bayesreg import internal
    from bayesreg.model import Model

    data = table.source(args)
    columns = table.columns_of(data)
    responses = table.names(args.response, columns)
    made = Model(
        internal.formula_for(responses) if responses else args.formula,
        data,
        prior=priors_of(args, columns),
        family=args.family,
        predictors=dict(args.predictor),
        quantile=args.quantile,
        **table.options(args, columns),
        **settings,
    )
    for note in internal.regression(made).design.notes:
        console.note(note)
    return made


def priors_of(args: Namespace, columns: Collection[str]) -> dict[Any, Any]:
    prior: dict[Any, Any] = {}
    for stated in (stated for stated in args.prior if stated.terms != "."):
        is_rest = stated.terms.endswith("~.")
        key = stated.terms if is_rest else tuple(table.names([stated.terms], columns))
        if prior.setdefault(key, given := _prior(stated)) is not given:
            raise InputError(f"{stated.terms!r} is given two priors. Name it in one of them.")
    if any(stated.terms == "." for stated in args.prior):
        prior["."] = _prior(_rest(args))
    return prior


def _stated(text: str) -> _Stated:
    parts = re.fullmatch(r"(?:(.+?)=)??\s*([\w-]+)\s*(\([^()]*\))?\s*", text)
    try:
        call: Any = ast.parse(f"f{parts[3] or '()'}", mode="eval").body if parts else None
        arguments = [ast.literal_eval(node) for node in call.args]
        keywords = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
    except (AttributeError, SyntaxError, TypeError, ValueError):
        raise ArgumentTypeError(
            f"needs NAME or TERMS=NAME(NUMBERS), as in 'age=gaussian(0.2, loc=0.7)', with any text "
            f"in quotes, not {text!r}"
        ) from None
    assert parts
    name = values.one_of([*_PRIORS, *_NICKNAMES])(parts[2])
    return _Stated((parts[1] or ".").strip(), _NICKNAMES.get(name, name), arguments, keywords)


def _predictor(text: str) -> tuple[str, str]:
    if not (parts := re.fullmatch(r"\s*(\w+)\s*[=~](.+)", text)):
        raise ArgumentTypeError(f"needs NAME=TERMS, as in 'sigma=x + z', not {text!r}")
    return parts[1], parts[2].strip()


def _rest(args: Namespace) -> _Stated:
    """Return the last --prior that names no terms, with the settings that have their own flags."""
    rest = [_stated("laplace"), *(stated for stated in args.prior if stated.terms == ".")][-1]
    given = {key: value for key in _SETTINGS if (value := getattr(args, key, None)) is not None}
    for key in given:
        owners = [name for name in _PRIORS if key in _parameters(name)]
        if rest.name not in owners:
            flag = f"--{key.replace('_', '-')}"
            raise InputError(f"{flag} needs --prior {' or '.join(owners)}, not {rest.name}.")
    return rest._replace(keywords=rest.keywords | given)


def _parameters(name: str) -> list[str]:
    from inspect import signature

    return list(signature(getattr(priors, _PRIORS[name])).parameters)


def _prior(stated: _Stated) -> "priors.Prior":
    try:
        return getattr(priors, _PRIORS[stated.name])(*stated.arguments, **stated.keywords)
    except TypeError:
        takes = ", ".join(_parameters(stated.name))
        raise InputError(f"--prior {stated.name} takes the arguments ({takes}).") from None
