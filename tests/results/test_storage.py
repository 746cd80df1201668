import os
import stat
import subprocess
import sys
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bayesreg as br
from tests.cases import simulated

NAMES = ["sigma", "Intercept", "a b", "m/s", "$US$", "<b>", "=1+1", "체중", "back`quote", r"$\x$"]


@pytest.fixture(scope="module")
def several():
    X, y = simulated("gaussian", responses=2)
    return X, y, br.Model.from_arrays(X, y, prior=br.Uniform(), intercept=False).sample(seed=0)


def assert_restored(posterior, path, new):
    posterior.save(path)
    loaded = br.load(path)
    assert loaded.summary().equals(posterior.summary())
    assert loaded.predict(new).equals(posterior.predict(new))
    assert repr(loaded) == repr(posterior)
    assert loaded.idata.equals(posterior.idata)
    return loaded


def test_a_posterior_comes_back_whole_and_arviz_opens_it(posterior, table, tmp_path):
    loaded = assert_restored(posterior, tmp_path / "fit.nc", table)
    assert loaded.loo().elpd == pytest.approx(posterior.loo().elpd)
    assert loaded.mode.predict(table).equals(posterior.mode.predict(table))
    assert len(loaded.plot_predictive().lines) == 41
    assert_restored(loaded, tmp_path / "fit.nc", table)
    assert_allclose(
        az.from_netcdf(str(tmp_path / "fit.nc")).posterior["w"], posterior.idata.posterior["w"]
    )


def test_several_responses_come_back(several, tmp_path):
    X, y, posterior = several
    loaded = assert_restored(posterior, tmp_path / "fit.nc", X)
    assert loaded.mode.coef.equals(posterior.mode.coef)
    assert_allclose(loaded.mode.predict(X), X @ np.linalg.lstsq(X, y)[0])
    assert loaded.predict(X).shape == (60, 10)


@pytest.mark.filterwarnings("ignore:Glyph")  # where no Korean font is installed
def test_awkward_names_are_fitted_saved_and_shown_as_text(tmp_path):
    X, y = simulated("gaussian", p=len(NAMES))
    data = pd.DataFrame(X, columns=NAMES).assign(y=y)
    posterior = br.Model("y ~ .", data, prior=br.SpikeSlab()).sample(seed=0)
    loaded = assert_restored(posterior, tmp_path / "fit.nc", data)
    assert list(loaded.summary().index[: len(NAMES)]) == NAMES
    assert "<b>" not in loaded._repr_html_()
    for ax in (loaded.plot(), loaded.plot_inclusion(), loaded.plot_shrinkage()):
        ax.figure.canvas.draw()
        assert sorted(label.get_text() for label in ax.get_yticklabels()) == sorted(NAMES)
    ax = br.Model("y ~ .", data).path().plot()
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.texts} == set(NAMES)


def test_a_new_process_needs_neither_the_data_nor_the_users_prior(table, tmp_path):
    class Mine(br.Laplace):
        pass

    posterior = br.Model("y ~ .", table, prior=Mine()).sample(seed=0)
    posterior.save(tmp_path / "fit.nc")
    script = (
        "import sys, bayesreg, pandas\n"
        "new = pandas.DataFrame({'a': [1], 'b': [2], 'g': ['q']})\n"
        "print(bayesreg.load('fit.nc').predict(new)['mean'][0], 'jax' in sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, text=True
    ).split()
    new = pd.DataFrame({"a": [1], "b": [2], "g": ["q"]})
    assert (float(printed[0]), printed[1]) == (
        pytest.approx(posterior.predict(new)["mean"][0]),
        "False",
    )


def test_format_version_1_opens():
    loaded = br.load(Path(__file__).with_name("version_1.nc"))
    draws = loaded.idata.posterior.dataset.mean(["chain", "draw"])
    terms = ["scale(bmi)", "log(bp)", "sex[T.2]"]
    assert list(loaded.summary().index) == [*terms, "(intercept)", "(sigma)"]
    bmi = br.datasets.diabetes()["bmi"][:30]
    row = [(30 - bmi.mean()) / bmi.std(), np.log(90), 1]
    found = loaded.predict(pd.DataFrame({"bmi": [30], "bp": [90], "sex": [2]}))
    assert found["mean"][0] == pytest.approx(float(draws["intercept"]) + row @ draws["w"].values)
    assert loaded.mode.lam == pytest.approx(2)
    assert loaded.idata.log_likelihood["y"].shape == (2, 50, 30)
    assert loaded.plot_predictive().lines


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_file_that_is_replaced_keeps_its_mode(posterior, mode, tmp_path, monkeypatch):
    path, plain, drafts = tmp_path / "fit.nc", tmp_path / "plain", []
    posterior.save(path)
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(mode)
    monkeypatch.setattr("os.fsync", lambda file: drafts.append(os.fstat(file).st_mode))
    posterior.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert stat.S_IMODE(drafts[0]) & ~mode == 0


def test_a_failed_save_leaves_the_old_file_whole(posterior, table, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    posterior.save(path)
    before = path.read_bytes()
    with pytest.raises(br.InputError, match="sav"):
        br.Model("y ~ I(a.rank())", table).sample(seed=0).save(path)

    def interrupted(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        posterior.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(br.InputError, match="Cannot write"):
        posterior.save(tmp_path / "absent" / "fit.nc")


FULL_DISK = """
import resource, bayesreg as br
from bayesreg.cli import main
from bayesreg.report import figures

figures.png = figures.svg = lambda *_, **__: b""  # drawing is slow
posterior = br.load("fit.nc")
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    posterior.save("fit.nc")
except br.InputError as error:
    print(error)
assert posterior.idata.equals(br.load("fit.nc").idata)
raise SystemExit(main("fit data.csv --response y --out results".split()))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_a_full_disk_loses_only_the_file_that_does_not_fit(posterior, table, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    table.to_csv(tmp_path / "data.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", FULL_DISK], cwd=tmp_path, text=True, capture_output=True
    )
    assert done.returncode == 1, done.stderr
    assert "Cannot write fit.nc: File too large" in done.stdout
    assert "posterior.nc was not written" in done.stderr
    assert br.load(tmp_path / "fit.nc").idata.equals(posterior.idata)
    assert pd.read_csv(tmp_path / "results" / "summary.csv")["term"][0] == "a"
    assert not [*tmp_path.rglob("*.tmp"), *tmp_path.rglob("posterior.nc")]


def edited(source, target, change, group=None):
    """Load a copy of a file in which xarray has changed one group, or all of them."""
    groups = xr.load_datatree(source, engine="h5netcdf").to_dict()
    groups |= {name: change(own) for name, own in groups.items() if group in (None, name)}
    xr.DataTree.from_dict(groups).to_netcdf(target, engine="h5netcdf")
    return br.load(target)


def reversed_labels(group):
    dims = {"term", "penalised_term", "response"} & set(group.dims)
    return group.isel(dict.fromkeys(dims, slice(None, None, -1))).transpose()


@pytest.mark.parametrize("group", ["/posterior", None])
def test_reordered_terms_responses_and_axes_are_matched_by_label(several, group, tmp_path):
    X, y, posterior = several
    posterior.save(tmp_path / "fit.nc")
    loaded = edited(tmp_path / "fit.nc", tmp_path / "new.nc", reversed_labels, group)
    assert loaded.idata.equals(posterior.idata)
    assert loaded.predict(X).equals(posterior.predict(X))
    assert_allclose(loaded.mode.predict(X), X @ np.linalg.lstsq(X, y)[0])


def test_draws_that_were_reordered_before_saving_come_back_in_order(table, tmp_path):
    model = br.Model("y ~ .", table, prior=br.SpikeSlab(), penalty_factors={"b": 0})
    posterior = model.sample(seed=0)
    draws, summary = posterior.idata["posterior"].to_dataset(), posterior.summary()
    predicted = posterior.predict(table)
    posterior.idata["posterior"] = reversed_labels(draws)
    assert posterior.predict(table).equals(predicted)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.idata["posterior"].to_dataset().equals(draws)
    assert loaded.summary().equals(summary)


def test_a_file_without_checksums_is_matched_by_label(tmp_path):
    old = Path(__file__).with_name("version_1.nc")
    loaded = edited(old, tmp_path / "new.nc", lambda draws: draws.sortby("term"), "/posterior")
    new = br.datasets.diabetes()[:3]
    assert loaded.predict(new).equals(br.load(old).predict(new))
    with pytest.raises(br.InputError, match="term labels are not the model's"):
        edited(old, tmp_path / "new.nc", lambda d: d.assign_coords(term=[*"abc"]), "/posterior")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda draws: draws.thin(draw=2), "checksum fails for 'posterior/w'"),
        (lambda draws: draws.drop_vars("scale"), "checksum fails for 'posterior/scale'"),
        (lambda draws: draws.assign_coords(term=draws["term"].values[::-1]), "checksum fails"),
        (lambda draws: draws.isel(term=[0, 1]), "term labels are not the model's"),
    ],
)
def test_edited_draws_are_refused(posterior, change, message, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    with pytest.raises(br.InputError, match=message):
        edited(tmp_path / "fit.nc", tmp_path / "new.nc", change, "/posterior")


def test_one_flipped_bit_in_the_draws_is_detected(posterior, tmp_path):
    path = tmp_path / "fit.nc"
    posterior.save(path)
    content = bytearray(path.read_bytes())
    content[content.index(posterior.idata["posterior"]["w"].values[2, 500].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(br.InputError, match="checksum fails for 'posterior/w'"):
        br.load(path)


def test_groups_may_be_added_and_the_log_likelihood_dropped(posterior, table, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    tree = xr.load_datatree(tmp_path / "fit.nc", engine="h5netcdf").drop_nodes("log_likelihood")
    tree["predictions"] = posterior.predict_draws(table[:2])
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    assert br.load(tmp_path / "fit.nc").summary().equals(posterior.summary())


def test_bad_files_get_a_clear_error(posterior, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(br.InputError, match="no file"):
        br.load(path)
    posterior.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(br.InputError, match=r"not one that Posterior\.save wrote"):
        br.load(path)
    posterior.save(path)
    with h5netcdf.File(path, "a") as file:
        file["bayesreg"].attrs["format_version"] += 1
    with pytest.raises(br.InputError, match="newer"):
        br.load(path)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(br.InputError, match="cut off"):
        br.load(path)


def test_a_long_seed_and_a_numpy_flag_are_saved(diabetes, tmp_path):
    posterior = br.Model("y ~ bmi", diabetes, standardize=np.True_).sample(seed=2**100)
    posterior.save(tmp_path / "fit.nc")
    assert int(br.load(tmp_path / "fit.nc").idata["posterior"].attrs["seed"]) == 2**100
