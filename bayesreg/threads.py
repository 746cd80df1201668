"""Work spread over threads, without fighting the threads of BLAS or of JAX."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

from bayesreg import forks
from bayesreg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Windows cannot interrupt a wait that has no time-out.
_WAIT_SECONDS = 0.1

_tracing = threading.RLock()
_limiting = threading.Lock()
_worker = threading.local()


class _Cancelled(BaseException):
    """Unwinds a worker. Like Ctrl-C, it passes through `except Exception`."""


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


@contextmanager
def tracing() -> Iterator[None]:
    """Run JAX, and hide every NumPyro site from the handlers that the user has open.

    NumPyro keeps its handlers in one list for the whole process, so threads take turns.
    """
    with running_jax():
        import numpyro

        while not _tracing.acquire(timeout=_WAIT_SECONDS):
            stop_if_cancelled()
        try:
            with numpyro.handlers.block():
                yield
        finally:
            _tracing.release()


def has_accelerator() -> bool:
    """Return whether JAX runs on one. Without a plug-in for any, JAX is not even imported."""
    if not any(map(find_spec, ("jax_plugins", "libtpu"))):
        return False
    with running_jax():
        import jax

        return bool(jax.default_backend() != "cpu")


def cores() -> int:
    """Return how many cores this process may use, given its affinity and any CPU quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Whoever starts workers enters this, and so does each worker.

    OpenBLAS has one limit for the process, and MKL has one for each thread. In both, only the
    thread that set a limit can undo it, so a library that is already serial is left alone.
    """
    with ExitStack() as limits:
        with _limiting:
            if threaded := [x.filepath for x in _blas().lib_controllers if x.num_threads != 1]:
                limits.enter_context(_blas().select(filepath=threaded).limit(limits=1))
        yield


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `work` of each item, in order: on workers, if there are several items."""
    return in_workers(work, items) if len(items) > 1 else [work(item) for item in items]


def in_workers(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `work` of each item, in order, from at most one new thread for each core.

    After Ctrl-C or an error, each worker stops at its next item or `stop_if_cancelled`.
    """
    cancelled = threading.Event()

    def run(item: Item) -> Any:
        _worker.cancelled = cancelled
        try:
            stop_if_cancelled()
            with serial_blas():
                return work(item)
        except _Cancelled:
            return None  # The caller raises the cause.
        except BaseException:
            cancelled.set()
            raise

    with serial_blas(), ThreadPoolExecutor(cores() if len(items) > 1 else 1) as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            while wait(futures, _WAIT_SECONDS).not_done:
                pass
        finally:
            cancelled.set()
    return [future.result() for future in futures]


@contextmanager
def holding_interrupt() -> Iterator[list[int]]:
    """Note a first Ctrl-C in this list, in place of raising it. A second one is raised."""
    held: list[int] = []

    def hold(number: int, _: Any) -> None:
        held.append(number)
        signal.signal(number, signal.default_int_handler)

    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, hold)
    try:
        yield held
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def stop_if_cancelled() -> None:
    """Mark a point at which long work may be abandoned, if it runs under `in_workers`."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise _Cancelled
