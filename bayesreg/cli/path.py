"""Trace the penalised fit along lambda, and choose one by cross-validation."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayesreg.cli import console, modelling, table, values
from bayesreg.cli.folder import Folder
from bayesreg.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.model import Model
    from bayesreg.results import Path, PosteriorPath

_FILES = ("path.csv", "path.png", "cv.csv", "cv.png")
_FILES_OF_BAND = ("posterior_path.csv", "posterior_path.png", "evidence.csv", "evidence.png")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE (--response COL | --formula F) [options]"
    table.add_arguments(parser)
    modelling.add_arguments(parser).add_argument(
        "--lam",
        metavar="L",
        type=values.non_negatives,
        action="extend",
        help="one lambda, or several with commas (default: 100, down from where all terms are 0)",
    )
    add = parser.add_argument_group("results").add_argument
    add("--cv", action="store_true", help="cross-validate, and show the fits that it chooses")
    add("--folds", metavar="K", type=values.whole(2), help="for --cv (default: 10)")
    add("--groups", metavar="FACTOR", help="for --cv: keep each level of a grouping factor whole")
    add("--measure", metavar="NAME", help="for --cv: such as auc or rmse (default: the deviance)")
    add(
        "--sampler",
        metavar="NAME",
        type=values.one_of(["ep", "auto", "gibbs", "nuts"]),
        help="add the posterior at each lambda: ep is quick, and gives the evidence for each",
    )
    add(
        "--seed",
        metavar="N",
        type=values.whole(0),
        default=0,
        help="of folds and draws (default: 0)",
    )
    add(
        "--out",
        metavar="DIR",
        type=values.path,
        help="write path.csv and path.png, and the like for --cv and --sampler",
    )


def run(args: Namespace) -> int:
    for flag in ("folds", "groups", "measure"):
        if getattr(args, flag) is not None and not args.cv:
            raise InputError(f"--{flag} needs --cv.")
    modelling.check(args, "So it has no path. Use 'bayesreg fit' for its posterior")
    out = Folder(args.out, _FILES + _FILES_OF_BAND, args.table)
    model = modelling.model(args)
    checked = band = None
    if args.sampler:
        band = model.posterior_path(args.lam, sampler=args.sampler, seed=args.seed)
    if args.cv:
        from bayesreg.workflow import cross_validate

        options = {"folds": args.folds or 10, "seed": args.seed, "groups": args.groups}
        checked = cross_validate(model, args.lam, measure=args.measure, **options)
    path = model.path(args.lam) if checked is None else checked.path
    out.attempt("The table was not printed", lambda: _show(model, path, checked, band))
    _hand_over(path, checked, out)
    if band is not None:
        _hand_over_band(band, out)
    return out.close()


def _show(model: "Model", path: "Path", checked: Any, band: Any) -> None:
    if band is not None:
        console.show(band)
    if checked is not None:
        console.show(checked)
        console.show(_chosen(path, _choices(checked)))
    elif band is None:
        # One fit reads better as a column than as a row.
        console.show(model.map(path.lams[0]) if len(path.lams) == 1 else path)


def _choices(checked: Any) -> dict[str, float]:
    return {} if checked is None else {"lam_1se": checked.lam_1se, "lam_min": checked.lam_min}


def _chosen(path: "Path", lams: dict[str, float]) -> str:
    """The coefficients at these lambdas, side by side."""
    import numpy as np

    from bayesreg import internal

    info, rows = internal.info(path), [np.abs(path.lams - lam).argmin() for lam in lams.values()]
    fits = _coefficients(path).iloc[rows].set_axis(list(lams)).T
    shown, cut = info.leading(fits, fits.abs().max(axis="columns"))
    text = internal.display.as_text(internal.wording.marked(info, shown))
    notes = cut + internal.wording.set_aside_note(info)
    return "\n".join(["", "Coefficients at the chosen lambdas", "", text, *notes])


def _coefficients(path: "Path") -> "pd.DataFrame":
    """A row for each lambda: the terms, then the intercept or the cutpoints."""
    import pandas as pd

    from bayesreg import internal

    info = internal.info(path)
    if not info.has_intercept:
        return pd.concat([path.coef, path.cutpoints], axis="columns") if info.cuts else path.coef
    values = path.intercept.reshape(len(path.lams), -1)
    intercept = pd.DataFrame(values, path.coef.index, info.index(("(intercept)",)))
    return pd.concat([path.coef, intercept], axis="columns")


def _hand_over(path: "Path", checked: Any, out: Folder) -> None:
    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.report import figures

    out.put("path.csv", lambda: as_csv(_with_lambda_apart(_coefficients(path))))
    out.put("path.png", lambda: figures.png(figures.path(path, _choices(checked))))
    if checked is not None:
        out.put("cv.csv", lambda: as_csv(checked.table))
        out.put("cv.png", lambda: figures.png(checked.plot))


def _hand_over_band(band: "PosteriorPath", out: Folder) -> None:
    import pandas as pd

    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.report import figures

    frames = {name: getattr(band, name) for name in ("mode", "mean", "lower", "upper")}
    levels = list(range(band.mean.columns.nlevels))
    stacked = {name: frame.stack(levels, future_stack=True) for name, frame in frames.items()}
    out.put("posterior_path.csv", lambda: as_csv(pd.DataFrame(stacked)))
    out.put("posterior_path.png", lambda: figures.png(partial(band.plot, standardized=True)))
    if band.log_evidence is not None:
        scores = pd.concat([band.log_evidence, band.elpd_loo, band.diagnostics], axis="columns")
        out.put("evidence.csv", lambda: as_csv(scores))
        out.put("evidence.png", lambda: figures.png(band.plot_evidence))


def _with_lambda_apart(coefficients: "pd.DataFrame") -> "pd.DataFrame":
    """A term may itself be named `lam`."""
    return coefficients.rename_axis(index="(lam)" if "lam" in coefficients else "lam")
