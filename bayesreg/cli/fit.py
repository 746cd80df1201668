"""Sample the posterior, and show it beside the mode."""

import os
import warnings
from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from bayesreg import families
from bayesreg.cli import console, modelling, table, values, z_scores
from bayesreg.cli.folder import Folder
from bayesreg.errors import ConvergenceWarning, InputError, Interrupted, warn

if TYPE_CHECKING:
    from bayesreg.model import Model
    from bayesreg.results import Posterior

_FILES = (
    "posterior.nc",
    "summary.csv",
    "random_effects.csv",
    "posterior.png",
    "credible_sets.csv",
    "discoveries.csv",
    "selection.csv",
    "report.html",
)
_RUN = ("sampler", "draws", "warmup", "thin", "chains", "target_accept", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE (--response COL | --formula F | --z COL) [options]"
    z_scores.add_arguments(parser, table.add_arguments(parser))
    add = modelling.add_arguments(parser).add_argument
    add(
        "--lam",
        metavar="L",
        type=values.number(
            "one positive number such as 0.5 (for no penalty, use --prior uniform)",
            lambda value: value > 0,
        ),
        help="fix the scales so that the mode is the penalised fit at L (default: learn them)",
    )
    add("--sigma", metavar="S", type=values.positive, help="the noise's scale (default: learned)")
    add(
        "--expected",
        metavar="K",
        type=values.positive,
        help="the number of effects that regularized-horseshoe or spike-slab expects",
    )
    _add_sampling(parser.add_argument_group("sampling").add_argument)
    add = parser.add_argument_group("results").add_argument
    add("--select", action="store_true", help="rank the terms, and suggest how many to keep")
    add(
        "--fdr",
        metavar="Q",
        type=values.probability,
        help="list the most terms whose expected false discovery rate is at most Q",
    )
    add("--test", metavar="TABLE", type=values.path, help="other rows on which to measure the fit")
    add("--save-rows", action="store_true", help="keep the fitted rows in posterior.nc")
    files = "summary.csv, posterior.png, posterior.nc, report.html"
    add("--out", metavar="DIR", type=values.path, help=f"write {files}")


def _add_sampling(add: Any) -> None:
    add(
        "--sampler",
        metavar="NAME",
        type=values.one_of(["auto", "gibbs", "nuts", "ep"]),
        help="gibbs, nuts, auto (the default: the quicker of those), or ep (an approximation)",
    )
    add("--draws", metavar="N", type=values.whole(4), help="kept in each chain (default: 1000)")
    add("--warmup", metavar="N", type=values.whole(0), help="steps before the first kept draw")
    add("--thin", metavar="N", type=values.whole(1), help="steps for each kept draw")
    add("--chains", metavar="N", type=values.whole(1), help="run in parallel (default: 4)")
    add("--target-accept", metavar="P", type=values.probability, help="raise it if NUTS diverges")
    add("--seed", metavar="N", type=values.whole(0), default=0, help="of the draws (default: 0)")


def run(args: Namespace) -> int:
    from bayesreg import internal

    if args.target_accept is not None and args.sampler in ("gibbs", "ep"):
        raise InputError(f"--target-accept belongs to NUTS, not to --sampler {args.sampler}.")
    if args.sigma is not None and args.family not in (owners := families.owners("sigma")):
        raise InputError(f"--sigma needs --family {' or '.join(owners)}, not {args.family}.")
    modelling.check(args, None if args.lam is None else "Leave --lam out")
    out = Folder(args.out, _FILES, args.table)
    z_scores.check(args)
    model = modelling.model(args, sigma=args.sigma) if args.z is None else z_scores.model(args)
    if args.lam is not None:
        model = model.at(args.lam)
    options = {name: value for name in _RUN if (value := getattr(args, name)) is not None}
    if args.select:
        run = internal.Run
        internal.check_selection(model, (args.draws or run.draws) * (args.chains or run.chains))
    if args.out is not None:
        try:
            internal.regression(model).recipe.to_json()
        except InputError:
            others = "The other files will be written."
            console.say(f"warning: This formula cannot be saved for predictions. {others}")
    test = None if args.test is None else _test_rows(model, args)
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            posterior = model.sample(**options)
    except Interrupted as stop:
        _rescue(stop.posterior, args)
        raise
    for problem in posterior.problems:  # The library's warning runs them together.
        warn(problem, ConvergenceWarning)
    out.attempt("The table was not printed", lambda: console.show(posterior))
    _hand_over(model, posterior, test, args, out)
    return out.close()


def _test_rows(model: "Model", args: Namespace) -> Any:
    """They are read before the fit, so that a wrong path or a missing column costs no wait."""
    from bayesreg import internal

    if isinstance(test := table.source(Namespace(**vars(args) | {"table": args.test})), str):
        raise InputError("--test takes a file, and not a folder.")
    internal.require(internal.regression(model).recipe.columns, test.columns, "the test data")
    return test


def _rescue(posterior: "Posterior", args: Namespace) -> None:
    """Save the draws so far, in --out or else here, but over no earlier file."""
    names = chain(["posterior.nc"], (f"posterior-{number}.nc" for number in count(2)))
    name = next(x for x in names if not os.path.lexists(os.path.join(args.out or ".", x)))
    out = Folder(args.out or ".", [name], args.table)
    out.save(name, partial(posterior.save, rows=args.save_rows))
    out.attempt("The table was not printed", lambda: console.show(posterior))
    out.close()


def _hand_over(
    model: "Model", posterior: "Posterior", test: Any, args: Namespace, out: Folder
) -> None:
    """The draws go first, since all the rest can be made again from them."""
    from bayesreg import internal, report
    from bayesreg.cli.spreadsheet import as_csv
    from bayesreg.report import figures
    from bayesreg.report.fit import forest
    from bayesreg.report.ranking import Ranking

    out.save("posterior.nc", partial(posterior.save, rows=args.save_rows))
    out.put("summary.csv", lambda: as_csv(posterior.summary()))
    if factors := [grouping.name for grouping in internal.info(posterior).recipe.groupings]:
        out.put("random_effects.csv", lambda: as_csv(_random_effects(posterior, factors)))
    if "inclusion" in posterior.summary():
        out.put("credible_sets.csv", lambda: as_csv(_sets(posterior)))
    found = selection = measured = None
    if args.fdr is not None:
        found = out.attempt("No discoveries were listed", lambda: _discover(posterior, args.fdr))
        if found is not None:
            out.put("discoveries.csv", lambda: as_csv(found))
    if args.select:
        selection = out.attempt("No terms were selected", lambda: _select(model, posterior))
    if selection is not None:
        out.put("selection.csv", lambda: as_csv(selection.table))
    if test is not None:
        measured = out.attempt("The test data were not scored", lambda: _measure(posterior, test))
    source = os.path.basename(os.path.abspath(args.table))
    parts = source, selection, console.warned(), found is not None and (found, args.fdr), measured
    out.put("report.html", lambda: report.render(posterior, *parts))
    # It comes last, as a font that this machine lacks is no fault of the fit or of the page.
    out.put("posterior.png", lambda: figures.png(forest(posterior, Ranking.of(posterior, None))))


def _measure(posterior: "Posterior", test: Any) -> Any:
    from bayesreg.workflow import performance

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        measured = performance(posterior, test)
    console.show(f"\n{measured}")
    return measured


def _sets(posterior: "Posterior") -> Any:
    """Return a row for each term of each set."""
    return posterior.credible_sets().explode("terms").rename(columns={"terms": "term"})


def _random_effects(posterior: "Posterior", factors: list[str]) -> Any:
    import pandas as pd

    return pd.concat({name: posterior.random_effects(name) for name in factors}, names=["factor"])


def _discover(posterior: "Posterior", fdr: float) -> Any:
    found = posterior.discoveries(fdr)
    shown = found[["mean", "lower", "upper", "probability", "fdr"]].round({"fdr": 3})
    text = shown.to_string(float_format="{:.4g}".format, max_rows=40) if len(found) else "none"
    title = f"The longest list of terms with an expected share of false discoveries up to {fdr:g}:"
    console.show(f"\n{title}\n{text}")
    return found


def _select(model: "Model", posterior: "Posterior") -> Any:
    from bayesreg.workflow import select

    selection = select(model, posterior)
    console.show(f"\n{selection}")
    return selection
