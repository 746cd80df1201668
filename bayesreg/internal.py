"""The one interface through which the package's own front doors reach behind the public names.

The command line, the report and the estimators use the public API and this. It is not for users:
it may change in any release.
"""

from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesreg.data import open_table, read_table
from bayesreg.data.columns import as_numbers
from bayesreg.data.table import Table, require
from bayesreg.engines.run import Run
from bayesreg.formula import NewRows, Recipe, formula_for
from bayesreg.model import Model
from bayesreg.regression import Regression
from bayesreg.regression.passes import are_needed as needs_passes
from bayesreg.results import (
    Mode,
    Path,
    Posterior,
    checks,
    classes,
    display,
    sentences,
    smooths,
    survival,
    terms,
    wording,
)
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters, in_pieces
from bayesreg.results.posterior_tables import run_summary
from bayesreg.results.smooths import sd_of
from bayesreg.results.target import Request, Target
from bayesreg.workflow.predictive import for_report as performance
from bayesreg.workflow.selection import Selection
from bayesreg.workflow.selection import check as check_selection

if TYPE_CHECKING:
    from bayesreg.data.partitions import Partitions

__all__ = [
    "Regression",
    "Run",
    "Selection",
    "Table",
    "as_numbers",
    "check_selection",
    "classes",
    "display",
    "formula_for",
    "in_pieces",
    "needs_passes",
    "open_table",
    "performance",
    "read_table",
    "require",
    "run_summary",
    "sd_of",
    "wording",
]


def partitions(folder: str) -> "Partitions":
    from bayesreg.data.partitions import Partitions

    return Partitions.of(folder)


def regression(model: Model) -> Regression:
    return model._regression


def model(posterior: Posterior) -> Model | None:
    """Return the one that was sampled, unless the posterior was loaded or pooled."""
    return Model._of(posterior._fits[0].regression) if len(posterior._fits) == 1 else None


def info(result: Mode | Path | Posterior) -> ModelInfo:
    return result._info


def parts(result: display.Shown) -> tuple[str, pd.DataFrame, list[str]]:
    """Return the title, the table and the notes that a result prints."""
    return result._parts()


def parameters(posterior: Posterior) -> Parameters:
    return posterior._parameters


def checked_rows(posterior: Posterior, new: Table, **request: Any) -> NewRows:
    """Return the rows of a prediction, having raised or warned as it would."""
    target = Target.of(posterior._parameters, new, Request(**request))
    deque(target.map(lambda _: None, 1), maxlen=0)
    return target.rows


def recipe(posterior: Posterior, effects: str) -> Recipe:
    """Return how new rows are read under these `effects`."""
    return Request(effects=effects).recipe(posterior._info)


def faults(posterior: Posterior) -> list[str]:
    return checks.failures(posterior._info, posterior._replicas)


def sentence(posterior: Posterior, term: str, response: str, row: Any, against: Any) -> str:
    """Return a row of `whole_smooths` in words."""
    info = posterior._info
    k = info.column_of(response) if info.several else 0
    for smooth in (smooth for smooth in info.recipe.smooths if smooth.name == term):
        w = classes.without_shift(info, posterior._parameters.w, against)[..., k]
        curve = smooths.curve(smooth, w, 0.95, None)["mean"]
        return sentences.of_smooth(info, smooth, curve, k, against)
    return sentences.of_term(info, term, row, k, against)


def smooth(posterior: Posterior, name: str, response: str, against: Any, ax: Any) -> Any:
    """Draw it as `plot_smooth` does, but against a given class."""
    info = replace(posterior._info, recipe=replace(posterior._info.recipe, reference=against))
    own = replace(posterior, _info=info) if against else posterior
    return own.plot_smooth(name, ax, response=response if info.several else None)


def typical_survival(posterior: Posterior, ax: Any) -> Any:
    design = posterior._fits[0].regression.design if posterior._fits else None
    return survival.plot_typical(posterior._parameters, design, ax)


def forest(posterior: Posterior, rows: pd.DataFrame, among: int, exp: bool, ax: Any) -> Any:
    """Draw these rows of a summary, per sd. They lead `among` so many."""
    notes = [f"The leading {len(rows)} of {among:,}."] if len(rows) < among else []
    info = posterior._info
    notes += classes.note(info, True, classes.for_ratios(info) if exp else None)
    return terms.forest_of(info, rows, notes, 0.95, True, exp, ax)


def bars(posterior: Posterior, kind: str, rows: pd.Index, ax: Any) -> Any:
    values: Any = posterior._shrinkage
    if kind == "inclusion":
        values = smooths.inclusion(posterior._info, posterior._draws)
    return terms.bars(posterior._info, kind, values.ravel(), ax, rows, credible_sets(posterior))


def whole_smooths(posterior: Posterior, rows: pd.DataFrame, reference: Any = None) -> pd.DataFrame:
    """Return these rows of a summary, with each smooth in place of its linear term."""
    return smooths.as_wholes(posterior._info, rows, posterior._draws, posterior.mode, reference)


def credible_sets(posterior: Posterior) -> pd.DataFrame | None:
    return posterior._sets


def plots(posterior: Posterior) -> set[str]:
    """Return which of "inclusion", "shrinkage" and "predictive" this posterior can plot."""
    kept = {"shrinkage": posterior._shrinkage, "predictive": posterior._replicas}
    names = {name for name, values in kept.items() if values is not None}
    return names | {"inclusion"}.intersection(posterior.summary().columns)
