"""The flags that choose a prior and a family."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from bayesreg.cli import values
from bayesreg.cli.words import PRIORS
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.priors import Prior

FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial", "student_t")
WITHOUT_LAMBDA = ("uniform", "horseshoe", "regularized-horseshoe", "r2d2", "spike-slab")
_NICKNAMES = {"lasso": "laplace", "ridge": "gaussian"}
# A prior's own flags, and the priors that take each.
_SETTINGS = {"l1_ratio": ("elastic-net",), "expected": ("regularized-horseshoe", "spike-slab")}


def add_arguments(parser: ArgumentParser, lambda_only: bool) -> Any:
    """Gives back the group of flags, for a command to add its own."""
    shown = [name for name in PRIORS if not (lambda_only and name in WITHOUT_LAMBDA)]
    group = parser.add_argument_group("model")
    group.add_argument(
        "--prior",
        metavar="NAME",
        type=_prior_name,
        default="laplace",
        help=f"laplace (or lasso; the default), gaussian (or ridge), {', '.join(shown[2:])}",
    )
    group.add_argument(
        "--family",
        metavar="NAME",
        type=values.one_of(FAMILIES),
        default="gaussian",
        help=f"gaussian (the default), {', '.join(FAMILIES[1:])}",
    )
    group.add_argument(
        "--l1-ratio",
        metavar="A",
        type=values.number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
        help="the lasso's share of the elastic net (default: 0.5)",
    )
    return group


def prior(args: Namespace) -> "Prior":
    given = {key: value for key in _SETTINGS if (value := getattr(args, key, None)) is not None}
    for key in given:
        if args.prior not in _SETTINGS[key]:
            owners = " or ".join(_SETTINGS[key])
            raise InputError(f"--{key.replace('_', '-')} needs --prior {owners}, not {args.prior}.")
    from bayesreg import priors

    return getattr(priors, PRIORS[args.prior])(**given)


def _prior_name(text: str) -> str:
    name = values.one_of([*PRIORS, *_NICKNAMES])(text)
    return _NICKNAMES.get(name, name)
