"""Names for terms and for the variables of a posterior."""

from collections.abc import Sequence


def unique_names(names: Sequence[str], taken: set[str]) -> list[str]:
    """Return the names, in back-quotes where they are `taken`, which they then are too."""
    if taken.isdisjoint(names) and len(distinct := set(names)) == len(names):
        taken |= distinct  # the usual case, without a loop over thousands of columns
        return list(names)
    unique = []
    for name in names:
        while name in taken:
            name = f"`{name}`"
        taken.add(name)
        unique.append(name)
    return unique


def prefixed(predictor: str, name: str) -> str:
    """Return the name of a term of a predictor, such as `sigma~x`. The mean's have no prefix."""
    return f"{predictor}~{name}" if predictor else name


def site(name: str, owner: str) -> str:
    """Return the name of a variable that belongs to a block or a factor, such as `scale[a]`."""
    return without_slash(f"{name}[{owner}]")


def without_slash(name: str) -> str:
    """netCDF allows none in the name of a variable."""
    return name.replace(" / ", "/").replace("/", " per ")
