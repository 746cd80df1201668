"""Projection-predictive selection (Piironen, Paasiniemi and Vehtari, 2020).

The posterior is the reference. A submodel is fitted to the reference's predictions, not to the
data, and the smallest one that predicts about as well is suggested.
"""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.describe import describe
from bayesreg.engines.run import whole
from bayesreg.errors import ConvergenceWarning, InputError, listing, option, warn
from bayesreg.formula import Design
from bayesreg.memory import check_memory
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.regression import Regression
from bayesreg.results import Posterior, display, loo, wording
from bayesreg.results.inference_data import inference_data
from bayesreg.results.posterior_tables import verdict
from bayesreg.workflow.jobs import regression_of, rows_of, run_jobs
from bayesreg.workflow.projection import Projector
from bayesreg.workflow.search import Search
from bayesreg.workflow.submodels import PROJECTED_DRAWS, Submodels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_SIZE = 20
_LEAST_DRAWS = 100
_MOST_ROWS_TO_VALIDATE = 250
_ROWS_PER_JOB = 10
# A loss of elpd that is too small to matter, however precisely it is known.
_NEGLIGIBLE = 1.0


class Projection(Posterior):
    """A posterior projected onto some of its terms. The others are 0 in every draw."""

    _is_projection = True

    def loo(self) -> Any:
        raise InputError(
            "Projected draws are not a posterior of their own, so LOO does not apply to them. "
            "The selection's table has their elpd."
        )

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = self.summary()
        notes = ["lower and upper bound the 95% equal-tailed interval. Other terms are 0."]
        shown = table[(table["mean"] != 0) | (table["sd"] > 0)]
        return f"Projection: {wording.heading(self._info)}", shown, notes + verdict(self)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(display.Shown):
    """The order in which terms help prediction, and how many of them are enough.

    Attributes:
        order: The parts of the formula as they enter. A factor is one.
        table: A row for each size from 0: what was `added`, the leave-one-out `elpd`, its
            difference `elpd_diff` from the full posterior's, and that one's standard error `dse`.
        suggested_size: The least size whose `elpd_diff` is within one `dse` of 0, or within 1.
            None if no size in the table is.
        validated: Whether the search was repeated without each observation. If not, `elpd` is
            optimistic where there are many terms to choose from.
        problems: Each reason to doubt the table, with a remedy.
    """

    order: list[str]
    table: pd.DataFrame
    suggested_size: int | None
    validated: bool
    problems: list[str]
    _submodels: Submodels
    _posterior: Posterior

    def project(self, size: int | None = None) -> Posterior:
        """Every draw projected onto the first `size` of `order`: by default the suggested size."""
        size = self.suggested_size if size is None else whole("size", size, 0)
        if size is None or size > len(self.order):
            raise InputError(
                f"The search stopped at size {len(self.order)}. Give a size up to that, or select "
                "again with a larger max_size."
            )
        posterior = self._posterior
        info, attrs = replace(posterior._info, moves=None), posterior._draws.attrs
        shape = posterior._draws["w"].shape[:2]
        projected = _projected(self._submodels, posterior._draws, self.order[:size])
        named = {name: v.reshape(*shape, *v.shape[1:]) for name, v in projected.items()}
        stats = {k: v.values for k, v in posterior.idata["sample_stats"].data_vars.items()}
        idata = inference_data(info, named, stats, attrs, {}, None)
        return Projection.of(idata, info, [])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The difference in elpd from the full posterior against size, with one standard error."""
        return curves.size_curve(self.table, self.suggested_size, ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = ["elpd_diff is the leave-one-out difference from the full posterior."]
        if (size := self.suggested_size) is not None:
            terms = listing(self.order[:size], _DEFAULT_SIZE) or "no term is needed"
            notes.append(f"Suggested size {size}: {terms}.")
        if len(self.order) < (count := len(self._submodels.search.groups)):
            more = option("select(max_size=)")
            notes.append(f"The search stopped at {len(self.order)} of {count:,} terms: see {more}.")
        fitted = self._submodels.projector.regression
        if always := [fitted.names[j] for j in self._submodels.search.always[fitted.units.first :]]:
            notes.append(f"Every submodel also has the unpenalised {listing(always)}.")
        notes.append(
            "The search was repeated without each observation."
            if self.validated
            else "The order was chosen on all the rows, which flatters the submodels."
        )
        shown = self.table.round(6)  # With every term in, the difference is rounding error.
        return f"Selection: {wording.heading(self._posterior._info)}", shown, notes + self.problems


def select(
    model: Model,
    posterior: Posterior,
    *,
    max_size: int | None = None,
    validate_search: bool | None = None,
    heredity: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Find the fewest terms that predict about as well as the whole `posterior` of `model`.

    Args:
        max_size: Where the search stops. By default 20, or half the observations if that is fewer.
        validate_search: Whether to repeat the search without each observation, so that the table
            pays for the choice of terms. By default, when there are at most 250 rows, and fewer
            than four for each group.
        heredity: Whether an interaction may enter only after its lower-order parts in the model.
        n_jobs: How many of those searches to run at once, as in joblib.
        progress: Whether to show a bar for them. By default, only on a terminal.
    """
    regression, design = check(model)
    _check_pair(regression, design, posterior)
    _check_draws(posterior._parameters.count)
    submodels = Submodels(Search(Projector(regression, design, posterior._parameters), heredity))
    copies = submodels.projector.rows.copies
    rows, groups = len(copies), len(submodels.search.groups)
    default = min(_DEFAULT_SIZE, int(copies.sum()) // 2)
    size = min(groups, default if max_size is None else whole("max_size", max_size, 0))
    if validate_search is None:
        validate_search = rows <= _MOST_ROWS_TO_VALIDATE and rows < 4 * groups
    draws = submodels.draws.count if validate_search else PROJECTED_DRAWS
    check_memory(64 * submodels.projector.rows.y.size * draws, "The projections", "the rows")
    order = submodels.order(size)
    if validate_search:
        parts = np.array_split(np.arange(rows), -(-rows // _ROWS_PER_JOB))
        jobs = ((submodels, part, size) for part in parts)
        work, label = Submodels.searched_without, "Searches"
        losses = run_jobs(
            work, jobs, count=len(parts), n_jobs=n_jobs, label=label, progress=progress
        )
    else:
        losses = [submodels.along(order)]
    elpd_i, pareto_k = submodels.loo()
    table = _table(order, np.concatenate(losses), elpd_i, copies)
    enough = table.index[-table["elpd_diff"] <= np.maximum(table["dse"], _NEGLIGIBLE)]
    suggested = int(enough[0]) if len(enough) else None
    if problems := _problems(posterior, pareto_k, suggested, size < groups):
        warn(" ".join(problems), ConvergenceWarning)
    return Selection(order, table, suggested, bool(validate_search), problems, submodels, posterior)


def check(model: Model, draws: int = _LEAST_DRAWS) -> tuple[Regression, Design]:
    """Refuse a model, or a number of draws, that cannot be selected from."""
    regression = regression_of(model, "select")
    _check_draws(draws)
    return regression, rows_of(regression, option("select", "--select"))


def _check_draws(count: int) -> None:
    if count < _LEAST_DRAWS:
        name = option("select", "--select")
        raise InputError(f"{name} needs {_LEAST_DRAWS} draws in all, and there are {count}.")


def _check_pair(regression: Regression, design: Design, posterior: Any) -> None:
    if not isinstance(posterior, Posterior) or isinstance(posterior, Projection):
        raise InputError(
            f"select takes what model.sample() returns, not a {type(posterior).__name__}."
        )
    theirs, expected = posterior._info, describe(regression)
    form = attrgetter("recipe.terms", "recipe.offset", "recipe.exposure", "family_name")
    sizes = [theirs.n, *theirs.column_sd], [expected.n, *expected.column_sd]
    same = form(theirs) == form(expected) and np.allclose(*sizes, rtol=1e-6, atol=0)
    if same and "observed_data" in posterior.idata.children:
        y = posterior.idata["observed_data"]["y"].values
        same = np.array_equal(y, design.y[design.observations()])
    if not same:
        raise InputError(
            "This posterior was fitted to other terms, rows, offsets or another family than the "
            "model's. Give select the model that it was sampled from."
        )


def _table(order: list[str], differences: Floats, elpd_i: Floats, copies: Ints) -> pd.DataFrame:
    n, total = copies.sum(), copies @ differences
    dse = np.sqrt(copies @ (differences - total / n) ** 2 * n / max(n - 1, 1))
    columns = {"added": ["", *order], "elpd": copies @ elpd_i + total, "elpd_diff": total}
    return pd.DataFrame(columns | {"dse": dse}, pd.RangeIndex(len(total), name="size"))


def _problems(posterior: Posterior, k: Floats, suggested: int | None, cut: bool) -> list[str]:
    texts = ["The posterior has not converged."] if posterior.problems else []
    texts += wording.loo_problems(posterior._info)
    if high := loo.high_k(k, posterior._parameters.count):
        texts.append(
            f"{high}, so elpd is optimistic and the suggested size is rough. Check it on rows that "
            "the model has not seen."
        )
    if suggested is None:
        remedy = f"Raise {option('select(max_size=)')}." if cut else "Keep the full model."
        texts.append(f"No submodel in the table predicts as well as the posterior. {remedy}")
    return texts


def _projected(submodels: Submodels, posterior: Any, chosen: list[str]) -> dict[str, Floats]:
    """Return all the draws in the user's units, by the names that a posterior gives them."""
    projector, columns = submodels.projector, submodels.search.columns(chosen)
    regression, draws, batches = projector.regression, submodels.draws, []
    info = draws.info
    kept = [*draws.noise, *(x.site for x in info.recipe.groupings), *info.statistics]
    kept = [name for name in kept if name in posterior and not name.startswith("edf ")]
    for start in range(0, draws.count, PROJECTED_DRAWS):
        reference = projector.reference(some := slice(start, start + PROJECTED_DRAWS))
        fit = projector.fit(reference, columns)
        theta = np.zeros((regression.shape[0], reference.eta[0].size))
        theta[columns] = fit.solution.w.reshape(-1, theta.shape[1])
        by_draw = np.moveaxis(theta.reshape(*regression.shape, -1), -1, 0)
        w, level = regression.units.to_user(by_draw)
        w += draws.w[some] * ~info.recipe.terms_of("")[:, None]
        own = {name: np.concatenate(posterior[name].values)[some] for name in kept}
        level -= info.centring(w) + projector.levels[some, None]
        linear = {"w": w, "intercept": level} if info.has_intercept else {"w": w}
        own |= {name: v if info.several else v[..., 0] for name, v in linear.items()}
        own |= regression.family.with_intercept(own, level)
        for name, factor in projector.predictions(reference, fit)[1].items():
            own[name] = own[name] * factor.T
            if name in info.recipe.predictor_names:
                own[f"{name}~(intercept)"] = own[f"{name}~(intercept)"] + np.log(factor)
        moves = projector.moved_effects(fit)
        for grouping, moved in zip(info.recipe.groupings, moves, strict=True):
            moved = np.moveaxis(moved.reshape(len(moved), -1, len(w)), -1, 0)
            own[grouping.site] = own[grouping.site] + moved.reshape(own[grouping.site].shape)
        batches.append(own)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
