"""Independent fits, run by joblib: on threads, unless `joblib.parallel_config` says otherwise."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

from bayesreg.engines.chains import progress_bar
from bayesreg.errors import InputError
from bayesreg.threads import serial_blas

Result = TypeVar("Result")


def run_jobs(
    work: Callable[..., Result],
    arguments: Iterable[tuple[Any, ...]],
    *,
    count: int,
    n_jobs: int | None,
    label: str,
    progress: bool | None,
) -> list[Result]:
    """`work` on each of `count` tuples of arguments, in order. They are made only when needed."""
    import joblib

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    streaming = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs, prefer="threads", return_as=streaming)
    results = []
    with progress_bar(count, label, progress) as bar, serial_blas():
        for result in parallel(joblib.delayed(_alone)(work, *job) for job in arguments):
            results.append(result)
            bar.update()
    return results


def _alone(work: Callable[..., Result], *arguments: Any) -> Result:
    """BLAS rounds differently on more threads, and a chain would magnify that."""
    with serial_blas():
        return work(*arguments)
