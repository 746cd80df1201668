"""The flags that say which table to read, and what its columns are for."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from bayesreg.cli import values
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.internal import Table

HELP = "a CSV, TSV, Excel, ODS, Parquet, Stata, SPSS or SAS file, or a folder of Parquet files"
_DIALECT = ("encoding", "sep", "decimal", "sheet", "header", "skip", "na")
_VECTORS = ("weights", "weight_type", "offset", "exposure", "trials", "strata", "cluster", "robust")
_COMMA = re.compile(r",(?![^(\[]*[)\]])")


def add_arguments(parser: ArgumentParser) -> Any:
    """Return the flags of which one is needed, for a command to add its own."""
    parser.add_argument("table", metavar="TABLE", type=values.path, help=HELP)
    group = parser.add_argument_group("columns", "COLS is one name, or several with commas.")
    target = group.add_mutually_exclusive_group(required=True)
    names: dict[str, Any] = {"metavar": "COLS", "action": "append", "default": []}
    target.add_argument("--response", **names, help="the column to explain by all the others")
    examples = "'log(y) ~ a + b' or 'Surv(t, d) ~ .'"
    target.add_argument("--formula", metavar="F", help=f"such as {examples}")
    group.add_argument("--exclude", **names, help="columns to leave out, such as ids")
    group.add_argument("--factor", **names, help="columns whose values are labels, not amounts")
    group.add_argument(
        "--reference",
        metavar="COL=LEVEL",
        type=values.assignment,
        action="append",
        default=[],
        help="a factor's or a response's baseline; give it once for each",
    )
    group.add_argument("--weights", metavar="COL", help="each row's weight")
    group.add_argument(
        "--weight-type",
        metavar="TYPE",
        type=values.one_of(["frequency", "precision", "sampling"]),
        help="frequency (a count of rows), precision (1 / variance) or sampling; fit needs it",
    )
    group.add_argument("--offset", metavar="COL", help="added to the linear predictor")
    group.add_argument("--exposure", metavar="COL", help="an offset that is logged for you")
    group.add_argument("--trials", metavar="COL", help="of which the response counts the successes")
    group.add_argument("--strata", metavar="COL", help="each has its own baseline hazard")
    group.add_argument("--cluster", metavar="COL", help="labels of rows that depend on each other")
    group.add_argument("--robust", action="store_true", help="intervals by the sandwich estimate")
    group.add_argument("--drop-missing", action="store_true", help="leave out incomplete rows")
    add_reading_arguments(parser)
    return target


def add_reading_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 (default: detected)")
    add("--sep", metavar="CHAR", help=r"such as ';' or '\t' (default: detected)")
    add("--decimal", metavar="CHAR", help="'.' or ',' (default: detected)")
    add("--sheet", metavar="NAME", help="of a workbook")
    add(
        "--header",
        metavar="LINE",
        type=values.whole(1),
        help="the line that names the columns, from 1 (default: detected)",
    )
    add(
        "--skip",
        metavar="LINES",
        type=_lines,
        action="extend",
        help="the numbers of lines to leave out, such as 2,3",
    )
    add(
        "--na",
        metavar="MARK",
        action="append",
        help="a mark for a missing value, such as ':' or -99; give it once for each",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="the Dask cluster that reads a folder of Parquet files (default: local threads)",
    )


def source(args: Namespace, verbatim: Collection[str] = ()) -> "Table | str":
    """A file as a `Table`, or a folder as its path. `verbatim` columns keep their spelling."""
    from bayesreg.internal import open_table

    if not os.path.isdir(args.table):
        return open_table(args.table, text=verbatim, **dialect(args))
    if given := dialect(args):
        raise InputError(f"--{next(iter(given))} does not apply to a Parquet folder.")
    return args.table


def dialect(args: Namespace) -> dict[str, Any]:
    return {name: given for name in _DIALECT if (given := getattr(args, name)) is not None}


def options(args: Namespace, columns: Collection[str]) -> dict[str, Any]:
    """Return the arguments of `Model` that say what the columns are for."""
    return {
        "exclude": names(args.exclude, columns),
        "factors": names(args.factor, columns),
        "reference": dict(_baseline(text, columns) for text in args.reference),
        "missing": "drop" if args.drop_missing else "raise",
    } | {name: getattr(args, name) for name in _VECTORS}


def columns_of(data: "Table | str") -> list[str]:
    from bayesreg import internal

    return (internal.partitions(data) if isinstance(data, str) else data).columns


def names(given: Sequence[str], columns: Collection[str]) -> list[str]:
    """A comma separates two names, unless it is within brackets or a column has that very name."""
    lists = ([text] if text in columns else map(str.strip, _COMMA.split(text)) for text in given)
    return [name for names in lists for name in names]


def _lines(text: str) -> list[int]:
    return [values.whole(1)(part.strip()) for part in text.split(",")]


def _baseline(text: str, columns: Collection[str]) -> tuple[str, str]:
    """Both a column's name and a level may hold `=`, as in `age=>=65`."""
    cuts = [at for at, letter in enumerate(text) if letter == "="]
    at = next((at for at in cuts if text[:at] in columns), cuts[0])
    return text[:at], text[at + 1 :]
