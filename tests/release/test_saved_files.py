"""Files of each format version open whole, and give what the release that wrote them gave."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br

FILES = sorted(Path(__file__).parent.glob("version_*/*.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_file_predicts_the_same_and_survives_another_save(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    new, options = pd.read_csv(path.with_name("new.csv")), expected.get("options", {})
    br.load(path).save(tmp_path / "again.nc")
    for posterior in map(br.load, (path, tmp_path / "again.nc")):
        assert_allclose(posterior.predict(new, **options), expected["predictions"], rtol=1e-9)
        summary = posterior.summary()
        assert list(map(str, summary.index)) == expected["terms"]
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
