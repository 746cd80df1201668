"""What the workflow's functions share: the check of their model, and independent fits by joblib."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

from bayesreg.engines.chains import progress_bar
from bayesreg.errors import InputError, option
from bayesreg.formula import Design
from bayesreg.model import Model
from bayesreg.regression import Regression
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


def regression_of(model: Any, caller: str) -> Regression:
    if not isinstance(model, Model):
        raise InputError(f"{caller} takes a bayesreg.Model, not a {type(model).__name__}.")
    return model._regression


def rows_of(regression: Regression, caller: str) -> Design:
    """Return the design, unless the table was only ever reduced."""
    if not isinstance(regression.design, Design):
        if not hasattr(regression.design, "folds"):
            raise InputError(
                f"{caller} needs rows, and sums of squares have none. To choose terms, sample "
                "under SpikeSlab() and read credible_sets()."
            )
        raise InputError(
            f"{caller} needs each row, and this table was reduced without keeping them. Use "
            f"{option('cross_validate(model)', 'bayesreg path --cv')}, or fit a sample of the rows "
            "in memory."
        )
    return regression.design
