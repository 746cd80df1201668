"""Files of each format version open whole, and give what the release that wrote them gave."""

import json
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bayesreg as br

FILES = sorted(Path(__file__).parent.glob("version_*/*.nc"))


def with_the_shift(posterior):
    """Check the summary against draws centred by hand, and return that of the draws as saved."""
    draws = posterior.idata.posterior.to_dataset()
    intercept = draws["intercept"].expand_dims(term=["(intercept)"])
    saved = xr.concat([draws["w"], intercept], "term")
    summary = posterior.summary()[["mean", "median", "sd", "lower", "upper"]]

    def with_rows_from(values):
        rows = values.to_series().groupby(["term", "response"])
        ends = rows.quantile(0.025), rows.quantile(0.975)
        table = pd.concat([rows.mean(), rows.median(), rows.std(), *ends], axis="columns")
        table = table.set_axis(summary.columns, axis="columns").reindex(summary.index)
        return table.fillna(summary.filter(like="edf", axis="index"))

    assert_allclose(summary, with_rows_from(saved - saved.mean("response")), rtol=1e-9)
    return with_rows_from(saved)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_predicts_the_same_and_survives_another_save(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    new, options = pd.read_csv(path.with_name("new.csv")), expected.get("options", {})
    br.load(path).save(tmp_path / "again.nc")
    for posterior in map(br.load, (path, tmp_path / "again.nc")):
        assert_allclose(posterior.predict(new, **options), expected["predictions"], rtol=1e-9)
        summary = posterior.summary()
        assert list(map(str, summary.index)) == expected["terms"]
        if path.stem == "multinomial" and path.parent.name < "version_3":
            summary = with_the_shift(posterior)
        for name, values in expected["summary"].items():
            assert_allclose(summary[name], values, rtol=1e-9)
        assert (posterior.mode is None) == (expected["mode"] is None)
        if posterior.mode is not None:
            assert_allclose(posterior.mode.predict(new, **options), expected["mode"], rtol=1e-9)
        if "effects" in expected:
            effects = posterior.random_effects("k")["mean"]
            assert_allclose(effects, expected["effects"], rtol=1e-9)
        assert "observed_data" in posterior.idata.children
        assert ("log_likelihood" in posterior.idata.children) == (path.stem != "cox")
    assert repr(posterior) == repr(br.load(path))
