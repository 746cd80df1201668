"""Average effects and contrasts, against statsmodels and against predictions averaged by hand."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse, special

import bayesreg as br
from tests.families.cases import model as family_model
from tests.families.cases import table as family_table
from tests.monte_carlo import LIMIT

COLUMNS = ["mean", "median", "sd", "lower", "upper", "p_positive"]
SHORT = {"draws": 100, "chains": 2, "seed": 0}
short_run = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


def table(rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0.5, 4, rows), "z": rng.normal(size=rows)})
    data["smoke"], data["g"] = rng.integers(2, size=rows), rng.choice(["a", "b", "c"], rows)
    data["site"], data["w"] = rng.integers(8, size=rows), rng.integers(4, size=rows)
    eta = 0.4 * data["x"] - 0.3 * data["z"] + 0.5 * data["smoke"] - 0.4 * (data["g"] == "b") - 1
    data["y"], data["count"] = eta + rng.normal(size=rows), rng.poisson(np.exp(eta))
    data["yes"] = 1 * (rng.random(rows) < special.expit(eta))
    return data


DATA = table(200)


def described(draws):
    draws = np.ravel(draws)
    ends = np.quantile(draws, [0.025, 0.975])
    return [draws.mean(), np.median(draws), draws.std(ddof=1), *ends, np.mean(draws > 0)]


def by_hand(posterior, data, weights=None, **values):
    """The mean prediction in each draw, with some columns set."""
    means = posterior.predict_draws(data.assign(**values))["mean"].values
    return np.average(means, axis=2, weights=weights)


@pytest.fixture(scope="module")
def linear():
    return br.Model("I(y + 1e9) ~ x + z + smoke + g", DATA, reference={"g": "b"}).sample(seed=0)


@pytest.fixture(scope="module")
def curved():
    formula = "yes ~ s(x) + log(x):smoke + smoke + center(z) * g + (z | site)"
    counts = {"weights": "w", "weight_type": "frequency"}
    model = br.Model(formula, DATA, family="binomial", prior=br.Gaussian(1.0), **counts)
    return model.sample(seed=0)


def w_of(posterior, term):
    return posterior.idata["posterior"]["w"].sel(term=term).values


def test_in_a_linear_model_an_effect_is_its_coefficient(linear):
    assert list(linear.effect("x").columns) == COLUMNS
    assert_allclose(linear.effect("x").loc["x: slope"], described(w_of(linear, "x")), rtol=1e-9)
    smoke = linear.effect("smoke").loc["smoke: 1 - 0"]
    assert_allclose(smoke, described(w_of(linear, "smoke")), rtol=1e-9)
    levels = linear.effect("g")
    assert list(levels.index) == ["g: a - b", "g: c - b"]
    assert_allclose(levels.iloc[1], described(w_of(linear, "g[T.c]")), rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays_have_effects_by_position(form):
    X = DATA[["x", "smoke"]].to_numpy()
    posterior = br.Model.from_arrays(form(X), DATA["y"].to_numpy()).sample(seed=0)
    for data in None, X[:5]:
        assert_allclose(posterior.effect("x0", data).iloc[0], described(w_of(posterior, "x0")))
    by_group = posterior.effect("x1", by="x1")
    assert_allclose(by_group.loc[("x1: 1 - 0", 1)], described(w_of(posterior, "x1")))


@pytest.mark.parametrize(
    "family", ["binomial", pytest.param("poisson", marks=pytest.mark.long)], ids=str
)
def test_under_a_flat_prior_they_are_the_marginal_effects_of_statsmodels(family):
    """The two differ by O(1 / sqrt(n)) standard errors, which a tenth and 3% allow for."""
    data = table(4000)
    formula = f"{'yes' if family == 'binomial' else 'count'} ~ x + z + smoke"
    fit = (smf.logit if family == "binomial" else smf.poisson)(formula, data).fit(disp=0)
    theirs = fit.get_margeff(dummy=True).summary_frame()
    posterior = br.Model(formula, data, family=family, prior=br.Gaussian(1e3)).sample(seed=0)
    ours = pd.concat(posterior.effect(name) for name in theirs.index)
    error = LIMIT / np.sqrt(posterior.summary()["ess_bulk"].min())
    estimate, se = theirs["dy/dx"].to_numpy(), theirs["Std. Err."].to_numpy()
    assert (np.abs(ours["mean"] - estimate) / se < error + 0.1).all()
    assert_allclose(ours["sd"], se, rtol=error / 2**0.5 + 0.03)
    if family == "poisson":
        ratio = posterior.effect("x", scale="ratio")
        assert_allclose(ratio.iloc[0], posterior.summary(exp=True).loc["x", COLUMNS], rtol=1e-5)


def test_an_effect_goes_through_every_term_and_counts_the_weights(curved):
    data = DATA[DATA["w"] > 0]
    for name in "x", "z":
        above, below = (
            by_hand(curved, data, data["w"], **{name: data[name] + h}) for h in (1e-4, -1e-4)
        )
        assert_allclose(curved.effect(name).iloc[0], described((above - below) / 2e-4), atol=1e-6)
    rows = data[data["g"] == "c"]
    on, off = (by_hand(curved, rows, rows["w"], smoke=value) for value in (1, 0))
    ours = curved.effect("smoke", by="g", scale="ratio").loc[("smoke: 1 / 0", "c")]
    assert_allclose(ours, [*described(on / off)[:5], np.mean(on > off)])


def test_given_data_without_weights_count_alike_and_may_lack_levels_and_hold_other_columns(curved):
    data = DATA[DATA["g"] == "a"].drop(columns="w").assign(old=lambda rows: rows["x"] > 2)
    data.loc[data.index[0], "x"] = np.nan
    rows = data[~data["old"]].dropna()
    with pytest.warns(br.DataWarning, match="missing"):
        ours = curved.effect("g", data, by="old").loc[("g: c - a", False)]
    assert_allclose(ours, described(by_hand(curved, rows, g="c") - by_hand(curved, rows, g="a")))


def test_the_plot_shows_the_average_along_the_column(curved):
    lines = curved.plot_effect("x", DATA, by="smoke").lines
    x, y = lines[1].get_data()
    assert (len(lines), x[0], x[-1]) == (2, DATA["x"].min(), DATA["x"].max())
    smokers = DATA[DATA["smoke"] == 1]
    assert_allclose(y[7], by_hand(curved, smokers, smokers["w"], x=x[7]).mean())
    points = curved.plot_effect("g", DATA).lines[0].get_ydata()
    assert_allclose(points, [by_hand(curved, DATA, DATA["w"], g=level).mean() for level in "abc"])


def test_a_date_has_a_slope_per_day_and_a_coded_factor_has_levels():
    data = DATA.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.index, "D"))
    posterior = br.Model("y ~ day + C(w)", data).sample(seed=0)
    assert_allclose(posterior.effect("day").iloc[0], described(w_of(posterior, "day")), rtol=1e-5)
    assert_allclose(posterior.effect("w").loc["w: 3 - 0"], described(w_of(posterior, "C(w)[T.3]")))


def test_a_contrast_combines_the_draws(linear):
    ours = linear.contrast({"g[T.a]": 1, "g[T.c]": -0.5})
    expected = described(w_of(linear, "g[T.a]") - w_of(linear, "g[T.c]") / 2)
    assert_allclose(ours.loc["g[T.a] - 0.5 g[T.c]"], expected)
    assert_allclose(
        linear.contrast({"x": 2}, exp=True)["median"],
        np.exp(2 * linear.effect("x")["median"]),
        1e-6,
    )


def test_ratios_are_drawn_on_a_log_axis(curved):
    ax = curved.plot(exp=True)
    medians = np.exp(curved.summary()["median"])
    assert ax.get_xscale() == "log" and ax.get_xlabel() == "odds ratio"
    assert ax.get_xlim()[1] > np.exp(curved.summary()["upper"][: len(ax.get_yticks())].max())
    assert_allclose(ax.lines[1].get_xdata(), medians[: len(ax.get_yticks())])


def test_after_loading_or_pickling_the_data_must_be_given(linear, tmp_path):
    linear.save(tmp_path / "fit.nc")
    for again in br.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(linear)):
        with pytest.raises(br.InputError, match="Give it the data"):
            again.effect("x")
        assert_allclose(again.effect("g", DATA), linear.effect("g"))


def test_bad_requests_name_their_cause(linear, curved):
    centred = br.Model("z ~ x", DATA, prior=br.Gaussian(1.0)).sample(seed=0)
    for attempt, message in (
        (lambda: curved.effect("log(x)"), "No term is made from a column 'log"),
        (lambda: curved.effect(["x", "z"]), "of one column"),
        (lambda: curved.effect("x", trials="w"), "but not 'trials'"),
        (lambda: curved.effect("site"), "random_effects"),
        (lambda: curved.effect("x", by="count"), "give the data"),
        (lambda: curved.effect("x", by="z"), "groups"),
        (lambda: curved.effect("x", scale="odds"), "'difference' or 'ratio'"),
        (lambda: centred.effect("x", scale="ratio"), "positive in every draw"),
        (lambda: linear.contrast({"g": 1}), "not among the estimated terms"),
        (lambda: linear.contrast({"x": np.nan}), "finite number"),
        (lambda: linear.plot(exp=True), "no ratio"),
    ):
        with pytest.raises(br.InputError, match=message):
            attempt()


def test_memory_does_not_grow_with_rows_times_draws(linear):
    data = table(20_000)
    tracemalloc.start()
    linear.effect("x", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 4000 / 8


@short_run
@pytest.mark.long
@pytest.mark.parametrize("name", ["trials", "multinomial", "ordinal", "cox"])
def test_every_family_has_effects_on_its_own_scale(name):
    data, options = family_table(80), {"times": [2, 5]} if name == "cox" else {}
    posterior = family_model(name, data).sample(**SHORT)
    above, below = (
        posterior.predict_draws(data.assign(x0=data["x0"] + h), **options)["mean"].values
        for h in (1e-4, -1e-4)
    )
    slopes = np.average(above - below, 2, data["n"] if name == "trials" else None) / 2e-4
    ours = posterior.effect("x0", **options)
    assert_allclose(ours["mean"], slopes.mean(axis=(0, 1)).ravel(), rtol=1e-4, atol=1e-7)
    assert name != "cox" or len(posterior.effect("x0", by="site", scale="ratio")) == 2
    assert len(posterior.plot_effect("x0", **options).lines) == len(ours)
    if name == "multinomial":
        contrast = posterior.contrast({("x0", "b"): 1, ("x0", "a"): -1})
        assert_allclose(
            contrast.iloc[0], posterior.summary(reference="a").loc[("x0", "b"), COLUMNS]
        )


def test_a_value_that_is_zero_but_for_rounding_has_an_ordinary_slope():
    data = DATA.assign(x=np.resize(np.arange(-0.3, 0.31, 0.1), len(DATA)))
    for term in "s(x, k=5)", "log(x + 1)":
        posterior = br.Model(f"y ~ {term}", data).sample(seed=0)
        assert_allclose(posterior.effect("x"), posterior.effect("x", data.round(9)), atol=1e-5)


def test_rows_that_all_hold_one_do_not_make_an_indicator():
    posterior = br.Model("y ~ log(x)", DATA).sample(seed=0)
    slope = posterior.effect("x", DATA.assign(x=1)).loc["x: slope"]
    assert_allclose(slope, described(w_of(posterior, "log(x)")), rtol=1e-6)
    with pytest.warns(br.DataWarning), pytest.raises(br.InputError, match="not finite"):
        posterior.plot_effect("x", DATA.assign(x=DATA["w"]))
