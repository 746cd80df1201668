"""Work spread over threads, without fighting the threads of BLAS or of JAX."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from bayesreg import forks
from bayesreg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# NumPyro keeps its handlers in one list for the whole process, so models are traced in turn.
TRACING = threading.RLock()

_lock = threading.Lock()
_holders = 0
_limits = ExitStack()


@contextmanager
def running_jax() -> Iterator[None]:
    """Run JAX on this thread in float64 with Threefry keys, whatever the user's settings are."""
    if forks.from_jax:
        raise InputError(
            "This process was forked from one that had used JAX, so JAX would hang here. Start "
            "the workers with multiprocessing.get_context('spawn'), or use joblib or threads."
        )
    import jax

    with jax.enable_x64(True), jax.default_prng_impl("threefry2x32"):
        yield


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is the process's, so the last one out restores it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limits.close()


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, in order, on as many threads as there are cores."""
    if len(items) <= 1:
        return [work(item) for item in items]
    with serial_blas(), ThreadPoolExecutor(min(cores(), len(items))) as pool:
        return list(pool.map(work, items))
