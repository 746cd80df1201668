"""The error and the warnings that the package raises, and help with their wording."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parent)
# The flags of the running subcommand. It is no context variable, so that worker threads see it.
_flags: Collection[str] | None = None


class InputError(ValueError):
    """The data or the request cannot work. The message names the cause and what would."""


class NoNoiseError(InputError):
    """The response is constant or is fitted exactly, so sigma cannot be learned."""


class DataWarning(UserWarning):
    """Part of the data was set aside, or read in a way that the user should know about."""


class ConvergenceWarning(UserWarning):
    """A result falls short of its check. The message gives a remedy."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped `sample`. Its `posterior` has the draws so far, with their diagnostics."""

    def __init__(self, posterior: Any) -> None:
        draws = posterior.idata["posterior"].sizes["draw"]
        super().__init__(
            f"Stopped after {draws:,} draws in each chain. They are this exception's .posterior, "
            "which a console keeps as sys.last_value.posterior."
        )
        self.posterior = posterior


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the first line outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@cache
def announce(message: str) -> None:
    """`say` once what a wait is for."""
    say(message)


def say(message: str) -> None:
    """Tell the user who waits: on stderr, unless the `bayesreg` logger is set otherwise."""
    import logging

    logging.getLogger("bayesreg").warning("bayesreg: %s", message)


def option(python: str, shell: str = "") -> str:
    """Return an option as the user would type it: `option("sigma=", "--sigma")`.

    `shell` is a flag or a whole command. What the running subcommand lacks is said to be Python's.
    """
    if _flags is None:
        return python
    offered = offers(shell.partition(" ")[0]) if shell.startswith("--") else shell
    return shell if offered else f"{python} in Python"


def offers(flag: str) -> bool:
    """Return whether the user can set this option: in Python, or in a subcommand that has the flag.

    A message asks where it has a remedy that needs no option, such as leaving a column out.
    """
    return _flags is None or flag in _flags


def exclusion(what: str) -> str:
    """Return the remedy of leaving a column out, to follow the verb: `it out with exclude=`."""
    return f"{what} out" + f" with {option('exclude=', '--exclude')}" * offers("--exclude")


@contextmanager
def in_subcommand(flags: Collection[str]) -> Iterator[None]:
    """While this is open, `option` spells remedies with these flags."""
    global _flags
    _flags = flags
    try:
        yield
    finally:
        _flags = None


def quoted(name: str) -> str:
    """Return a name as `repr` would, but with each backslash as the user typed it."""
    return "\\".join(repr(str(name)).split("\\\\"))


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items for a message: `'a', 'b' and 3 more`."""
    every = list(items)
    shown = [quoted(item) if isinstance(item, str) else str(item) for item in every[:most]]
    if len(every) > most:
        shown.append(f"{len(every) - most} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
