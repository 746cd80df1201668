"""The families, one to a file that has the name by which users ask for it."""

from importlib import import_module
from typing import TYPE_CHECKING

from bayesreg.errors import InputError, listing, option

if TYPE_CHECKING:
    from bayesreg.families.base import Family

# Each is imported when first used, so that the command line can list them without NumPy.
NAMES = ["gaussian", "binomial", "poisson", "negative_binomial", "student_t"]
NAMES += ["gamma", "beta", "multinomial", "ordinal", "cox", "quantile"]
# Those that share a file.
_MODULES = {
    "zero_inflated_poisson": "zero_inflated",
    "zero_inflated_negative_binomial": "zero_inflated",
    "hurdle_poisson": "hurdle_counts",
    "hurdle_negative_binomial": "hurdle_counts",
    "hurdle_gamma": "hurdle",
}
NAMES += _MODULES


def named(name: str) -> "Family":
    """Return the family: for "student_t", the class `StudentT` of the module `student_t`."""
    if not isinstance(name, str) or name not in NAMES:
        raise InputError(f"There is no family {name!r}. The families are {listing(NAMES, 20)}.")
    module = import_module(f"{__name__}.{_MODULES.get(name, name)}")
    return getattr(module, name.title().replace("_", ""))()


def owners(parameter: str) -> list[str]:
    """Return the families that have this parameter."""
    return [name for name in NAMES if parameter in named(name).parameters]


def as_option(name: str) -> str:
    """Return how the user asks for this family, in Python or on the command line."""
    return option(f"family={name!r}", f"--family {name}")
