"""The syntax of random effects and smooths, their priors, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.cli import main
from tests.mixed.cases import grouped

DATA = grouped().assign(
    row=np.arange(90), one="a", three=np.arange(90) % 3, **{"my group": lambda d: d.g}
)
DATA["level"] = DATA.g.factorize()[0] / 2


@pytest.mark.parametrize(
    ("right", "terms", "rows"),
    [
        ("(1|g)", [], ["sd 1|g"]),
        ("(1|g) + x - 1", ["x"], ["sd 1|g"]),
        ("0 + (x|g)", [], ["sd 1|g", "sd x|g", "cor 1,x|g"]),
        ("x + (0 + x | g)", ["x"], ["sd x|g"]),
        ("(x + z||g)", [], ["sd 1|g", "sd x|g", "sd z|g"]),
        ("(-1 + z|g) + (x|g)", [], ["sd 1|g", "sd x|g", "sd z|g", "cor 1,x|g"]),
        ("(1|g/k)", [], ["sd 1|g", "sd 1|g:k"]),
        ("(1|g:k) + (x + z):h", ["x:h", "z:h"], ["sd 1|g:k"]),
        (
            "(C(k)|`my group`)",
            [],
            ["sd 1|my group", "sd C(k)[T.1]|my group", "cor 1,C(k)[T.1]|my group"],
        ),
        ("I((x > 2) | (z > 0)) + (0 + I(z/2)|h)", ["I((x > 2) | (z > 0))"], ["sd I(z per 2)|h"]),
    ],
)
def test_the_syntax(right, terms, rows):
    model = br.Model(f"y ~ {right}", DATA)
    assert model.terms == terms
    assert model._regression.recipe.intercept == (not right.startswith("0") and "- 1" not in right)
    assert [name for x in model._regression.recipe.groupings for name in x.statistics] == rows


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("(1|one)", {}, "'one' has only one level"),
        ("(1|row)", {}, "a level for every row.*sigma="),
        ("(1|gg)", {}, "no column 'gg'"),
        ("(1|y)", {}, "on both sides"),
        ("s(y)", {}, "on both sides"),
        ("(1|g|h)", {}, "one bar"),
        ("(I(0 * x + 0.1)|g)", {}, "one value in every row"),
        ("(0 + I(0 * x)|g)", {}, "one value in every row"),
        ("x | g", {}, r"as in y ~ x \+ \(1 \| g\)"),
        ("x * (1|g)", {}, "can only be added"),
        ("x - (1|g)", {}, "can only be added"),
        ("(1|g) + (x|g)", {}, r"twice.*\(0 \+ x \| g\)"),
        ("(0|g)", {}, "Nothing varies"),
        ("(1|1)", {}, "a column after it"),
        ("(s(x)|g)", {}, "cannot be"),
        ("(1|g)", {"weights": np.ones(90), "weight_type": "sampling"}, "sampling weights"),
        ("(1|g)", {"prior": {"1|g": br.Laplace()}}, r"its prior is Gaussian\(scale\)"),
        ("(1|g)", {"prior": {"x|g": br.Gaussian(1)}}, r"the random effects are '1\|g'"),
        ("(1|g)", {"prior": {"g": br.LKJ(1)}}, "there is none"),
        ("x", {"prior": br.LKJ()}, "prior on correlations"),
        ("s(three)", {}, r"4 or more distinct values, and there are 3.*C\(\)"),
        ("s(g)", {}, "arithmetic on text"),
        ("s(x, k=2)", {}, "k must be a whole number from 4 to 90"),
        ("ar1(x, g)", {}, "one column of times"),
        ("s(x, z, x)", {}, "one variable or two"),
        ("s(x):s(z)", {}, "crossed with another smooth"),
        ("s(x) + s(x, k=5)", {}, "the same k"),
        ("s(x)", {"signs": 1}, "cannot be held to a sign"),
        ("s(x)", {"prior": {"s(x)": br.Horseshoe()}}, r"its prior is Gaussian\(scale\)"),
    ],
)
def test_what_cannot_work_is_refused(right, options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model(f"y ~ {right}", DATA, **options)


def test_responses_that_leave_nothing_to_learn_are_refused():
    with pytest.raises(br.InputError, match="never varies within a level of 'g'"):
        br.Model("level ~ (1|g)", DATA)
    exact = br.Model("I(x + level) ~ x + (1|g)", DATA)
    for fit in (exact.sample, lambda: exact.map(0)):
        with pytest.raises(br.InputError, match=r"terms fit.*give sigma=|terms fit.*Give sigma="):
            fit()
    with pytest.raises(br.InputError, match="one response"):
        br.Model("y + z ~ (1|g)", DATA)


def test_a_level_for_every_row_works_where_the_noise_is_known():
    mode = br.Model("y ~ (1|row)", DATA, sigma=0.5).map()
    assert mode.hyperparameters["(sd 1|row)"] ** 2 == pytest.approx(DATA.y.var() - 0.25, rel=1e-4)


def test_a_slope_that_never_varies_within_a_level_is_warned_of():
    with pytest.warns(br.DataWarning, match="'level' never varies within a level of 'g'"):
        br.Model("y ~ (x + level|g)", DATA)


def test_a_missing_label_is_an_error_or_a_dropped_row_or_a_blank_prediction():
    holed = DATA.assign(g=DATA.g.mask(DATA.row == 4))
    with pytest.raises(br.InputError, match="'g' in row 4"):
        br.Model("y ~ (1|g)", holed)
    with pytest.warns(br.DataWarning, match="Dropped 1 of 90"):
        mode = br.Model("y ~ (1|g)", holed, missing="drop").map()
    assert mode.intercept == br.Model("y ~ (1|g)", DATA.drop(4)).map().intercept
    with pytest.warns(br.DataWarning, match="No prediction for 2 of 3"):
        assert mode.predict({"g": [None, "NA", "a"]}).isna().tolist() == [True, True, False]


def test_numbers_are_the_same_levels_as_text_and_a_misspelling_is_warned_of():
    data = DATA.assign(g="site " + DATA.g)
    mode = br.Model("y ~ (1|h) + (1|g)", data).map()
    each = [mode.predict({"h": [h], "g": ["site a"]})[0] for h in (10, 10.0, "10", 11)]
    assert each[0] == each[1] == each[2] != each[3]
    with pytest.warns(br.DataWarning, match="'site a' and 'Site A' of 'g'"):
        mode.predict({"h": [10], "g": ["Site A"]})


def test_a_level_without_weight_is_as_if_absent():
    weights = 1.0 * (DATA.g != "a")
    mode = br.Model("y ~ x + (x|g)", DATA, weights=weights).map(0)
    assert_allclose(
        mode.predict(DATA), br.Model("y ~ x + (x|g)", DATA[weights > 0]).map(0).predict(DATA)
    )


def test_from_the_shell(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    pd.DataFrame({"x": 2, "z": 0, "g": ["a", "new"]}).to_csv("new.csv", index=False)
    model = ["data.csv", "--formula", "y ~ x + s(z) + (x|g)"]
    priors = ["--prior", "x|g=gaussian(0.25)", "--prior", "g=lkj(2)"]
    assert main(["fit", *model, *priors, "--out", "out"]) == 0
    assert "sd x|g = 0.25, correlations ~ LKJ(2)" in capsys.readouterr().out
    posterior, effects = br.load("out/posterior.nc"), pd.read_csv("out/random_effects.csv")
    assert_allclose(effects["mean"], posterior.random_effects()["mean"])
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert page.count('alt="The effects of the levels of g"') == 2
    assert 'alt="The curve of s(z)"' in page
    assert main(["predict", "out", "new.csv"]) == 0
    assert f"{posterior.predict('new.csv').upper[1]:.6f}"[:-1] in capsys.readouterr().out
    assert main(["path", *model, "--lam", "0.1,1", "--cv", "--folds", "3", "--groups", "g"]) == 0
