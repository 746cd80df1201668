"""NUTS as two compiled functions, which every problem of the same form shares."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.distributions import ImproperUniform, constraints
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, potential_energy

from bayesreg.arrays import Floats, Traced
from bayesreg.sampling import density
from bayesreg.sampling.coordinates import Coordinates
from bayesreg.sampling.target import Target

_MOST_PROGRAMS = 16


class Inputs(NamedTuple):
    """Everything that may change from one run to the next without a new compilation."""

    data: dict[str, Any]
    noise: dict[str, Any]
    prior: dict[str, Any]
    coordinates: Coordinates
    # The sampler moves x, and the unconstrained variables are origin + width * x.
    origin: Floats
    width: Floats
    target_accept: float

    def form(self) -> tuple[Any, ...]:
        leaves, structure = jax.tree.flatten(self)
        return structure, *((leaf.shape, leaf.dtype) for leaf in leaves)


class Program(NamedTuple):
    start: Callable[..., Any]
    advance: Callable[..., Any]


_programs: OrderedDict[Any, Program] = OrderedDict()


def numbers(target: Target) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The target's arrays and numbers. A user's own distribution stays part of the program."""

    def plain(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if not hasattr(value, "log_prob")}

    fields = ("X", "y", "weights", "offset", "n", "intercept_prior")
    prior = {name: getattr(target.prior, name, None) for name in target.prior.traced}
    return {name: getattr(target, name) for name in fields}, plain(target.noise), plain(prior)


class Kernel:
    """The functions to compile. They read numbers from their inputs, and form from `target`."""

    def __init__(
        self, target: Target, sites: dict[str, Any], warmup: int, depth: int, stride: int
    ) -> None:
        self.target, self.sites = target, sites
        self.warmup, self.depth, self.stride = warmup, depth, stride

    def compiled(self, inputs: Inputs) -> Program:
        """Two models are the same program if their densities lower to the same code."""
        x, key = np.zeros(inputs.origin.shape), np.zeros(2, np.uint32)
        forward = jax.jit(lambda *args: (self.potential(*args), self.constrain(*args)))
        code = hashlib.sha256(forward.lower(inputs, x).as_text().encode()).digest()
        name = (code, inputs.form(), self.warmup, self.depth, self.stride)
        if name not in _programs:
            start = jax.jit(self.start).trace(inputs, x, key)
            advance = jax.jit(self.advance).lower(inputs, start.out_info, 1, 1)
            _programs[name] = Program(_compile(start.lower()), _compile(advance))
            if len(_programs) > _MOST_PROGRAMS:
                _programs.popitem(last=False)
        _programs.move_to_end(name)
        return _programs[name]

    def model(self, inputs: Inputs) -> None:
        target = replace(
            self.target,
            **inputs.data,
            noise=self.target.noise | inputs.noise,
            prior=self.target.prior.with_values(**inputs.prior),
        )
        noise, prior = density.sample_scales(target)
        anywhere = ImproperUniform(constraints.real, (), self.sites["whitened"].shape)
        u = numpyro.sample("whitened", anywhere)
        theta, log_det = inputs.coordinates(u, target, prior, noise.get("sigma", 1.0))
        numpyro.deterministic("theta", theta)
        numpyro.factor("prior", density.log_prior(target, theta, prior) + log_det)
        numpyro.factor("y", density.log_likelihood(target, theta, noise))

    def unconstrained(self, inputs: Inputs, x: Traced) -> dict[str, Traced]:
        unravel = ravel_pytree(list(self.sites.values()))[1]
        return dict(zip(self.sites, unravel(inputs.origin + inputs.width * x), strict=True))

    def potential(self, inputs: Inputs, x: Traced) -> Traced:
        return potential_energy(self.model, (inputs,), {}, self.unconstrained(inputs, x))

    def constrain(self, inputs: Inputs, x: Traced) -> dict[str, Traced]:
        values = constrain_fn(self.model, (inputs,), {}, self.unconstrained(inputs, x), True)
        return {name: value for name, value in values.items() if name != "whitened"}

    def begin(self, inputs: Inputs, x: Traced, key: Traced) -> tuple[Any, Callable[..., Any]]:
        init, step = hmc(partial(self.potential, inputs), algo="NUTS")
        state = init(
            x,
            self.warmup,
            step_size=0.25,
            target_accept_prob=inputs.target_accept,
            trajectory_length=None,
            max_tree_depth=self.depth,
            rng_key=key,
        )
        return state, step

    def start(self, inputs: Inputs, x: Traced, key: Traced) -> Any:
        """A chain's first state. Its gradient is left at zero, which saves compiling it twice.

        That only bends the first move of the warm-up.
        """
        state = self.begin(inputs, x, key)[0]
        state = state._replace(z_grad=jnp.zeros_like(x), potential_energy=self.potential(inputs, x))
        state = state._replace(r=None, energy=state.potential_energy)
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)

    def advance(self, inputs: Inputs, state: Any, count: Traced, thin: Traced) -> Any:
        """`count` draws, at the head of arrays with `stride` rows."""
        step = self.begin(inputs, state.z, state.rng_key)[1]

        def record(state: Any) -> dict[str, Traced]:
            return {
                "x": state.z,
                ".diverging": state.diverging,
                ".energy": state.energy,
                ".lp": -state.potential_energy,
                ".n_steps": state.num_steps,
                ".acceptance_rate": state.accept_prob,
                ".step_size": state.adapt_state.step_size,
            }

        def body(i: Traced, carried: Any) -> Any:
            state, kept = step(carried[0]), carried[1]
            latest = record(state)
            latest[".diverging"] |= kept[".diverging"][i // thin] & (i % thin > 0)
            return state, jax.tree.map(lambda rows, row: rows.at[i // thin].set(row), kept, latest)

        empty = jax.tree.map(
            lambda row: jnp.zeros((self.stride, *row.shape), row.dtype), record(state)
        )
        state, kept = jax.lax.fori_loop(0, count * thin, body, (state, empty))
        values = jax.lax.map(partial(self.constrain, inputs), kept.pop("x"))
        return state, kept | values


def _compile(lowered: Any) -> Any:
    """XLA's older CPU code generator compiles this in half the time, where it still exists."""
    try:
        return lowered.compile({"xla_cpu_use_fusion_emitters": False})
    except jax.errors.JaxRuntimeError:
        return lowered.compile()
