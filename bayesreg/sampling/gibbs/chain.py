"""One chain: a dispersed start, and draws under the names of the NumPyro sites."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats, Record
from bayesreg.families.augmentation import Augmentation
from bayesreg.families.base import Noise
from bayesreg.priors.mixture import Beta, Spike
from bayesreg.sampling.gibbs.focus import within_focus
from bayesreg.sampling.gibbs.kernels import focused
from bayesreg.sampling.gibbs.kernels.density import FIXED
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import NOISE, SCALES, State
from bayesreg.sampling.gibbs.kernels.subproblem import STEP, Subproblem
from bayesreg.sampling.gibbs.kernels.subset import empty_subset
from bayesreg.sampling.gibbs.kernels.sweep import Trace, advance
from bayesreg.sampling.gibbs.steps import Schedule, linked
from bayesreg.sampling.gibbs.workspace import Workspace

CAPPED_SWEEPS = 10


class Chain:
    def __init__(self, workspace: Workspace, schedule: Schedule, seed: Any) -> None:
        self.workspace, self.schedule = workspace, schedule
        self.rng = np.random.default_rng(seed)
        self.state = _start(workspace, self.rng)
        self.focus: Workspace | None = None
        self.densities = _noise(workspace)
        self.thin = 1
        self.sweeps = 0
        # Whether draws hold the local scales, which warm-up has no use for.
        self.per_term = False

    def start_at(self, theta: Floats, noise: Noise) -> None:
        """Go to a fit, and hold the noise at its level there until the scales have followed."""
        workspace, densities = self.workspace, _noise(self.workspace)
        for name in noise.keys() - {"df"}:
            cap = math.log(noise[name]) + 0.1
            densities[name], self.state.noise[name] = capped(densities[name], cap)
        sigma, parameter = densities.values()
        self.state.w[:] = theta[workspace.order, 0]
        self.workspace = replace(
            workspace,
            hierarchy=workspace.hierarchy._replace(sigma=sigma),
            data=workspace.data._replace(parameter=parameter),
        )
        self._follow_the_fit()
        self.workspace = workspace

    def warm_up(self, count: int) -> None:
        self._advance(count, 0)

    def draw(self, count: int) -> dict[str, Any]:
        workspace = self.workspace
        recorded = workspace.terms if self.per_term and workspace.sparse else 0
        trace, draws = self._advance(count, recorded)
        draws["theta"] = trace.w[:, np.argsort(workspace.order), None]
        draws |= {k: trace.noise[k] for k, v in self.densities.items() if v["kind"] != FIXED}
        for b, (block, mixture) in enumerate(workspace.blocks):
            prior, scales = workspace.priors[b], trace.scales[:, b]
            sites = {k: scales[k] for k in ("scale", "slab_scale") if prior[k]["kind"] != FIXED}
            if prior["net"]["kind"] != FIXED:
                sites["scale"] = scales["net"] / trace.noise["sigma"] ** prior["net_relative"]
            sites |= {"inclusion": scales["inclusion"]} if prior["a"] else {}
            if (edges := workspace.shapes[b]) is not None:
                sites["shape"] = np.exp(self.rng.uniform(*edges[scales["node"] + [[0], [1]]]))
            if recorded and mixture.sparse:
                terms = prior["start"] + np.argsort(workspace.order[prior["start"] : prior["stop"]])
                local, spike = trace.local[:, terms], isinstance(mixture.local, Spike)
                sites |= {"included": local.astype(np.int8)} if spike else {"local_scale": local}
                sites["prior_sd"] = trace.prior_sd[:, terms]
                sites = mixture.sites(self.rng, sites) if mixture.sites else sites
            draws |= {block.site(name): values for name, values in sites.items()}
        return draws

    def _follow_the_fit(self) -> None:
        self.warm_up(CAPPED_SWEEPS)

    def _advance(self, count: int, recorded: int) -> tuple[Trace, dict[str, Any]]:
        trace = Trace(
            np.empty((count, len(self.workspace.order))),
            np.empty(count, NOISE),
            np.empty((count, len(self.workspace.blocks)), SCALES),
            *np.empty((2, count, recorded), np.float32),
        )
        others = self._sweep(trace)
        self.sweeps += count * self.thin
        return trace, others

    def _sweep(self, trace: Trace) -> dict[str, Any]:
        """Fill the trace, and return the draws of any variables that it has no room for."""
        full, focus, when = (
            self.subproblem(self.workspace.augmented),
            self.focus,
            (self.sweeps, self.thin),
        )
        if focus is None:
            advance(self.rng, full, *when, trace)
            return {}
        state = self.state._replace(w=np.empty(len(focus.order)), local=np.empty(focus.terms))
        inner = _on(focus, full, True)._replace(state=state)
        inner = inner._replace(steps=linked(focus, within_focus(self.schedule), inner))
        focused.advance(self.rng, full, inner, focus.order, *when, trace)
        return {}

    def subproblem(self, written: bool) -> Subproblem:
        """Working arrays live only for one call, so a waiting chain holds no copy of the data."""
        workspace, rows = self.workspace, len(self.workspace.system.residual)
        residual, spare = padded(2, rows)[:, :rows]
        subset = empty_subset(workspace.terms, rows, workspace.has_sparse_columns)
        shared = workspace.data, workspace.hierarchy, workspace.neighbours
        system, steps = workspace.system._replace(residual=residual), np.empty(0, STEP)
        own = Subproblem(*shared, system, self.state, subset, spare, steps, False)
        return _on(workspace, own, written)._replace(steps=linked(workspace, self.schedule, own))


def _on(workspace: Workspace, own: Subproblem, written: bool) -> Subproblem:
    """Return it with this workspace's data. What the kernels only read is shared among chains."""
    data, system = workspace.data, workspace.system._replace(residual=own.system.residual)
    if written:
        columns = padded(*system.columns.shape)
        columns[:] = system.columns
        data = data._replace(offset=data.offset.copy())
        copies: dict[str, Any] = {
            "loadings": system.loadings.copy(),
            "squares": system.squares.copy(),
        }
        system = system._replace(columns=columns, response=columns[-1], **copies)
    return own._replace(
        data=data, hierarchy=workspace.hierarchy, neighbours=workspace.neighbours, system=system
    )


def _noise(workspace: Workspace) -> dict[str, Record]:
    name = "df" if workspace.data.augmentation == Augmentation.GAMMA else "dispersion"
    return {"sigma": workspace.hierarchy.sigma, name: workspace.data.parameter}


def _start(workspace: Workspace, rng: np.random.Generator) -> State:
    """Each scale is within a factor of e^2 of its prior's centre, and a spike is a prior draw.

    With more rows than terms, a global scale may start much higher. Terms that matter only
    together are found at once from there, and slowly from below.
    """
    noise, scales = np.ones(1, NOISE)[0], np.ones(len(workspace.blocks), SCALES)
    for name, density in _noise(workspace).items():
        noise[name] = dispersed(density, rng)
        if name == "dispersion":  # A small one would throw the chain out of a mode at w = 0.
            noise[name] = capped(density, density["centre"] + 3)[1]
    tall = workspace.terms < workspace.system.dof and not workspace.has_sparse_columns
    local, above = np.ones(workspace.terms), 6.0 if tall else 2.0
    for (block, mixture), prior, start in zip(
        workspace.blocks, workspace.priors, scales, strict=True
    ):
        start["scale"] = dispersed(prior["scale"], rng, above)
        start["slab_scale"] = dispersed(prior["slab_scale"], rng)
        if a := prior["l1_ratio"]:
            net = start["net"] = (
                dispersed(prior["net"], rng) * noise["sigma"] ** prior["net_relative"]
            )
            start["scale"], start["slab_scale"] = net / a, math.sqrt(net / (1 - a))
        start["node"] = (
            rng.integers(prior["nodes"] // 3, 2 * prior["nodes"] // 3 + 1)
            if prior["nodes"] > 1
            else 0
        )
        groups = np.sort(mixture.group_of_each(block.size))
        if isinstance(mixture.local, Spike):
            share = mixture.local.inclusion
            share = rng.beta(*share) if isinstance(share, Beta) else share
            # Probabilities by term are in the hierarchy, as log odds to add to this one's.
            start["inclusion"] = 0.5 if np.ndim(share) else share
            by_group = rng.random(block.size) < np.mean(share)
        else:
            by_group = np.broadcast_to(dispersed(prior["local"], rng, size=block.size), block.size)
        local[prior["start"] : prior["stop"]] = by_group[groups]
    return State(np.zeros(len(workspace.order)), local, noise, scales)


def capped(density: Any, log_cap: Any) -> tuple[Any, Any]:
    """Return densities cut off there, or as near as their bounds allow, and values under that."""
    cut, is_fixed = density.copy(), density["kind"] == FIXED
    room = np.minimum(0.1, (density["upper"] - density["lower"]) / 2)
    upper = np.clip(log_cap, density["lower"] + room, density["upper"])
    cut["upper"] = np.where(is_fixed, density["upper"], upper)
    return cut, np.exp(np.where(is_fixed, density["centre"], upper - room / 2))


def dispersed(
    density: Record, rng: np.random.Generator, above: float = 2.0, size: int | None = None
) -> Any:
    centre = density["centre"]
    if density["kind"] == FIXED:
        return math.exp(centre)
    ends = max(centre - 2, density["lower"]), min(centre + above, density["upper"])
    return np.exp(rng.uniform(*ends, size))
