"""`SEED_SHIFT=1 make test` runs every test on other random numbers, to expose those that are lucky.

Data, folds and both samplers all start from `numpy.random.default_rng`, so its streams are moved,
as are the tests' JAX keys and Hypothesis's examples. Equal seeds still give equal draws.
"""

import os
import sys
from contextlib import contextmanager
from numbers import Integral

import numpy as np

SHIFT = int(os.environ.get("SEED_SHIFT") or 0)
WORKED_EXAMPLE = 20260809  # its answers are published


def _package(caller):
    return caller.f_globals.get("__name__", "").partition(".")[0]


def _is_internal(caller):
    """A seed that the package chooses for itself is part of an algorithm, and not of a test."""
    return _package(caller) == "bayesreg" and "seed" not in caller.f_locals


def _is_pinned(seed, caller):
    """The data of the scripts in `models` are pinned by their figures, but their draws are not."""
    if not isinstance(seed, Integral):
        return isinstance(seed, np.random.Generator | np.random.BitGenerator)
    return seed == WORKED_EXAMPLE or _package(caller) == "models" or _is_internal(caller)


def _shifted_rng(default_rng):
    def shifted(seed=None):
        rng = default_rng(seed)
        if not _is_pinned(seed, sys._getframe(1)):
            rng.bit_generator.state = rng.bit_generator.jumped(SHIFT).state
        return rng

    return shifted


def _shifted_key(key):
    def shifted(seed, **options):
        if isinstance(seed, int) and not _is_internal(sys._getframe(1)):
            seed += 1000 * SHIFT
        return key(seed, **options)

    return shifted


def shift_generators():
    import jax

    np.random.default_rng = _shifted_rng(np.random.default_rng)
    jax.random.key, jax.random.PRNGKey = map(_shifted_key, (jax.random.key, jax.random.PRNGKey))


@contextmanager
def by_hand():
    """Other processes are not shifted. To compare with one, add the shift to the seed instead."""
    global SHIFT
    shift, SHIFT = SHIFT, 0
    try:
        yield shift
    finally:
        SHIFT = shift


def shift_examples(test):
    import hypothesis

    if hypothesis.is_hypothesis_test(test):
        hypothesis.seed(SHIFT)(test)
