"""Rank models by their expected log predictive density (Vehtari, Gelman and Gabry, 2017)."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.plots import curves
from bayesreg.results import Posterior, display, wording
from bayesreg.results.info import ModelInfo
from bayesreg.workflow.held_out import KFold, standard_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(display.Shown):
    """Models in order of how well they predict new observations, the best first.

    Attributes:
        table: `elpd` (higher is better) and its `se`; `elpd_diff` from the best model (0 or
            less) and its paired standard error `dse`; the `method`, `"loo"` or `"kfold"`; and
            `warning`, true where the estimate cannot be trusted.
        problems: The reason for each warning.
    """

    table: pd.DataFrame
    problems: list[str]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each model's difference from the best, with one and two standard errors."""
        return curves.differences(self.table, ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = ["A higher elpd is better. A difference within two dse, or under 4, is not clear."]
        if self.table["method"].nunique() > 1:
            notes.append("kfold trains on fewer rows than loo, which lowers its elpd a little.")
        return "Comparison of predictions", self.table, notes + self.problems


class _Entry(NamedTuple):
    elpd_i: Floats
    y: Floats
    info: ModelInfo
    method: str
    problems: list[str]
    clusters: list[Ints]


def compare(results: Mapping[Any, Posterior | KFold]) -> Comparison:
    """Compare fits to the same observations, given as `{name: posterior or kfold result}`.

    A posterior is scored by PSIS-LOO. Estimates that cannot be trusted are named in a warning.
    """
    if not isinstance(results, Mapping) or len(results) < 2:
        raise InputError("compare takes a dict of two or more results, such as {'a': a, 'b': b}.")
    entries = {name: _entry(name, result) for name, result in results.items()}
    _check_alike(entries)
    names = sorted(entries, key=lambda name: -entries[name].elpd_i.sum())
    rows = [_row(entries[name], entries[names[0]]) for name in names]
    problems = [f"{name!r}: {text}" for name in names for text in entries[name].problems]
    if problems:
        warn(f"The comparison is unreliable. {' '.join(problems)}", ConvergenceWarning)
    index = pd.Index(names, name="model", tupleize_cols=False)
    return Comparison(pd.DataFrame(rows, index), problems)


def _row(entry: _Entry, best: _Entry) -> dict[str, Any]:
    difference = entry.elpd_i - best.elpd_i
    return {
        "elpd": entry.elpd_i.sum(),
        "se": standard_error(entry.elpd_i, entry.clusters),
        "elpd_diff": difference.sum(),
        "dse": standard_error(difference, entry.clusters + best.clusters),
        "method": entry.method,
        "warning": bool(entry.problems),
    }


def _entry(name: Any, result: Any) -> _Entry:
    if isinstance(result, KFold):
        problems = ["Some folds did not converge."] if result.problems else []
        elpd_i = result.elpd_i.to_numpy()
        return _Entry(elpd_i, result._y, result._info, "kfold", problems, result._clusters)
    if not isinstance(result, Posterior):
        raise InputError(
            f"{name!r} is a {type(result).__name__}. compare takes what model.sample() or "
            "kfold(model) returns."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is given below, with the name
        loo = result.loo()
    problems = wording.loo_problems(result._info)
    if result.problems and result.sampler == "ep":
        problems.insert(0, "Its approximation failed its check.")
    elif result.problems:
        problems.insert(0, "Its chains did not converge.")
    if loo.pareto_k is not None and (bad := int(np.sum(~(loo.pareto_k.values <= loo.good_k)))):
        problems.append(
            f"Pareto k is above {loo.good_k:.2g} for {bad} of {loo.pareto_k.size} observations. "
            "Use kfold(model)."
        )
    y = result.idata["observed_data"]["y"].values
    return _Entry(loo.elpd_i.values, y, result._info, "loo", problems, [])


def _check_alike(entries: Mapping[Any, _Entry]) -> None:
    (first, one), *others = entries.items()
    for name, other in others:
        both = listing([first, name])
        same = len(one.y) == len(other.y) and np.isclose(one.info.n, other.info.n, 1e-12, 0)
        if not same:
            raise InputError(
                f"{both} were fitted to different observations (n = {one.info.n:g} and "
                f"{other.info.n:g}). Fit both to the same rows, with the same weights."
            )
        if not one.info.family.pointwise and not np.array_equal(one.y, other.y):
            raise InputError(
                f"A partial likelihood compares only with another, on the same rows and folds, "
                f"which {both} lack. Give kfold the same seed or labels."
            )
        ys = [x.info.family.positions(x.y.reshape(len(x.y), -1)) for x in (one, other)]
        if ys[0].shape != ys[1].shape or not np.allclose(ys[0], ys[1], 1e-12, 0):
            responses = (" + ".join(entry.info.outcomes) for entry in (one, other))
            raise InputError(
                f"{both} have different responses ({listing(responses)}), or different rows, so "
                "their densities do not compare. Fit both to the same values in the same order."
            )
        if one.info.held.get("quantile") != other.info.held.get("quantile"):
            raise InputError(
                f"{both} are not fits of the same quantile, so their losses do not compare."
            )
        if one.info.family.discrete != other.info.family.discrete:
            warn(
                f"Of {both}, one gives probabilities and the other densities. They compare only "
                "if the response spreads over many whole numbers."
            )
