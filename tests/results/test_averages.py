"""Averages and their contrasts, against sums of `predict_draws` by hand and against quadrature."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesreg as br
from tests.families.cases import table

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesreg.errors.ConvergenceWarning", "ignore:The prior has moved", "ignore:.*Overdisp"
)
SHORT = {"draws": 30, "warmup": 30, "thin": 1, "chains": 2, "seed": 0}
DATA = table(120).assign(g=np.arange(120) % 6, size=1 + np.arange(120) % 4)
DATA = DATA.assign(x1=DATA["x1"] + DATA["g"] / 3, count=DATA["k"] // 5, high=DATA["k"] > 8)
RIGHT = "x0 * site + log(x4 + 9) + (x1 | g)"
FAMILIES = {
    "gaussian": "log(amount)",
    "student_t": "log(amount)",
    "binomial": "high",
    "poisson": "count",
    "negative_binomial": "count",
    "gamma": "amount",
    "multinomial": "kind",
    "ordinal": "grade",
    "cox": "Surv(stop, event)",
}
COLUMNS = ["mean", "median", "sd", "lower", "upper"]


@cache
def fitted(family):
    return br.Model(f"{FAMILIES[family]} ~ {RIGHT}", DATA, family=family).sample(**SHORT)


def described(draws):
    """The summary's columns for each output, from draws of shape (chain, draw, ...)."""
    draws = np.reshape(draws, (SHORT["chains"] * SHORT["draws"], -1))
    ends = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.transpose([draws.mean(0), np.median(draws, 0), draws.std(0, ddof=1), *ends])


def by_hand(posterior, rows, weights=None, **options):
    return np.average(posterior.predict_draws(rows, **options)["mean"], 2, weights)


def flat(posterior, name):
    return np.concatenate(posterior.idata.posterior[name].values)


@pytest.mark.parametrize("effects", ["own", "typical", "population"])
@pytest.mark.parametrize("family", FAMILIES)
def test_averages_and_effects_are_sums_of_predictions_and_survive_a_load(family, effects, tmp_path):
    posterior, rows = fitted(family), DATA[:12]
    options = {"effects": effects} | ({"times": [2, 5]} if family == "cox" else {})
    posterior.save(tmp_path / "fit.nc")
    low, high = (
        [
            by_hand(posterior, rows.assign(x0=x, site=s), rows["size"], **options)
            for s in ("east", "west")
        ]
        for x in (-1, 1.5)
    )
    given = rows.drop(columns=["x0", "site"] + ["g"] * (effects != "own"))
    options |= {"weights": "size", "data": given}
    for each in posterior, br.load(tmp_path / "fit.nc"):
        found = each.average(at={"x0": [-1, 1.5], "site": ["east", "west"]}, **options)
        assert_allclose(found[COLUMNS], np.vstack(list(map(described, low + high))), 1e-9, 1e-12)
        found = each.effect("x0", values=(-1, 1.5), at={"site": ["east", "west"]}, **options)
        expected = np.vstack([described(b - a) for a, b in zip(low, high, strict=True)])
        assert_allclose(found[COLUMNS], expected, 1e-8, 1e-12)
    assert found.index[0][:2] == ("x0: 1.5 - -1", "east")


def test_the_fitted_rows_are_averaged_within_groups_and_a_level_can_be_set():
    posterior = fitted("binomial")
    expected = [described(by_hand(posterior, rows)) for _, rows in DATA.groupby("site")]
    assert_allclose(posterior.average(by="site")[COLUMNS], np.vstack(expected))
    assert_allclose(posterior.average()[COLUMNS], described(by_hand(posterior, DATA)))
    found = posterior.average(at={"g": 4}, weights=DATA["size"].to_numpy())
    assert_allclose(found[COLUMNS], described(by_hand(posterior, DATA.assign(g=4), DATA["size"])))


def test_a_population_curve_is_the_integral_over_the_effects():
    row = DATA[5:6].drop(columns="g")
    for family, inverse_link in ("binomial", special.expit), ("gamma", np.exp):
        posterior, x = fitted(family), row["x1"].item()
        a, b, r = (flat(posterior, name) for name in ("sd 1|g", "sd x1|g", "cor 1,x1|g"))
        sd = np.sqrt(a**2 + 2 * r * a * b * x + (b * x) ** 2)
        typical, found = (
            posterior.predict_draws(row, effects=kind)["mean"].values.ravel()
            for kind in ("typical", "population")
        )
        eta, z = special.logit(typical) if family == "binomial" else np.log(typical), stats.norm
        exact = integrate.quad_vec(lambda u: z.pdf(u) * inverse_link(eta + sd * u), -12, 14)[0]  # noqa: B023
        assert_allclose(found[sd < 4], exact[sd < 4], 1e-4)


def test_classes_are_averaged_over_effects_of_their_own():
    data = DATA.assign(kind=np.where(DATA["size"] == 1, "a", np.array([*"aabbcc"])[DATA["g"]]))
    prior = {"1|g": br.Gaussian(1.5)}
    mode = br.Model("kind ~ x0 + (1 | g)", data, family="multinomial", prior=prior).map(0.01)
    eta = np.log(mode.predict(data[:1], effects="typical").to_numpy())
    z, weights = np.polynomial.hermite_e.hermegauss(30)
    grid = np.stack(np.meshgrid(z, z, z), axis=-1).reshape(-1, 3)
    shares = np.prod(np.meshgrid(weights, weights, weights), axis=0).ravel()
    exact = np.average(special.softmax(eta + 1.5 * grid, axis=1), 0, shares)
    assert_allclose(mode.predict(data[["x0"]][:1], effects="population").iloc[0], exact, atol=5e-3)


def test_a_new_observation_from_the_population_has_the_spread_of_the_groups():
    posterior, rows = fitted("gaussian"), DATA.iloc[[5] * 4000].drop(columns="g")
    a, b, r, sigma = (flat(posterior, x) for x in ("sd 1|g", "sd x1|g", "cor 1,x1|g", "sigma"))
    x, draws = rows["x1"].iloc[0], posterior.predict_draws(rows, effects="population", seed=0)
    variance = a**2 + 2 * r * a * b * x + (b * x) ** 2 + sigma**2
    z = np.concatenate((draws["y"] - draws["mean"]).values) / np.sqrt(variance)[:, None]
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-5
    with pytest.raises(br.InputError, match=r"no column 'g'.*effects='population'"):
        posterior.predict(rows)


@pytest.mark.parametrize(("response", "base"), [("log(amount)", np.e), ("log10(amount)", 10)])
def test_a_logarithm_is_undone_with_each_rows_own_noise(response, base):
    posterior = br.Model(f"{response} ~ x0", DATA, predictors={"sigma": "x0"}).sample(**SHORT)
    w, level, log_sigma = (flat(posterior, x) for x in ("w", "intercept", "sigma~(intercept)"))
    mu, sigma = (
        [np.log(base) * f(x) for x in (0, 1)]
        for f in (lambda x: level + w[:, 0] * x, lambda x: np.exp(log_sigma + w[:, 1] * x))
    )
    a, b = stats.lognorm(sigma, scale=np.exp(mu)).mean()
    found = posterior.average(at={"x0": [0, 1]}, back_transform=True)
    assert_allclose(found[COLUMNS], np.vstack([described(a), described(b)]))
    found = posterior.effect("x0", values=(0, 1), back_transform=True)
    assert_allclose(found[COLUMNS], described(b - a))
    assert_allclose(posterior.effect("x0", values=(0, 1), scale="ratio")[COLUMNS], described(b / a))
    logs, undone = (posterior.predict(DATA[:2], back_transform=x) for x in (False, True))
    assert_allclose(undone["pred_upper"], base ** logs["pred_upper"], 0.1)


def test_a_cox_effect_is_the_hazard_ratio():
    posterior = br.Model("Surv(stop, event) ~ x0 + site", DATA, family="cox").sample(**SHORT)
    ratios = posterior.summary(exp=True)[COLUMNS]
    assert_allclose(posterior.effect("site")[COLUMNS], ratios.loc[["site[T.west]"]])
    assert_allclose(posterior.effect("x0")[COLUMNS], ratios.loc[["x0"]], 1e-4)
    assert posterior.effect("site", times=3).index[0] == ("site: west - east", 3)


def test_an_exposure_and_a_column_of_an_array_can_be_set():
    counts = br.Model("count ~ x0", DATA, family="poisson", exposure="size").sample(**SHORT)
    found = counts.average(DATA[["x0"]], at={"size": 10})
    assert_allclose(found[COLUMNS], described(by_hand(counts, DATA.assign(size=10))))
    X = DATA[["x0", "x1"]].to_numpy()
    linear = br.Model.from_arrays(X, DATA["x2"].to_numpy()).sample(**SHORT)
    found = linear.average(at={"x1": 7})
    assert_allclose(found[COLUMNS], described(by_hand(linear, X * [1, 0] + [0, 7])))


def test_memory_follows_the_draws_and_not_the_rows():
    posterior = br.Model("high ~ x0 + x1", DATA, family="binomial").sample(draws=250, seed=0)
    rows = DATA[["x0", "x1"]].iloc[np.arange(60_000) % 120]
    tracemalloc.start()
    posterior.average(rows, at={"x0": 1})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows) * 1000 / 4


@pytest.mark.parametrize(
    ("family", "options", "cause"),
    [
        ("gaussian", {"at": {"x9": 1}}, "'x9'"),
        ("gaussian", {"at": {"x0": "old"}}, "'old'"),
        ("gaussian", {"at": {"site": "north"}}, "'north'"),
        ("gaussian", {"at": {"x0": [1, np.nan]}}, "'x0'"),
        ("gaussian", {"at": {"x0": []}}, "'x0'"),
        ("gaussian", {"at": {"x4": -20}}, "not finite"),
        ("gaussian", {"at": ["x0"]}, "at="),
        ("gaussian", {"at": {"site": "east"}, "by": "site"}, "by="),
        ("gaussian", {"at": {"x0": range(40), "x1": range(40)}}, "1,600"),
        ("gaussian", {"effects": "mean"}, "'typical'"),
        ("gaussian", {"weights": -DATA["size"]}, "negative"),
        ("gaussian", {"weights": 0 * DATA["size"]}, "weight"),
        ("student_t", {"back_transform": True}, "no finite mean"),
        ("gamma", {"back_transform": True}, "has none"),
    ],
)
def test_bad_requests_name_their_cause(family, options, cause):
    with pytest.raises(br.InputError, match=cause):
        fitted(family).average(**options)


def test_dates_and_missing_weights():
    data = DATA.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(120), "D"))
    posterior = br.Model("x2 ~ day", data).sample(**SHORT)
    found = posterior.effect("day", values=("2020-01-01", "2020-01-11"))
    assert_allclose(found[COLUMNS], 10 * posterior.summary()[COLUMNS][:1], 1e-6)
    with pytest.warns(br.DataWarning, match="leaves out row 0"):
        found = posterior.average(data[:3], weights=[np.nan, 1, 1])
    assert_allclose(found[COLUMNS], posterior.average(data[1:3])[COLUMNS])


def test_a_hazard_ratio_that_differs_among_the_rows_is_their_geometric_mean():
    posterior = br.Model("Surv(stop, event) ~ x0 * site", DATA, family="cox").sample(**SHORT)
    logs = flat(posterior, "w") @ [0, 1, DATA["x0"].mean()]
    assert_allclose(posterior.effect("site")[COLUMNS], described(np.exp(logs)))


def test_a_rate_is_an_average_of_the_fitted_rows_at_an_exposure_of_1():
    posterior = br.Model("count ~ x0 + offset(log(size))", DATA, family="poisson").sample(**SHORT)
    expected = described(by_hand(posterior, DATA.assign(size=1)))
    assert_allclose(posterior.average(at={"size": 1})[COLUMNS], expected)


def test_a_back_transform_takes_each_rows_precision():
    data, options = DATA.assign(w=50.0 * DATA["size"]), {"weight_type": "precision"}
    posterior = br.Model("log(amount) ~ x0", data, weights="w", **options).sample(**SHORT)
    mu, sigma = posterior.predict_draws(data)["mean"], posterior.idata.posterior["sigma"].values
    expected = np.exp(mu + sigma[..., None] ** 2 / data["w"].to_numpy() / 2).mean("row").values
    for rows in None, data:
        assert_allclose(posterior.average(rows, back_transform=True)[COLUMNS], described(expected))
    with pytest.raises(br.InputError, match="precision weight"):
        posterior.predict(DATA, back_transform=True)
