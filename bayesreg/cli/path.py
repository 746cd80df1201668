"""Trace the penalised fit along lambda, and choose one by cross-validation."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, modelling, table, values
from bayesreg.cli.folder import Folder
from bayesreg.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.model import Model
    from bayesreg.results import Path

_FILES = ("path.csv", "path.png", "cv.csv", "cv.png")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE (--response COL | --formula F) [options]"
    table.add_arguments(parser)
    modelling.add_arguments(parser, lambda_only=True).add_argument(
        "--lam",
        metavar="L",
        type=values.lambdas,
        action="extend",
        help="one lambda, or several with commas (default: 100, down from where all terms are 0)",
    )
    add = parser.add_argument_group("results").add_argument
    add("--cv", action="store_true", help="cross-validate, and show the fits that it chooses")
    add("--folds", metavar="K", type=values.whole(2), help="for --cv (default: 10)")
    add("--seed", metavar="N", type=values.whole(0), default=0, help="of the folds (default: 0)")
    add(
        "--out",
        metavar="DIR",
        type=values.path,
        help="write path.csv and path.png, and for --cv cv.csv and cv.png",
    )


def run(args: Namespace) -> int:
    _check(args)
    out = Folder(args.out, _FILES, args.table)
    model = table.model(args, modelling.prior(args), args.family)
    checked = None
    if args.cv:
        from bayesreg.workflow import cross_validate

        checked = cross_validate(model, args.lam, folds=args.folds or 10, seed=args.seed)
    path = model.path(args.lam) if checked is None else checked.path
    out.attempt("The table was not printed", lambda: _show(model, path, checked))
    _hand_over(path, checked, out)
    return out.close()


def _check(args: Namespace) -> None:
    if args.prior in modelling.WITHOUT_LAMBDA:
        raise InputError(
            f"--prior {args.prior} has no lambda, so it has no path. Use 'bayesreg fit' for its "
            "posterior, or a prior such as lasso or ridge."
        )
    if args.folds is not None and not args.cv:
        raise InputError("--folds needs --cv.")


def _show(model: "Model", path: "Path", checked: Any) -> None:
    if checked is not None:
        console.show_result(checked)
        console.show(_chosen(path, _choices(checked)))
    else:
        # One fit reads better as a column than as a row.
        console.show_result(model.map(path.lams[0]) if len(path.lams) == 1 else path)


def _choices(checked: Any) -> dict[str, float]:
    return {} if checked is None else {"lam_1se": checked.lam_1se, "lam_min": checked.lam_min}


def _chosen(path: "Path", lams: dict[str, float]) -> str:
    """The coefficients at these lambdas, side by side."""
    import numpy as np

    from bayesreg.results import display

    rows = [np.abs(path.lams - lam).argmin() for lam in lams.values()]
    fits = _coefficients(path).iloc[rows].set_axis(list(lams)).T
    sd = path._about.flat_sd
    shown = display.leading(np.abs(fits.to_numpy()[: len(sd)]).max(axis=1) * sd)
    text = display.as_text(path._about.marked(fits.iloc[[*shown, *range(len(sd), len(fits))]]))
    cut = display.cut_note(len(shown), len(sd)) + path._about.set_aside_note()
    return "\n".join(["", "Coefficients at the chosen lambdas", "", text, *cut])


def _coefficients(path: "Path") -> "pd.DataFrame":
    """A row for each lambda: the terms, then the intercept."""
    import pandas as pd

    about = path._about
    if not about.recipe.intercept:
        return path.coef
    own = path.intercept.reshape(len(path.lams), -1)
    intercept = pd.DataFrame(own, path.coef.index, about.index(("(intercept)",)))
    return pd.concat([path.coef, intercept], axis="columns")


def _hand_over(path: "Path", checked: Any, out: Folder) -> None:
    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.report import figures

    out.put("path.csv", lambda: as_csv(_with_lambda_apart(_coefficients(path))))
    out.put("path.png", lambda: figures.path(path, _choices(checked)))
    if checked is not None:
        out.put("cv.csv", lambda: as_csv(checked.table))
        out.put("cv.png", lambda: figures.png(checked.plot))


def _with_lambda_apart(coefficients: "pd.DataFrame") -> "pd.DataFrame":
    """A term may itself be named `lam`."""
    return coefficients.rename_axis(index="(lam)" if "lam" in coefficients else "lam")
