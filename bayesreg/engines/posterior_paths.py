"""The posterior at each lambda of a path."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.engines import ep, modes, posteriors
from bayesreg.engines.chains import progress_bar
from bayesreg.engines.gathering import mode_of
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.formula import Design
from bayesreg.regression import Regression, proper, sandwich
from bayesreg.results import PosteriorPath, classes, diagnostics
from bayesreg.results.info import ModelInfo
from bayesreg.results.summary import checked_prob, intervals

_DEFAULT_COUNT = 20


class _Step(NamedTuple):
    band: list[Floats]  # the mean, and the interval's ends
    checks: dict[str, float]
    evidence: dict[str, float]


def posterior_path(
    regression: Regression, lams: Any, prob: float, run: Run, sampler: str
) -> PosteriorPath:
    checked_prob(prob)
    path = modes.path(regression, lams, _DEFAULT_COUNT)
    if not path.lams.all():
        raise InputError("At lam 0 the prior is flat: a posterior path needs positive lambdas.")
    steps: list[_Step] = []
    info, coef, fit = path._info, path.coef.copy(), None
    reference = classes.reference_class(info)
    with progress_bar(len(path.lams), "Posterior path", run.progress) as bar:
        for lam, one in zip(path.lams, run.spawn(len(path.lams)), strict=True):
            fixed = modes.at(regression, lam)
            name, engine, dense = posteriors.prepared(fixed, one, sampler)
            if sandwich.applies(regression) and (mode := mode_of(regression, dense, info)):
                coef.loc[lam] = np.ravel(mode.coef)
            if name == "ep":
                steps.append(_approximated(fixed, fit := ep.EPFit(dense, fit), prob))
            else:
                steps.append(_sampled(dense, engine(dense, one.seed).dense(), prob, info))
            bar.update()
    bands, checks, evidence = zip(*steps, strict=True)
    table = pd.DataFrame(checks, index=path.coef.index)
    if problems := _problems(table, name, run):
        warn(" ".join(problems), ConvergenceWarning)
    by_class = coef.to_numpy().reshape(len(coef), -1, len(info.recipe.responses))
    coef = info.by_lam(path.lams, classes.without_shift(info, by_class, reference))
    mean, lower, upper = (info.by_lam(path.lams, part) for part in np.swapaxes(bands, 0, 1))
    lower.loc[:, info.flat_sd == 0] = upper.loc[:, info.flat_sd == 0] = np.nan
    scores = pd.DataFrame(evidence, table.index)
    parts = prob, table, problems, info, scores.get("log_evidence"), scores.get("elpd_loo")
    return PosteriorPath(path.lams, coef, mean, lower, upper, *parts)


def _sampled(dense: Regression, draws: Draws, prob: float, info: ModelInfo) -> _Step:
    for doubt in draws.doubts:
        warn(doubt)
    proper.check_draws(dense, draws.theta, draws.variables.get("sigma"))
    checks = diagnostics.table(draws.theta.reshape(*draws.theta.shape[:2], -1), True)
    w = classes.without_shift(info, dense.to_user(draws.theta)[0], classes.reference_class(info))
    divergences = {"divergences": int(np.sum(draws.stats.get("diverging", 0)))}
    band = [w.mean(axis=(0, 1)), *intervals(w, prob, "eti")]
    return _Step(band, diagnostics.worst(checks) | divergences, {})


def _approximated(fixed: Regression, fit: ep.EPFit, prob: float) -> _Step:
    marginals, errors, scores = fit.marginals.take(slice(-1)), fit.errors, {}
    band = [marginals.mean, *marginals.quantiles([(1 - prob) / 2, (1 + prob) / 2]).T]
    if not sandwich.is_asked(fixed):
        scores["log_evidence"] = ep.evidence.log_evidence(fit)
        if isinstance(fixed.design, Design):
            scores["elpd_loo"] = ep.evidence.pointwise(fixed, fit)[0].sum()
    # The intercept and any random effects are no part of a path.
    worst = np.nanmax([*errors.terms[:-1], errors.scales])
    return _Step(band, {diagnostics.ERROR: worst}, scores)


def _problems(table: pd.DataFrame, sampler: str, run: Run) -> list[str]:
    """Name every lambda whose run falls short, and say how the first does."""
    by_lam = [
        diagnostics.problems(
            row.to_frame(0).T, sampler, run.chains, run.draws, int(row.get("divergences", 0))
        )
        for _, row in table.iterrows()
    ]
    failing = [float(f"{lam:.3g}") for lam, texts in zip(table.index, by_lam, strict=True) if texts]
    return [f"At lam {listing(failing)}: {' '.join(texts)}" for texts in by_lam if texts][:1]
