"""The further groups that ArviZ's predictive, prior and sensitivity tools read."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import numpyro

from bayesreg.arrays import Floats
from bayesreg.engines import prior_draws
from bayesreg.engines.model import prior_of, sample_scales
from bayesreg.formula import Design
from bayesreg.memory import check_memory
from bayesreg.priors import Block
from bayesreg.regression import default
from bayesreg.results.inference_data import log_likelihood, predictive_groups
from bayesreg.results.parameters import Parameters
from bayesreg.results.saved_rows import Sampled
from bayesreg.threads import tracing


def completed(idata: Any, posterior: Any, draws: Parameters, fit: Sampled, seed: int | None) -> Any:
    import xarray as xr

    regression, design, info = fit.regression, fit.regression.design, draws.info
    assert isinstance(design, Design)
    count = int(design.copies.sum())
    size = 8 * 4 * count * draws.intercept.size
    check_memory(size, "A prediction of each observation in each draw", "the draws or the rows")
    groups = {name: node.to_dataset() for name, node in idata.children.items()}
    if "log_likelihood" not in groups:
        groups |= log_likelihood(info, posterior, design)
    rng = np.random.default_rng(None if seed is None else [seed, 1])
    rows = design.spread_evenly(count)
    groups |= predictive_groups("posterior", draws, posterior, rows, rng)
    if not all(block.prior.has_distribution for block in regression.blocks):
        return xr.DataTree.from_dict(groups)
    prior = prior_draws.sample(regression, 1000, seed, count).idata
    groups |= {k: node.to_dataset() for k, node in prior.children.items() if k != "observed_data"}
    shape, coords = posterior["w"].shape[:2], {x: posterior[x] for x in ("chain", "draw")}
    densities = _log_priors(fit, posterior, draws) or {"w": np.zeros(shape)}
    variables = {name: (tuple(coords), v.reshape(shape)) for name, v in densities.items()}
    return xr.DataTree.from_dict(groups | {"log_prior": xr.Dataset(variables, coords)})


def _log_priors(fit: Sampled, posterior: Any, draws: Parameters) -> dict[str, Floats]:
    """Return the densities at the top of each hierarchy, which are those to power-scale.

    A prior given a learned scale is part of the model (Kallioinen et al., 2024).
    """
    regression = default.applied(fit.regression)
    values = {name: variable.values for name, variable in posterior.items()} | fit.sites
    values = {name: np.concatenate(v).astype(float) for name, v in values.items()}
    w = regression.from_user(draws.w, draws.intercept)

    def densities(values: dict[str, Any], w: Any) -> dict[str, Any]:
        seeded = numpyro.handlers.seed(sample_scales, 0)
        with numpyro.handlers.trace() as trace, numpyro.handlers.substitute(data=values):
            scales = seeded(top)
        sites = {k: v for k, v in trace.items() if v["type"] == "sample" and k in wanted}
        found = {name: site["fn"].log_prob(site["value"]).sum() for name, site in sites.items()}
        for block, prior in zip(top.blocks, scales.priors, strict=True):
            if not own[block] and block.prior.continuous and block.prior.has_lambda:
                found[block.site("w")] = prior.log_prob(w[block.columns].reshape(block.shape)).sum()
        return found

    with tracing():
        top = replace(regression, likelihood=replace(regression.likelihood, proper=True))
        own: dict[Block, Any] = {block: _sites(block) for block in top.blocks}
        wanted = {*regression.likelihood.learned, *fit.sites}
        for sites in own.values():
            wanted |= {name for name, site in sites.items() if site.ndim == 0} or set(sites)
        given = {name: v for name, v in values.items() if name in wanted}
        return jax.tree.map(np.asarray, jax.jit(jax.vmap(densities))(given, w))


def _sites(block: Block) -> dict[str, Any]:
    """Return a draw of each of the prior's own continuous variables."""
    trace = numpyro.handlers.trace(numpyro.handlers.seed(prior_of, 0)).get_trace(block, 1.0)
    sampled = {name: site for name, site in trace.items() if site["type"] == "sample"}
    return {k: site["value"] for k, site in sampled.items() if not site["fn"].support.is_discrete}
