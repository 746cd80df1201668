"""Posteriors with random effects, against closed forms, quadrature and calibration."""

import numpy as np
import numpyro
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import bayesreg as br
from tests.mixed.cases import covariance, grouped, indicators
from tests.monte_carlo import (
    LEVEL,
    LIMIT,
    assert_mean,
    assert_moments,
    grid_moments,
    midpoints,
    uncorrelated,
)

LONG = pytest.mark.long


def everything(posterior, *factors):
    draws = posterior.idata.posterior
    parts = [draws["intercept"], draws["w"], *(draws[f"effects[{name}]"] for name in factors)]
    return np.dstack([part.values.reshape(*part.shape[:2], -1) for part in parts])


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=LONG)])
def test_at_fixed_variances_the_posterior_is_the_closed_form(sampler):
    data = grouped(n=70, sds=(1.5, 1, 1)).assign(w=np.resize([1.0, 2.5], 70), o=lambda d: d.z)
    data["y"] += np.random.default_rng(1).normal(size=(70, 2))[data.g.factorize()[0], data.k]
    options = {"weights": "w", "weight_type": "precision", "offset": "o", "standardize": False}
    formula = "y ~ x + z + (x | g) + (1 | h) + (1 | g:k)"
    model = br.Model(formula, data, prior=br.Gaussian(), **options).at(0.1)
    held = model.map().hyperparameters
    Z = [indicators(data.g, 1, data.x), indicators(data.h, 1)]
    Z.append(indicators(data.g + data.k.astype(str), 1))
    A = np.column_stack([np.ones(70), data.x, data.z, *Z])
    terms = {"g": ("1", "x"), "h": ("1",), "g:k": ("1",)}
    parts = [np.diag([0, *[model.prior.scale**-2] * 2])]
    for (factor, names), columns in zip(terms.items(), Z, strict=True):
        precision = np.linalg.inv(covariance(held, factor, *names))
        parts += [precision] * (columns.shape[1] // len(names))
    weights = data.w.to_numpy() / model.sigma**2
    precision = A.T * weights @ A + linalg.block_diag(*parts)
    mean = np.linalg.solve(precision, A.T * weights @ (data.y - data.o))
    posterior = model.sample(sampler=sampler, seed=0)
    white = (everything(posterior, *terms) - mean) @ np.linalg.cholesky(precision)
    assert_mean(white, 0)
    assert_mean(white**2, 1)
    assert_mean(white[..., 1:] * white[..., :-1], 0)
    assert_allclose(posterior.mode.random_effects("g"), mean[3:17], atol=1e-5)


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
@pytest.mark.parametrize("sd", [0.0, 3.0])
def test_three_groups_at_the_defaults_against_quadrature(sd, sampler):
    rng, g = np.random.default_rng(0), np.repeat([0, 1, 2], [10, 30, 60])
    y = sd * rng.standard_normal(3)[g] + rng.standard_normal(100)
    contrasts = linalg.null_space(np.ones((1, 100)))
    spectrum, V = np.linalg.eigh(contrasts.T @ (g[:, None] == g) @ contrasts)

    def log_density(logs):
        variances = np.exp(2 * logs[:, :1]) + np.exp(2 * logs[:, 1:]) * spectrum.round(9)
        log_prior = (stats.t.logpdf(np.exp(logs), 3, scale=y.std()) + logs).sum(axis=1)
        return (
            log_prior - (np.log(variances) + (y @ contrasts @ V) ** 2 / variances).sum(axis=1) / 2
        )

    posterior = br.Model("y ~ (1 | g)", {"y": y, "g": g}).sample(sampler=sampler, seed=0)
    logs = np.log(np.dstack([posterior.idata.posterior[name] for name in ("sigma", "sd 1|g")]))
    assert_moments(logs, *grid_moments(log_density, midpoints(-1, 1, 60), midpoints(-16, 7, 300)))


def test_large_nested_groups_mix_at_the_defaults():
    """Given the inner effects, the data pin an outer one a hundred times as tightly."""
    rng, inner = np.random.default_rng(0), np.repeat(np.arange(30), 100)
    y = rng.normal(size=6)[inner // 5] + rng.normal(size=30)[inner] + rng.normal(0, 0.1, 3000)
    posterior = br.Model("y ~ (1 | a/b)", {"y": y, "a": inner // 5, "b": inner}).sample(seed=0)
    assert posterior.idata.posterior.attrs["thin"] <= 4


@pytest.mark.parametrize("family", [pytest.param(x, marks=LONG) for x in ("binomial", "student_t")])
def test_the_engines_agree(family):
    model = br.Model("y ~ x + z + (x | g) + (1 | h)", grouped(family, n=150), family=family)
    gibbs, nuts = (model.sample(sampler=name, seed=0) for name in ("gibbs", "nuts"))
    a, b = gibbs.summary(), nuts.summary()
    error = np.sqrt(a.sd**2 / a.ess_bulk + b.sd**2 / b.ess_bulk)
    assert (abs(a["mean"] - b["mean"]) < LIMIT * error).all()


@pytest.mark.long
@pytest.mark.parametrize(
    ("formula", "family", "sampler"),
    [
        pytest.param("y ~ x + (1 | g)", "binomial", "gibbs", marks=LONG),
        pytest.param("y ~ x + (x | g)", "gaussian", "gibbs", marks=LONG),
        ("y ~ s(x, k=6)", "gaussian", "gibbs"),
        pytest.param("y ~ x + (x | g)", "poisson", "nuts", marks=LONG),
    ],
)
def test_calibration(formula, family, sampler):
    model = br.Model(formula, grouped(family, n=24), family=family)
    assert br.calibrate(model, replicates=100, warmup=90, sampler=sampler, seed=0).p_value > LEVEL


@pytest.mark.long
def test_a_spike_finds_a_group_level_effect_among_noise():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(30), 30)
    X, effects = np.split(uncorrelated(rng, 30, 7), [6], axis=1)
    y = (1.5 * X[:, 0] + effects[:, 0])[g] + rng.normal(0, 0.3, 900)
    data = pd.DataFrame(X[g]).add_prefix("x").assign(y=y, g=g)
    inclusion = br.Model("y ~ . + (1 | g)", data, prior=br.SpikeSlab()).sample(seed=0).summary()
    assert inclusion.inclusion.iloc[0] > 0.95
    assert inclusion.inclusion.iloc[1:6].max() < 0.6


@pytest.fixture(scope="module")
def fit():
    data = grouped(n=120, sds=(1.5, 1, 0))
    model = br.Model("y ~ x + (x | g)", data)
    return data, model, model.sample(seed=0)


def test_a_summary_has_the_covariance_and_the_levels_have_their_own_table(fit):
    _, _, posterior = fit
    rows = ["x", "(intercept)", "(sigma)", "(sd 1|g)", "(sd x|g)", "(cor 1,x|g)"]
    assert posterior.summary().index.tolist() == rows
    assert "Prior on the 7 levels of 'g': sd 1|g ~ half-t(3," in repr(posterior)
    table, u = posterior.random_effects("g", prob=0.5), posterior.idata.posterior["effects[g]"]
    assert table.columns.tolist() == ["mean", "median", "sd", "lower", "upper", "p_positive"]
    own = u.sel({"level[g]": "c", "varying[g]": "x"})
    assert_allclose(table.loc["c", "x"][["mean", "upper"]], [own.mean(), own.quantile(0.75)])
    ax = posterior.plot_random_effects(term="x")
    order = table.xs("x", level="term")["mean"].sort_values().index
    assert [label.get_text() for label in ax.get_yticklabels()] == order.tolist()


def test_a_known_level_has_its_own_effect_and_a_new_one_a_draw_from_the_population(fit):
    _, _, posterior = fit
    new = pd.DataFrame({"x": [3.0, 3.0, 3.0, 3.0, 0.0], "g": ["b", "new", "other", "new", "new"]})
    draws, mean = posterior.idata.posterior, posterior.predict_draws(new)["mean"].values
    fixed = draws["intercept"].values[..., None] + draws["w"].values * new.x.to_numpy()
    u = mean - fixed
    assert_allclose(u[..., 0], draws["effects[g]"].sel({"level[g]": "b"}).values @ [1, 3])
    a, b, r = (draws[name].values for name in ("sd 1|g", "sd x|g", "cor 1,x|g"))
    standard = u[..., 1:3] / np.sqrt(a**2 + 6 * r * a * b + 9 * b**2)[..., None]
    assert_moments(standard, 0, 1)
    assert_mean(standard.prod(axis=-1), 0)
    assert_mean(u[..., 4] * (u[..., 1] - u[..., 4]) / (3 * a * b) - r, 0)
    assert_allclose(u[..., 1], u[..., 3])
    together = posterior.predict(new)
    assert_allclose(posterior.predict(new[2:3]), together[2:3])
    assert (together.upper - together.lower)[1] > 3 * (together.upper - together.lower)[0]
    assert posterior.mode.predict(new)[1] == posterior.mode.intercept + 3 * posterior.mode.coef["x"]


def test_the_log_likelihood_includes_the_effects(fit):
    data, _, posterior = fit
    mean, sigma = posterior.predict_draws(data)["mean"], posterior.idata.posterior["sigma"]
    exact = stats.norm.logpdf(data.y, mean, sigma.values[..., None])
    assert_allclose(posterior.idata.log_likelihood["y"], exact)


@pytest.mark.long
def test_the_numpyro_model_has_the_same_likelihood(fit):
    data, model, _ = fit
    seeded = numpyro.handlers.seed(model.numpyro_model, 0)
    sites = numpyro.handlers.trace(seeded).get_trace(observed=False)
    w, b, u = (np.asarray(sites[name]["value"]) for name in ("w", "intercept", "effects[g]"))
    mean = b + w * data.x + indicators(data.g, 1, data.x) @ u.ravel()
    exact = stats.norm.logpdf(data.y, mean, sites["sigma"]["value"])
    assert_allclose(sites["y"]["fn"].log_prob(data.y.to_numpy()), exact, rtol=1e-3)


def test_it_survives_saving_even_with_the_levels_reordered(fit, tmp_path):
    import xarray as xr

    data, _, posterior = fit
    posterior.save(tmp_path / "a.nc")
    tree = xr.load_datatree(tmp_path / "a.nc")
    tree["posterior"] = tree["posterior"].to_dataset().sortby("level[g]", ascending=False)
    tree.to_netcdf(tmp_path / "b.nc")
    new, loaded = data.head().assign(g=["a", "b", "new", "g", "c"]), br.load(tmp_path / "b.nc")
    assert repr(loaded) + repr(loaded.mode) == repr(posterior) + repr(posterior.mode)
    assert loaded.predict(new).equals(posterior.predict(new))
    assert loaded.mode.predict(new).equals(posterior.mode.predict(new))


@LONG
def test_kfold_by_groups_scores_each_as_a_new_level(fit):
    data, model, _ = fit
    result = br.kfold(model, folds=7, groups="g", seed=0)
    test = data[data.g == "b"]
    without = br.Model("y ~ x + (x | g)", data.drop(test.index)).sample(draws=4000, seed=0)
    mean, sigma = without.predict_draws(test)["mean"], without.idata.posterior["sigma"].values
    density = stats.norm.pdf(test.y, mean, sigma[..., None])
    # The fold has a quarter of the draws, and so twice the error.
    error = 2 * density.std(axis=(0, 1)) / np.sqrt(16_000 / 3)
    assert_mean(density, np.exp(result.elpd_i[test.index].to_numpy()), error)
    sums = result.elpd_i.sub(result.elpd_i.mean()).groupby(data.g).sum()
    assert result.se >= np.sqrt(7 * sums.var()) - 1e-9
