"""The `bayesreg` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args)`. None imports NumPy before
it runs, so help and complaints about flags come at once.
"""

import argparse
import atexit
import gc
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from platformdirs import user_cache_dir

from bayesreg.cli import cluster, console, explore, fit, path, predict
from bayesreg.errors import InputError, in_subcommand
from bayesreg.version import VERSION

__all__ = ["main"]

_COMMANDS = {"fit": fit, "path": path, "predict": predict, "explore": explore}
_EXAMPLES = """examples:
  bayesreg fit data.csv --response y --out results
  bayesreg path data.csv --response y --cv
  bayesreg predict results/posterior.nc new.csv"""

_BAD_INPUT = 2
# As a shell reports a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and give its exit status."""
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if argv is None:
        _speed_up_process()
    try:
        flags = {f"--{name.replace('_', '-')}" for name in vars(args)}
        with in_subcommand(flags), console.plain_warnings(), cluster.connected(args):
            return _COMMANDS[args.command].run(args) or 0
    except BrokenPipeError:
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (InputError, OSError, MemoryError) as error:
        console.say(f"error: {console.reason(error)}")
        return _BAD_INPUT


def _speed_up_process() -> None:
    """Change settings of the whole process, which the library itself leaves alone.

    Collecting garbage among the imports' objects would take a fifth of a small fit. JAX's
    persistent cache saves NUTS from compiling a second time.
    """
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    with suppress(OSError):
        folder = user_cache_dir("bayesreg", ensure_exists=True)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, without the screenful of usage that argparse puts before it."""
        self.exit(_BAD_INPUT, f"error: {message.rstrip('.')}. See '{self.prog} --help'.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayesreg",
        description="Regularised regression: the mode and the posterior, side by side.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bayesreg {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        # An abbreviation that works today would break as soon as a flag is added.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
    return parser
