"""Zero-inflated, hurdle, beta and censored models, against SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesreg as br
from bayesreg.families.base import Family
from bayesreg.families.two_part import TwoPart
from tests.families.outcomes import CASES, law, log_likelihood, model, table, unlinked
from tests.monte_carlo import (
    LEVEL,
    assert_mean,
    assert_moments,
    grid_moments,
    midpoints,
    standard_error,
)

SHORT = {"seed": 0, "chains": 2, "draws": 400, "thin": 2}
ZEROS = [name for name in CASES if "zero" in CASES[name][2]]
pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


@pytest.fixture(scope="module")
def fits():
    made = {}

    def fit(name):
        if name not in made:
            predictors = {"zero": "z"} if name.startswith("zero") else None
            made[name] = model(name, table(name), "x + z", predictors=predictors).sample(**SHORT)
        return table(name), made[name]

    return fit


def from_draws(name, posterior, data):
    """eta and the parameters as (draw, row), from the summary's labels alone."""
    draws = posterior.idata.posterior.to_dataset().stack(sample=("chain", "draw"))

    def linear(prefix, level):
        terms = [x for x in "xz" if prefix + x in draws["term"]]
        w = draws["w"].sel(term=[prefix + x for x in terms]).values
        return draws[level].values[:, None] + w.T @ data[terms].to_numpy().T

    own = {key: draws[key].values[:, None] for key in CASES[name][2]}
    if "zero" in own:
        own["zero"] = special.expit(linear("zero~", "zero~(intercept)"))
    return linear("", "intercept"), own


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_flat_mode_is_the_maximum_of_the_likelihood(name, varies):
    data, names = table(name), list(CASES[name][2])
    options = {"predictors": {names[0]: "z" if varies else "1"}, "prior": br.Uniform()}
    mode = model(name, data, **options).map()
    held, x, z = mode.hyperparameters, data["x"].to_numpy(), data["z"].to_numpy()

    def loss(v):
        own = {key: unlinked(key, at) for key, at in zip(names, v[3:], strict=True)}
        own[names[0]] = unlinked(names[0], v[3] + varies * v[2] * (z - z.mean()))
        return v[2] ** 2 * (not varies) - log_likelihood(name, data, v[0] + v[1] * x, own).sum()

    best = optimize.minimize(loss, [1, 0.5, 0] + [-1] * len(names), jac="3-point", tol=1e-7).x
    assert_allclose([mode.intercept, *mode.coef], best[: 2 + varies], atol=1e-5)
    for key, value in zip(names, best[3:], strict=True):
        assert_allclose(held[f"({key})"], unlinked(key, value), atol=1e-5)
    is_convex = name in ("hurdle_poisson", "hurdle_gamma") or (
        name in ("tobit", "failure") and not varies
    )
    assert ("a local one" in repr(mode)) != is_convex


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize("name", [*CASES, "quantile"])
def test_a_compiled_twin_moves_a_chain_as_the_familys_own_methods_do(name, varies, monkeypatch):
    if name == "quantile":
        made = br.Model("y ~ x" + " + z" * varies, table("beta", 60), family=name, quantile=0.3)
    else:
        predictors = {next(iter(CASES[name][2])): "z" if varies else "1"}
        options = {"df": None} if name == "tobit_t" else {}
        made = model(name, table(name, 60), predictors=predictors, **options)
    run = {"seed": 0, "chains": 1, "draws": 4, "warmup": 0, "thin": 1}
    monkeypatch.setattr("bayesreg.engines.gibbs._MOST_ROUNDS", 0)
    monkeypatch.setattr("bayesreg.engines.gibbs.tuning._pass_cost", lambda _: 0.0)
    compiled = made.sample(**run).summary()["mean"]
    monkeypatch.setattr("bayesreg.families.likelihood.Likelihood.tables", None)
    assert_allclose(made.sample(**run).summary()["mean"], compiled, rtol=1e-5)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
@pytest.mark.parametrize("name", CASES)
def test_a_small_posterior_is_that_of_quadrature(name, sampler):
    """The second parameter is fixed. Under it, a zero trades against the intercept."""
    data, (key, *_) = table(name, 40), CASES[name][2]
    fixed = {k: v for k, v in CASES[name][2].items() if k != key}
    unit = data["y"].std(ddof=0) if key == "sigma" else 1.0

    def log_density(points):
        value = unlinked(key, points[:, 1:])
        prior = np.log1p(-value) if key == "zero" else stats.t.logpdf(value / unit, 3)
        with np.errstate(divide="ignore"):
            total = log_likelihood(name, data, points[:, :1], fixed | {key: value})
        return total.sum(axis=1) + (prior + np.log(value))[:, 0]

    exact = grid_moments(log_density, midpoints(-1.5, 3.5, 90), midpoints(-12, 2.5, 200))
    draws = model(name, data, "1", **fixed).sample(seed=0, sampler=sampler).idata.posterior
    link = special.logit if key == "zero" else np.log
    assert_moments(np.dstack([draws["intercept"], link(draws[key])]), *exact)


def test_zero_mixes_with_its_random_effects_and_keeps_their_posterior():
    """Given the sd, two levels leave a grid over their log-odds and the intercept."""
    g, zeros = np.repeat([0, 1], 300), np.array([60, 150])
    y = (np.tile(np.arange(300), 2) >= zeros[g]) * (1 + np.arange(600) % 3)
    options = {"predictors": {"zero": "(1 | g)"}, "prior": {"zero~1|g": br.Gaussian(1.0)}}
    made = br.Model("y ~ 1", pd.DataFrame({"y": y, "g": g}), family="hurdle_poisson", **options)
    logits = special.logit(made.sample(seed=0, thin=4).idata.posterior["zero"].values)[..., None]

    def log_density(points):
        level, each = points[:, 0], points[:, 1:]
        total = zeros * each - 300 * np.logaddexp(0, each) - (each - level[:, None]) ** 2 / 2
        return total.sum(axis=1) + stats.logistic.logpdf(level)

    axes = midpoints(-5, 4, 60), midpoints(-2.2, -0.6, 40), midpoints(-0.7, 0.7, 40)
    mean, sd = grid_moments(log_density, *axes)
    assert_moments(logits, mean[0], sd[0])
    assert standard_error(logits) < sd[0] / 400**0.5


@pytest.mark.parametrize("name", CASES)
def test_the_pointwise_likelihood_and_a_saved_fit(name, fits, tmp_path):
    data, posterior = fits(name)
    exact = log_likelihood(name, data, *from_draws(name, posterior, data))
    ours = posterior.idata.log_likelihood["y"].values.reshape(exact.shape)
    assert_allclose(ours, exact, 1e-8, 1e-10)
    posterior.save(tmp_path / "fit.nc", rows=True)
    loaded = br.load(tmp_path / "fit.nc")
    for part in (None, *posterior._info.family.parts(posterior._info.recipe)):
        assert_allclose(loaded.predict(data[:3], part=part), posterior.predict(data[:3], part=part))
        assert_allclose(loaded.effect("z", part=part), posterior.effect("z", data, part=part))
    assert loaded.plot_predictive().lines


@pytest.mark.parametrize("name", ZEROS)
def test_the_whole_mean_and_each_part(name, fits):
    data, posterior = fits(name)
    eta, own = from_draws(name, posterior, new := data[:4])
    plain, zero = law(name, eta, own), own["zero"]
    positive = plain.mean() / plain.sf(0)
    parts = {"zero": zero, "positive": positive, None: (1 - zero) * positive}
    if name.startswith("zero"):
        parts |= {"count": plain.mean(), "any_zero": zero + (1 - zero) * plain.cdf(0)}
        parts[None] = (1 - zero) * plain.mean()
    for part, exact in parts.items():
        draws = posterior.predict_draws(new, part=part, seed=0)
        assert_allclose(draws["mean"].values.reshape(exact.shape), exact, 1e-9)
        assert_mean(draws["y"] - draws["mean"], 0.0)
    assert posterior.predict(new, part="positive")["pred_lower"].min() > 0


@pytest.mark.parametrize("name", ["hurdle_poisson", "hurdle_negative_binomial"])
@pytest.mark.parametrize("eta", [-30.0, -1.0, 2.0])
def test_truncated_counts_are_drawn_from_their_law(name, eta):
    own = CASES[name][2] | {"zero": 1e-12}
    y = br.families.named(name).simulate(np.random.default_rng(0), np.full(20_000, eta), own)
    plain, cuts = law(name, max(eta, -15), own), np.array([1, 2, 4, 9])
    assert_mean((y[:, None] > cuts).reshape(2, -1, 4), plain.sf(cuts) / plain.sf(0))


def test_each_part_is_scored_on_its_own_outcome(fits):
    from sklearn.metrics import r2_score, roc_auc_score

    posterior, test = fits("hurdle_gamma")[1], table("hurdle_gamma", seed=1)
    mean = {x: posterior.predict(test, part=x)["mean"] for x in ("zero", "positive", None)}
    scores = {x: br.performance(posterior, test, part=x).table["estimate"] for x in mean}
    above = test["y"] > 0
    assert_allclose(scores["zero"]["auc"], roc_auc_score(~above, mean["zero"]))
    assert_allclose(scores["positive"]["r2"], r2_score(test["y"][above], mean["positive"][above]))
    assert_allclose(scores[None]["r2"], r2_score(test["y"], mean[None]))
    assert len(br.performance(posterior, part="positive").predictions) < 300
    with pytest.raises(br.InputError, match="'any_zero'"):
        br.performance(fits("zero_inflated_poisson")[1], part="zero")
    with pytest.raises(br.InputError, match="no part 'count'"):
        posterior.predict(test, part="count")


@pytest.mark.parametrize("name", ["tobit", "tobit_t"])
def test_a_censored_prediction_is_latent_or_observed(name, fits):
    data, posterior = fits(name)
    eta, own = from_draws(name, posterior, new := data[:3])
    latent = posterior.predict(new.drop(columns="low"))
    assert_allclose(latent["mean"], eta.mean(axis=0))
    assert "latent" in latent.attrs["scale"]
    low = new["low"].to_numpy()
    steps = low + (2.5 - low) * midpoints(0, 1, 100)[:, None, None]
    exact = low + (2.5 - low) * law(name, eta, own).sf(steps).mean(axis=(0, 1))
    seen = posterior.predict(new, part="observed")
    assert_allclose(seen["mean"], exact, atol=1e-4)
    assert (seen["pred_lower"] >= low).all()
    assert seen["pred_upper"].max() <= 2.5


def test_failure_times_give_survival_and_a_concordance(fits):
    data, posterior = fits("failure")
    eta, own = from_draws("failure", posterior, data)
    survival = posterior.predict(data[:3], times=[0, 2, 5]).xs("mean", axis=1, level=1)
    exact = [law("failure", eta, own).sf(x).mean(axis=0)[:3] for x in (-np.inf, *np.log([2, 5]))]
    assert_allclose(survival.T, exact)
    times = posterior.predict(data[:3], back_transform=True)["mean"]
    assert_allclose(times, np.exp(eta + own["sigma"] ** 2 / 2).mean(axis=0)[:3])
    y, mean = data["y"].to_numpy(), eta.mean(axis=0)
    pairs = data["event"].to_numpy()[:, None] & (y[:, None] < y)
    found = br.performance(posterior, data).table.loc["c_index", "estimate"]
    assert_allclose(found, (mean[:, None] < mean)[pairs].mean())
    assert found - 0.03 < br.performance(posterior).table.loc["c_index", "estimate"] < found
    assert len(posterior.plot_survival(data[:2]).lines) >= 2


def test_a_hurdle_has_the_means_formula_for_its_zeros_with_arrays_too():
    data = table("hurdle_poisson")
    named = model("hurdle_poisson", data, "x + z + (1 | g)").map(0)
    assert list(named.coef.index) == ["x", "z", "zero~x", "zero~z"]
    assert "(sd zero~1|g)" in named.hyperparameters
    options, X = {"family": "hurdle_poisson", "prior": br.Uniform()}, data[["x", "z"]].to_numpy()
    of_arrays = br.Model.from_arrays(X, data["y"], **options).map()
    plain = br.Model("y ~ x + z", data, **options).map()
    assert_allclose(of_arrays.predict(X), plain.predict(data), 1e-6)


def test_an_exposure_acts_through_a_hurdles_zeros_too():
    import statsmodels.api as sm

    rng, data = np.random.default_rng(0), table("beta", 600)
    data["years"] = rng.uniform(100, 3000, 600)
    data["y"] = rng.poisson(data["years"] / 1500 * np.exp(data["x"] / 2))
    mode = model("hurdle_poisson", data, exposure="years").map(0)
    given = {"family": sm.families.Binomial(), "offset": -np.log(data["years"])}
    logistic = sm.GLM(data["y"] == 0, sm.add_constant(data["x"]), **given).fit(tol=1e-12)
    assert_allclose(mode.predict(data, part="zero"), logistic.predict(), 1e-5)
    assert_allclose(mode.hyperparameters["zero~(intercept)"], logistic.params["const"], 1e-5)
    with pytest.warns(br.DataWarning, match="only the positive amounts"):
        model("hurdle_gamma", data, exposure="years")


def test_the_population_mean_averages_over_both_parts_effects():
    data = table("hurdle_negative_binomial")
    prior = {"1|g": br.Gaussian(0.7), "zero~1|g": br.Gaussian(1.5)}
    mode = model("hurdle_negative_binomial", data, "x + (1 | g)", prior=prior).map(0)
    held, (nodes, weights) = mode.hyperparameters, np.polynomial.hermite_e.hermegauss(40)
    plain = law("binomial", mode.intercept + 0.7 * nodes, {"dispersion": held["(dispersion)"]})
    above = special.expit(-held["zero~(intercept)"] - 1.5 * nodes) @ weights
    exact = above * (plain.mean() / plain.sf(0) @ weights) / (2 * np.pi)
    assert_allclose(mode.predict(pd.DataFrame({"x": [0]}), effects="population"), exact, 1e-4)


@pytest.mark.parametrize("base", ["poisson", "negative_binomial"])
def test_a_fit_with_no_excess_zeros_converges_and_says_so(base, fits):
    own = CASES[f"zero_inflated_{base}"][2]
    data = pd.DataFrame({"y": law(base, 1.0, own).ppf(midpoints(0, 1, 400))})
    posterior = br.Model("y ~ 1", data, family=f"zero_inflated_{base}").sample(seed=0)
    assert not posterior.problems
    assert f"family='{base}'" in posterior._info.remarks[0] in repr(posterior).replace("\n", " ")
    assert not fits("zero_inflated_poisson")[1]._info.remarks


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("I(g / 5) ~ x", {"family": "beta"}, "0 in 50 and 1 in 50 of the 300.*censored"),
        ("g ~ x", {"family": "beta"}, "percentage"),
        ("I(y + 1) ~ x", {"family": "hurdle_poisson"}, "no zeros"),
        ("I(0 * y) ~ x", {"family": "zero_inflated_poisson"}, "Every value"),
        ("I(y / 2) ~ x", {"family": "hurdle_poisson"}, "counts"),
        ("I(y - 1) ~ x", {"family": "hurdle_gamma"}, "positive"),
        ("y + g ~ x", {"family": "hurdle_poisson"}, "one response"),
        ("y ~ x", {"family": "hurdle_poisson", "zero": 1.5}, "between 0 and 1"),
        ("y ~ x", {"family": "poisson", "zero": 0.5}, "has no zero"),
        ("y ~ x", {"family": "gamma"}, "hurdle_gamma"),
        ("censored(y) ~ x", {}, "lower=0"),
        ("censored(y, 0) ~ x", {}, "lower=0"),
        ("censored(y, lower=3, upper=z) ~ x", {}, "below upper"),
        ("censored(y, lower=1000) ~ x", {}, "Every value"),
        ("censored(y, lower=0) ~ x", {"family": "poisson"}, "gaussian"),
        ("censored(y, lower=0) ~ log(y + 1)", {}, "both sides"),
        ("y ~ censored(x, lower=0)", {}, "before the ~"),
        ("Surv(low, g, y > 0) ~ x", {}, "cox"),
        ("Surv(x, g) ~ z", {}, "0 for censored"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, cause):
    with pytest.raises(br.InputError, match=cause):
        br.Model(formula, table("hurdle_poisson"), **options)


def test_a_level_that_is_all_zeros_or_all_censored_has_no_flat_mode_but_a_default_posterior():
    data = table("hurdle_poisson")
    data["y"] *= data["g"] > 0
    for formula, options in [
        ("y ~ C(g)", {"family": "hurdle_poisson"}),
        ("y ~ x", {"family": "hurdle_poisson", "predictors": {"zero": "C(g)"}}),
        ("censored(y, lower=0) ~ C(g)", {}),
    ]:
        with pytest.raises(br.InputError, match=r"C\(g\)"):
            br.Model(formula, data, **options).map(0)
        average = (
            br.Model(formula, data, **options)
            .sample(**SHORT)
            .average(at={"g": 0}, part="observed" if not options else None)
        )
        # With no positive row the level's size is its prior's, whose tail sways a mean of draws.
        assert average["median"].item() < data["y"].mean() / 10


def test_limits_are_met_in_single_precision_and_doubted_if_no_row_is_at_one():
    data = table("tobit").assign(y=lambda x: x["y"].clip(0.1).astype("float32"))
    exact = data.assign(y=data["y"].astype(float).round(7))
    modes = [br.Model("censored(y, lower=0.1) ~ x", x).map(0).coef for x in (data, exact)]
    assert_allclose(*modes, 1e-5)
    with pytest.warns(br.DataWarning, match="at a limit"):
        br.Model("censored(y, upper=30) ~ x", data)
    with pytest.warns(br.DataWarning, match="cox"):
        br.Model("Surv(time, event) ~ x", table("failure"))


def test_the_closed_forms_in_zero_are_the_differences():
    rng = np.random.default_rng(0)
    y, eta = rng.poisson(1, (50, 1)) * 1.0, rng.normal(size=(50, 1))
    for family in map(br.families.named, ZEROS):
        assert isinstance(family, TwoPart)
        given = "zero", y, eta, {"zero": 0.4, "dispersion": 0.5}
        assert_allclose(family.score_in(*given), Family.score_in(family, *given), atol=1e-9)


@pytest.mark.long
@pytest.mark.parametrize("name", ["hurdle_negative_binomial", "beta", "tobit"])
def test_the_numpyro_model_has_the_likelihood_and_simulates(name, fits):
    import jax
    from numpyro.infer import Predictive

    data, posterior = fits(name)
    draws = posterior.idata.posterior.to_dataset().stack(sample=("chain", "draw"))
    given = {key: draws[key].values.T for key in ("w", "intercept", *CASES[name][2])}
    made = model(name, data, "x + z").numpyro_model
    y = Predictive(made, given)(jax.random.PRNGKey(0), observed=False)["y"]
    mean = posterior.predict_draws(data, part="observed" if name == "tobit" else None)["mean"]
    assert_mean((np.asarray(y).reshape(mean.shape) - mean.values).mean(axis=-1), 0.0)


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
@pytest.mark.parametrize("name", CASES)
def test_calibration(name, sampler):
    prior, key = br.Gaussian(0.4, relative=False), next(iter(CASES[name][2]))
    options = {"predictors": {key: "z"}, "prior": {".": prior, f"{key}~.": prior}}
    made = model(name, table(name, 60), **options)
    assert br.calibrate(made, replicates=60, sampler=sampler, seed=0).p_value > LEVEL


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_no_signal_is_found_in_wide_noise(name):
    rng, data = np.random.default_rng(0), table(name, 80)
    noise = pd.DataFrame(rng.normal(size=(80, 200))).add_prefix("n")
    used = ["time", "event"] if name == "failure" else ["y", "low"][: 1 + name.startswith("tobit")]
    posterior = model(name, noise.join(data[used]), ".").sample(seed=0, draws=500)
    assert len(posterior.discoveries(0.01)) <= 1
    assert (posterior.summary().loc[posterior._info.index(), "p_positive"] - 0.5).abs().mean() < 0.2


def test_the_tail_of_students_t_and_its_slopes_in_jax():
    import jax
    from scipy.stats import t

    from bayesreg.families.densities import log_t_tail

    z, df = (x.ravel() for x in np.meshgrid([-30, -1, 0, 1e-4, 2, 30], [0.7, 3, 200]))
    with jax.enable_x64():
        value, (by_z, by_df) = jax.vmap(jax.value_and_grad(log_t_tail, (0, 1)))(z, df)
    assert_allclose(value, t.logsf(z, df), atol=1e-6)
    assert_allclose(by_z, -t.pdf(z, df) / t.sf(z, df), rtol=1e-6)
    assert_allclose(by_df, (t.logsf(z, df + 1e-5) - t.logsf(z, df - 1e-5)) / 2e-5, atol=1e-5)
