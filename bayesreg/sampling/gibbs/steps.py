"""Which moves a sweep makes. Each is compiled and cached apart, so a model pays for its own."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Records
from bayesreg.compiled import address_of
from bayesreg.families.augmentation import Augmentation
from bayesreg.sampling.gibbs.kernels import (
    conjugate,
    counts,
    joint,
    latent,
    local,
    net,
    scales,
    shapes,
    spike,
    swaps,
)
from bayesreg.sampling.gibbs.kernels.density import FIXED, SPIKE
from bayesreg.sampling.gibbs.kernels.joint import EVERY_BLOCK
from bayesreg.sampling.gibbs.kernels.subproblem import STEP, Subproblem
from bayesreg.sampling.gibbs.workspace import Workspace

# A routine, its block and its period.
Step = tuple[Any, Any, int]

_PRECISIONS = {
    Augmentation.GAMMA: latent.gamma_precisions,
    Augmentation.POLYA_GAMMA: latent.logistic_precisions,
    Augmentation.NEGATIVE_BINOMIAL: counts.count_precisions,
    Augmentation.POISSON: counts.count_precisions,
}


class Schedule(NamedTuple):
    """Which moves a sweep makes, where they apply.

    Every `whole`-th one draws all of w, unless that is 0. The local scales and the global one take
    `rounds` turns each. All of it is done `repeats` times over.
    """

    locals: bool
    spikes: bool
    swaps: bool
    interweave: bool
    sigma: bool
    active: bool
    whole: int
    rounds: int = 1
    repeats: int = 1


def linked(workspace: Workspace, schedule: Schedule, own: Subproblem) -> Records:
    """Return a sweep's steps. With latent precisions, the first two draw and apply those."""
    if schedule in workspace.steps:
        return workspace.steps[schedule]
    moves = [*_joint(workspace, schedule), *_by_term(workspace, schedule)] * schedule.repeats
    if workspace.augmented:
        first = _PRECISIONS[Augmentation(workspace.data.augmentation)], latent.reweight_rows
        moves = [(move, 0, 1) for move in first] + moves
    addresses = address_of((move for move, _, _ in moves), (np.random.default_rng(0), own, 0))
    steps = [(at, *move[1:]) for at, move in zip(addresses, moves, strict=True)]
    return workspace.steps.setdefault(schedule, np.array(steps, STEP))


def _joint(workspace: Workspace, schedule: Schedule) -> Iterator[Step]:
    priors, whole = workspace.priors, schedule.whole
    scaled = priors["scale"]["kind"] != FIXED
    learns = scaled.any() or workspace.hierarchy.sigma["kind"] != FIXED
    if whole and workspace.has_sparse_columns:
        yield conjugate.draw_by_conjugate_gradients, EVERY_BLOCK, whole
    elif whole:
        yield joint.draw_collapsed if learns else joint.draw_all, EVERY_BLOCK, whole
    for b in np.flatnonzero(priors["net"]["kind"] != FIXED) if whole else ():
        yield net.update_net, b, whole
    if not schedule.active:
        return
    # Between whole draws, a block that is not shrunk is drawn given the others.
    between = -whole or 1
    for b in np.flatnonzero(priors["shrunk"] == 0):
        if not workspace.has_sparse_columns:
            yield joint.draw_collapsed if learns else joint.draw_all, b, between
        elif scaled[b]:
            yield scales.update_scale, b, 1
    yield joint.draw_active, 0, between


def _by_term(workspace: Workspace, schedule: Schedule) -> Iterator[Step]:
    sizes = np.diff(workspace.neighbours.starts)
    for turn in range(schedule.rounds):
        for b, prior in enumerate(workspace.priors):
            own, kind = sizes[prior["group_start"] : prior["group_stop"]], prior["local"]["kind"]
            spikes = schedule.spikes and kind == SPIKE and turn == 0 and len(own)
            locals_ = schedule.locals and kind not in (FIXED, SPIKE)
            moves = {
                spike.find_masked: spikes,
                spike.update_spikes: spikes,
                spike.draw_inclusion: spikes and prior["a"],
                local.update_locals: locals_ and (own == 1).any(),
                local.update_shared_locals: locals_ and (own > 1).any(),
                shapes.update_shape: locals_ and prior["nodes"] > 1,
                swaps.move_neighbours: schedule.swaps
                and turn == 0
                and prior["pair_start"] < prior["pair_stop"],
                scales.interweave: schedule.interweave
                and prior["shrunk"]
                and prior["scale"]["kind"] != FIXED,
            }
            yield from ((move, b, 1) for move, applies in moves.items() if applies)
    if schedule.sigma and workspace.hierarchy.sigma["kind"] != FIXED:
        yield scales.update_sigma, 0, 1
