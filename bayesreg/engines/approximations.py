"""A `Posterior` from expectation propagation, whose coefficients are drawn when first read."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.engines import gathering
from bayesreg.engines.ep import EPFit, evidence
from bayesreg.engines.run import Run
from bayesreg.formula import Design
from bayesreg.regression import Regression, sandwich
from bayesreg.results import Posterior, diagnostics
from bayesreg.results.approximation import Approximation
from bayesreg.results.inference_data import inference_data
from bayesreg.results.saved_rows import Sampled

# The mode, the checks of the model and the like need only so many draws.
_FEW = 50


def posterior(regression: Regression, run: Run, dense: Regression) -> Posterior:
    from bayesreg.results.lazy import lazy

    fit, shape = EPFit(dense), (run.chains, run.draws)
    few = fit.typical_draws(Run(_FEW, 1, seed=0))
    medians = gathering.at_medians(regression, few.variables)
    first = gathering.gathered(regression, run, "ep", few, dense)
    run = run.spawn(1)[0]  # it now has a seed, so the later draws go with those of the scales
    sites = gathering.with_fixed(regression, fit.draws_of_scales(run)[0], shape)
    scales = gathering.reported_scales(regression, sites, shape, medians)

    @cache
    def drawn() -> gathering.Sites:
        run.check_memory(regression)
        draws = gathering.by_term(regression, dense, fit.draws(run))
        return draws.variables | gathering.reported_draws(regression, draws, run.seed)

    variables: dict[str, Any] = {
        name: lazy(lambda name=name: drawn()[name], shape + values.shape[2:])  # type: ignore[misc]
        for name, values in first._draws.items()
    }
    # The sandwich moves `zero` with the coefficients.
    variables |= {
        k: v for k, v in scales.items() if k != "zero" or not sandwich.applies(regression)
    }
    design = regression.design if isinstance(regression.design, Design) else None
    log_evidence = pointwise = None
    if not sandwich.is_asked(regression):
        log_evidence = evidence.log_evidence(fit)
        if design is not None:
            pointwise = lazy(lambda: evidence.pointwise(regression, fit), (2, design.copies.sum()))
    marginals = fit.marginals.take(slice(None if regression.has_intercept else -1))
    idata = inference_data(first._info, variables, {}, first._draws.attrs, {}, design)
    return replace(
        first,
        idata=idata,
        _checks=_errors(fit, first),
        _design=None if "log_likelihood" in idata.children else design,
        _fits=(Sampled(regression, gathering.own_sites(regression, sites)),),
        _approximation=Approximation(marginals, log_evidence, pointwise),
    )


def _errors(fit: EPFit, first: Posterior) -> pd.DataFrame:
    """Return the rows of a summary, then those of the priors' scales and the random effects."""
    (terms, scales, effects), info = fit.errors, first._info
    table = pd.Series(scales, first._checks.index)
    table.iloc[: len(terms) - 1] = terms[:-1]
    table[["(intercept)"] * info.has_intercept + info.cuts] = terms[-1]
    table["(scales)"] = scales
    for grouping in info.recipe.groupings:
        table[f"(effects of {grouping.name})"] = effects[grouping.site]
    return table.astype(np.float64).to_frame(diagnostics.ERROR)
