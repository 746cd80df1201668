"""The posterior at each lambda of a path."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.fitting import modes, posteriors
from bayesreg.fitting.spec import Spec
from bayesreg.results import PosteriorPath, diagnostics
from bayesreg.results.summary import checked_prob, intervals
from bayesreg.sampling.chains import progress_bar
from bayesreg.sampling.target import Run

_DEFAULT_COUNT = 20


def posterior_path(spec: Spec, lams: Any, prob: float, run: Run, sampler: str) -> PosteriorPath:
    checked_prob(prob)
    path = modes.path(spec, modes.grid(spec, lams, _DEFAULT_COUNT))
    if not path.lams.all():
        raise InputError("At lam 0 the prior is flat: a posterior path needs positive lambdas.")
    bands, evidence = [], []
    streams = np.random.SeedSequence(run.seed).spawn(len(path.lams))
    with progress_bar(len(path.lams), "Posterior path", run.progress) as bar:
        for lam, stream in zip(path.lams, streams, strict=True):
            own = posteriors.with_seed(replace(run, progress=False), stream)
            _, name, draws = posteriors.draw(modes.at(spec, lam, None), own, sampler)
            checks = diagnostics.table(draws.theta.reshape(run.chains, run.draws, -1), True)
            w, _ = posteriors.coefficients(spec, draws)
            bands.append([w.mean(axis=(0, 1)), *intervals(w, prob, "eti")])
            divergences = int(np.sum(draws.stats.get("diverging", 0)))
            evidence.append(diagnostics.worst(checks) | {"divergences": divergences})
            bar.update()
    table = pd.DataFrame(evidence, index=path.coef.index)
    if problems := _problems(table, name, run):
        warn(" ".join(problems), ConvergenceWarning)
    about = spec.about()
    mean, lower, upper = (about.by_lam(path.lams, part) for part in np.swapaxes(bands, 0, 1))
    lower.loc[:, about.flat_sd == 0] = upper.loc[:, about.flat_sd == 0] = np.nan
    return PosteriorPath(path.lams, path.coef, mean, lower, upper, prob, table, problems, about)


def _problems(table: pd.DataFrame, sampler: str, run: Run) -> list[str]:
    """Name every lambda whose run falls short, and say how the first does."""
    found = [
        diagnostics.problems(
            row.to_frame(0).T, sampler, run.chains, run.draws, int(row["divergences"])
        )
        for _, row in table.iterrows()
    ]
    failing = [float(f"{lam:.3g}") for lam, own in zip(table.index, found, strict=True) if own]
    return [f"At lam {listing(failing)}: {' '.join(own)}" for own in found if own][:1]
