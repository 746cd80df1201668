"""Effects under transforms, weights, offsets and steps, against answers known from the design."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"t": np.arange(120) % 2, "old": np.arange(120) // 60})
DATA = DATA.assign(x=RNG.uniform(0.1, 10, 120), z=RNG.uniform(1, 9, 120), y=RNG.normal(size=120))
DATA = DATA.assign(k=np.arange(120) % 4 * 1.0, w=9 - 8 * DATA["old"], amount=np.exp(DATA["y"]))
DATA["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.index, "D")
DATA["cured"] = RNG.binomial(DATA["w"], 0.3 + 0.4 * DATA["t"] * DATA["old"])
# Noise that is the same in both arms, and too small to blur the answer.
TINY = 1e-4 * RNG.normal(size=60).repeat(2)


def fit(formula, data=DATA, **options):
    model = br.Model(formula, data, **{"prior": br.Gaussian(100.0)} | options)
    return model.sample(seed=0, draws=50, warmup=50, chains=1)


def mean_w(posterior, term):
    return posterior.idata["posterior"]["w"].sel(term=term).values.mean()


def mean_prediction(posterior, data, **given):
    return posterior.predict(data, **given)["mean"].to_numpy()


def loaded(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    return br.load(tmp_path / "fit.nc")


@pytest.mark.parametrize(
    "response", ["log(y)", "log(y * 1000)", "np.log10(y)", "log(y, 3)", "I(y / 1000)", "`log(v)`"]
)
def test_a_ratio_is_of_the_response_whatever_its_unit_or_logarithm(response, tmp_path):
    data = DATA.assign(y=(1 + DATA["t"]) * 50 * np.exp(TINY))
    posterior = fit(f"{response} ~ t", data.assign(**{"log(v)": data["y"]}))
    assert_allclose(posterior.effect("t", scale="ratio")["median"], 2, rtol=1e-3)
    again = loaded(posterior, tmp_path).effect("t", data, scale="ratio")
    assert_allclose(again["median"], 2, rtol=1e-3)


def test_under_a_logarithm_it_is_a_ratio_of_averages_in_the_units_of_y():
    y = np.where(DATA["old"], 10 + 20 * DATA["t"], 1) * np.exp(TINY)
    posterior = fit("log(y) ~ t * old", DATA.assign(y=y))
    assert_allclose(posterior.effect("t", scale="ratio")["median"], 31 / 11, rtol=1e-3)
    slope = fit("log(amount) ~ x")
    assert_allclose(
        slope.effect("x", scale="ratio")["mean"],
        slope.contrast({"x": 1}, exp=True)["mean"],
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    "response", ["sqrt(x)", "log(x + 1)", "log1p(x)", "I(1 / x)", "I(x**2)", "I(x + 5)"]
)
def test_under_any_other_transform_a_ratio_is_refused(response):
    posterior = fit(f"{response} ~ t")
    with pytest.raises(br.InputError, match="is a transform"):
        posterior.effect("t", scale="ratio")
    assert_allclose(posterior.effect("t")["mean"], mean_w(posterior, "t"))


@pytest.mark.parametrize(("kind", "right"), [("sampling", 1), ("frequency", 1), ("precision", 5)])
def test_given_rows_have_the_fits_weights(kind, right, tmp_path):
    data = DATA.assign(y=10 * DATA["t"] * DATA["old"] + TINY)
    posterior = fit("y ~ t * old", data, weights="w", weight_type=kind)
    for each, rows in (posterior, None), (posterior, data), (loaded(posterior, tmp_path), data):
        assert_allclose(each.effect("t", rows)["mean"], right, atol=1e-3)
        assert_allclose(each.plot_effect("t", rows).lines[0].get_ydata(), [0, right], atol=1e-3)
    assert_allclose(posterior.effect("t", data[["t", "old"]])["mean"], 5, atol=1e-3)


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("cured", {"trials": "w"}),
        ("cbind(cured, w - cured)", {}),
        ("I(cured / w)", {"weights": "w", "weight_type": "frequency"}),
    ],
)
def test_and_its_trials(response, options, tmp_path):
    posterior = fit(f"{response} ~ t * old", family="binomial", prior=br.Gaussian(1.0), **options)
    on, off = (mean_prediction(posterior, DATA.assign(t=t)) for t in (1, 0))
    ours = loaded(posterior, tmp_path).effect("t", DATA)
    assert_allclose(ours["mean"], np.average(on - off, weights=DATA["w"]))


def test_weights_that_cannot_count_are_named():
    unnamed = fit("y ~ t", weights=DATA["w"].to_numpy(), weight_type="sampling")
    with pytest.warns(br.DataWarning, match="do not count"):
        unnamed.effect("t", DATA)
    named = fit("y ~ t * old", weights="w", weight_type="sampling")
    with pytest.warns(br.DataWarning, match="weights or trials are missing"):
        ours = named.effect("t", DATA.assign(w=DATA["w"].where(DATA["old"] == 0)))
    assert_allclose(ours["mean"], mean_w(named, "t"))
    with pytest.raises(br.InputError, match="negative"):
        named.effect("t", DATA.assign(w=-1))


@pytest.mark.parametrize("other", ["k", "k + log(x)"])
def test_a_column_is_0_or_1_if_it_was_in_the_fit(other, tmp_path):
    data = DATA.assign(count=RNG.poisson(np.exp(DATA["t"] + DATA["k"] / 2)))
    posterior = fit(f"count ~ t + {other}", data, family="poisson", prior=br.Gaussian(1.0))
    again, treated = loaded(posterior, tmp_path), data[data["t"] == 1]
    on, off = (mean_prediction(posterior, treated.assign(t=t)) for t in (1, 0))
    assert_allclose(again.effect("t", treated)["mean"]["t: 1 - 0"], np.mean(on - off))
    assert list(again.effect("k", data[data["k"] < 2]).index) == ["k: slope"]
    unknown = replace(again._info.recipe, binary=None)
    older = replace(again, _info=replace(again._info, recipe=unknown))
    with pytest.raises(br.InputError, match="values="):
        older.effect("t", treated)
    assert_allclose(older.effect("t", data, by="t")["mean"].iloc[1], np.mean(on - off))


@pytest.mark.parametrize(
    "term", ["sqrt(k)", "I(k**0.9 + 5)", "sqrt(abs(k - 1))", "np.arccos(k / 3)"]
)
def test_an_infinite_slope_is_refused(term):
    posterior = fit(f"y ~ {term}")
    with pytest.raises(br.InputError, match=r"infinite at k = [013],"):
        posterior.effect("k")
    assert len(posterior.effect("k", DATA.assign(k=DATA["k"] / 10 + 2))) == 1


@pytest.mark.parametrize(
    "term",
    [
        "I(x > 0.5)",
        "I(x.between(1, 9))",
        "np.digitize(x, [3, 6])",
        "x + I(x > 2)",
        "I(x - 0.01 * (x > 2))",
        "C(np.floor(x / 5))",
        "I(x > z)",
        "I(x % 3)",
        "z + offset(np.sign(x - 5))",
        "bs(x, df=4, degree=0)",
    ],
)
def test_a_step_is_refused(term):
    posterior = fit(f"y ~ {term}")
    with pytest.raises(br.InputError, match="jumps at x = "):
        posterior.effect("x")


def test_a_step_at_one_value_or_in_a_date_is_refused_too():
    with pytest.raises(br.InputError, match="jumps at k = 1,"):
        fit("y ~ k + I(k == 1)").effect("k")
    with pytest.raises(br.InputError, match="jumps at day = 2020-02-01"):
        fit("y ~ day + I(day.dt.month)").effect("day")


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ("I((x - 2) * (x > 2))", lambda x, z: x > 2),
        ("np.maximum(x, z)", lambda x, z: x > z),
        ("I(1 / (x - 5))", lambda x, z: -((x - 5) ** -2)),
        ("log(x - 0.999999999 * low)", lambda x, z: 1 / (x - 0.999999999 * x.min())),
        ("np.cbrt(x - z)", lambda x, z: np.abs(x - z) ** (-2 / 3) / 3),
        ("I((x - low) ** 1.5)", lambda x, z: 1.5 * (x - x.min()) ** 0.5),
        ("np.sin(300 * x)", lambda x, z: 300 * np.cos(300 * x)),
    ],
)
def test_a_kink_or_a_steep_term_has_its_slope(term, slope):
    posterior = fit(f"y ~ {term}", DATA.assign(low=DATA["x"].min()))
    slopes, w = slope(DATA["x"], DATA["z"]), posterior.summary()["mean"].iloc[0]
    error = 1e-3 * np.abs(slopes * w).mean()
    assert_allclose(posterior.effect("x")["mean"], slopes.mean() * w, atol=error)


def test_rounding_and_gaps_make_no_step():
    data = DATA.assign(x=np.resize([0.3, 0.1 + 0.2, 0.7, 2.0], 120), rare=DATA.index < 3)
    posterior = fit("y ~ I(x * rare)", data)
    assert_allclose(posterior.effect("x")["mean"], mean_w(posterior, "I(x * rare)") / 40, 1e-6)
    with pytest.warns(br.DataWarning, match="missing"):
        ours = posterior.effect("x", data.assign(x=data["x"].where(data["rare"])))
    assert_allclose(ours["mean"], mean_w(posterior, "I(x * rare)"), 1e-6)
    with pytest.raises(br.InputError, match="no complete row"):
        posterior.effect("x", data.assign(x=np.nan))


def test_a_term_that_sees_other_rows_cannot_be_moved():
    posterior = fit("y ~ t + I(x - x.mean())")
    with pytest.raises(br.InputError, match="depends on other rows"):
        posterior.effect("x")
    assert_allclose(posterior.effect("t")["mean"], mean_w(posterior, "t"))


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("x + offset(x)", {}),
        ("x", {"offset": "x"}),
        ("x + offset(log(x))", {}),
        ("log(x) + offset(z) + offset(x * z)", {}),
        ("z + offset(x / 2)", {}),
    ],
)
def test_an_offset_moves_with_its_column(right, options):
    posterior = fit(f"y ~ {right}", **options)
    above, below = (mean_prediction(posterior, DATA.assign(x=DATA["x"] + h)) for h in (1e-5, -1e-5))
    for rows in None, DATA:
        assert_allclose(posterior.effect("x", rows)["mean"], np.mean(above - below) / 2e-5, 1e-4)
    x, y = posterior.plot_effect("x").lines[0].get_data()
    assert_allclose(y[7], mean_prediction(posterior, DATA.assign(x=x[7])).mean())


def test_an_offset_that_is_given_stays_and_one_without_a_term_moves():
    posterior = fit("y ~ x + offset(x)")
    assert_allclose(posterior.effect("x", DATA, offset=0)["mean"], mean_w(posterior, "x"))
    assert_allclose(fit("y ~ z + offset(x)").effect("x", DATA)["mean"], 1)


def test_a_column_that_also_labels_groups_has_its_trend(tmp_path):
    data = DATA.assign(year=2000 + DATA.index % 12, g=np.resize([*"abc"], 120))
    data.to_csv(tmp_path / "years.csv", index=False)
    posterior = fit("y ~ year + g + (1 | year) + (1 | g:old)", tmp_path / "years.csv")
    for rows in None, data, tmp_path / "years.csv":
        assert_allclose(posterior.effect("year", rows)["mean"], mean_w(posterior, "year"), 1e-6)
        assert_allclose(posterior.effect("g", rows)["mean"].iloc[0], mean_w(posterior, "g[T.b]"))
    with pytest.raises(br.InputError, match="only a grouping factor"):
        posterior.effect("old")
