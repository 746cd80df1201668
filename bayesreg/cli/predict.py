"""Predict new rows from a saved posterior, and print them as CSV."""

import io
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, table, values
from bayesreg.errors import DataWarning

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.design.table import Table
    from bayesreg.results import Posterior

_ROWS_AT_A_TIME = 4096


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s POSTERIOR TABLE [options]"
    add = parser.add_argument
    add("posterior", metavar="POSTERIOR", help="the posterior.nc that 'fit --out' wrote")
    add("table", metavar="TABLE", help=f"the new rows: {table.HELP}")
    add("--prob", metavar="P", type=values.probability, default=0.95, help="(default: 0.95)")
    add("--keep", metavar="COLS", action="append", default=[], help="columns to copy, such as ids")
    add("--offset", metavar="COL", help="if it is not the column that the fit used")
    add("--exposure", metavar="COL", help="if it is not the column that the fit used")
    table.add_reading_arguments(parser)


def run(args: Namespace) -> None:
    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.results import load

    posterior = load(args.posterior)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for i, batch in enumerate(_from_file(posterior, table.source(args), args)):
        if i == 0:
            console.say(
                f"mean is {posterior._about.scale_of_predictions()}, and lower and upper bound "
                f"its {100 * args.prob:g}% interval. pred_lower and pred_upper bound a new "
                "observation."
            )
        console.write(sys.stdout, as_csv(batch, header=i == 0))


def _from_file(posterior: "Posterior", new: "Table", args: Namespace) -> Iterator["pd.DataFrame"]:
    import pandas as pd

    for note in new.notes:
        console.note(note)
    kept = new.select(table.names(args.keep, table.columns_of(new)), "the new rows").frame
    shifts = {"offset": args.offset, "exposure": args.exposure}
    new = _checked(posterior, new, shifts)
    # People count the rows of a file from one.
    labels = kept.index if new.labelled else pd.RangeIndex(1, len(new) + 1)
    kept = kept.set_axis(labels).rename_axis([name or "row" for name in labels.names])
    for start in range(0, max(len(new), 1), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            found = posterior.predict(new.take(rows), prob=args.prob, **shifts)
        yield _beside(kept.iloc[rows], found)


def _checked(posterior: "Posterior", new: "Table", shifts: dict[str, Any]) -> "Table":
    """A quick pass over all the rows, so that an error or a warning comes once, before output."""
    from bayesreg.design.columns import as_numbers

    recipe = posterior._about.recipe
    for _ in recipe.rows(new, **shifts).chunks(_ROWS_AT_A_TIME):
        pass
    return as_numbers(new, set(recipe.columns) - set(recipe.text_columns))


def _beside(kept: "pd.DataFrame", found: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    from bayesreg.results.display import labels

    flat = pd.DataFrame(found.to_numpy(), kept.index, labels(found.columns))
    return pd.concat([kept.convert_dtypes(), flat], axis="columns")
