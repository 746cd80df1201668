"""NUTS as two compiled functions, which every problem of the same form shares."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.extend.core import Literal, subjaxprs
from jax.flatten_util import ravel_pytree
from numpyro.distributions import ImproperUniform, constraints
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, potential_energy

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.engines.model import Scales, is_whitened, model
from bayesreg.engines.nuts import kinks
from bayesreg.engines.nuts.coordinates import Coordinates
from bayesreg.errors import announce
from bayesreg.regression import Regression
from bayesreg.threads import in_workers, running_jax


class Inputs(NamedTuple):
    """Everything that may change from one run to the next without a new compilation."""

    X: Floats
    likelihood: dict[str, Any]
    noise: dict[str, Any]
    priors: list[dict[str, Any]]
    random: list[tuple[Ints, Floats, dict[str, Any]]]
    coordinates: Coordinates
    # The sampler moves x, and the unconstrained variables are origin + width * x.
    origin: Floats
    width: Floats
    target_accept: float

    def form(self) -> tuple[Any, ...]:
        leaves, structure = jax.tree.flatten(self)
        return structure, *((leaf.shape, leaf.dtype) for leaf in leaves)


_BY_CHAIN = Inputs(*(0 if x in ("origin", "width") else None for x in Inputs._fields))  # type: ignore[arg-type]


def together(inputs: list[Inputs], states: list[Any]) -> tuple[Inputs, Any]:
    """Return the inputs and states of several chains as one batch. They share their data."""
    own = {name: jnp.stack([getattr(x, name) for x in inputs]) for name in ("origin", "width")}
    return inputs[0]._replace(**own), jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)


class Program(NamedTuple):
    start: Callable[..., Any]
    advance: Callable[..., Any]


@lru_cache(16)
def _cached(name: tuple[Any, ...]) -> list[Program]:
    """Return the place for the program of this name. Only the latest few are kept."""
    return []


def numbers(dense: Regression) -> tuple[Any, Any, Any, Any, Any]:
    """Return the first five `Inputs`. A user's own distribution stays part of the program."""

    def plain(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if not hasattr(value, "log_prob")}

    names = "y", "offset", "weights", "precisions", "n", "given", "spreads"
    rows = {name: getattr(dense.likelihood, name) for name in names}
    priors = [plain({k: getattr(b.prior, k, None) for k in b.prior.traced}) for b in dense.blocks]
    random = [(b.level, b.values, plain(b.scales | b.partials)) for b in dense.random]
    return dense.X, rows, plain(dense.likelihood.hyperpriors()), priors, random


def whitened_sites(dense: Regression) -> dict[str, Floats]:
    """Return the origins of the sites that stand for theta and for each factor's effects."""
    effects = {f"whitened {block.site}": np.zeros(block.shape) for block in dense.random}
    return {"whitened": np.zeros(dense.shape[::-1])} | effects


@dataclass(eq=False)
class Kernel:
    """The functions to compile. They read numbers from their inputs, and form from `dense`."""

    dense: Regression
    sites: dict[str, Floats]
    kinked: tuple[bool, ...]  # by block
    warmup: int
    depth: int
    stride: int
    batch: int  # the number of chains that advance together, or 0 if each goes alone

    def __post_init__(self) -> None:
        # Each is traced once, however many of the functions below call it.
        self.potential, self.constrain = jax.jit(self._potential), jax.jit(self._constrain)

    def compiled(self, inputs: Inputs) -> Program:
        """Two models are the same program if their densities have the same code and constants."""
        x, key = np.zeros(inputs.origin.shape), np.zeros(2, np.uint32)
        forward = jax.jit(lambda *args: (self.potential(*args), self.constrain(*args)))
        traced = forward.trace(inputs, x)
        code = hashlib.sha256(traced.lower().as_text().encode())
        for constant in _constants(traced.jaxpr):
            code.update(np.asarray(constant).tobytes())
        settings = self.kinked, self.warmup, self.depth, self.stride, self.batch
        place = _cached((code.digest(), inputs.form(), *settings))
        if not place:
            announce("Preparing NUTS for this model, which can take some seconds of compiling.")
            start = jax.jit(self.start).trace(inputs, x, key)
            step, given = self.advance, (inputs, start.out_info)
            if self.batch:
                step = jax.vmap(step, (_BY_CHAIN, 0, None, None), (0, 1))
                given = jax.eval_shape(together, *([x] * self.batch for x in given))
            advance = jax.jit(step).lower(*given, 1, 1)
            place.append(Program(*in_workers(_compile, [start.lower(), advance])))
        return place[0]

    def model(self, inputs: Inputs) -> None:
        blocks = zip(self.dense.blocks, inputs.priors, strict=True)
        dense = self.dense.fixed(inputs.noise, {b.key: b.prior.with_values(**v) for b, v in blocks})
        random = tuple(
            replace(block.fixed(settings), level=level, values=values)
            for block, (level, values, settings) in zip(dense.random, inputs.random, strict=True)
        )
        likelihood = replace(dense.likelihood, **inputs.likelihood)
        dense = replace(dense, X=inputs.X, likelihood=likelihood, random=random)

        def standard(name: str) -> Traced:
            anywhere = ImproperUniform(constraints.real, (), self.sites[name].shape)
            return numpyro.sample(name, anywhere)

        def whitened(scales: Scales) -> tuple[Traced, list[Traced]]:
            u, *z = map(standard, whitened_sites(dense))
            theta, effects, total = inputs.coordinates(u, z, dense, scales)
            curvature = inputs.coordinates.curvature / jnp.mean(scales.noise.get("sigma", 1.0)) ** 2
            for block, prior, kinked in zip(dense.blocks, scales.priors, self.kinked, strict=True):
                total += prior.log_prob(w := theta[block.columns].reshape(block.shape)).sum()
                if kinked:
                    own = curvature[:, block.columns]
                    total += kinks.rounding(prior, w, own, inputs.target_accept)
            numpyro.factor("prior", total)
            for each, values in zip(random, effects, strict=True):
                numpyro.deterministic(each.site, values)
            return numpyro.deterministic("theta", theta), effects

        model(dense, whitened, augmented=True)

    def unconstrained(self, inputs: Inputs, x: Traced) -> dict[str, Traced]:
        unravel = ravel_pytree(list(self.sites.values()))[1]
        return dict(zip(self.sites, unravel(inputs.origin + inputs.width * x), strict=True))

    def _potential(self, inputs: Inputs, x: Traced) -> Traced:
        return potential_energy(self.model, (inputs,), {}, self.unconstrained(inputs, x))

    def _constrain(self, inputs: Inputs, x: Traced) -> dict[str, Traced]:
        values = constrain_fn(self.model, (inputs,), {}, self.unconstrained(inputs, x), True)
        return {name: value for name, value in values.items() if not is_whitened(name)}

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


def _constants(jaxpr: Any) -> Iterator[Any]:
    """Yield the arrays that it closes over. Newer JAX leaves the large ones out of the code."""
    yield from getattr(jaxpr, "consts", ())
    for equation in jaxpr.eqns:
        yield from (atom.val for atom in equation.invars if isinstance(atom, Literal))
    for inner in subjaxprs(jaxpr):
        yield from _constants(inner)


@running_jax()
def _compile(lowered: Any) -> Any:
    """XLA's older CPU code generator compiles this in half the time, where it still exists.

    It runs on a worker. On the main thread, Ctrl-C would leave XLA compiling as Python exits, and
    the process would crash.
    """
    try:
        return lowered.compile({"xla_cpu_use_fusion_emitters": False})
    except jax.errors.JaxRuntimeError:
        return lowered.compile()
