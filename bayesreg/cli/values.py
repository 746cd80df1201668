"""The kinds of value that flags take. argparse turns their complaints into messages."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from difflib import get_close_matches


def whole(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"needs a whole number from {least} up, not {text!r}")
        if int(text) >= 2**63:
            raise ArgumentTypeError(f"{text} is too large")
        return int(text)

    return convert


def number(wanted: str, fits: Callable[[float], bool]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and fits(value)):
            raise ArgumentTypeError(f"needs {wanted}, not {text!r}")
        return value

    return convert


positive = number("a positive number such as 0.5", lambda value: value > 0)
probability = number("a number between 0 and 1", lambda value: 0 < value < 1)


def non_negatives(text: str) -> list[float]:
    convert = number("numbers from 0 up, as in 5,1,0.2", lambda value: value >= 0)
    return [convert(part) for part in text.split(",")]


def one_of(names: Collection[str]) -> Callable[[str], str]:
    """Capitals, hyphens and underscores make no difference."""

    def bare(name: str) -> str:
        return name.lower().replace("-", "").replace("_", "")

    known = {bare(name): name for name in names}

    def convert(text: str) -> str:
        if bare(text) in known:
            return known[bare(text)]
        close = get_close_matches(bare(text), known, n=1, cutoff=0.75)
        hint = f" Did you mean {known[close[0]]}?" if close else ""
        raise ArgumentTypeError(f"there is no {text!r}.{hint} Choose from {', '.join(names)}")

    return convert


def path(text: str) -> str:
    """An empty one is most often a shell variable that was never set."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return text


def assignment(text: str) -> str:
    if "=" not in text:
        raise ArgumentTypeError(f"needs COLUMN=LEVEL, as in region=north, not {text!r}")
    return text
