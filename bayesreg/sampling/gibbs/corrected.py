"""A chain whose sweeps are proposals, corrected by the true likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.families.base import Noise
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.kernels.corrected import Exact, advance
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import Observations
from bayesreg.sampling.gibbs.kernels.sweep import Trace
from bayesreg.sampling.gibbs.steps import Schedule
from bayesreg.sampling.gibbs.surrogate import NormalSurrogate, centre_count_surrogates
from bayesreg.sampling.gibbs.workspace import Workspace


class CorrectedChain(Chain):
    """The workspace is that of the `surrogate`, or without one that of the counts in `rows`."""

    def __init__(
        self,
        workspace: Workspace,
        schedule: Schedule,
        seed: Any,
        rows: Observations,
        surrogate: NormalSurrogate | None = None,
    ) -> None:
        super().__init__(workspace, schedule, seed)
        self.rows, self.width = rows, surrogate.width if surrogate else 0.0
        if surrogate and surrogate.noise:
            self.densities = {"dispersion": rows.parameter}
            ends = np.exp([rows.parameter["lower"], rows.parameter["upper"]])
            self.state.noise["dispersion"] = np.clip(surrogate.noise["dispersion"], *ends)

    def start_at(self, theta: Floats, noise: Noise) -> None:
        """It may stay in another mode than the other chains, and so centres its own surrogates."""
        counts = self.rows.columns[-1, : len(self.rows.weights)]
        self.rows = self.rows._replace(centres=counts + 0.5)
        self.workspace = replace(self.workspace, data=self.rows)
        pilot = Chain(self.workspace, self.schedule, self.rng)
        pilot.start_at(theta, noise)
        centre_count_surrogates(pilot)
        self.state = pilot.state

    def _sweep(self, trace: Trace) -> dict[str, Any]:
        own, state = self.subproblem(self.workspace.augmented)._replace(reversible=True), self.state
        before = state._replace(
            w=state.w.copy(), local=state.local.copy(), scales=state.scales.copy()
        )
        exact = Exact(self.rows, before, padded(2, len(self.rows.weights)), self.width)
        advance(self.rng, own, exact, self.sweeps, self.thin, trace)
        return {}
