"""A chain whose sweeps are proposals, corrected by the true likelihood."""

from typing import Any

import numpy as np

from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.kernels.corrected import Exact, advance
from bayesreg.sampling.gibbs.kernels.linear import padded
from bayesreg.sampling.gibbs.kernels.state import Observations
from bayesreg.sampling.gibbs.kernels.sweep import Trace
from bayesreg.sampling.gibbs.steps import Schedule
from bayesreg.sampling.gibbs.surrogate import NormalSurrogate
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

    def _sweep(self, trace: Trace) -> dict[str, Any]:
        own, state = self.subproblem(self.workspace.augmented)._replace(reversible=True), self.state
        before = state._replace(
            w=state.w.copy(), local=state.local.copy(), scales=state.scales.copy()
        )
        exact = Exact(self.rows, before, padded(2, len(self.rows.weights)), self.width)
        advance(self.rng, own, exact, self.sweeps, self.thin, trace)
        return {}
