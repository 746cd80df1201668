"""NumPyro's No-U-Turn Sampler, in whitened coordinates."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import jax
import numpy as np

from bayesreg.engines.chains import Forecast, run_chains
from bayesreg.engines.model import prior_of, probe, sample_covariances, sample_noise
from bayesreg.engines.nuts.coordinates import choose_coordinates, near_mode
from bayesreg.engines.nuts.kernel import Inputs, Kernel, Program, numbers, whitened_sites
from bayesreg.engines.nuts.starts import centres, settled
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import InputError
from bayesreg.priors import Prior
from bayesreg.regression import Regression
from bayesreg.threads import running_jax, tracing

WARMUP = 1000
MAX_TREE_DEPTH = 10
# With fewer levels than this an sd has a long tail, and NUTS needs shorter steps.
_FEW_LEVELS = 10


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
        stride = int(np.clip(2e6 // (np.prod(dense.X.shape) + columns**2 * 8), 1, 100))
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
            few = [
                k for k, site in sites.items() if site.ndim == 0 or k in dense.likelihood.nuisance
            ]
            sites = {name: sites[name] for name in few} | sites
            size = sum(site.size for site in sites.values())
            whitening = choose_coordinates(dense, near, self.probes[2:])
            inputs = Inputs(
                *numbers(dense), whitening, np.zeros(size), np.ones(size), float(accept)
            )
            inputs = jax.device_put(inputs)
            with tracing():
                starts = centres(dense, near, self.probes[2:], sites)
                if (form := inputs.form()) not in self.programs:
                    kernel = Kernel(dense, sites, self.warmup, self.depth, stride)
                    self.programs[form] = kernel.compiled(inputs)
            program, scalars = self.programs[form], sum(sites[name].size for name in few)
            placed = [settled(program, inputs, scalars, x) for x in starts[: run.chains]]
            chains = [
                _Chain(program, own, stream, run.thin or 1)
                for stream, own in zip(run.seeds(), cycle(jax.device_put(placed)))
            ]
        attrs = {"warmup": self.warmup, "thin": run.thin or 1, "target_accept": accept}
        attrs["max_tree_depth"] = self.depth

        def finish(kept: dict[str, Any]) -> Draws:
            stats = {name[1:]: kept.pop(name) for name in list(kept) if name.startswith(".")}
            stats["tree_depth"] = np.ceil(np.log2(stats["n_steps"] + 1)).astype(int)
            stats["reached_max_treedepth"] = stats["n_steps"] >= 2**self.depth - 1
            return Draws(kept.pop("theta"), kept, [x for x in latent if x in kept], stats, attrs)

        steps: Any = {"warmup": self.warmup, "draws": run.draws, "stride": stride}
        forecast = Forecast(self.advice)
        return run_chains(chains, progress=run.progress, finish=finish, forecast=forecast, **steps)


class _Chain:
    def __init__(
        self, program: Program, inputs: Inputs, stream: np.random.SeedSequence, thin: int
    ) -> None:
        self.program, self.inputs, self.thin = program, inputs, thin
        rng = np.random.default_rng(stream)
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        for radius in 2 * 0.8 ** np.arange(40):
            x = rng.uniform(-radius, radius, len(inputs.width))
            self.state = program.start(inputs, x, key)
            if np.isfinite(self.state.potential_energy):
                return
        raise InputError(
            "NUTS found no starting point with a finite density. Check the prior's "
            "distribution, and look for extreme values in the data or the offset."
        )

    def warm_up(self, count: int) -> None:
        self._advance(count, 1)

    def draw(self, count: int) -> dict[str, Any]:
        return self._advance(count, self.thin)

    def _advance(self, count: int, thin: int) -> dict[str, Any]:
        with running_jax():
            self.state, kept = self.program.advance(self.inputs, self.state, count, thin)
            return {name: np.asarray(values)[:count] for name, values in kept.items()}
