"""The Gibbs engine, for priors and likelihoods that are scale mixtures of normals."""

from typing import Any

import numpy as np

from bayesreg.errors import InputError
from bayesreg.sampling.chains import run_chains
from bayesreg.sampling.gibbs import tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.focus import choose_focus, focus_size
from bayesreg.sampling.gibbs.obstacles import obstacle
from bayesreg.sampling.gibbs.problem import mixture_of, pose
from bayesreg.sampling.target import Draws, Run, Target

__all__ = ["obstacle", "sample"]

_WARMUP = 250
# The least warm-up that has room for pilot runs.
_TUNABLE = 100
_LONGEST_PILOT = 200


def sample(target: Target, run: Run) -> Draws:
    """Warm up and draw. Pilot runs in warm-up choose the focus and, unless it is given, `thin`."""
    mixture = mixture_of(target)
    if (reason := obstacle(target)) or mixture is None:
        raise InputError(reason)
    problem = pose(target, mixture)
    schedule = tuning.schedule(problem)
    chains = [Chain(problem, schedule, seed) for seed in run.seeds()]
    left = warmup = _WARMUP if run.warmup is None else run.warmup
    thin, focus = int(run.thin or tuning.first_thin(problem)), None

    def go(discarded: int, kept: int, *, per_term: bool = False) -> dict[str, Any]:
        for chain in chains:
            chain.thin, chain.focus, chain.per_term = thin, focus, per_term
        stride = tuning.stride(problem, thin)
        return run_chains(
            chains, warmup=discarded, draws=kept, stride=stride, progress=run.progress
        )

    if warmup >= _TUNABLE and (run.thin is None or focus_size(problem)):
        kept = min(2 * warmup // 5, _LONGEST_PILOT)
        first = min(warmup - 2 * kept, _LONGEST_PILOT)
        focus = choose_focus(problem, go(warmup - 2 * kept - first, first)["theta"])
        for _ in range(2):
            pilot = go(0, kept)
            focus = choose_focus(problem, pilot["theta"])
            thin = int(run.thin or tuning.next_thin(problem, thin, pilot))
        left = 0
    variables = go(left, run.draws, per_term=True)
    theta = variables.pop("theta")
    if not np.isfinite(theta).all():
        raise InputError(
            "The draws overflowed. Check that each fixed scale and hyperprior is in the units of "
            "the data, or use a prior with lighter tails."
        )
    return Draws(theta, variables, attrs={"thin": thin, "warmup": warmup})
