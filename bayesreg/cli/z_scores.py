"""The flags that fit a table of z-scores, with their correlations in another file."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, modelling, table, values
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.model import Model

_FOR_ROWS = (
    *("exclude", "factor", "reference", "weights", "weight_type", "offset", "exposure", "trials"),
    *("strata", "cluster", "robust", "drop_missing", "predictor", "quantile", "select", "test"),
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
    elif given := [x for x in _FOR_ROWS if getattr(args, x)] + ["family"] * (
        args.family != "gaussian"
    ):
        raise InputError(f"--{given[0].replace('_', '-')} needs the rows, and --z has none.")


def model(args: Namespace) -> "Model":
    """The terms are named by the first column of text that has no repeat, or else by --ld."""
    from bayesreg import internal
    from bayesreg.model import Model

    rows = internal.read_table(args.table, **table.dialect(args))
    internal.require([args.z], rows.columns, "the table")
    z = _labelled(rows.drop(columns=args.z)).assign(z=rows[args.z].to_numpy())["z"]
    R = _correlations(args.ld)
    prior = modelling.priors_of(args, [*z.index, *getattr(R, "columns", ())])
    made = Model.from_z_scores(z, R, args.n, panel=args.panel, prior=prior, sigma=args.sigma)
    for note in internal.regression(made).design.notes:
        console.note(note)
    return made


def _correlations(path: str) -> Any:
    import numpy as np

    from bayesreg import internal

    if not path.lower().endswith((".ld", ".vcor1")):
        return _labelled(internal.read_table(path))
    try:
        return np.loadtxt(path, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} could not be read as a square of numbers: {error}") from None


def _labelled(frame: Any) -> Any:
    names = [name for name in frame.select_dtypes(exclude="number") if frame[name].is_unique]
    return frame.set_index(names[0]) if names else frame
