"""The questions that a posterior answers. Each is handed to the file that knows how."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesreg import atomic, hooks
from bayesreg.errors import InputError
from bayesreg.results import (
    checks,
    classes,
    contrasts,
    discoveries,
    loo,
    posterior_tables,
    prediction,
    random_effects,
    smooths,
    storage,
    summary,
    supports,
    survival,
    terms,
    wording,
)
from bayesreg.results.checks.residuals import residuals
from bayesreg.results.effects import Averages
from bayesreg.results.posterior_draws import PosteriorDraws
from bayesreg.results.target import Request

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(PosteriorDraws):
    """Draws from a model's posterior, in the user's units, with the evidence for trusting them.

    Attributes:
        idata: A DataTree for ArviZ. Its `posterior` holds `w`, `intercept`, the family's
            parameters and the prior's own variables.
        mode: The `Mode` of w, or None if the prior has none. Learned scales are held at their
            posterior medians.
    """

    def summary(
        self,
        prob: float = 0.95,
        interval: str = "eti",
        exp: bool = False,
        *,
        reference: Any = None,
    ) -> pd.DataFrame:
        """A row for each term, then `(intercept)` and the family's parameters, such as `(sigma)`.

        Random effects add rows such as `(sd 1|g)` and `(cor 1,x|g)`. A smooth has a row for its
        linear term, and one such as `(edf s(x))` for its effective degrees of freedom.

        `interval` is `"eti"` (equal-tailed) or `"hdi"` (highest density). `exp` summarises exp(w)
        and exp(intercept): odds ratios, or rate ratios. Read their `median`, since a few draws can
        carry their mean beyond the interval. `p_positive` is always P(w > 0).

        In the multinomial family each class is against the `reference` class: by default the
        model's, or else against the mean of the classes. Ordinal cutpoints have rows such as
        `(cut low|high)`.

        A term that is not estimated has a coefficient of 0, and NaN for all that measures doubt.
        """
        if interval not in ("eti", "hdi"):
            raise InputError(f"interval must be 'eti' or 'hdi', not {interval!r}.")
        if exp and self._info.has_shift:
            self._info.check_ratios(reference)
        reference = classes.reference_class(self._info, reference)
        key = summary.checked_prob(prob), interval, bool(exp), reference
        if key not in self._summaries:
            self._summaries[key] = posterior_tables.summarised(self, *key)
        return self._summaries[key].copy()

    def average(
        self,
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        weights: Any = None,
        effects: str = "own",
        prob: float = 0.95,
        **given: Any,
    ) -> pd.DataFrame:
        """The average expected response, with the columns of `at={"age": [25, 50]}` at each value.

        The average is over `data`, by default the fitted rows, within each group that the columns
        `by` make. `weights`, a column's name or an array, stand in place of the fit's own.
        `effects` and `given`, such as `times`, `part` or `back_transform`, are as in `predict`.
        """
        given |= {"by": by, "weights": weights, "effects": effects}
        return Averages.of(self, data, at, given, []).means(prob)

    def effect(
        self,
        variable: str,
        data: Any = None,
        *,
        values: Any = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        scale: str | None = None,
        weights: Any = None,
        effects: str = "own",
        prob: float = 0.95,
        **given: Any,
    ) -> pd.DataFrame:
        """The effect of a column on the `average`, through every term that uses it.

        Each of the `values`, such as `(25, 50)`, is compared with the first. Without them, each
        level of a factor or of a 0/1 column is against its baseline, and a number has its slope.
        `scale` is `"difference"`, or `"ratio"`: that of the averages, or that for one unit more.
        The default is the difference, but for a Cox model's hazard. The other arguments are
        as in `average`.
        """
        given |= {"by": by, "weights": weights, "effects": effects}
        averages = Averages.of(self, data, at, given, [(variable, values)])
        return averages.effect(variable, values, scale, prob)

    def contrast(self, weights: Any, *, prob: float = 0.95, exp: bool = False) -> pd.DataFrame:
        """A linear combination of coefficients, such as `{"a": 1, "b": -1}`, or its exponential.

        A key may be `"(intercept)"`, or a (term, response) pair.
        """
        return contrasts.contrast(self._reported_parameters, weights, prob, exp)

    def credible_sets(self, prob: float = 0.95, min_corr: float = 0.5) -> pd.DataFrame:
        """A row for each distinct effect under a spike-and-slab prior, among correlated terms.

        At least one of its `terms` is in the model with this `probability`, which is `prob` or
        more. `min_corr` is the least absolute correlation between two of them.
        """
        drawn = supports.Supports.of(self._info, self._draws, "a credible set")
        return drawn.credible_sets(self._correlations, prob, min_corr)

    def discoveries(self, fdr: float = 0.1) -> pd.DataFrame:
        """The largest set of terms whose expected false discovery rate is at most `fdr`.

        `probability` is that of a term's inclusion, and `fdr` the rate of the rows down to it.
        Under a continuous prior a term is false if it has the other sign, or is within one standard
        error of zero. Terms that are not shrunk are judged as by Benjamini and Hochberg.
        """
        return discoveries.discoveries(self._info, self._reported, self.summary(), fdr)

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The most probable sets of non-zero `terms` under a spike-and-slab prior."""
        return supports.Supports.of(self._info, self._draws, "top_models").top_models(count)

    def random_effects(self, factor: str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
        """A row for each (level, term) of a grouping factor: its departure from the population."""
        return random_effects.table(self._info, factor, self._draws, prob)

    def predict(
        self,
        new: Any,
        *,
        prob: float = 0.95,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        times: Any = None,
        strata: Any = None,
        effects: str = "own",
        back_transform: bool = False,
        part: str | None = None,
    ) -> pd.DataFrame:
        """A row for each new row, with its label. Columns are matched by name.

        `mean`, `lower` and `upper` are for the expected response, and `pred_lower` and
        `pred_upper` for a new observation. `.attrs["scale"]` says what is predicted. An
        incomplete row is blank, with a warning. `offset` or `exposure` is needed if the fit had
        one as an array. `back_transform` gives a response such as `log(y)` in the units of y.

        `effects="own"` gives each row its groups' random effects, which for a new level are drawn.
        `"typical"` sets them to 0, and `"population"` averages over them. Neither needs the groups.

        Classes each get a probability. A count of successes is predicted where the row's `trials`
        are known. The Cox family gives hazard ratios. Any model of `Surv` gives survival at
        `times`, in the row's `strata`.

        `part` asks for less than the whole response. A hurdle has `"zero"` and `"positive"`, and a
        zero-inflated model also `"count"` and `"any_zero"`. A censored response is `"latent"` by
        default, or `"observed"`.
        """
        request = Request(offset, exposure, trials, strata, times, effects, back_transform, part)
        return prediction.intervals(self._parameters, summary.checked_prob(prob), new, request)

    def predict_draws(
        self,
        new: Any,
        *,
        offset: Any = None,
        exposure: Any = None,
        seed: int | None = None,
        trials: Any = None,
        times: Any = None,
        strata: Any = None,
        effects: str = "own",
        back_transform: bool = False,
        part: str | None = None,
    ) -> Any:
        """An xarray Dataset over (chain, draw, row): the expected response `mean`, a new `y`."""
        request = Request(offset, exposure, trials, strata, times, effects, back_transform, part)
        return prediction.draws(self._parameters, self._draws, new, request, seed)

    def residuals(self, seed: int | None = 0) -> Any:
        """Randomised quantile residuals by row, which under a right model are about N(0, 1).

        Each is the normal quantile of y under each draw, averaged and studentised. Where y has a
        probability of its own, as a count or a censored value has, the `seed` places it in that.
        """
        rows = self._rows("residuals()", "Save it with rows=True.")
        if len(rows) > 1:
            raise InputError("Each imputed table has its own rows: call residuals() on each fit.")
        return residuals(self._parameters, rows[0], seed)

    def checks(self) -> pd.DataFrame:
        """A row for each check of the model that applies: `passed`, its `finding` and `remedy`."""
        return checks.table(self._info, self._replicas)

    def loo(self) -> Any:
        """ArviZ's PSIS-LOO: `elpd`, `se`, `p`, `elpd_i` and `pareto_k`. Warns if unreliable.

        Under `sampler="ep"` it comes from the cavities, and `pareto_k` is None.
        """
        return loo.estimate(self)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        prob: float = 0.95,
        standardized: bool = False,
        exp: bool = False,
        reference: Any = None,
    ) -> "Axes":
        """A forest plot: each term's mean and interval, with its mode marked.

        `standardized` shows the coefficients per sd of their column. `exp` shows median odds, rate
        or hazard ratios on a log axis, where a level is never per sd.
        `reference` is as in `summary`.
        """
        if exp:
            self._info.check_ratios(reference)
        table = self.summary(prob, reference=reference)
        notes = classes.note(self._info, True, reference)
        notes += wording.approximation_note(self.sampler == "ep")
        return terms.forest(self._info, table, prob, standardized, exp, ax, notes)

    def plot_effect(
        self,
        variable: str,
        data: Any = None,
        *,
        by: Any = None,
        at: Mapping[str, Any] | None = None,
        ax: "Axes | None" = None,
        prob: float = 0.95,
        **given: Any,
    ) -> "Axes":
        """The average expected response as a column is set to each value, with its band.

        The arguments are as in `average`.
        """
        averages = Averages.of(self, data, at, given | {"by": by}, [(variable, None)])
        return averages.plot(variable, prob, ax)

    def plot_random_effects(
        self,
        factor: str | None = None,
        ax: "Axes | None" = None,
        *,
        term: str | None = None,
        prob: float = 0.95,
    ) -> "Axes":
        """A caterpillar plot of the levels' effects on one `term`: by default the first, "1"."""
        return random_effects.plot(self._info, factor, self._draws, term, prob, ax)

    def plot_smooth(
        self,
        smooth: str | None = None,
        ax: "Axes | None" = None,
        *,
        prob: float = 0.95,
        response: str | None = None,
    ) -> "Axes":
        """The curve of "s(x)" with its band, on the scale of the linear predictor.

        A surface "s(x, z)" is drawn in contours.
        It averages 0 over the fitted rows. With `by=` there is a curve for each level.
        """
        info, reference = self._info, classes.reference_class(self._info)
        # By default it is the first curve, unless that is a reference class's, which is 0.
        k = 1 if response is None and reference == info.predicted[0] else info.column_of(response)
        mode = None
        if self.mode is not None:
            mode = classes.without_shift(info, self.mode._w, reference)[:, k]
        return smooths.plot(info, smooth, self._reported_parameters.w[..., k], mode, prob, ax)

    def plot_survival(
        self, new: Any, ax: "Axes | None" = None, *, prob: float = 0.95, **given: Any
    ) -> "Axes":
        """A survival curve with its band for each of a few new rows. `given` is as in `predict`."""
        return survival.plot(partial(self.predict, new, prob=prob, **given), self._info, prob, ax)

    def plot_inclusion(self, ax: "Axes | None" = None) -> "Axes":
        """Each term's probability of being non-zero, and the credible sets, under `SpikeSlab`."""
        if not supports.has_spike(self._draws):
            raise InputError(
                f"Under {self._info.prior_name} no coefficient is ever exactly zero. "
                "Inclusion probabilities need SpikeSlab()."
            )
        shares = smooths.inclusion(self._info, self._draws).ravel()
        return terms.bars(self._info, "inclusion", shares, ax, sets=self._sets)

    def plot_shrinkage(self, ax: "Axes | None" = None) -> "Axes":
        """Each term's mean shrinkage factor under a sparse prior: 0 is left alone, 1 is removed."""
        if self._shrinkage is None:
            raise InputError(
                "Shrinkage factors need a sparse prior, such as Horseshoe() or SpikeSlab(), "
                f"not {self._info.prior_name}."
            )
        return terms.bars(self._info, "shrinkage", self._shrinkage.ravel(), ax)

    def plot_predictive(self, ax: "Axes | None" = None, *, response: str | None = None) -> "Axes":
        """The posterior predictive check: the observed response among data sets from the model."""
        if self._replicas is None:
            raise InputError("The predictive check needs rows, and this fit kept none.")
        return self._replicas.plot(self._info, response, ax)

    def to_arviz(self, seed: int | None = 0) -> Any:
        """`idata` with predictive draws, prior draws and log priors, for the rest of ArviZ."""
        self._rows("to_arviz()", "Its idata serves ArviZ's other tools.")
        if self._info.fits > 1:
            raise InputError("Each imputed table has its own rows: call to_arviz() on each fit.")
        with_groups = hooks.PROVIDED["arviz"]
        return with_groups(self.idata, self._draws, self._parameters, self._fits[0], seed)

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Write the report as one HTML file, whose measures are on any test `data`.

        A posterior that was loaded without its rows leaves out the parts that need those.
        """
        atomic.write(path, hooks.PROVIDED["report"](self, data).encode())

    def save(self, path: str | os.PathLike[str], rows: bool = False) -> None:
        """Write one netCDF file, which ArviZ opens and `bayesreg.load` restores.

        With `rows` it also holds the fitted rows, so that averages, measures and the whole report
        need no data after loading. Otherwise it holds no predictor's values.
        """
        if rows:
            self._rows("save(rows=True)", "Leave rows out.")
        storage.write(path, self if rows else replace(self, _fits=()))

    @cached_property
    def _sets(self) -> pd.DataFrame | None:
        return None if self._correlations is None else self.credible_sets()

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        return posterior_tables.printed(self, self.summary(), self._sets)


def load(path: str | os.PathLike[str]) -> Posterior:
    """The posterior that `Posterior.save` wrote. Nothing in the file is run as code."""
    return Posterior(**vars(storage.read(path)))
