"""Posteriors for trials, classes, ranks, amounts and survival. Each family is fitted once."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from bayesreg import report
from bayesreg.estimators import BayesClassifier
from tests.families.cases import (
    MODELS,
    TERMS,
    efron_steps,
    log_likelihood,
    maximum_likelihood,
    model,
    probabilities,
    table,
)
from tests.monte_carlo import (
    LEVEL,
    LIMIT,
    assert_mean,
    assert_moments,
    grid_moments,
    midpoints,
    standard_error,
    uncorrelated,
)

DATA = table(800)
X = DATA[TERMS].to_numpy()
SMALL = table(30, seed=1)
ENGINES = ["gibbs", pytest.param("nuts", marks=pytest.mark.long)]


@cache
def fitted(name, sampler="gibbs"):
    return model(name, DATA, prior=br.Uniform()).sample(seed=0, sampler=sampler)


def draws_of(posterior, name):
    return posterior.idata["posterior"][name].values


@pytest.mark.parametrize("sampler", ENGINES)
@pytest.mark.parametrize("name", MODELS)
def test_a_large_sample_agrees_with_maximum_likelihood(name, sampler):
    """The two differ by O(1 / sqrt(n)) standard errors, which a quarter and 5% allow for."""
    theirs, slopes = maximum_likelihood(name, DATA)
    estimate, se = (np.asarray(values)[slopes] for values in (theirs.params, theirs.bse))
    w = draws_of(fitted(name, sampler), "w")
    w = w[..., 1:] - w[..., :1] if name == "multinomial" else w
    assert (np.abs(w.mean(axis=(0, 1)) - estimate) < LIMIT * standard_error(w) + se / 4).all()
    squares = (w - w.mean(axis=(0, 1))) ** 2 / se**2
    assert (np.abs(squares.mean(axis=(0, 1)) - 1) < LIMIT * standard_error(squares) + 0.1).all()


@pytest.mark.parametrize("name", ["trials", "gamma", "multinomial", "ordinal"])
def test_the_pointwise_log_likelihood_and_the_predictions_follow_the_draws(name):
    posterior = fitted(name)
    draws = posterior.idata["posterior"].dataset.stack(s=["chain", "draw"]).transpose("s", ...)
    eta = np.einsum("np,sp...->sn...", X, draws["w"].values)
    eta = eta + (draws["intercept"].values[:, None] if name != "ordinal" else 0)
    own = draws.get("cutpoints", draws.get("dispersion", draws["w"])).values
    stored = posterior.idata["log_likelihood"]["y"].values[0, 0]
    assert_allclose(stored, log_likelihood(name, DATA, eta[0], own[0]), rtol=1e-9)
    assert posterior.loo().elpd_i.size == len(DATA)
    if name in ("trials", "gamma"):
        means = (special.expit if name == "trials" else np.exp)(eta[:, :4])
    else:
        means = np.array([probabilities(name, x[:4], c) for x, c in zip(eta, own, strict=True)])
    predicted = posterior.predict(DATA.head(4), prob=0.8)
    for column, expected in (("mean", means.mean(0)), ("upper", np.quantile(means, 0.9, 0))):
        ours = predicted.xs(column, axis=1, level=1) if means.ndim == 3 else predicted[column]
        assert_allclose(ours, expected, rtol=1e-9)
    y = posterior.predict_draws(DATA.head(4), seed=0)["y"].values
    y = y[..., None] == np.arange(means.shape[2]) if means.ndim == 3 else y
    assert_mean(y, means.mean(axis=0) * (DATA["n"][:4].to_numpy() if name == "trials" else 1))


def test_new_counts_and_amounts_have_their_intervals():
    new = DATA.head(3).drop(columns="n")
    assert list(fitted("trials").predict(new)) == ["mean", "lower", "upper"]
    counts = fitted("trials").predict(new, trials=[20, 20, np.nan])
    assert np.abs(counts["pred_upper"] - stats.binom.ppf(0.975, 20, counts["mean"]))[:2].max() <= 1
    assert counts["pred_upper"].isna().tolist() == [False, False, True]
    amounts = fitted("gamma").predict_draws(DATA.head(1), seed=1)["y"].values
    assert_mean(amounts < fitted("gamma").predict(new)["pred_upper"][0], 0.975, 0.0035)


def test_differences_from_a_reference_class_are_those_of_statsmodels():
    theirs, posterior = maximum_likelihood("multinomial", DATA)[0], fitted("multinomial")
    summary, w = posterior.summary(reference="a"), draws_of(posterior, "w")
    assert_allclose(summary["mode"], np.roll(theirs.params, -1, axis=0).ravel(), atol=1e-6)
    ratio = posterior.summary(exp=True, reference="c").loc[("x1", "b"), "median"]
    assert_allclose(ratio, np.median(np.exp(w[..., 1, 1] - w[..., 1, 2])))
    with pytest.raises(br.InputError, match="reference='a'"):
        posterior.summary(exp=True)


def test_survival_has_the_mean_of_its_gamma_process():
    """Given w, each step's hazard is exponential with the risk set's sum as its rate."""
    posterior, site = fitted("cox"), DATA["site"][0]
    shares = np.array([x for own, time, x in efron_steps(DATA, 1.0) if own == site and time <= 6])
    hazards = np.exp(draws_of(posterior, "w") @ X.T)
    exact = np.prod(1 / (1 + hazards[..., :1] / (hazards @ shares.T)), axis=-1)
    second = np.prod(1 / (1 + 2 * hazards[..., :1] / (hazards @ shares.T)), axis=-1)
    ours = posterior.predict_draws(DATA.head(1), times=6)["mean"].values[..., 0, 0]
    assert_mean(ours - exact, 0)
    assert_mean((ours - exact) ** 2, np.mean(second - exact**2))
    assert_allclose(posterior.predict(DATA.head(1), times=6)[6, "mean"], ours.mean())
    line = posterior.plot_survival(DATA.head(1)).lines[0]
    assert_allclose(line.get_ydata()[line.get_xdata() == 6], ours.mean())
    with pytest.raises(br.InputError, match="kfold"):
        posterior.loo()


def test_the_survival_check_shows_kaplan_meier_curves_among_their_replicas():
    replicas = fitted("cox")._replicas
    eta = X @ draws_of(fitted("cox"), "w").reshape(-1, 5)[np.linspace(0, 3999, 40, dtype=int)].T
    low = DATA[eta.mean(axis=1) <= np.quantile(eta.mean(axis=1), 1 / 3)]
    times = replicas.expected[0][:10]
    at_risk = [((low["start"] < t) & (t <= low["stop"])).sum() for t in times]
    events = [(low["event"] & (low["stop"] == t)).sum() for t in times]
    assert_allclose(replicas.observed[0, :10], np.cumprod(1 - np.divide(events, at_risk)))
    made = replicas.simulated[:, :10]
    assert (np.abs(replicas.observed[:, :10] - made.mean(axis=2)) < LIMIT * made.std(axis=2)).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_is_saved_whole_and_reported(name, tmp_path):
    posterior, options = fitted(name), {"times": [1, 5]} if name == "cox" else {}
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(posterior)
    for ours, theirs in (loaded, posterior), (loaded.mode, posterior.mode):
        assert ours.predict(DATA.head(), **options).equals(theirs.predict(DATA.head(), **options))
    page = report.render(loaded, "data.csv")
    assert "among simulated data sets" in page and "median " + posterior._info.family.ratio in page


@pytest.mark.long
def test_classes_compare_with_and_without_their_order():
    unordered = br.Model("grade ~ x0 + x1", DATA, family="multinomial", prior=br.Uniform())
    unordered = unordered.sample(seed=0, draws=500, warmup=300)
    table = br.compare({"ordinal": fitted("ordinal"), "unordered": unordered}).table
    assert_allclose(
        table["elpd_diff"]["unordered"], unordered.loo().elpd - table["elpd"]["ordinal"]
    )
    with pytest.raises(br.InputError, match=r"different responses \('grade' and 'kind'"):
        br.compare({name: fitted(name) for name in ("ordinal", "multinomial")})


@pytest.mark.parametrize("sampler", ENGINES)
def test_a_cox_posterior_is_that_of_the_partial_likelihood(sampler):
    formula = "Surv(start, stop, event) ~ x0 + x3 + strata(site)"
    posterior = br.Model(formula, SMALL, family="cox", prior=br.Laplace(0.5, loc=0)).sample(
        seed=0, sampler=sampler
    )
    shares = np.array([each for *_, each in efron_steps(SMALL, 1.0)])

    def log_density(w):
        eta = w @ SMALL[["x0", "x3"]].to_numpy().T
        partial = eta @ SMALL["event"].to_numpy() - np.log(np.exp(eta) @ shares.T).sum(axis=1)
        return partial - 2 * np.abs(w).sum(axis=1)

    assert_moments(draws_of(posterior, "w"), *grid_moments(log_density, *[midpoints(-3, 3)] * 2))


@pytest.mark.parametrize("sampler", ENGINES)
def test_an_ordinal_posterior_has_a_flat_prior_on_its_cutpoints(sampler):
    data = SMALL.assign(grade=SMALL["grade"].cat.codes.clip(0, 2))
    prior = br.Gaussian(1.0, loc=0)
    posterior = br.Model("grade ~ x1", data, family="ordinal", prior=prior).sample(
        seed=0, sampler=sampler
    )

    def log_density(v):
        below = special.expit(v[:, None, 1:] - v[:, None, :1] * data[["x1"]].to_numpy())
        each = np.diff(below, prepend=0, append=1)[:, np.arange(30), data["grade"]]
        return np.log(each.clip(1e-300)).sum(axis=1) - v[:, 0] ** 2 / 2

    axes = midpoints(-1.5, 3, 50), midpoints(-5, 4, 90), midpoints(-3, 6, 90)
    draws = np.dstack([draws_of(posterior, "w"), draws_of(posterior, "cutpoints")])
    assert_moments(draws, *grid_moments(log_density, *axes))


@pytest.mark.parametrize("sampler", ENGINES)
def test_the_shift_that_classes_share_is_left_to_the_prior(sampler):
    prior = br.Laplace(0.7, loc=0)
    posterior = br.Model("kind ~ x0 - 1", SMALL, family="multinomial", prior=prior).sample(
        seed=0, sampler=sampler
    )
    y = pd.Categorical(SMALL["kind"]).codes

    def log_density(w):
        logits = special.log_softmax(SMALL[["x0"]].to_numpy() * w[:, None], axis=2)
        return logits[:, np.arange(30), y].sum(axis=1) - np.abs(w).sum(axis=1) / 0.7

    exact = grid_moments(log_density, *[midpoints(-4, 4, 70)] * 3)
    assert_moments(draws_of(posterior, "w")[:, :, 0], *exact)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("name", ["trials", "gamma", "multinomial", "ordinal"])
def test_the_samplers_are_calibrated(name):
    formula, options = MODELS[name]
    small = br.Model(formula.partition(" + x2")[0], SMALL.assign(n=3, k=SMALL["k"] % 4), **options)
    assert br.calibrate(small, replicates=100, seed=0).p_value > LEVEL


@pytest.mark.long
@pytest.mark.parametrize("name", ["trials", "gamma", "ordinal", "cox"])
def test_random_effects_and_smooths_work_beside_each_family(name):
    rng = np.random.default_rng(0)
    g, effects = np.arange(400) % 20, 1.3 * uncorrelated(rng, 20, 1)[:, 0]
    data = table(400, seed=1, shift=effects[g]).assign(g=g)
    left, options = MODELS[name][0].partition(" ~")[0], MODELS[name][1]
    mixed = br.Model(f"{left} ~ x0 + s(x1) + x3 + (1 | g)", data, **options)
    posterior = mixed.sample(seed=0, chains=2, draws=500, warmup=300)
    for u in mixed.map(0).random_effects(), posterior.random_effects()["mean"]:
        assert np.corrcoef(u, effects)[0, 1] > 0.8
    sd = posterior.summary().loc["(sd 1|g)"]
    assert abs(sd["mean"] - effects.std()) < 3 * sd["sd"] < effects.std()


@pytest.mark.parametrize("name", MODELS)
def test_the_numpyro_density_is_the_textbook_one(name):
    options = {"dispersion": 0.4} if name == "gamma" else {}
    fixed = model(name, SMALL, prior=br.Gaussian(1.0, loc=0), **options)
    rng, gaps = np.random.default_rng(0), []
    for _ in range(2):
        w = 0.2 * rng.normal(size=(5, 3) if name == "multinomial" else 5)
        eta, own, intercept = SMALL[TERMS].to_numpy() @ w, 0.4, 0 * w[0]
        if name == "ordinal":
            data = SMALL.assign(known=eta)
            own = br.Model("grade ~ offset(known)", data, family=name).map(0).cutpoints
        ours = fixed.log_posterior(w, None if name in ("ordinal", "cox") else intercept)
        gaps.append(ours - np.sum(log_likelihood(name, SMALL, eta, own)) + np.sum(w**2) / 2)
    assert_allclose(*gaps, atol=1e-7)


@pytest.mark.long
def test_the_classifier_takes_several_classes():
    fit = BayesClassifier(br.Uniform(), random_state=0).fit(X, DATA["kind"])
    theirs = maximum_likelihood("multinomial", DATA)[0].predict()
    assert fit.coef_.shape == (3, 5) and list(fit.classes_) == ["a", "b", "c"]
    assert np.abs(fit.predict_proba(X) - theirs).max() < 0.02


@pytest.mark.long
def test_a_posterior_path_leaves_out_the_flat_shift_that_classes_share():
    classes = model("multinomial", SMALL, penalty_factors={"x0": 0})
    mean = classes.posterior_path([0.05], seed=0).mean["x0"]
    assert_allclose(mean.sum(axis=1), 0, atol=1e-12)
