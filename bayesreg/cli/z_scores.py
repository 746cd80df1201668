"""The flags that fit a table of z-scores, with their correlations in another file."""

import os
import warnings
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, modelling, table, values
from bayesreg.errors import DataWarning, InputError, listing

if TYPE_CHECKING:
    from bayesreg.model import Model

_FOR_ROWS = (
    *("factor", "reference", "weights", "weight_type", "offset", "exposure", "trials"),
    *("strata", "cluster", "robust", "predictor", "quantile", "select", "test"),
    *("save_rows", "scheduler"),
)


def add_arguments(parser: ArgumentParser, target: Any) -> None:
    target.add_argument("--z", metavar="COL", help="the z-scores, if TABLE has a row for each term")
    add = parser.add_argument_group("with --z").add_argument
    add(
        "--ld", metavar="FILE", type=values.path, help="their correlations: a table, or PLINK's .ld"
    )
    add("--n", metavar="N", type=values.whole(3), help="the number of rows behind the z-scores")
    add("--panel", metavar="N", type=values.whole(2), help="that behind --ld, if they are others")


def check(args: Namespace) -> None:
    if args.z is None:
        if args.ld or args.n or args.panel:
            raise InputError("--ld, --n and --panel go with --z, the column of z-scores.")
    elif not (args.ld and args.n):
        raise InputError("--z needs --ld, the file of correlations, and --n, the number of rows.")
    elif args.family != "gaussian":
        raise InputError("--family needs the rows, and --z has none.")
    elif given := [name for name in _FOR_ROWS if getattr(args, name)]:
        raise InputError(f"--{given[0].replace('_', '-')} needs the rows, and --z has none.")


def model(args: Namespace) -> "Model":
    """The column of text with the most values names the terms, or else --ld does."""
    from bayesreg import internal
    from bayesreg.model import Model

    rows = internal.read_table(args.table, **table.dialect(args))
    internal.require([args.z], rows.columns, "the table")
    z = _labelled(rows.drop(columns=args.z)).assign(z=rows[args.z].to_numpy())["z"]
    R = _correlations(args.ld, z.index)
    z = z.set_axis(R.columns) if z.index.dtype.kind == "i" and len(z) == R.shape[1] else z
    internal.require(excluded := table.names(args.exclude, z.index), z.index, "the terms")
    blank = [*z.index[z.isna()], *R.columns[R.count() < min(2, len(R))]]
    if args.drop_missing and blank:
        console.note(f"Left out, as z or the correlations are missing: {listing(blank)}.")
        excluded += blank
    given = {"panel": args.panel, "prior": modelling.priors_of(args, z.index), "sigma": args.sigma}
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # sampling refuses those
        return Model.from_z_scores(z.drop(excluded, errors="ignore"), R, args.n, **given)


def _correlations(path: str, names: Any) -> Any:
    """PLINK's square has the order of the z-scores, or that of a .vars file beside it."""
    import numpy as np
    import pandas as pd

    from bayesreg import internal

    if not path.lower().removesuffix(".gz").endswith((".ld", ".vcor1")):
        return _labelled(internal.read_table(path))
    try:
        square = np.loadtxt(path, ndmin=2)
        if os.path.exists(f"{path}.vars"):
            names = np.loadtxt(f"{path}.vars", str, ndmin=1)
        if square.shape != (len(names),) * 2:
            raise ValueError(f"it has the shape {square.shape}, for {len(names):,} terms")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is not the square that PLINK's --r square writes: {error}"
        ) from None
    names = [f"x{j}" for j in range(len(names))] if names.dtype.kind == "i" else names
    return pd.DataFrame(square, names, names)


def _labelled(frame: Any) -> Any:
    """Of columns with equally many values, names are longer than alleles."""
    text = frame.select_dtypes(exclude="number")
    sizes = {name: (x.nunique(), x.astype(str).str.len().mean()) for name, x in text.items()}
    name = max(sizes, key=sizes.__getitem__, default=None)
    return frame.set_index(name) if name is not None and 2 * sizes[name][0] > len(frame) else frame
