"""Tables in partitions give what the same rows give in memory, on a cluster of two processes."""

import os
import re
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import bayesreg as br
from bayesreg.data import parquet
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula
from bayesreg.formula.reduce import merge
from tests import seeds
from tests.monte_carlo import LIMIT

N = 600
# The second partition is empty, and there are enough of them for the tree to have two levels.
CUTS = [0, 50, 50, 100, 150, 200, 250, 300, 400, 500, 600]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """It is started by Dask's own commands, as docs/scale.md says."""
    where = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    where += ["--scheduler-file", str(path := tmp_path_factory.mktemp("dask") / "scheduler.json")]
    commands = ["scheduler", "--port", "0"], ["worker", "--nworkers", "2", "--nthreads", "1"]
    given = {"stderr": subprocess.DEVNULL, "cwd": Path(__file__).parents[1]}
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *x, *where], **given) for x in commands
    ]
    try:
        with Client(scheduler_file=str(path), set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


@pytest.fixture
def on_cluster(cluster):
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, N),
            "far": 1e9 + rng.normal(size=N),
            "g": rng.choice(["b", "c"], N),
            "k": rng.integers(1, 4, N),
        }
    )
    frame.loc[420:430, "g"] = "a"  # The baseline occurs in one partition only.
    return frame.assign(y=frame.x + (frame.far - 1e9) + (frame.g == "b") + rng.normal(size=N))


def pieces(frame):
    return [frame.iloc[start:stop] for start, stop in pairwise(CUTS)]


def partitioned(frame):
    return dd.from_delayed([dask.delayed(piece) for piece in pieces(frame)], frame.iloc[:0])


@pytest.fixture
def folder(data, tmp_path):
    for i, piece in enumerate(pieces(data)):
        piece.to_parquet(tmp_path / f"part{i}.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def assert_same_path(model, expected):
    path, reference = model.path(), expected.path()
    assert_allclose(path.lams, reference.lams, rtol=1e-8)
    assert_frame_equal(
        path.coef.reset_index(drop=True), reference.coef.reset_index(drop=True), rtol=0, atol=1e-8
    )
    assert_allclose(path.intercept, reference.intercept, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("kind", ["frame", "folder", "read_parquet"])
def test_same_path_as_in_memory(kind, data, folder, on_cluster):
    source = {"frame": partitioned(data), "folder": folder, "read_parquet": dd.read_parquet(folder)}
    assert_same_path(br.Model("y ~ .", source[kind]), br.Model("y ~ .", data))


def test_posterior_is_the_closed_form_of_the_rows(data, folder, on_cluster):
    model = br.Model("y ~ x + far + g", folder, prior=br.Gaussian(0.05), sigma=1.0)
    summary = model.sample(sampler="gibbs", seed=0).summary().iloc[:4]
    X = np.column_stack([data.x, data.far - 1e9, data.g == "b", data.g == "c"])
    X -= X.mean(axis=0)
    covariance = np.linalg.inv(X.T @ X + np.diag(X.var(axis=0)) / 0.05**2)
    sd, ess = np.sqrt(np.diag(covariance)), summary["ess_bulk"]
    assert (abs(summary["mean"] - covariance @ X.T @ data.y) < LIMIT * sd / np.sqrt(ess)).all()
    assert (abs(summary["sd"] / sd - 1) < LIMIT / np.sqrt(2 * ess)).all()


def test_same_posterior_under_a_learned_scale(data, on_cluster):
    tall, memory = (
        br.Model("y ~ .", source).sample(sampler="gibbs", seed=seed).summary()
        for seed, source in enumerate([partitioned(data), data])
    )
    error = np.sqrt(sum(table["sd"] ** 2 / table["ess_bulk"] for table in (tall, memory)))
    assert (abs(tall["mean"] - memory["mean"]) < LIMIT * error).all()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"weights": "k", "offset": "x", "reference": {"g": "c"}}),
        ("y ~ I(log(x) - 0.6) * g + k", {"factors": ["k"], "exposure": "x"}),
        ("y + log(x) ~ 0 + C(k > 1) + poly(k, 1, raw=True)", {}),
        ("y ~ bs(x, knots=[2], lower_bound=1, upper_bound=3)", {}),
    ],
)
def test_formulas_and_options(formula, options, data, folder, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 300)  # Several batches to a file.
    assert_same_path(br.Model(formula, folder, **options), br.Model(formula, data, **options))


def test_dropped_rows_take_their_levels_with_them(data):
    holed = data.assign(x=data.x.mask((data.g == "a") | (data.index < 50)))
    with pytest.raises(InputError, match=r"In partition \d: Values are missing.*'x' in rows"):
        br.Model("y ~ .", partitioned(holed))
    with pytest.warns(DataWarning, match="Dropped 61 of 600 rows"):
        model = br.Model("y ~ .", partitioned(holed), missing="drop")
    assert_same_path(model, br.Model("y ~ .", holed.dropna()))


def test_subfolders_give_columns(data, tmp_path):
    data.to_parquet(tmp_path, partition_cols=["g"], index=False)
    assert_same_path(br.Model("y ~ g + x", tmp_path), br.Model("y ~ g + x", data))


def test_categories_keep_their_order(data):
    frame = data.astype({"g": pd.CategoricalDtype(["c", "unused", "a", "b"])})
    assert from_formula("y ~ g", partitioned(frame)).recipe.terms == ("g[T.a]", "g[T.b]")


def test_arrays(data, on_cluster):
    X, y, weights = data[["x", "far", "k"]].to_numpy(), data.y.to_numpy(), data.x.to_numpy()
    options = {"weights": weights, "weight_type": "frequency", "factors": [2]}
    expected = br.Model.from_arrays(X, y, **options)
    blocks = da.from_array(X, (tuple(np.diff(CUTS)), 2))
    model = br.Model.from_arrays(blocks, da.from_array(y, 77), **options)
    assert_same_path(model, expected)
    mode = model.map(0.01)
    assert_series_equal(mode.predict(blocks).compute(), mode.predict(X))


def test_a_frame_and_its_series_as_arrays(data):
    frame = partitioned(data)
    model = br.Model.from_arrays(frame[["x", "g"]], frame.y, offset=frame.k / 2, intercept=False)
    expected = br.Model.from_arrays(data[["x", "g"]], data.y, offset=data.k / 2, intercept=False)
    assert_same_path(model, expected)
    found = model.map(0.01).predict(frame, offset=frame.k / 2).compute()
    assert_series_equal(found, expected.map(0.01).predict(data, offset=data.k / 2))


def test_folds_share_out_the_rows_the_same_way_anywhere(folder, on_cluster):
    table = from_formula("y ~ .", folder)
    with seeds.by_hand() as seed:
        folds = table.folds(5, seed=seed)
        with dask.config.set(scheduler="threads"):
            assert_allclose(table.folds(5, seed=seed)[0].mean, folds[0].mean, rtol=1e-14)
    whole = merge(folds)
    assert [fold.n for fold in folds] == [120] * 5
    assert_allclose(whole.R.T @ whole.R, table.triangle().R.T @ table.triangle().R, atol=1e-4)
    assert not np.allclose(table.folds(5, seed=seed + 1)[0].mean, folds[0].mean)


@pytest.fixture
def written(data, tmp_path):
    """Twelve parts with no index, and with enough unused columns for Dask to fuse them."""
    wide = data.assign(**{f"unused{j}": 0.0 for j in range(6)})
    dd.from_pandas(wide, npartitions=12).to_parquet(tmp_path, write_index=False)
    return tmp_path


def test_folds_depend_neither_on_the_terms_nor_on_the_reader(written, monkeypatch):
    def means_of_y(formula, source):
        return [fold.mean[-1] for fold in from_formula(formula, source).folds(7, seed=1)]

    monkeypatch.setattr(parquet, "CHUNK_CELLS", 100)
    expected = means_of_y("y ~ x + k", written)
    for formula in ("y ~ x + k", "y ~ k + x", "y ~ x", "y ~ x + k + far + g"):
        for source in (written, dd.read_parquet(written)):
            assert_allclose(means_of_y(formula, source), expected, rtol=1e-12)


def test_a_folder_is_read_in_the_order_that_dask_wrote_it(data, written):
    mode = br.Model("y ~ x + k", data).map(0.01)
    assert_series_equal(mode.predict(written), mode.predict(data))
    assert_allclose(parquet.parquet_table(written).frame.y, data.y)


@pytest.mark.parametrize("formula", ["y ~ x + k", "y ~ k + x"])
@pytest.mark.parametrize("least", [0, 2])
def test_lazy_predictions_line_up_with_a_frame_that_dask_fuses(formula, least, data, written):
    mode, frame = br.Model(formula, data).map(0.01), dd.read_parquet(written)
    frame = frame[frame.x > least] if least else frame
    expected = mode.predict(data[data.x > least])
    assert_allclose(mode.predict(frame).compute(), expected)
    both = frame.assign(predicted=mode.predict(frame))[["y", "predicted"]].compute()
    assert_allclose(both, np.column_stack([data.y[expected.index], expected]))


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", [".", "table", "table/g=b"])
def test_a_table_with_a_log_of_deleted_files_is_refused(log, given, data, tmp_path):
    data.to_parquet(tmp_path / "table", partition_cols="g")
    (entry := tmp_path / "table" / log).parent.mkdir()
    entry.touch()
    with pytest.raises(InputError, match=f"{entry.parent.name}.*deleted"):
        br.Model("y ~ x", tmp_path / given)


def test_cross_validation_is_that_of_the_same_folds_in_memory(data):
    # With a column for each row, a fold's means show which rows it was dealt.
    few = data.iloc[:50].assign(row=range(50))
    frame = dd.from_pandas(few, npartitions=3)
    dealt = from_formula("y ~ 0 + C(row)", frame).folds(4, seed=3)
    labels = np.argmax([fold.mean[:50] for fold in dealt], axis=0)
    tall = br.cross_validate(br.Model("y ~ x + k", frame), folds=4, seed=3)
    memory = br.cross_validate(br.Model("y ~ x + k", few), folds=labels)
    assert_allclose(tall.table.to_numpy(float), memory.table.to_numpy(float), rtol=1e-7)


def test_predictions_map_over_partitions(data, folder, on_cluster):
    model = br.Model("y ~ log(x) + g", data, offset="k")
    posterior, mode = model.sample(sampler="gibbs", seed=0), model.map(0.01)
    labelled = data.set_axis(data.index * 2)
    lazy = posterior.predict(partitioned(labelled))
    assert isinstance(lazy, dd.DataFrame)
    assert_frame_equal(lazy.compute(), posterior.predict(labelled))
    assert_series_equal(mode.predict(folder), mode.predict(data))
    with pytest.raises(InputError, match="no column 'g'"):
        mode.predict(partitioned(data.drop(columns="g")))


@pytest.mark.parametrize("damage", ["cut off", "scrambled"])
def test_an_unreadable_file_is_named(damage, folder, on_cluster):
    path = folder / "part7.parquet"
    whole = path.read_bytes()
    path.write_bytes(whole[:-40] if damage == "cut off" else whole[:4] + b"\xff" * 60 + whole[64:])
    for source in (folder, dd.read_parquet(folder)):
        with pytest.raises(InputError, match=re.escape(f"{path} cannot be read")):
            br.Model("y ~ .", source, missing="drop")


@pytest.mark.parametrize("weight_type", ["frequency", "sampling"])
@pytest.mark.parametrize("change", [lambda rows: rows[1:], lambda rows: rows.assign(k=rows.k + 1)])
def test_rows_or_weights_that_change_between_passes_are_refused(change, weight_type, data, folder):
    table = from_formula("y ~ x", folder, weights="k", weight_type=weight_type).normalised()
    table.folds(2, 0)
    change(pieces(data)[0]).to_parquet(folder / "part0.parquet", index=False)
    with pytest.raises(InputError, match="have changed"):
        table.folds(2, 0)


def test_partitions_bring_the_precisions_that_undoing_a_logarithm_needs(data, folder):
    model = br.Model("log(x) ~ y", data, weights="k", weight_type="precision")
    posterior = model.sample(seed=0)
    assert_allclose(*(posterior.predict(new, back_transform=True) for new in (folder, data)))


def test_a_file_without_a_column_or_gone_is_named(data, folder):
    model = br.Model("y ~ x", folder)
    data[["y"]].to_parquet(folder / "part3.parquet")
    with pytest.raises(InputError, match=r"part3\.parquet: There is no column 'x'"):
        br.Model("y ~ x", folder, missing="drop")
    shutil.copy(folder / "part2.parquet", folder / "part3.parquet")
    (folder / "part4.parquet").unlink()
    with pytest.raises(InputError, match=r"part4\.parquet cannot be read"):
        br.cross_validate(model)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(x, k > 1) ~ g", {"family": "cox"}, "compares each row with others"),
        ("y ~ x + (1 | g)", {}, "tie rows together"),
        ("y ~ x", {"cluster": "g"}, "tie rows together"),
        ("y ~ x", {"family": "poisson"}, "needs counts"),
        ("g ~ x", {}, "holds the labels"),
        ("y ~ I(x - x.mean())", {}, "may depend on all the rows"),
        ("y ~ x", {"weights": np.ones(N)}, "a column's name"),
        ("y ~ x", {"weights": "y"}, r"part\d\.parquet: No weight can be negative"),
    ],
)
def test_what_needs_the_rows_is_refused(formula, options, message, folder):
    with pytest.raises(InputError, match=message):
        br.Model(formula, folder, **options)


def test_results_that_need_the_rows_are_refused(folder):
    model = br.Model("y ~ x", folder)
    with pytest.raises(InputError, match="row"):
        model.sample(sampler="gibbs", seed=0).loo()
    with pytest.raises(InputError, match="needs each row"):
        br.kfold(model)


def test_same_answer_after_a_worker_is_lost_midway(data, tmp_path, on_cluster):
    marker, here = tmp_path / "lost", os.getpid()

    def stop_once(piece):
        if 300 in piece.index and not marker.exists() and os.getpid() != here:
            marker.touch()
            os._exit(1)
        return piece

    before = set(on_cluster.nthreads())
    frame = partitioned(data.drop(columns="g"))
    model = br.Model("y ~ .", frame.map_partitions(stop_once, meta=frame._meta))
    assert marker.exists() and len(before - set(on_cluster.nthreads())) == 1
    assert_same_path(model, br.Model("y ~ .", data.drop(columns="g")))
    on_cluster.wait_for_workers(2)


def test_a_worker_that_is_lost_in_a_later_pass_changes_no_draw(data, tmp_path, on_cluster):
    armed, here = tmp_path / "armed", os.getpid()

    def stop_once(piece):
        if 300 in piece.index and armed.exists() and os.getpid() != here:
            armed.unlink()
            os._exit(1)
        return piece

    frame = partitioned(data).map_partitions(stop_once, meta=data.iloc[:0])
    model = br.Model("k ~ x", frame, family="poisson", robust=True)
    expected = model.sample(seed=0).summary()
    armed.touch()
    posterior = model.sample(seed=0)
    assert not armed.exists()
    assert_frame_equal(posterior.summary(), expected)
    assert_frame_equal(posterior.average(), posterior.average(data))
    on_cluster.wait_for_workers(2)


@pytest.mark.parametrize("where", ["threads", "on_cluster"])
def test_a_terminal_is_shown_the_progress(where, folder, request, capsys, monkeypatch):
    if where != "threads":
        request.getfixturevalue(where)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    br.Model("y ~ x", folder)
    shown = capsys.readouterr()
    assert "%" in shown.err and not shown.out
