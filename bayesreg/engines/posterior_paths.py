"""The posterior at each lambda of a path."""

from typing import Any

import numpy as np
import pandas as pd

from bayesreg.engines import modes, posteriors
from bayesreg.engines.chains import progress_bar
from bayesreg.engines.run import Run
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.regression import Regression, sandwich
from bayesreg.results import PosteriorPath, classes, diagnostics
from bayesreg.results.summary import checked_prob, intervals

_DEFAULT_COUNT = 20


def posterior_path(
    regression: Regression, lams: Any, prob: float, run: Run, sampler: str
) -> PosteriorPath:
    checked_prob(prob)
    path = modes.path(regression, lams, _DEFAULT_COUNT)
    if not path.lams.all():
        raise InputError("At lam 0 the prior is flat: a posterior path needs positive lambdas.")
    bands, evidence, info, coef = [], [], path._info, path.coef.copy()
    reference = classes.reference_class(info)
    with progress_bar(len(path.lams), "Posterior path", run.progress) as bar:
        for lam, one in zip(path.lams, run.spawn(len(path.lams)), strict=True):
            name, draws, dense = posteriors.draw(modes.at(regression, lam), one, sampler)
            if sandwich.applies(regression) and (
                mode := posteriors.mode_of(regression, dense, info)
            ):
                coef.loc[lam] = np.ravel(mode.coef)
            checks = diagnostics.table(draws.theta.reshape(run.chains, run.draws, -1), True)
            w = classes.without_shift(info, regression.to_user(draws.theta)[0], reference)
            bands.append([w.mean(axis=(0, 1)), *intervals(w, prob, "eti")])
            divergences = int(np.sum(draws.stats.get("diverging", 0)))
            evidence.append(diagnostics.worst(checks) | {"divergences": divergences})
            bar.update()
    table = pd.DataFrame(evidence, index=path.coef.index)
    if problems := _problems(table, name, run):
        warn(" ".join(problems), ConvergenceWarning)
    by_class = coef.to_numpy().reshape(len(coef), -1, len(info.recipe.responses))
    coef = info.by_lam(path.lams, classes.without_shift(info, by_class, reference))
    mean, lower, upper = (info.by_lam(path.lams, part) for part in np.swapaxes(bands, 0, 1))
    lower.loc[:, info.flat_sd == 0] = upper.loc[:, info.flat_sd == 0] = np.nan
    return PosteriorPath(path.lams, coef, mean, lower, upper, prob, table, problems, info)


def _problems(table: pd.DataFrame, sampler: str, run: Run) -> list[str]:
    """Name every lambda whose run falls short, and say how the first does."""
    by_lam = [
        diagnostics.problems(
            row.to_frame(0).T, sampler, run.chains, run.draws, int(row["divergences"])
        )
        for _, row in table.iterrows()
    ]
    failing = [float(f"{lam:.3g}") for lam, texts in zip(table.index, by_lam, strict=True) if texts]
    return [f"At lam {listing(failing)}: {' '.join(texts)}" for texts in by_lam if texts][:1]
