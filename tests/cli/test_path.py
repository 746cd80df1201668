import os

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.errors import in_subcommand

PATH = "path data.csv --response y"


def printed(result):
    with in_subcommand(["--prior"]):
        return f"{result!r}\n"


def read(name):
    return pd.read_csv(f"out/{name}.csv", index_col=0)


def test_the_path_is_saved_at_full_precision(run, data):
    done, expected = run(f"{PATH} --out out"), br.Model("y ~ .", data).path()
    assert (done.status, done.out) == (0, printed(expected))
    assert list(read("path")) == [*expected.coef, "(intercept)"]
    assert_array_equal(read("path").index, expected.lams)
    assert_array_equal(read("path"), np.column_stack([expected.coef, expected.intercept]))
    assert sorted(os.listdir("out")) == ["path.csv", "path.png"]


def test_one_lambda_prints_its_mode_and_several_keep_their_order(run, data, no_figures):
    assert run(f"{PATH} --lam 0.2").out == printed(br.Model("y ~ .", data).map(0.2))
    run(f"{PATH} --prior ridge --lam 0.1,2 --lam 0 --out out")
    assert read("path").index.tolist() == [0.1, 2, 0]


def test_the_column_flags_give_the_fit_of_statsmodels(run, no_figures):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=80), "zone": rng.integers(1, 4, 80)})
    frame["age"] = rng.choice(["<65", ">=65"], 80)
    frame = frame.assign(years=rng.uniform(1, 5, 80), shift=rng.normal(size=80) / 9)
    frame = frame.assign(y=rng.poisson(2 * frame["years"]), times=rng.integers(1, 4, 80))
    frame.assign(**{"id": range(80), "note, long": 1.5, "z": 0}).to_csv("data.csv", index=False)
    done = run(
        f"{PATH} --family poisson --lam 0 --exposure years --offset shift --weights times "
        "--exclude id,z --exclude 'note, long' --factor zone --reference zone=2 "
        "--reference 'age=>=65' --out out"
    )
    assert done.status == 0, done.err
    known = {"exposure": frame["years"], "offset": frame["shift"], "freq_weights": frame["times"]}
    formula = "y ~ x + I(1 * (zone == 1)) + I(1 * (zone == 3)) + I(1 * (age == '<65'))"
    fit = smf.glm(formula, frame, family=sm.families.Poisson(), **known).fit()
    terms = ["(intercept)", "x", "zone[T.1]", "zone[T.3]", "age[T.<65]"]
    assert_allclose(read("path").iloc[0][terms], fit.params, atol=1e-5)


def test_cross_validation_shows_and_saves_its_choices(run, data):
    done = run(f"{PATH} --cv --folds 5 --seed 2 --out out")
    model = br.Model("y ~ .", data)
    expected = br.cross_validate(model, folds=5, seed=2)
    assert done.out.startswith(repr(expected))
    pd.testing.assert_frame_equal(read("cv"), expected.table)
    (row,) = (line.split() for line in done.out.splitlines() if line.startswith("a "))
    slopes = [model.map(lam).coef["a"] for lam in (expected.lam_1se, expected.lam_min)]
    assert [float(cell) for cell in row[1:]] == pytest.approx(slopes, rel=1e-3)
    assert sorted(os.listdir("out")) == ["cv.csv", "cv.png", "path.csv", "path.png"]


def test_several_responses_have_a_column_for_each_pair(run, data, no_figures):
    done = run("path data.csv --formula 'y + c ~ a' --prior nuclear-norm --cv --folds 3 --out out")
    assert done.status == 0, done.err
    assert list(read("path")) == ["a: y", "a: c", "(intercept): y", "(intercept): c"]


def test_a_term_named_lam_is_not_taken_for_lambda(run, data, no_figures):
    data.rename(columns={"a": "lam"}).to_csv("data.csv", index=False)
    run(f"{PATH} --out out")
    assert (read("path").index.name, read("path").columns[0]) == ("(lam)", "lam")


def test_the_dialect_can_be_stated(run, data):
    renamed = data.rename(columns={"a": "größe"})
    renamed.to_csv("data.csv", index=False)
    renamed.to_csv("odd.txt", index=False, sep="\t", decimal=",", encoding="cp850")
    stated = run(r"path odd.txt --response y --sep '\t' --decimal , --encoding cp850")
    assert (stated.status, stated.out) == (0, run(PATH).out)


def test_a_sampler_adds_the_band_and_the_evidence(run, data):
    done = run(f"{PATH} --sampler ep --lam 0.01,0.1 --out out")
    expected = br.Model("y ~ .", data).posterior_path([0.01, 0.1], sampler="ep")
    assert (done.status, done.out) == (0, printed(expected))
    assert_allclose(read("posterior_path")["upper"], expected.upper.to_numpy().ravel())
    assert_allclose(read("evidence")["elpd_loo"], expected.elpd_loo)
    assert {"posterior_path.png", "evidence.png"} < set(os.listdir("out"))
