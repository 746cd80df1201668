"""The families, one to a file. Users name them by a string."""

from bayesreg.errors import InputError, listing
from bayesreg.families.base import Family, Noise
from bayesreg.families.binomial import Binomial
from bayesreg.families.gaussian import Gaussian
from bayesreg.families.negative_binomial import NegativeBinomial
from bayesreg.families.poisson import Poisson
from bayesreg.families.student_t import StudentT

__all__ = ["FAMILIES", "Family", "Noise", "named"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Gaussian(), Binomial(), Poisson(), NegativeBinomial(), StudentT())
}


def named(name: str) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"There is no family {name!r}. The families are {listing(FAMILIES)}.")
    return FAMILIES[name]
