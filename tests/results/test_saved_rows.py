"""A posterior that was saved with its rows answers as it did before."""

from dataclasses import dataclass

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal
from scipy import sparse

import bayesreg as br
from bayesreg import report
from bayesreg.results import inference_data, saved_rows
from tests.families.cases import MODELS, TERMS, table

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesreg.errors.ConvergenceWarning", "ignore:The prior has moved"
)
SHORT = {"draws": 30, "warmup": 30, "thin": 1, "chains": 2, "seed": 0}
DATA = table(90).assign(g=np.arange(90) % 5, day=pd.date_range("2020", periods=90, tz="UTC"))
DATA = DATA.assign(w=np.arange(90) % 4).set_axis([f"row {i}" for i in range(90)])
CASES = MODELS | {
    "mixed": (
        "log(amount) ~ ns(x0, df=3) + grade + day + (x1 | g)",
        {"weights": "w", "weight_type": "frequency"},
    ),
    "responses": ("x1 + x2 ~ x0 + site", {"prior": br.Horseshoe(), "signs": {"x0": 1}}),
    "sigma": (
        "x1 ~ x0 + offset(x2)",
        {"predictors": {"sigma": "x3"}, "sigma": dist.HalfNormal(2.0)},
    ),
}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("bayesreg.report.figures.svg", lambda *_, **__: b"")


def reloaded(posterior, folder, rows=True):
    posterior.save(folder / "fit.nc", rows=rows)
    return br.load(folder / "fit.nc")


@pytest.mark.parametrize("name", CASES)
def test_effects_and_the_whole_report_need_no_data(name, tmp_path):
    posterior = br.Model(CASES[name][0], DATA, **CASES[name][1]).sample(**SHORT)
    loaded = reloaded(reloaded(posterior, tmp_path), tmp_path)
    assert_frame_equal(loaded.effect("x0"), posterior.effect("x0"))
    assert report.render(loaded) == report.render(posterior)
    if name != "cox":
        assert_frame_equal(
            br.performance(loaded).predictions, br.performance(posterior).predictions
        )


def test_a_sparse_design_fixed_scales_and_a_log_likelihood_that_was_too_large(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(inference_data, "MOST_POINTWISE_BYTES", 0)
    X = sparse.csr_array(DATA[TERMS].to_numpy().round())
    posterior = br.Model.from_arrays(X, DATA["k"]).at(0.5).sample(**SHORT)
    loaded = reloaded(posterior, tmp_path)
    assert loaded.loo().elpd == pytest.approx(posterior.loo().elpd)
    xr.testing.assert_allclose(*(x.to_arviz()["log_prior"].dataset for x in (loaded, posterior)))


def test_every_prior_of_the_package_can_be_recorded():
    made = [getattr(br, name)() for name in br.priors.NAMES]
    for prior in [*made, br.Gaussian(2.0, loc={"a": 1}), br.GroupLasso(groups=np.arange(3))]:
        assert repr(saved_rows._restored(saved_rows._plain(prior))) == repr(prior)


def test_without_rows_no_value_of_a_predictor_is_in_the_file(tmp_path):
    posterior = br.Model("k ~ x0 + I(x1**2)", DATA).sample(**SHORT)
    for rows in False, True:
        reloaded(posterior, tmp_path, rows)
        assert (DATA["x0"].iloc[3].tobytes() in (tmp_path / "fit.nc").read_bytes()) == rows


def test_a_users_prior_is_not_saved_and_only_what_needs_it_is_refused(tmp_path):
    @dataclass(frozen=True)
    class Own(br.Laplace):
        pass

    posterior = br.Model("k ~ x0 + x1", DATA, prior=Own()).sample(**SHORT)
    loaded = reloaded(posterior, tmp_path)
    assert_frame_equal(br.performance(loaded).table, br.performance(posterior).table)
    page = report.render(loaded)
    assert "your own code" in page and "Near-copies" in page
    with pytest.raises(br.InputError, match="your own code"):
        loaded.to_arviz()


@pytest.mark.parametrize("name", ["numpyro.enable_validation", "numpyro.constraints", "Popen"])
def test_a_file_can_name_nothing_but_priors_and_distributions(name):
    with pytest.raises((KeyError, TypeError)):
        saved_rows._restored([name, ["dict", []]])


def test_a_fit_without_rows_cannot_save_them(tmp_path):
    X = DATA[TERMS] - DATA[TERMS].mean()
    y = DATA["k"] - DATA["k"].mean()
    posterior = br.Model.from_statistics(X.T @ X, X.T @ y, y @ y, 90).sample(**SHORT)
    with pytest.raises(br.InputError, match="needs the fitted rows"):
        posterior.save(tmp_path / "fit.nc", rows=True)


def test_bands_and_periods_come_back_as_their_labels(tmp_path):
    months = DATA["day"].dt.tz_localize(None).dt.to_period("M").astype("category")
    data = DATA.assign(band=pd.qcut(DATA["x1"], 3), month=months).set_index(pd.cut(DATA["x2"], 4))
    posterior = br.Model("k ~ band + month", data).sample(**SHORT)
    loaded = reloaded(posterior, tmp_path)
    for name in "band", "month":
        assert_frame_equal(loaded.effect(name), posterior.effect(name))
