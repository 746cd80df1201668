"""Results go to stdout. Everything else goes to stderr, one plain line at a time."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from bayesreg.errors import ConvergenceWarning, DataWarning, InputError

# A terminal would obey these, and a column's name may hold them.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_warned: list[str] = []


def show(result: object) -> None:
    """To stdout. If its reader has left, the command goes on: it may have files to write."""
    with suppress(BrokenPipeError):
        write(sys.stdout, _printable(str(result), sys.stdout) + "\n")


def say(text: str) -> None:
    """One line, to stderr."""
    with suppress(BrokenPipeError):
        write(sys.stderr, _printable(" ".join(text.splitlines()), sys.stderr) + "\n")


def note(text: str) -> None:
    """`say`, unless a warning has just said the same."""
    if text not in _warned:
        say(text)


def warned() -> list[str]:
    """Return the command's warnings so far."""
    return list(_warned)


def write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes once more as it exits, and would then complain aloud.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def reason(error: BaseException) -> str:
    """Why something failed, as a sentence."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use fewer rows, terms or draws."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without the file and line that Python would add."""
    _warned.clear()

    def display(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := str(message)) not in _warned:
            _warned.append(text)
            say(f"warning: {text}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.showwarning = display
        yield


def _printable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    text = _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)
    return text.encode(encoding, "backslashreplace").decode(encoding)
