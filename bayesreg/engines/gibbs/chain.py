"""One chain: a dispersed start, and draws under the names of the NumPyro sites."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.linalg import lsqr

from bayesreg.arrays import Floats, Record
from bayesreg.engines.gibbs import effects
from bayesreg.engines.gibbs.corrected import exact_likelihood, turns_of
from bayesreg.engines.gibbs.kernels.columns import Lazy
from bayesreg.engines.gibbs.kernels.corrected import TUNING
from bayesreg.engines.gibbs.kernels.covariance import Covariance
from bayesreg.engines.gibbs.kernels.density import FIXED, SPIKE
from bayesreg.engines.gibbs.kernels.linear import padded
from bayesreg.engines.gibbs.kernels.state import NOISE, SCALES, State, Visits
from bayesreg.engines.gibbs.kernels.subproblem import STEP, Subproblem
from bayesreg.engines.gibbs.kernels.subset import empty_subset
from bayesreg.engines.gibbs.kernels.sweep import Trace, advance
from bayesreg.engines.gibbs.ridges import ridges_of
from bayesreg.engines.gibbs.steps import Schedule, steps_of
from bayesreg.engines.gibbs.workspace import Workspace
from bayesreg.families.base import Noise
from bayesreg.priors.mixture import Beta, Spike

_CAPPED_SWEEPS = 10


class Chain:
    def __init__(self, workspace: Workspace, schedule: Schedule, seed: Any) -> None:
        self.schedule = schedule
        self.use(workspace)
        self.rng = np.random.default_rng(seed)
        self.state = _start(workspace, self.rng)
        ages = np.full(len(workspace.blocks), int(workspace.is_wide))
        self.visits = Visits(np.ones(len(workspace.neighbours.starts) - 1), ages)
        self.thin, self.sweeps = 1, 0
        # A pilot's draws hold no local scales, and a corrected chain adapts through them.
        self.is_pilot = True
        self.rate, self.climbs, self.ridges = 0.0, False, ridges_of(workspace)
        self.tuning, self.widths = np.ones(1, TUNING)[0], np.ones(len(turns_of(workspace)))
        if (random := workspace.effects) is not None:
            scales, partials, densities, shapes = random.covariance
            scales = np.reshape([_dispersed(d, self.rng) for d in densities.flat], scales.shape)
            partials = np.where(shapes > 0, self.rng.uniform(-0.7, 0.7, shapes.shape), partials)
            self.u, self.covariance = 0 * random.u, Covariance(scales, partials, densities, shapes)

    def use(self, workspace: Workspace) -> None:
        """Take up these rows, on which any anchor is yet to be found."""
        self.workspace, correction = workspace, workspace.correction
        is_few = correction and len(correction.original) + len(correction.span.level)
        is_anchored = is_few and workspace.regression.shape[1] == 1
        self.anchor = np.full(len(workspace.data.weights) if is_anchored else 0, np.nan)

    def start_at(self, theta: Floats, noise: Noise) -> None:
        """Go to a fit, and hold the noise at its level there until the scales have followed.

        The fit has no random effects. Their sds rise from near 0, too slowly to pass a mode.
        """
        workspace, state, hierarchy = self.workspace, self.state, self.workspace.hierarchy
        sigma, parameters = hierarchy.sigma, hierarchy.parameters.copy()
        for name, value in noise.items():
            if (at := workspace.parameters.get(name)) is None:
                sigma, state.noise["sigma"] = _capped(sigma, np.log(value) + 0.1)
            else:
                density = parameters["density"]
                density[at], state.parameters[at] = _capped(density[at], np.log(value) + 0.1)
        _place(workspace, state, theta)
        by_block = zip(workspace.blocks, hierarchy.priors, state.scales, strict=True)
        for (_, mixture), prior, scales in by_block:
            if prior["local"]["kind"] not in (FIXED, SPIKE) and not mixture.shares:
                # About where a Laplace's local scales are, given w.
                at = slice(prior["start"], prior["stop"])
                scale = scales["scale"] * state.noise["sigma"] ** prior["relative"]
                sizes = np.abs(state.w[at] / hierarchy.multipliers[at] ** 0.5) / scale
                largest = sizes.reshape(-1, prior["width"]).max(axis=1).repeat(prior["width"])
                state.local[at] = np.maximum(state.local[at], largest**0.5)
        held = hierarchy._replace(sigma=sigma, parameters=parameters)
        self.workspace = replace(workspace, hierarchy=held)
        for left in range(_CAPPED_SWEEPS, 0, -1):
            if workspace.effects is not None:
                free = workspace.effects.covariance.densities
                densities, scales = _capped(free, free["centre"] - left)
                scales = scales if left == _CAPPED_SWEEPS else self.covariance.scales
                self.covariance = self.covariance._replace(scales=scales, densities=densities)
            self.warm_up(1)
        if workspace.effects is not None:
            self.covariance = self.covariance._replace(densities=free)
        self.workspace = workspace

    def warm_up(self, count: int) -> None:
        self.tuning["rate"], self.tuning["climbing"] = self.rate, self.climbs
        self._advance(count, 0)

    def draw(self, count: int) -> dict[str, Any]:
        workspace, shape = self.workspace, self.workspace.regression.shape
        self.tuning["rate"], self.tuning["climbing"] = self.rate * self.is_pilot, False
        self.visits.ages[:] *= self.is_pilot
        recorded = workspace.terms if workspace.sparse and not self.is_pilot else 0
        trace, draws = self._advance(count, recorded)
        draws["theta"] = trace.w[:, np.argsort(workspace.order)].reshape(count, *shape)
        likelihood, indices = workspace.regression.likelihood, workspace.parameters
        for name in [*likelihood.learned, *likelihood.nuisance]:
            at = indices.get(name)
            draws[name] = trace.noise[name] if at is None else trace.parameters[:, at]
        for b, (block, mixture) in enumerate(workspace.blocks):
            prior, scales = workspace.priors[b], trace.scales[:, b]
            sites = {k: scales[k] for k in ("scale", "slab_scale") if prior[k]["kind"] != FIXED}
            if prior["net"]["kind"] != FIXED:
                sites["scale"] = scales["net"] / trace.noise["sigma"] ** prior["net_relative"]
            sites |= {"inclusion": scales["inclusion"]} if prior["a"] else {}
            if (edges := workspace.shapes[b]) is not None:
                sites["shape"] = np.exp(self.rng.uniform(*edges[scales["node"] + [[0], [1]]]))
            # As under NUTS, the draws hold a local scale for each term or none.
            if recorded and mixture.sparse and (mixture.by_term or shape[1] == 1):
                terms = np.argsort(workspace.order[prior["start"] : prior["stop"]])[:: shape[1]]
                columns = prior["start"] + terms
                local = trace.local[:, columns]
                is_spike = isinstance(mixture.local, Spike)
                sites |= {"included": local.astype(np.int8)} if is_spike else {"local_scale": local}
                sites["prior_sd"] = trace.prior_sd[:, columns]
                if mixture.group_scale is not None:
                    sites["group_scale"] = trace.group_scale[:, columns]
            if recorded and mixture.sparse and mixture.sites:
                sites = mixture.sites(self.rng, sites)
            draws |= {block.site(name): values for name, values in sites.items()}
        return draws

    def _advance(self, count: int, recorded: int) -> tuple[Trace, dict[str, Any]]:
        """Return the trace, and the draws of any random effects."""
        workspace, state, own = self.workspace, self.state, self.subproblem()
        sizes = recorded, recorded, min(recorded, state.grouped.shape[1])
        trace = Trace(
            np.empty((count, len(state.w))),
            np.empty(count, NOISE),
            np.empty((count, len(state.scales)), SCALES),
            np.empty((count, len(state.parameters))),
            *(np.empty((count, size), np.float32) for size in sizes),
        )
        mixed = None
        if (random := workspace.effects) is not None:
            weighted = random.values.copy() if own.data.augmented else random.values
            random = random._replace(weighted=weighted, u=self.u, covariance=self.covariance)
            room = effects.empty_room(
                random, len(state.w), own.data.columns.shape[1], workspace.has_sparse_columns
            )
            mixed = random, room, effects.empty_trace(random, count)
        tuned = self.widths, self.anchor, self.tuning, self.ridges
        with exact_likelihood(workspace, state, *tuned) as exact:
            advance(self.rng, own, mixed, exact, (self.sweeps, self.thin), trace)
        self.sweeps += count * self.thin
        return trace, effects.named_draws(workspace.regression, *mixed[::2]) if mixed else {}

    def subproblem(self) -> Subproblem:
        """Working arrays live only for one call, so a waiting chain holds no copy of the data."""
        workspace, rows = self.workspace, len(self.workspace.system.residual)
        residual, spare = padded(2, rows)[:, :rows]
        subset = empty_subset(workspace.terms, rows, workspace.has_sparse_columns)
        data, system, reversible = workspace.data, workspace.system, bool(workspace.correction)
        written = {x: getattr(system, x).copy() for x in ("loadings", "squares", "response")}
        if workspace.is_lazy:
            room, held = padded(len(system.loadings) + 3, rows), np.array([-1, -1, 0])
            given = room[0], room[3:], written["squares"], written["loadings"], room[1:3], held
            written["columns"] = Lazy(data.columns, *given, data.columns.shape)
        elif data.augmented or workspace.effects is not None:
            if workspace.has_sparse_columns:
                copies = {x: getattr(system.columns, x).copy() for x in ("values", "basis")}
                written["columns"] = system.columns._replace(loadings=written["loadings"], **copies)
            else:
                written["columns"] = _copied(system.columns)
                written["response"] = written["columns"][-1]
            columns = _copied(data.columns) if reversible else data.columns
            data = data._replace(offset=data.offset.copy(), columns=columns)
        hierarchy = workspace.hierarchy._replace(sigma=workspace.hierarchy.sigma.copy())
        if self.state.grouped.size:
            hierarchy = hierarchy._replace(multipliers=self.state.grouped[1])
        system = system._replace(residual=residual, **written)
        model = data, hierarchy, workspace.neighbours, system
        chain = self.state, self.visits, subset, spare
        own = Subproblem(*model, *chain, steps=np.empty(0, STEP), reversible=reversible)
        return own._replace(steps=steps_of(workspace, self.schedule, own))


def _copied(columns: Floats) -> Floats:
    (copy := padded(*columns.shape))[:] = columns
    return copy


def _place(workspace: Workspace, state: State, theta: Floats) -> None:
    """Go as near to theta as the bounds allow, and set the sigma to which scales are relative."""
    state.w[:] = theta.ravel()[workspace.order]
    state.w[: workspace.terms] = state.w[: workspace.terms].clip(*workspace.hierarchy.bounds.T)
    state.w[: workspace.terms] *= state.local > 0
    if workspace.correction is not None:
        state.noise["sigma"] = np.prod(state.parameters ** workspace.hierarchy.parameters["share"])


def _start(workspace: Workspace, rng: np.random.Generator) -> State:
    """Each scale is within a factor of e^2 of its prior's centre, and a spike is a prior draw.

    With more rows than terms, a global scale may start much higher. Terms that matter only
    together are found at once from there, and slowly from below.
    """
    dense, hierarchy, priors = workspace.regression, workspace.hierarchy, workspace.priors
    noise, scales = np.ones(1, NOISE)[0], np.ones(len(workspace.blocks), SCALES)
    noise["sigma"], densities = _dispersed(hierarchy.sigma, rng), hierarchy.parameters["density"]
    # A small dispersion would throw the chain out of a mode at w = 0.
    is_dispersion = (hierarchy.parameters["share"] == 0) & (hierarchy.parameters["stretches"] == 0)
    parameters = _capped(densities, densities["centre"] + 3 * is_dispersion)[1]
    local = np.ones(workspace.terms)
    has_group_scales = len(hierarchy.scaled_groups[0]) > 0
    grouped = np.array([local, hierarchy.multipliers]) if has_group_scales else np.ones((2, 0))
    state = State(np.empty(len(workspace.order)), local, noise, scales, parameters, grouped)
    theta = np.zeros(dense.shape)
    if workspace.correction is not None:
        level = np.eye(1, len(theta))[0]
        if not dense.recipe.intercept:
            X = getattr(dense.X, "matrix", dense.X)
            level = lsqr(X, dense.likelihood.ones[:, 0], iter_lim=20)[0]
        theta = np.outer(level, dense.likelihood.null_intercept())
    _place(workspace, state, theta)
    tall = workspace.terms < workspace.system.dof and not workspace.has_sparse_columns
    for (block, mixture), prior, start in zip(workspace.blocks, priors, scales, strict=True):
        start["scale"] = _dispersed(prior["scale"], rng, 6.0 if tall else 2.0)
        start["slab_scale"] = _dispersed(prior["slab_scale"], rng)
        if a := prior["l1_ratio"]:
            net = _dispersed(prior["net"], rng) * noise["sigma"] ** prior["net_relative"]
            start["net"], start["scale"] = net, net / a
            start["slab_scale"] = math.sqrt(net / (1 - a))
        nodes = prior["nodes"]
        start["node"] = rng.integers(nodes // 3, 2 * nodes // 3 + 1) if nodes > 1 else 0
        groups = np.sort(mixture.group_of_each(block.size, dense.shape[1]))
        if isinstance(mixture.local, Spike):
            share = mixture.local.inclusion
            share = rng.beta(*share) if isinstance(share, Beta) else share
            # Probabilities by term are in the hierarchy, as log odds to add to this one's.
            start["inclusion"] = 0.5 if np.ndim(share) else share
            by_group = rng.random(len(groups)) < np.mean(share)
        else:
            drawn = _dispersed(prior["local"], rng, size=len(groups))
            by_group = np.broadcast_to(drawn, len(groups))
        state.local[prior["start"] : prior["stop"]] = by_group[groups]
    state.w[: workspace.terms] *= state.local > 0
    return state


def _capped(density: Any, log_cap: Any) -> tuple[Any, Any]:
    """Return densities cut off there, or as near as their bounds allow, and values under that."""
    cut, is_fixed = density.copy(), density["kind"] == FIXED
    room = np.minimum(0.1, (density["upper"] - density["lower"]) / 2)
    upper = np.clip(log_cap, density["lower"] + room, density["upper"])
    cut["upper"] = np.where(is_fixed, density["upper"], upper)
    return cut, np.exp(np.where(is_fixed, density["centre"], upper - room / 2))


def _dispersed(
    density: Record, rng: np.random.Generator, above: float = 2.0, size: int | None = None
) -> Any:
    """Return a scale whose logarithm is uniform from 2 below its centre to so far `above` it."""
    centre = density["centre"]
    if density["kind"] == FIXED:
        return math.exp(centre)
    ends = max(centre - 2, density["lower"]), min(centre + above, density["upper"])
    return np.exp(rng.uniform(*ends, size))
