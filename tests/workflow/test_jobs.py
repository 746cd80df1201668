"""The same seed gives the same results wherever the fits run."""

from contextlib import contextmanager

import joblib
import pandas as pd
import pytest

import bayesreg as br
from tests import seeds
from tests.workflow.cases import LAMS, arrays


def results(n_jobs):
    model = br.Model.from_arrays(*arrays(), prior=br.Laplace(1.0), sigma=1.0)
    with seeds.by_hand() as shift:
        shared = {"seed": 3 + shift, "n_jobs": n_jobs}
        return [
            br.cross_validate(model, LAMS, folds=4, **shared).table,
            br.kfold(model, folds=3, chains=2, **shared).elpd_i.to_frame(),
            br.calibrate(model, replicates=45, warmup=20, **shared).ranks,
        ]


@contextmanager
def processes():
    from joblib.externals.loky import get_reusable_executor

    with joblib.parallel_config(backend="loky"):
        yield
    get_reusable_executor().shutdown()


@contextmanager
def cluster():
    from distributed import Client, LocalCluster, get_task_stream

    where = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **where) as workers,
        Client(workers),
    ):
        with get_task_stream() as tasks, joblib.parallel_config(backend="dask"):
            yield
        assert tasks.data


@pytest.fixture(scope="module")
def one_by_one():
    return results(None)


@pytest.mark.long
@pytest.mark.parametrize("place", [joblib.parallel_config, processes, cluster])
def test_results_do_not_depend_on_where_they_are_computed(one_by_one, place):
    with place():
        found = results(2)
    for ours, expected in zip(found, one_by_one, strict=True):
        pd.testing.assert_frame_equal(ours, expected, check_exact=True)
