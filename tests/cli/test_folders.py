"""A folder of Parquet files as TABLE, on this machine and on a cluster."""

import socket
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.cli import predict


@pytest.fixture
def parts(data):
    """The rows of data.csv in three files, one of them empty, with a column of ids."""
    Path("parts").mkdir()
    whole = data.assign(id=[f"{i:03}" for i in range(len(data))])
    for name, rows in {"a": whole[:50], "b": whole[:0], "c": whole[50:]}.items():
        rows.to_parquet(f"parts/{name}.parquet", index=False)
    return whole


@pytest.fixture
def nobody():
    """An address on this machine that is ours, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_a_folder_gives_the_fit_of_the_file_and_a_report(run, parts, no_figures):
    assert run("fit parts --response y --exclude id --lam 0.1 --out tall").status == 0
    run("fit data.csv --response y --lam 0.1 --out short")
    tall, short = (pd.read_csv(f"{name}/summary.csv") for name in ("tall", "short"))
    assert_allclose(tall["mode"], short["mode"], atol=1e-8)
    report = Path("tall/report.html").read_text(encoding="utf-8")
    assert "Each fitted row is predicted" in report
    assert "No two columns were found" in report


def test_what_needs_the_rows_is_refused_before_sampling(run, parts, monkeypatch):
    monkeypatch.delattr(br.Model, "sample")
    fit = "fit parts --response y --exclude id"
    assert "--select needs each row" in run(f"{fit} --select").refusal
    assert "--sep does not apply" in run(f"{fit} --sep ,").refusal
    Path("parts/d.parquet").write_text("cut off")
    assert "d.parquet" in run(fit).refusal


def test_predictions_run_on_through_the_partitions(run, parts, monkeypatch):
    monkeypatch.setattr(predict, "_PARTITIONS_AT_A_TIME", 2)
    br.Model("y ~ a + g", parts, offset="b").sample(seed=0).save("posterior.nc")
    parts.loc[60, "a"] = np.nan
    parts[50:].to_parquet("parts/c.parquet", index=False)
    parts.to_parquet("whole.parquet")
    tall, short = (
        run(f"predict posterior.nc {new} --keep id") for new in ("parts", "whole.parquet")
    )
    pd.testing.assert_frame_equal(tall.csv, short.csv)
    assert "\n61,060,,,,,\n" in tall.out
    assert tall.err.count("warning: No prediction for 1 ") == tall.err.count("warning") == 1


def test_the_named_cluster_does_the_work(run, parts):
    br.Model("y ~ a", parts).sample(seed=0).save("posterior.nc")
    where = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(1, processes=False, protocol="tcp://", silence_logs=50, **where) as cluster:
        for line in (
            "path parts --response y --exclude id --lam 0.1",
            "predict posterior.nc parts",
        ):
            before = cluster.scheduler.n_tasks
            there = run(f"{line} --scheduler {cluster.scheduler_address}")
            assert cluster.scheduler.n_tasks > before
            assert (there.status, there.out) == (0, run(line).out)


def test_a_logistic_fit_on_a_cluster_is_saved_and_reported(run, parts, no_figures):
    where = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(1, processes=False, protocol="tcp://", silence_logs=50, **where) as cluster:
        fit = f"fit parts --formula 'I(y > {parts.y.median()}) ~ a' --family binomial"
        assert run(f"{fit} --out out --scheduler {cluster.scheduler_address}").status == 0
    assert br.load("out/posterior.nc").summary().index[0] == "a"
    assert "it is left to" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_scheduler_that_cannot_be_used_is_refused(run, parts, nobody):
    assert "needs a folder" in run(f"path data.csv --response y --scheduler {nobody}").refusal
    with dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        assert nobody in run(f"path parts --response y --scheduler {nobody}").refusal
