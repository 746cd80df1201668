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


def test_several_responses_come_back(tmp_path):
    X, y = simulated("gaussian", responses=2)
    posterior = br.Model.from_arrays(X, y, prior=br.Uniform(), intercept=False).sample(seed=0)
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
        assert [label.get_text() for label in ax.get_yticklabels()] == NAMES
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


def test_a_failed_save_leaves_the_old_file_whole(posterior, table, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    posterior.save(path)
    before = path.read_bytes()
    with pytest.raises(br.InputError, match="sav"):
        br.Model("y ~ I(a.rank())", table).sample(seed=0).save(path)

    def interrupted(self, draft, **options):
        Path(draft).write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        posterior.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(br.InputError, match="Cannot write"):
        posterior.save(tmp_path / "absent" / "fit.nc")


def test_bad_files_get_a_clear_error(posterior, tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(br.InputError, match="no file"):
        br.load(path)
    posterior.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(br.InputError, match=r"not one that Posterior\.save wrote"):
        br.load(path)
    posterior.save(path)
    with h5netcdf.File(path, "a") as file:
        file["bayesreg"].attrs["format_version"] = 2
    with pytest.raises(br.InputError, match="newer"):
        br.load(path)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(br.InputError, match="cut off"):
        br.load(path)


def test_a_long_seed_and_a_numpy_flag_are_saved(diabetes, tmp_path):
    posterior = br.Model("y ~ bmi", diabetes, standardize=np.True_).sample(seed=2**100)
    posterior.save(tmp_path / "fit.nc")
    assert int(br.load(tmp_path / "fit.nc").idata["posterior"].attrs["seed"]) == 2**100
