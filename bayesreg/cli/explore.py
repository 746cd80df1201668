"""Write a page on which a slider moves lambda, for the built-in example or two terms of a table."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bayesreg import atomic
from bayesreg.cli import console, table
from bayesreg.errors import InputError, listing

if TYPE_CHECKING:
    from bayesreg.model import Model

_NAME = "explore.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", nargs="?", metavar="TABLE", help="a data file (default: the built-in example)")
    add("--response", metavar="COL", help="the column to explain")
    add(
        "--terms",
        nargs="+",
        action="extend",
        metavar="COLS",
        help="the two columns that explain it, as A,B or A B",
    )
    add("--formula", metavar="F", help="instead, a formula of two terms, such as 'y ~ a + log(b)'")
    add("--drop-missing", action="store_true", help="leave out incomplete rows")
    add(
        "--out",
        type=Path,
        default=Path(_NAME),
        metavar="PATH",
        help=f"an .html file, or a folder to hold {_NAME} (default: {_NAME})",
    )
    table.add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    # --terms takes every word after it, and so a table that comes last.
    if args.table is None and len(args.terms or ()) > 1 and os.path.exists(args.terms[-1]):
        args.table = args.terms.pop()
    _check(args)
    from bayesreg.report import explore

    if args.table is None:
        html = explore.page(explore.example, "the first patients of the diabetes data")
    else:
        html = explore.page(_models(args), Path(args.table).name)
    out = args.out if args.out.suffix.lower() in (".html", ".htm") else args.out / _NAME
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    atomic.write(out, html)
    console.show(f"Wrote {out}. Open it in a browser.")


def _check(args: argparse.Namespace) -> None:
    by_name = args.response is not None or args.terms is not None
    if args.table is None:
        if by_name or args.formula is not None:
            raise InputError("Name the table too: bayesreg explore TABLE --response Y --terms A B.")
    elif args.formula is not None:
        if by_name:
            raise InputError("Give --formula, or --response with --terms, but not both.")
    elif args.response is None:
        raise InputError("Say what to fit: --response Y --terms A B, or --formula 'y ~ a + b'.")


def _models(args: argparse.Namespace) -> Callable[..., "Model"]:
    """Return what makes the model under a given prior."""
    from bayesreg import internal
    from bayesreg.model import Model

    data = table.source(args)
    formula = internal.formula_for(args.response) if args.formula is None else args.formula
    if args.formula is None:
        if isinstance(data, str):
            raise InputError("For a folder, give the two terms as --formula 'y ~ a + b'.")
        data = data.select([args.response, *_terms(args, data.columns)])
    missing = "drop" if args.drop_missing else "raise"
    under = partial(Model, formula, data, missing=missing)
    for note in internal.regression(under()).design.notes:
        console.note(note)
    return under


def _terms(args: argparse.Namespace, columns: list[str]) -> list[str]:
    from bayesreg import internal

    terms = table.names(args.terms or (), columns)
    internal.require([args.response, *terms], columns)
    if not terms:
        terms = [name for name in columns if name != args.response]
        if len(terms) > 2:
            raise InputError(f"Choose two columns with --terms A B, from {listing(terms, 12)}.")
    elif len(terms) != 2:
        raise InputError(f"--terms needs two columns, and has {len(terms)}: {listing(terms)}.")
    elif len({args.response, *terms}) < 3:
        raise InputError("--response and --terms must name three different columns.")
    return terms
