"""NumPyro's No-U-Turn Sampler, in whitened coordinates.

On the CPU each chain has a thread. On an accelerator they advance together, since a gradient's
time there goes on reading X, and one reading serves them all.
"""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import jax
import numpy as np

from bayesreg.engines.chains import Forecast, run_chains
from bayesreg.engines.model import prior_of, probe, sample_covariances, sample_noise
from bayesreg.engines.nuts.coordinates import choose_coordinates, near_mode
from bayesreg.engines.nuts.kernel import Inputs, Kernel, Program, numbers, together, whitened_sites
from bayesreg.engines.nuts.kinks import is_kinked
from bayesreg.engines.nuts.starts import centres, tuned_start
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import InputError
from bayesreg.priors import Prior
from bayesreg.regression import Regression
from bayesreg.threads import has_accelerator, running_jax, tracing

WARMUP = 1000
MAX_TREE_DEPTH = 10
# With fewer levels than this an sd has a long tail, and NUTS needs shorter steps.
_FEW_LEVELS = 10
# Between two reports of progress, a core or an accelerator reads about so many cells for each step.
_CORE_CELLS, _DEVICE_CELLS = 2e6, 5e9


class Nuts:
    """The sampler for dense regressions of one form, which may differ in their data alone."""

    def __init__(self, run: Run, advice: str = "") -> None:
        self.run, self.advice = run, advice
        self.warmup = WARMUP if run.warmup is None else run.warmup
        self.depth = run.max_tree_depth or MAX_TREE_DEPTH
        self.programs: dict[Any, Program] = {}
        self.probes: list[Any] = []

    def sample(self, dense: Regression, seed: int | None) -> Draws:
        run, columns = replace(self.run, seed=seed), dense.shape[0]
        defaults = [block.prior.target_accept for block in dense.blocks]
        defaults += [0.99 if block.shape[0] < _FEW_LEVELS else 0.95 for block in dense.random]
        accept = run.target_accept or max(defaults, default=Prior.target_accept)
        batch, cells = run.chains * has_accelerator(), np.prod(dense.X.shape) + columns**2 * 8
        stride = int(np.clip((_DEVICE_CELLS if batch else _CORE_CELLS) // cells, 1, 100))
        near = near_mode(dense)
        sigma = near.noise.get("sigma", 1.0)
        with running_jax():
            with tracing():
                self.probes = self.probes or [
                    probe(sample_noise, dense),
                    probe(sample_covariances, dense),
                    *(probe(prior_of, block, sigma, True) for block in dense.blocks),
                ]
            latent = {name: site for sites, _ in self.probes for name, site in sites.items()}
            sites = latent | whitened_sites(dense)
            nuisance = dense.likelihood.nuisance
            few = [name for name, site in sites.items() if site.ndim == 0 or name in nuisance]
            sites = {name: sites[name] for name in few} | sites
            size = sum(site.size for site in sites.values())
            whitening = choose_coordinates(dense, near, self.probes[2:])
            origin, width = np.zeros(size), np.ones(size)
            inputs = Inputs(*numbers(dense), whitening, origin, width, float(accept))
            inputs = jax.device_put(inputs)
            with tracing():
                starts = centres(dense, near, self.probes[2:], sites)
                if (form := inputs.form()) not in self.programs:
                    own = (found for found, _ in self.probes[2:])
                    kinked = tuple(map(is_kinked, dense.blocks, own))
                    kernel = Kernel(dense, sites, kinked, self.warmup, self.depth, stride, batch)
                    self.programs[form] = kernel.compiled(inputs)
            program, scalars = self.programs[form], sum(sites[name].size for name in few)
            placed = [tuned_start(program, inputs, scalars, x) for x in starts[: run.chains]]
            each = list(islice(cycle(jax.device_put(placed)), run.chains))
            states = [_first_state(program, *x) for x in zip(each, run.seeds(), strict=True)]
            pairs = [together(each, states)] if batch else zip(each, states, strict=True)
            chains = [_Chain(program, own, state, run.thin or 1) for own, state in pairs]
        attrs = {"warmup": self.warmup, "thin": run.thin or 1, "target_accept": accept}
        attrs["max_tree_depth"] = self.depth

        def finish(kept: dict[str, Any]) -> Draws:
            if batch:
                kept = {name: np.ascontiguousarray(x[0].swapaxes(0, 1)) for name, x in kept.items()}
            stats = {name[1:]: kept.pop(name) for name in list(kept) if name.startswith(".")}
            stats["tree_depth"] = np.ceil(np.log2(stats["n_steps"] + 1)).astype(int)
            stats["reached_max_treedepth"] = stats["n_steps"] >= 2**self.depth - 1
            return Draws(kept.pop("theta"), kept, [x for x in latent if x in kept], stats, attrs)

        steps: Any = {"warmup": self.warmup, "draws": run.draws, "stride": stride}
        forecast = Forecast(self.advice)
        return run_chains(chains, progress=run.progress, finish=finish, forecast=forecast, **steps)


def _first_state(program: Program, inputs: Inputs, stream: np.random.SeedSequence) -> Any:
    rng = np.random.default_rng(stream)
    key = rng.integers(2**32, size=2, dtype=np.uint32)
    for radius in 2 * 0.8 ** np.arange(40):
        state = program.start(inputs, rng.uniform(-radius, radius, len(inputs.width)), key)
        if np.isfinite(state.potential_energy):
            return state
    raise InputError(
        "NUTS found no starting point with a finite density. Check the prior's "
        "distribution, and look for extreme values in the data or the offset."
    )


@dataclass
class _Chain:
    """One chain, or a batch of them, whose draws then have the chain as their second axis."""

    program: Program
    inputs: Inputs
    state: Any
    thin: int

    def warm_up(self, count: int) -> None:
        with running_jax():
            moved = self.program.advance(self.inputs, self.state, count, 1)
            self.state = jax.block_until_ready(moved[0])

    def draw(self, count: int) -> dict[str, Any]:
        with running_jax():
            self.state, kept = self.program.advance(self.inputs, self.state, count, self.thin)
            return {name: np.asarray(values)[:count] for name, values in kept.items()}
