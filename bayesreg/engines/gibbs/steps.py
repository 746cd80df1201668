"""Which moves a sweep makes. Each is compiled and cached apart, so a model pays for its own."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Records
from bayesreg.compiled import address_of
from bayesreg.engines.gibbs.kernels import (
    conjugate,
    counts,
    group_scales,
    joint,
    latent,
    local,
    net,
    scales,
    shapes,
    spike,
    swaps,
    zellner,
)
from bayesreg.engines.gibbs.kernels.density import FIXED, SPIKE
from bayesreg.engines.gibbs.kernels.joint import EVERY_BLOCK
from bayesreg.engines.gibbs.kernels.subproblem import STEP, Subproblem
from bayesreg.engines.gibbs.workspace import Workspace, is_g_prior

# A routine, its block and its period.
Step = tuple[Any, Any, int]

_PRECISIONS = {
    "gamma": latent.gamma_precisions,
    "logistic": latent.logistic_precisions,
    "counts": counts.count_precisions,
}


class Schedule(NamedTuple):
    """Which moves a sweep makes, where they apply.

    Every `whole`-th one draws all of w, and every `active`-th the terms that are not shrunk away,
    unless those are 0. The local scales and the global one take `rounds` turns each, and
    then `partial` ones that skip most of the terms. All of it is done `repeats` times over.
    """

    locals: bool
    spikes: bool
    swaps: bool
    interweave: bool
    sigma: bool
    active: int
    whole: int
    rounds: int = 1
    repeats: int = 1
    partial: int = 0


def steps_of(workspace: Workspace, schedule: Schedule, own: Subproblem) -> Records:
    """Return a sweep's steps. With latent precisions, the first two draw and apply those."""
    if schedule in workspace.steps:
        return workspace.steps[schedule]
    moves = [*_joint(workspace, schedule), *_by_term(workspace, schedule)] * schedule.repeats
    if is_g_prior(workspace.blocks):
        moves = [(zellner.update_model, 0, 1), *(x for x in moves if x[0] is spike.draw_inclusion)]
    if workspace.data.augmented:
        first = _PRECISIONS[str(workspace.regression.likelihood.augmentation)], latent.reweight_rows
        moves = [(move, 0, 1) for move in first] + moves
    addresses = address_of((move for move, _, _ in moves), (np.random.default_rng(0), own, 0))
    steps = [(at, *move[1:]) for at, move in zip(addresses, moves, strict=True)]
    return workspace.steps.setdefault(schedule, np.array(steps, STEP))


def _joint(workspace: Workspace, schedule: Schedule) -> Iterator[Step]:
    priors, whole = workspace.priors, schedule.whole
    scaled = priors["scale"]["kind"] != FIXED
    learns = scaled.any() or workspace.hierarchy.sigma["kind"] != FIXED
    draw = joint.draw_collapsed if learns and not workspace.is_piecewise else joint.draw_all
    if whole and workspace.has_sparse_columns:
        yield conjugate.draw_by_conjugate_gradients, EVERY_BLOCK, whole
    elif whole:
        yield draw, EVERY_BLOCK, whole
    for b in np.flatnonzero(priors["net"]["kind"] != FIXED) if whole else ():
        yield net.update_net, b, whole
    for at, prior in enumerate(priors if whole or schedule.active else ()):
        is_bounded = np.isfinite(workspace.hierarchy.bounds[prior["start"] : prior["stop"]]).any()
        if is_bounded or (schedule.active > 1 and prior["local"]["kind"] == FIXED):
            yield local.draw_singly, at, 1
    if not schedule.active:
        return
    # Between whole draws, a block that is not shrunk is drawn given the others.
    between = -whole or 1
    for b in np.flatnonzero(priors["shrunk"] == 0):
        if not workspace.has_sparse_columns:
            yield draw, b, between
        if workspace.is_piecewise and scaled[b]:
            yield scales.update_scale, b, 1
    yield joint.draw_active, 0, between if schedule.active == 1 else schedule.active


def _by_term(workspace: Workspace, schedule: Schedule) -> Iterator[Step]:
    sizes = np.diff(workspace.neighbours.starts)
    for turn in range(schedule.rounds + schedule.partial):
        is_partial = turn >= schedule.rounds
        for b, prior in enumerate(workspace.priors):
            own, kind = sizes[prior["group_start"] : prior["group_stop"]], prior["local"]["kind"]
            spikes = schedule.spikes and kind == SPIKE and turn == 0 and len(own)
            locals_ = schedule.locals and kind not in (FIXED, SPIKE) and not is_partial
            some = is_partial and prior["shrunk"] and workspace.blocks[b][1].sparse
            has_groups = prior["scaled_start"] < prior["scaled_stop"]
            has_pairs = prior["pair_start"] < prior["pair_stop"]
            learns_scale = prior["scale"]["kind"] != FIXED
            moves = {
                spike.find_masked: spikes,
                spike.update_spikes: spikes,
                spike.draw_inclusion: spikes and prior["a"],
                local.update_locals: locals_ and (own == prior["width"]).any(),
                local.update_shared_locals: locals_ and (own > prior["width"]).any(),
                local.update_some_locals: some,
                group_scales.update_group_scales: locals_ and has_groups,
                shapes.update_shape: locals_ and prior["nodes"] > 1,
                swaps.move_neighbours: schedule.swaps and (turn == 0 or some) and has_pairs,
                scales.interweave: schedule.interweave and prior["shrunk"] and learns_scale,
            }
            # Among several classes the coefficients are slower than a shape, whose move is dear.
            period = {shapes.update_shape: workspace.regression.shape[1]}
            yield from ((move, b, period.get(move, 1)) for move in moves if moves[move])
    if schedule.sigma and workspace.hierarchy.sigma["kind"] != FIXED:
        yield scales.update_sigma, 0, 1
