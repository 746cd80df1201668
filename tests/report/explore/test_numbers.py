"""The page's numbers, against brute force, closed forms and the sampler."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import LinearRegression

import bayesreg as br
from bayesreg.report import explore
from bayesreg.report.explore.marginal import Marginal
from bayesreg.report.explore.numbers import numbers
from tests.monte_carlo import LIMIT

DATA = br.datasets.diabetes().head(40)


@pytest.fixture(scope="module")
def page():
    return numbers(explore.example)


@pytest.mark.parametrize("prior", range(3))
@pytest.mark.parametrize("position", [5, 30, 48])
def test_summaries_and_curves_match_a_sum_over_the_plane(page, prior, position):
    a, stop = page["priors"][prior]["l1_ratio"], page["priors"][prior]["stops"][position]
    X, y = DATA[["bmi", "bp"]].to_numpy(), (DATA["y"] - DATA["y"].mean()).to_numpy()
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    variance = np.linalg.lstsq(Z, y)[1][0] / (40 - 3)
    axis = np.arange(-500, 1001) / 10
    log_prior = -40 * stop["lam"] * (a * np.abs(axis) + (1 - a) * axis**2 / 2) / variance
    own = [log_prior + (z @ y * axis - 20 * axis**2) / variance for z in Z.T]
    joint = np.add.outer(*own) - Z[:, 0] @ Z[:, 1] * np.outer(axis, axis) / variance
    peak = axis[list(np.unravel_index(joint.argmax(), joint.shape))]

    for j, term in enumerate(stop["terms"]):
        log_mass = special.logsumexp(joint, axis=1 - j)
        mass = special.softmax(log_mass)
        ends = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, axis)
        assert term["mode"] == pytest.approx(peak[j], abs=0.1)
        assert term["mean"] == pytest.approx(mass @ axis, abs=0.002)
        assert_allclose([term["lower"], term["upper"]], ends, atol=0.005)
        logs = {"prior": log_prior, "posterior": log_mass, "likelihood": log_mass - log_prior}
        for name, log in logs.items():
            curve = term[name]
            assert curve["peak"] == pytest.approx(axis[log.argmax()], abs=0.1)
            w = np.linspace(curve["start"], curve["end"], len(curve["heights"]))
            seen = (axis[0] < w) & (w < axis[-1])
            expected = 1000 * np.exp(np.interp(w[seen], axis, log - log.max()))
            assert_allclose(np.array(curve["heights"])[seen], expected, atol=5)
        w, depth = np.array(term["logs"]["w"]), term["logs"]["depth"]
        seen = (axis[0] < w) & (w < axis[-1])
        for name, values in zip(["prior", "likelihood"], term["logs"]["values"], strict=True):
            expected = np.interp(w[seen], axis, logs[name] - logs[name].max()) / depth
            assert_allclose(np.array(values)[seen] / 1000, expected.clip(-100), atol=0.002)


def test_the_posterior_is_the_one_that_the_sampler_draws_from(page):
    stop = page["priors"][0]["stops"][46]
    table = explore.example(br.Laplace()).at(stop["lam"]).sample(seed=0).summary()
    for name, sd, term in zip(page["terms"], page["column_sd"], stop["terms"], strict=True):
        row = table.loc[name]
        assert term["mode"] / sd == pytest.approx(row["mode"])
        assert abs(term["mean"] / sd - row["mean"]) < LIMIT * row["sd"] / row["ess_bulk"] ** 0.5


def test_the_mode_snaps_to_zero_except_under_ridge_and_the_mean_never(page):
    for prior in page["priors"]:
        terms = [term for stop in prior["stops"] for term in stop["terms"]]
        assert all(term["mean"] > 0 for term in terms)
        assert terms[0]["mode"] > 0
        assert (terms[-1]["mode"] == terms[-2]["mode"] == 0) == (prior["l1_ratio"] > 0)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("z", [0.3, 1e5])
@pytest.mark.parametrize("correlation", [-0.9999, 0.5])
def test_quadrature_finds_a_narrow_posterior_in_any_units(unit, z, correlation):
    centre = unit * z * np.array([1, -2])
    covariance, precision = unit**2 * np.array([[1, correlation], [correlation, 1]]), 3 / unit**2
    exact = np.linalg.inv(np.linalg.inv(covariance) + precision * np.eye(2))
    mean, sd = (exact @ np.linalg.solve(covariance, centre))[0], exact[0, 0] ** 0.5
    found = Marginal(centre, covariance, 0.0, precision).summary(0.95)
    expected = [mean, *stats.norm(mean, sd).interval(0.95)]
    assert_allclose(list(found.values()), expected, rtol=0, atol=0.002 * sd)


def test_the_likelihoods_peak_goes_from_least_squares_to_the_fit_of_one_term(diabetes):
    Z, y = stats.zscore(diabetes[["s1", "s2"]].to_numpy()), diabetes["y"]
    both, alone = LinearRegression().fit(Z, y).coef_, LinearRegression().fit(Z[:, :1], y).coef_
    covariance = 75**2 * np.linalg.inv(Z.T @ Z)
    for rate, expected in (0, both[0]), (1e4, alone[0]):
        marginal = Marginal(both, covariance, rate, 0.0)
        assert marginal.peak(marginal.log_likelihood) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("prior", range(3))
def test_the_outlines_touch_at_the_mode_even_in_the_close_up(page, prior):
    a = page["priors"][prior]["l1_ratio"]
    Z, y = stats.zscore(DATA[["bmi", "bp"]].to_numpy()), (DATA["y"] - DATA["y"].mean()).to_numpy()

    def penalty(w):
        return np.sum(a * np.abs(w) + (1 - a) * w**2 / 2, axis=-1)

    def excess_loss(w):
        return np.sum((y - w @ Z.T) ** 2, axis=-1) - np.linalg.lstsq(Z, y)[1]

    for stop in page["priors"][prior]["stops"][:50]:
        mode = np.array([term["mode"] for term in stop["terms"]])
        for outline, level in (stop["ball"], penalty), (stop["contour"], excess_loss):
            # The offsets have four digits.
            assert_allclose(level(mode + outline), level(mode).item(), rtol=3e-3)
            distances = np.sort(np.hypot(*np.transpose(outline))) / stop["reach"]
            assert distances[0] < 1e-9 and distances[6] < 1.2


@pytest.mark.parametrize("digits", [6, 15])
def test_a_nearly_exact_fit_is_refused(digits):
    data = DATA.assign(y=(DATA["bmi"] / 3 + DATA["bp"]).round(digits))
    with pytest.raises(br.InputError, match="almost exactly"):
        numbers(partial(br.Model, "y ~ bmi + bp", data))


def test_rows_that_any_plane_would_fit_are_refused():
    with pytest.raises(br.InputError, match=r"at least 4 rows.* has 3"):
        numbers(partial(br.Model, "y ~ bmi + bp", DATA.head(3)))


def test_terms_that_explain_nothing_at_all_are_refused():
    model = partial(br.Model.from_arrays, [[-1, 0], [-1, 1], [1, 0], [1, 1]], [1, 2, 2, 1])
    with pytest.raises(br.InputError, match="nothing to shrink"):
        numbers(model)
