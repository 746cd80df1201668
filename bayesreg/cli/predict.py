"""Predict new rows from a saved posterior, and print them as CSV."""

import io
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, table, values
from bayesreg.errors import DataWarning, warn

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.internal import Table
    from bayesreg.results import Posterior

_ROWS_AT_A_TIME = 4096
_PARTITIONS_AT_A_TIME = 16
_VECTORS = ("offset", "exposure", "trials", "strata")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s POSTERIOR TABLE [options]"
    add = parser.add_argument
    add(
        "posterior",
        metavar="POSTERIOR",
        help="the posterior.nc that 'fit --out' wrote, or its folder",
    )
    add("table", metavar="TABLE", type=values.path, help=f"the new rows: {table.HELP}")
    add("--prob", metavar="P", type=values.probability, default=0.95, help="(default: 0.95)")
    add("--keep", metavar="COLS", action="append", default=[], help="columns to copy, such as ids")
    for name in _VECTORS:
        add(f"--{name}", metavar="COL", help="if it is not the column that the fit used")
    add(
        "--times",
        metavar="T",
        type=values.non_negatives,
        action="extend",
        help="predict survival at these times, with commas (default: hazard ratios)",
    )
    add(
        "--effects",
        metavar="NAME",
        type=values.one_of(["own", "typical", "population"]),
        default="own",
        help="random effects: each row's own (the default), typical (0), or population (averaged)",
    )
    add("--back-transform", action="store_true", help="predict y where log(y) was fitted")
    add(
        "--part",
        metavar="NAME",
        help="one part of the response: zero, positive, count or any_zero; or if it is censored, "
        "latent (the default) or observed",
    )
    table.add_reading_arguments(parser)


def run(args: Namespace) -> None:
    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.internal import info
    from bayesreg.results import load

    saved = Path(args.posterior)
    saved = saved / "posterior.nc" if saved.is_dir() else saved
    posterior = load(saved)
    # The model's labels keep their spelling in any case, and need the file's decimal mark.
    recipe = info(posterior).recipe
    labels = set(recipe.verbatim).intersection(recipe.text_columns)
    new = table.source(args, verbatim={*args.keep, *table.names(args.keep, ())} - labels)
    keep = table.names(args.keep, table.columns_of(new))
    names = "prob", "times", "effects", "back_transform", "part", *_VECTORS
    options = {name: getattr(args, name) for name in names}
    if isinstance(new, str):
        batches = _from_folder(posterior, new, keep, options)
    else:
        batches = _from_file(posterior, new, keep, options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    done = 0
    for i, batch in enumerate(batches):
        if i == 0:
            console.say(_legend(posterior, args, batch))
        console.write(sys.stdout, as_csv(_labelled(batch, done), header=i == 0))
        done += len(batch)


def _legend(posterior: "Posterior", args: Namespace, batch: "pd.DataFrame") -> str:
    from bayesreg.internal import info, wording

    scale = wording.scale_of_predictions(info(posterior), args.times, args.effects, args.part)
    scale += " with its logarithm undone" if args.back_transform else ""
    legend = f"mean is {scale}, and lower and upper bound its {100 * args.prob:g}% interval."
    if batch.columns[-1].endswith("pred_upper"):
        what = "count of successes" if info(posterior).recipe.trials else "observation"
        legend += f" pred_lower and pred_upper bound a new {what}."
    return legend


def _from_file(
    posterior: "Posterior", new: "Table", keep: list[str], options: dict[str, Any]
) -> Iterator["pd.DataFrame"]:
    from bayesreg.internal import as_numbers, checked_rows, recipe

    for note in new.notes:
        console.note(note)
    # A quick pass over all the rows, so that an error or a warning comes once, before any output.
    rows = checked_rows(posterior, new, **{k: v for k, v in options.items() if k != "prob"})
    new = as_numbers(rows.source, recipe(posterior, options["effects"]).numeric_columns)
    for start in range(0, max(len(new), 1), _ROWS_AT_A_TIME):
        some = slice(start, start + _ROWS_AT_A_TIME)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            batch = _predicted(posterior, keep, options, new.take(some))
        yield batch


def _from_folder(
    posterior: "Posterior", folder: str, keep: list[str], options: dict[str, Any]
) -> Iterator["pd.DataFrame"]:
    """Dask works on a few partitions at a time, so that the output is never all in memory."""
    import pandas as pd

    from bayesreg import internal

    partitions, recipe = internal.partitions(folder), internal.recipe(posterior, options["effects"])
    # Each worker is sent the draws, but not the log-likelihood, which can be far larger.
    idata = {"posterior": posterior.idata["posterior"].copy()}
    draws = replace(posterior, idata=idata, _approximation=None)
    work = partial(_predicted, draws, keep, options)
    labelled = not isinstance(partitions.header.index, pd.RangeIndex)
    yield work(internal.Table(partitions.header, labelled=labelled))
    used = {*recipe.columns, *keep, *recipe.vector_columns, *map(options.get, _VECTORS)}
    columns = [name for name in partitions.columns if name in used] or partitions.columns[:1]
    tasks, blank = partitions.map(partial(_on_partition, work, labelled), columns), 0
    for start in range(0, len(tasks), _PARTITIONS_AT_A_TIME):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            results = partitions.compute(tasks[start : start + _PARTITIONS_AT_A_TIME])
        for batch in chain.from_iterable(results):
            blank += batch.iloc[:, -1].isna().sum()
            yield batch
    if blank:
        warn(f"No prediction for {blank:,} of the rows, whose values are missing or not finite.")


def _on_partition(work: Any, labelled: bool, chunks: Iterator["Table"], _: int) -> list[Any]:
    return [work(replace(chunk, labelled=labelled)) for chunk in chunks]


def _predicted(
    posterior: "Posterior", keep: list[str], options: dict[str, Any], new: "Table"
) -> "pd.DataFrame":
    """The kept columns, then the predictions. The index has a name if it holds the rows' labels."""
    import pandas as pd

    from bayesreg.internal import display

    kept = new.select(keep, "the new rows").frame.convert_dtypes()
    predictions = posterior.predict(new, **options)
    predictions.columns = display.labels(predictions.columns)
    both = pd.concat([kept, predictions], axis="columns")
    names = [(name or "row") if new.labelled else None for name in both.index.names]
    return both.rename_axis(names)


def _labelled(batch: "pd.DataFrame", before: int) -> "pd.DataFrame":
    """Rows without labels are counted from one, as people and the messages count them."""
    if any(batch.index.names):
        return batch
    return batch.set_axis(range(before + 1, before + len(batch) + 1)).rename_axis("row")
