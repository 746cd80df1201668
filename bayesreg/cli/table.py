"""The flags that say which table to read, and what its columns are for."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, values
from bayesreg.cli.words import in_flags
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.model import Model
    from bayesreg.priors import Prior

HELP = "a CSV, TSV, xlsx or Parquet file, or a folder of Parquet files"
_DIALECT = ("encoding", "sep", "decimal", "sheet")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", type=values.path, help=HELP)
    group = parser.add_argument_group("columns", "COLS is one name, or several with commas.")
    target = group.add_mutually_exclusive_group(required=True)
    names: dict[str, Any] = {"metavar": "COLS", "action": "append", "default": []}
    target.add_argument("--response", **names, help="the column to explain by all the others")
    target.add_argument("--formula", metavar="F", help="such as 'log(y) ~ a + b' or 'y1 + y2 ~ .'")
    group.add_argument("--exclude", **names, help="columns to leave out, such as ids")
    group.add_argument("--factor", **names, help="columns whose values are labels, not amounts")
    group.add_argument(
        "--reference",
        metavar="COL=LEVEL",
        type=values.assignment,
        action="append",
        default=[],
        help="a factor's baseline; give it once for each factor",
    )
    group.add_argument("--weights", metavar="COL", help="how many times each row counts")
    group.add_argument("--offset", metavar="COL", help="added to the linear predictor")
    group.add_argument("--exposure", metavar="COL", help="an offset that is logged for you")
    group.add_argument("--drop-missing", action="store_true", help="leave out incomplete rows")
    add_reading_arguments(parser)


def add_reading_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: detected)")
    group.add_argument("--sep", metavar="CHAR", help=r"such as ';' or '\t' (default: detected)")
    group.add_argument("--decimal", metavar="CHAR", help="'.' or ',' (default: detected)")
    group.add_argument("--sheet", metavar="NAME", help="of an xlsx workbook")
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="the Dask cluster that reads a folder of Parquet files (default: local threads)",
    )


def source(args: Namespace, verbatim: Sequence[str] = ()) -> Any:
    """A file as a `Table`, or a folder as its path. `verbatim` columns keep their spelling."""
    from bayesreg.design import open_table

    dialect = {name: given for name in _DIALECT if (given := getattr(args, name)) is not None}
    if not os.path.isdir(args.table):
        return open_table(args.table, text={*verbatim, *names(verbatim, ())}, **dialect)
    if dialect:
        raise InputError(f"--{next(iter(dialect))} does not apply to a Parquet folder.")
    return args.table


def _design(args: Namespace) -> Any:
    """The design that the flags describe. How the table was read goes to stderr."""
    from bayesreg.design import formula_for, from_formula

    data = source(args)
    columns = columns_of(data)
    found = from_formula(
        formula_for(names(args.response, columns)) if args.response else args.formula,
        data,
        exclude=names(args.exclude, columns),
        factors=names(args.factor, columns),
        reference=dict(_baseline(text, columns) for text in args.reference),
        weights=args.weights,
        offset=args.offset,
        exposure=args.exposure,
        missing="drop" if args.drop_missing else "raise",
    )
    for note in found.notes:
        console.note(in_flags(note))
    return found


def model(args: Namespace, prior: "Prior", family: str, sigma: float | None = None) -> "Model":
    from bayesreg.fitting.spec import Spec
    from bayesreg.model import Model

    return Model._of(Spec.of(_design(args), prior, family, {"sigma": sigma}, None, None, None))


def columns_of(data: Any) -> set[str]:
    if not isinstance(data, str):
        return set(data.frame.columns)
    from bayesreg.design.partitions.source import Partitions

    return set(Partitions.of(data).columns)


def names(given: Sequence[str], columns: Collection[str]) -> list[str]:
    """A comma separates two names, unless a column has that very name."""
    lists = ([text] if text in columns else map(str.strip, text.split(",")) for text in given)
    return [name for names in lists for name in names]


def _baseline(text: str, columns: Collection[str]) -> tuple[str, str]:
    """Both a column's name and a level may hold `=`, as in `age=>=65`."""
    cuts = [at for at, letter in enumerate(text) if letter == "="]
    at = next((at for at in cuts if text[:at] in columns), cuts[0])
    return text[:at], text[at + 1 :]
