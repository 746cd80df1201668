"""Which moves a sweep makes, and how many sweeps make a draw.

All of it follows from the problem's shape and from the draws of warm-up, never from the clock.
"""

import math

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.families.augmentation import Augmentation
from bayesreg.sampling.gibbs.focus import focus_size
from bayesreg.sampling.gibbs.kernels.law import FIXED, SPIKE
from bayesreg.sampling.gibbs.kernels.sweep import FOCUS_SWEEPS, Schedule
from bayesreg.sampling.gibbs.problem import Problem

# Costs are rough counts of nanoseconds on one core.
_DRAW_BUDGET = 70e6
_STRIDE_BUDGET = 150e6
_MOST_SWEEPS = 500
# An autocorrelation time, in draws, that keeps R-hat under 1.01 over thousands of terms.
_AIM = 2.6
_ROAMING_THIN = 40
_BATCH = 10


def schedule(problem: Problem) -> Schedule:
    prior = problem.prior
    smooth = prior.local.kind not in (FIXED, SPIKE)
    partial = _mostly_partial(problem)
    interweave = partial and prior.scale.kind != FIXED
    gap = math.ceil((2 if _roams(problem) else 8) * _whole_cost(problem) / _scan_cost(problem))
    return Schedule(
        locals=smooth,
        spikes=prior.local.kind == SPIKE,
        swaps=len(problem.neighbours.pairs) > 0,
        interweave=interweave,
        sigma=partial,
        active=partial,
        whole=1 + gap if partial else 1,
        # The global scale mixes slowest. On very wide data a second round costs all that it gains.
        rounds=2 if interweave and not focus_size(problem) else 1,
    )


def first_thin(problem: Problem) -> int:
    return min(4, most_thin(problem)) if problem.mixture.sparse else 1


def most_thin(problem: Problem) -> int:
    least = 8 if problem.mixture.sparse else 2
    return int(np.clip(_DRAW_BUDGET / _sweep_cost(problem), least, _MOST_SWEEPS))


def stride(problem: Problem, thin: int) -> int:
    return max(1, int(_STRIDE_BUDGET / (thin * _sweep_cost(problem))))


def next_thin(problem: Problem, thin: int, pilot: dict[str, Floats]) -> int:
    """Enough sweeps for the slowest variable of a pilot run that took `thin` for each draw."""
    scalars = [np.log(values)[..., None] for name, values in pilot.items() if name != "theta"]
    slowest = _autocorrelation_time(np.concatenate([pilot["theta"], *scalars], axis=-1))
    least = min(_ROAMING_THIN, most_thin(problem)) if _roams(problem) else max(thin // 2, 1)
    return int(np.clip(round(thin * slowest / _AIM), least, most_thin(problem)))


def _roams(problem: Problem) -> bool:
    """On separable classes, a scale under a slab makes long trips that a pilot run may not see.

    Most terms then reach the slab, and only the moves of a whole draw bring the scale back.
    """
    logistic = problem.data.augmentation == Augmentation.POLYA_GAMMA
    return logistic and problem.prior.slab.kind != FIXED and problem.terms > problem.system.dof


def _autocorrelation_time(draws: Floats) -> float:
    """The largest by batch means, for location or for spread, with the tails squashed as by ranks.

    Batch means cannot show a time beyond the batch, so the estimate is raised as it nears that.
    """
    draws = draws[:, draws.shape[1] % _BATCH :].reshape(-1, draws.shape[-1])
    draws = draws - np.median(draws, axis=0)
    distance = np.abs(draws)
    typical = np.median(distance, axis=0)
    typical = np.where(typical > 0, typical, distance.mean(axis=0))
    squashed = draws / np.maximum(distance + typical, 1e-300)
    share = 0.0
    for values in (squashed, np.abs(squashed)):
        between = values.reshape(-1, _BATCH, values.shape[1]).mean(axis=1).var(axis=0)
        share = max(share, float((between / np.maximum(values.var(axis=0), 1e-300)).max()))
    return _BATCH * share / max(1 - share, 0.2) ** 0.5


def _mostly_partial(problem: Problem) -> bool:
    """Whether all terms have some variance but few have much, so that most sweeps skip them."""
    return problem.mixture.sparse and problem.prior.local.kind not in (FIXED, SPIKE)


def _scan_cost(problem: Problem) -> float:
    rows, columns = len(problem.data.weights), len(problem.order)
    scan = 3000 + columns * (60 + 0.4 * rows)
    return 2 * scan + 100 * rows + 60 * problem.system.dof if problem.augmented else scan


def _whole_cost(problem: Problem) -> float:
    small, large = sorted((problem.terms, len(problem.data.weights)))
    return 5000 + small * large * (1 + small / 20) + small**3 / 8


def _sweep_cost(problem: Problem) -> float:
    if not problem.mixture.sparse:
        return _scan_cost(problem) + _whole_cost(problem)
    inner = FOCUS_SWEEPS * focus_size(problem) / max(problem.terms, 1)
    return 2 * _scan_cost(problem) * (1 + inner)
