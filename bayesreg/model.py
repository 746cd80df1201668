"""The front door: a design, a family and a prior."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from bayesreg import families
from bayesreg.engines import modes, posterior_paths, posteriors, prior_draws
from bayesreg.engines.describe import heading
from bayesreg.engines.run import Run
from bayesreg.errors import InputError
from bayesreg.formula import AllOthers, from_arrays, from_formula
from bayesreg.formula.statistics import from_statistics, from_z_scores
from bayesreg.hyper import Setting, is_learned
from bayesreg.priors import Prior
from bayesreg.priors.block import REST
from bayesreg.priors.curvature import Curvature
from bayesreg.regression import Regression, build
from bayesreg.results import Mode, Path, Posterior, PosteriorPath
from bayesreg.results.prior_draws import PriorDraws


class Model:
    """A regression in which the prior is also the penalty. It never changes once made.

    Args:
        formula: Such as `"y ~ ."`, `"y ~ a + log(b) - 1"`, `"y1 + y2 ~ ."`, or with a smooth and
            random effects `"y ~ s(a) + b + (b | g)"`. `s(a, b)` is a surface, `s(a, period=12)` a
            cycle, and `ar1(t | g)` an autoregression.
        data: A pandas, polars or Dask frame, or the path of a file or of a folder of Parquet files.
        prior: One prior, or a dict of priors by term, by group, or by a tuple of those. `"."` is
            the rest, and the block that `lam` moves. Without a prior for the rest, modes are the
            lasso, and `sample` leaves the terms that the formula names almost unshrunk, and
            shrinks those of `.` or of an array by as much as the data call for.
            A prior acts on the standardised columns unless it has a `loc`. The intercept's prior
            is flat. A smooth `"s(a)"` or an sd `"1|g"` takes `Gaussian(scale)`, and a grouping
            factor takes `LKJ`.
        family: `"gaussian"`, `"student_t"`, `"binomial"`, `"poisson"`, `"negative_binomial"`,
            `"gamma"`, `"beta"`, `"multinomial"`, `"ordinal"`, `"quantile"`, `"cox"` with
            `"Surv(time, event) ~ ..."`, `"zero_inflated_poisson"`, `"hurdle_poisson"`, the same
            two for `negative_binomial`, or `"hurdle_gamma"`. The first two also take
            `"censored(y, lower=0, upper=u) ~ ..."` and `"Surv(log(time), event) ~ ..."`.
        quantile: The one that the quantile family fits. By default it is the median.
        sigma, df, dispersion, zero: The family's own parameters. Each is a number, a NumPyro
            distribution, or None to learn it.
        predictors: The right side of a formula for the logarithm of `"sigma"` or `"dispersion"`,
            or for the log-odds of `"zero"`, as in `{"sigma": "s(x) + g"}`. Its terms are labelled
            `sigma~g`, and as a key of `prior`, `"sigma~."` is the rest of them.
        weights: An array or a column's name.
        weight_type: `"frequency"`: weight 2 is the row twice. `"precision"`: the row's variance is
            divided by its weight. `"sampling"`: survey or inverse-probability weights. A posterior
            needs it, but for weights of 0 and 1 or binomial denominators. Modes take frequency.
        offset, exposure: Added to the linear predictor, the exposure as its log. Each is an array
            or a column's name.
        trials: In the binomial family, the number of which y counts the successes.
        strata: In the Cox family, labels that each have their own baseline hazard. These two are
            also an array or a column's name.
        robust, cluster: The posterior's intervals then match the sandwich estimate: by row, or by
            the labels of `cluster`, an array or a column's name.
        factors: Numeric columns to treat as factors.
        exclude: Columns to leave out of `.`.
        reference: Each factor's baseline level, or a binary or multinomial response's.
        penalty_factors: A multiplier of the penalty, by term or group. 0 gives a flat prior.
        signs: 1 or -1, by term or group, to keep a coefficient on that side of zero.
        missing: `"raise"`, or `"drop"` to leave out incomplete rows.
        standardize: Whether the prior sees columns with sd 1. By default it does, except under
            `TotalVariation`.
    """

    _regression: Regression

    def __init__(
        self,
        formula: str | AllOthers,
        data: Any,
        *,
        prior: Prior | Mapping[Any, Prior] | None = None,
        family: str = "gaussian",
        sigma: Setting = None,
        df: Setting = None,
        dispersion: Setting = None,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        factors: Sequence[str] = (),
        reference: Mapping[str, Any] | None = None,
        penalty_factors: Any = None,
        signs: Any = None,
        missing: str = "raise",
        standardize: bool | None = None,
        exclude: Sequence[str] = (),
        weight_type: str | None = None,
        trials: Any = None,
        strata: Any = None,
        predictors: Mapping[str, str] | None = None,
        zero: Setting = None,
        quantile: float | None = None,
        robust: bool = False,
        cluster: Any = None,
    ) -> None:
        table = from_formula(
            formula,
            data,
            weights=weights,
            offset=offset,
            exposure=exposure,
            factors=factors,
            reference=reference,
            missing=missing,
            exclude=exclude,
            weight_type=weight_type,
            trials=trials,
            strata=strata,
            predictors=predictors,
            robust=robust,
            cluster=cluster,
            **families.named(family).reading(),
        )
        noise = {"sigma": sigma, "df": df, "dispersion": dispersion}
        noise |= {"zero": zero, "quantile": quantile}
        regression = build(table, prior, family, noise, penalty_factors, signs, standardize)
        vars(self)["_regression"] = regression

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        intercept: bool = True,
        prior: Prior | Mapping[Any, Prior] | None = None,
        family: str = "gaussian",
        sigma: Setting = None,
        df: Setting = None,
        dispersion: Setting = None,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        factors: Sequence[str] = (),
        reference: Mapping[str, Any] | None = None,
        penalty_factors: Any = None,
        signs: Any = None,
        missing: str = "raise",
        standardize: bool | None = None,
        exclude: Sequence[str] = (),
        weight_type: str | None = None,
        trials: Any = None,
        strata: Any = None,
        zero: Setting = None,
        quantile: float | None = None,
        robust: bool = False,
        cluster: Any = None,
    ) -> "Model":
        """The model of y on the columns of X: an array, a SciPy sparse matrix or a frame.

        Terms are x0, x1, ... unless X has names. A 2-D y holds several responses, or in the Cox
        family the time and the event.
        """
        table = from_arrays(
            X,
            y,
            intercept=intercept,
            weights=weights,
            offset=offset,
            exposure=exposure,
            factors=factors,
            reference=reference,
            missing=missing,
            exclude=exclude,
            weight_type=weight_type,
            trials=trials,
            strata=strata,
            robust=robust,
            cluster=cluster,
            **families.named(family).reading(),
        )
        noise = {"sigma": sigma, "df": df, "dispersion": dispersion}
        noise |= {"zero": zero, "quantile": quantile}
        return cls._of(build(table, prior, family, noise, penalty_factors, signs, standardize))

    @classmethod
    def from_statistics(
        cls,
        XtX: Any,
        Xty: Any,
        yty: float,
        n: int,
        *,
        x_mean: Any = None,
        y_mean: float = 0.0,
        prior: Prior | Mapping[Any, Prior] | None = None,
        sigma: Setting = None,
        penalty_factors: Any = None,
        signs: Any = None,
        standardize: bool | None = None,
    ) -> "Model":
        """The Gaussian model of n rows, from the sums of squares of their centred X and y.

        Terms are x0, x1, ... unless XtX or Xty has labels. Without the means, the intercept and
        predictions are those of the centred data.
        """
        table = from_statistics(XtX, Xty, yty, n, x_mean, y_mean)
        noise = {"sigma": sigma}
        return cls._of(build(table, prior, "gaussian", noise, penalty_factors, signs, standardize))

    @classmethod
    def from_z_scores(
        cls,
        z: Any,
        R: Any,
        n: int,
        *,
        panel: int | None = None,
        prior: Prior | Mapping[Any, Prior] | None = None,
        sigma: Setting = None,
        penalty_factors: Any = None,
        signs: Any = None,
    ) -> "Model":
        """The Gaussian model of n rows, from each term's own z-score and the terms' correlations R.

        `panel` is the number of other rows that R came from, and None means the same rows.
        Coefficients are in sds of y for one sd of a term. Under a panel, sigma is 1, or a number.
        Terms are x0, x1, ... unless z or R has labels. A labelled R may have further terms.
        """
        if panel and sigma is not None and is_learned(sigma):
            raise InputError(
                "Beside a panel sigma cannot be learned. Leave it out, or give a number."
            )
        table = from_z_scores(z, R, n, panel)
        noise = {"sigma": 1.0 if panel and sigma is None else sigma}
        return cls._of(build(table, prior, "gaussian", noise, penalty_factors, signs, None))

    @classmethod
    def _of(cls, regression: Regression) -> "Model":
        model = object.__new__(cls)
        vars(model)["_regression"] = regression
        return model

    @property
    def terms(self) -> list[str]:
        return list(self._regression.recipe.terms)

    @property
    def prior(self) -> Any:
        """The prior, or where some terms have their own, the dict of them. The default is None.

        The sds and correlations that `at` fixes are not in it, but in `map().hyperparameters`.
        """
        arguments = self._regression.arguments
        priors: dict[Any, Prior] = {**arguments.random}
        for key, prior in arguments.priors.items():
            is_default_smooth = isinstance(prior, Curvature) and prior.scale is None
            if not (is_default_smooth or key in arguments.unstated):
                priors[key] = prior
        if arguments.named is not None:
            return {key: prior for key, prior in priors.items() if key != REST} or None
        return priors if len(priors) > 1 else priors[REST]

    @property
    def family(self) -> str:
        return self._regression.family.name

    @property
    def sigma(self) -> Setting:
        return self._regression.likelihood.settings.get("sigma")

    @property
    def df(self) -> Setting:
        return self._regression.likelihood.settings.get("df")

    @property
    def dispersion(self) -> Setting:
        return self._regression.likelihood.settings.get("dispersion")

    def consistency(self) -> pd.DataFrame:
        """For a model `from_z_scores`: each term's `z`, and what is `expected` from the others.

        `score` is the gap in standard errors. If a term is not `consistent`, as when its allele is
        flipped, `sample` refuses.
        """
        if (table := getattr(self._regression.design, "consistency", None)) is None:
            raise InputError("consistency() compares z-scores with R: see Model.from_z_scores.")
        return table.copy()

    def map(
        self,
        lam: float | None = None,
        *,
        budget: float | None = None,
        refit: bool = False,
        start: Any = None,
    ) -> Mode:
        """The minimiser of loss + lam R(w), or of the loss subject to R(w) <= budget.

        With neither, it is the mode under the model's own fixed scales. `refit` fits again
        without the penalty, keeping only what the penalty selected.

        Under a non-convex penalty the mode is a local one: that on `path()`, or the one that is
        reached from `start`, which is a `Mode`, or coefficients in your units such as a dict.
        """
        return modes.mode(self._regression, lam, budget, refit, start)

    def path(self, lams: ArrayLike | None = None) -> Path:
        """The mode at each lambda: by default 100 of them, down from where all terms are zero."""
        return modes.path(self._regression, lams)

    def at(self, lam: float, sigma: float | None = None) -> "Model":
        """The model with sigma and the prior's scale fixed so that its mode is `map(lam)`.

        A learned sigma, df, dispersion or other block's scale is held at an estimate that does
        not depend on `lam`.
        Giving `sigma` also moves the mode where the loss or the penalty depends on it: in the
        Student-t family, and under `GeneralizedDoublePareto` and `SpikeSlabLasso`.
        A posterior that is adjusted to the sandwich has its own mode.
        """
        return self._of(modes.at(self._regression, lam, sigma))

    def sample(
        self,
        *,
        draws: int = Run.draws,
        chains: int = Run.chains,
        warmup: int | None = None,
        thin: int | None = None,
        sampler: str = "auto",
        target_accept: float | None = None,
        max_tree_depth: int | None = None,
        seed: int | None = None,
        progress: bool | None = None,
    ) -> Posterior:
        """Draw from the posterior, and warn if the chains fall short.

        After warm-up, Ctrl-C raises `Interrupted`, whose `posterior` has the draws so far.

        Args:
            draws: Kept draws in each chain.
            chains: They run in parallel threads.
            warmup: Steps before the first kept draw. Each engine has its default.
            thin: Steps for each kept draw. By default 1 for NUTS; Gibbs chooses its own.
            sampler: `"nuts"`, `"gibbs"`, or `"auto"` for the quicker. `"ep"` is expectation
                propagation: a fast approximation for log-concave models, with no warm-up.
            target_accept, max_tree_depth: For NUTS. Giving either makes `"auto"` choose it.
            seed: The same seed gives the same draws.
            progress: Whether to show a bar. By default, only on a terminal.
        """
        run = Run(draws, chains, warmup, thin, target_accept, max_tree_depth, seed, progress)
        return posteriors.sample(self._regression, run, sampler)

    def posterior_path(
        self,
        lams: ArrayLike | None = None,
        *,
        prob: float = 0.95,
        sampler: str = "auto",
        **options: Any,
    ) -> PosteriorPath:
        """The mode, the posterior mean and a credible band of `at(lam)`, for each lambda.

        By default there are 20 lambdas, over the range of `path()`. `options` are as for `sample`.
        With `sampler="ep"` it needs no draws, and each lambda has `log_evidence` and `elpd_loo`.
        """
        return posterior_paths.posterior_path(
            self._regression, lams, prob, Run.of(options), sampler
        )

    def sample_prior(self, draws: int = 1000, seed: int | None = None) -> PriorDraws:
        """Draws of the parameters and of y before the response is seen, with the implied R^2.

        Each flat prior has a proper stand-in, which the result names.
        """
        return prior_draws.sample(self._regression, draws, seed)

    @property
    def numpyro_model(self) -> Callable[..., None]:
        """A plain NumPyro model. Call it with `observed=False` to leave y unobserved."""
        return self._numpyro

    def log_posterior(self, w: ArrayLike, intercept: ArrayLike | None = None) -> float:
        """The NumPyro model's log density, up to a constant, under fixed scales.

        `w` is in the user's units. Without an `intercept`, the best one for this w is used.
        """
        return self._numpyro.log_posterior(w, intercept)

    @cached_property
    def _numpyro(self) -> Any:
        from bayesreg.engines.numpyro_model import NumPyroModel

        return NumPyroModel(self._regression)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Model never changes. To set {name}, make a new one.")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._regression,)

    def __repr__(self) -> str:
        return f"Model({heading(self._regression)})"
