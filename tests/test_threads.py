"""Work in threads stops when it is told to, and leaves the process as it found it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayesreg as br
from bayesreg import threads
from bayesreg.workflow.jobs import run_jobs


def libraries():
    """Another package's BLAS may have been built without threads."""
    every = (library for library in threadpool_info() if library["user_api"] == "blas")
    return [library for library in every if library.get("threading_layer") != "disabled"]


def blas_threads():
    return {library["num_threads"] for library in libraries()}


@pytest.fixture
def two_blas_threads():
    """Set them from a thread that then ends, as if they had been the process's default."""
    with threads.serial_blas():  # loads every BLAS that the package uses
        if {library["internal_api"] for library in libraries()} != {"openblas"}:
            pytest.skip("needs a BLAS whose limit is the whole process's")
    with ThreadPoolExecutor(1) as pool:
        limits = pool.submit(threadpool_limits, 2, "blas").result()
    assert blas_threads() == {2}
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limits.restore_original_limits).result()


def overlapping():
    """Return two jobs, of which the first to start is the first to end."""
    started, joined, ended = threading.Event(), threading.Event(), threading.Event()

    def first():
        with threads.serial_blas():
            started.set()
            assert joined.wait(60)
        ended.set()

    def second():
        assert started.wait(60)
        with threads.serial_blas():
            joined.set()
            assert ended.wait(60)
            return blas_threads()

    return first, second


def test_jobs_are_serial_to_the_end_and_leave_blas_as_it_was(two_blas_threads):
    jobs = [(job,) for job in overlapping()]
    seen = run_jobs(lambda job: job(), jobs, count=2, n_jobs=2, label="", progress=False)
    assert seen[1] == {1}
    assert blas_threads() == {2}


def test_the_users_own_threads_leave_blas_as_it_was(two_blas_threads):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: job(), overlapping()))
        assert blas_threads() == {2}


def test_cross_validation_leaves_blas_as_it_was(two_blas_threads, diabetes):
    br.cross_validate(br.Model("y ~ .", diabetes), folds=4, n_jobs=2, seed=0)
    assert blas_threads() == {2}


def test_there_are_no_more_workers_than_the_cpu_quota_allows(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    pause = threading.Event()
    assert (
        len(set(threads.in_threads(lambda _: pause.wait(0.01) or threading.get_ident(), range(8))))
        == 1
    )


def test_an_error_stops_the_other_workers_and_is_the_one_raised(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    begun = []

    def work(item):
        begun.append(item)
        while item == 0:
            threads.stop_if_cancelled()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        threads.in_threads(work, range(10))
    assert set(begun) <= {0, 1}
