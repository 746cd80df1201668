"""`robust=` and `cluster=`, against statsmodels' sandwiches and the truth."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import bayesreg as br
from tests.monte_carlo import LEVEL, assert_mean, assert_moments

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
LINKS = {"gaussian": sm.families.Gaussian, "poisson": sm.families.Poisson}
LINKS["binomial"] = sm.families.Binomial


def table(family="gaussian", clusters=60, size=40, seed=0):
    """x is alike within a cluster, and each cluster has its own level, and slope in z."""
    rng, g = np.random.default_rng(seed), np.arange(clusters).repeat(size)
    x, z = rng.normal(size=clusters)[g] + rng.normal(size=len(g)) / 2, rng.normal(size=len(g))
    eta = 0.3 * x + 0.2 * z + np.sum(rng.normal(0, 0.3, (2, clusters))[:, g] * [z**0, z], axis=0)
    y = {
        "gaussian": rng.normal(eta, 0.3 + np.abs(z)),
        "poisson": rng.poisson(np.exp(1 + eta)),
        "binomial": 1 * (rng.random(len(g)) < expit(eta)),
        "cox": rng.exponential(np.exp(-eta)),
    }[family]
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y, "w": rng.uniform(1, 4, len(g)), "e": 1})


def assert_sds(posterior, errors, tolerance=0.03):
    """The posterior is not quite normal, and the small-sample factors differ a little."""
    w = posterior.idata.posterior["w"].to_numpy()[..., : len(errors)]
    errors = np.asarray(errors)
    nearest = w.std(axis=(0, 1)).clip((1 - tolerance) * errors, (1 + tolerance) * errors)
    assert_moments(w, w.mean(axis=(0, 1)), nearest)


def fit(formula, data, **options):
    return br.Model(formula, data, prior=br.Uniform(), **options).sample(seed=0)


@pytest.mark.parametrize("family", LINKS)
@pytest.mark.parametrize("clustered", [False, True])
def test_flat_sds_are_statsmodels_errors(family, clustered):
    data = table(family)
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": data["g"]}} if clustered else {}
    exact = sm.GLM.from_formula("y ~ x + z", data, family=LINKS[family]())
    options = {"cluster": "g"} if clustered else {"robust": True}
    posterior = fit("y ~ x + z", data, family=family, **options)
    assert_sds(posterior, exact.fit(**kind or {"cov_type": "HC1"}).bse[1:])


def test_clusters_with_sampling_weights():
    data = table()
    exact = sm.WLS.from_formula("y ~ x + z", data, weights=data["w"])
    posterior = fit("y ~ x + z", data, weights="w", weight_type="sampling", cluster="g")
    assert_sds(posterior, exact.fit(cov_type="cluster", cov_kwds={"groups": data["g"]}).bse[1:])


def test_frequencies_count_as_so_many_rows():
    data = table(clusters=10).assign(w=lambda x: x["w"].round())
    exact = sm.OLS.from_formula("y ~ x + z", data.loc[data.index.repeat(data["w"])])
    posterior = fit("y ~ x + z", data, weights="w", weight_type="frequency", robust=True)
    assert_sds(posterior, exact.fit(cov_type="HC1").bse[1:])


def test_cox_has_the_errors_of_lin_and_wei():
    data = table("cox", size=15).sort_values("y", ignore_index=True)
    X, found = data[["x", "z"]].to_numpy(), sm.PHReg(data["y"], data[["x", "z"]]).fit()
    hazard = np.exp(X @ found.params)[:, None]
    at_risk = hazard[::-1].cumsum(axis=0)[::-1]
    means = (hazard * X)[::-1].cumsum(axis=0)[::-1] / at_risk
    scores = X - means - hazard * (X * (1 / at_risk).cumsum(axis=0) - (means / at_risk).cumsum(0))
    pulls = pd.DataFrame(scores @ found.cov_params()).groupby(data["g"]).sum()
    posterior = fit("Surv(y, e) ~ x + z", data, family="cox", cluster="g")
    assert_sds(posterior, np.linalg.norm(pulls, axis=0))


def test_beside_random_intercepts_the_errors_are_those_of_generalised_least_squares():
    data = table()
    posterior = fit("y ~ x + z + (1 | g)", data, cluster="g")
    sd, sigma = posterior.summary().loc[["(sd 1|g)", "(sigma)"], "median"]
    columns = data.assign(one=1.0)[["x", "z", "one", "y"]]
    shrink = 1 - sigma / np.sqrt(sigma**2 + 40 * sd**2)
    white = columns - shrink * columns.groupby(data["g"]).transform("mean")
    exact = sm.OLS(white["y"], white[["x", "z", "one"]])
    assert_sds(posterior, exact.fit(cov_type="cluster", cov_kwds={"groups": data["g"]}).bse[:2])


def test_a_covariance_within_the_clusters_serves_in_any_order_of_its_labels():
    data = table(clusters=40, size=12).assign(own=lambda x: x.index // 3)
    K = np.kron(np.eye(40), np.eye(4) + 1)
    sds = []
    for labels in np.arange(160), np.random.default_rng(0).permutation(160):
        prior = {".": br.Uniform(), "1|id": br.Gaussian(covariance=pd.DataFrame(K, labels, labels))}
        rows = data.assign(id=labels[data["own"]])
        posterior = br.Model("y ~ z + (1 | id)", rows, prior=prior, cluster="g").sample(seed=0)
        sds.append(posterior.summary()["sd"][:1])
    assert_sds(posterior, sds[0], 0.06)


def test_a_smooth_does_not_condition_a_term_on_chance_correlations():
    data = table(clusters=10, size=30)
    spline = fit("y ~ x + ns(z, df=19)", data, cluster="g").summary()["sd"][:1]
    assert_sds(br.Model("y ~ x + s(z)", data, cluster="g").sample(seed=0), spline, 0.2)


def test_a_modes_effects_follow_its_coefficients():
    """At fixed scales the posterior is normal, so its mean is its mode."""
    prior = {"x": br.Gaussian(0.05, loc=0), ".": br.Uniform(), "1|g": br.Gaussian(0.5)}
    model = br.Model("y ~ x + z + (1 | g)", table(clusters=20), prior=prior, sigma=1, cluster="g")
    posterior = model.sample(seed=0)
    assert_mean(
        posterior.idata.posterior["effects[g]"],
        posterior.mode.random_effects().to_frame().to_numpy(),
    )


def test_under_clusters_loo_has_the_bias_of_leaving_out_rows():
    data = table(size=10)
    posterior = fit("y ~ x + z", data, cluster="g", sigma=1.2)
    X, found = sm.add_constant(data[["x", "z"]]).to_numpy(), sm.OLS.from_formula("y ~ x + z", data)
    influence, S = (
        found.fit().get_influence(),
        found.fit(cov_type="cluster", cov_kwds={"groups": data["g"]}).cov_params(),
    )
    sd = np.sqrt(1.2**2 + np.sum(X @ S.to_numpy() * X, axis=1))
    exact = stats.norm.logpdf(influence.resid_press, 0, sd).sum()
    with warnings.catch_warnings(action="ignore"):
        assert posterior.loo().elpd - posterior._info.loo_bias == pytest.approx(exact, abs=1.5)


def test_the_cluster_column_is_no_term_and_folds_keep_a_cluster_together():
    data = table(clusters=12, size=10)[["y", "x", "z", "g"]]
    model = br.Model("y ~ .", data, cluster="g")
    assert list(model.terms) == ["x", "z"]
    grouped = br.cross_validate(br.Model("y ~ x + z", data), groups=data["g"], seed=0)
    assert br.cross_validate(model, seed=0).lam_min == pytest.approx(grouped.lam_min)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (table(clusters=4), "4 clusters are too few"),
        (table(clusters=8).assign(w=lambda x: 1 * (x["g"] > 4)), "3 clusters are too few"),
        (table(clusters=8).assign(z=lambda x: 2 * x["x"]), "independent columns"),
        (table(clusters=8).assign(g=lambda x: x["g"].where(x.index > 0)), "missing"),
    ],
)
def test_what_is_refused(data, cause):
    with pytest.raises(br.InputError, match=cause):
        br.Model(
            "y ~ x + z",
            data,
            prior=br.Gaussian(),
            cluster="g",
            weights="w",
            weight_type="frequency",
        ).sample(seed=0)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:The basis")
@pytest.mark.parametrize(
    ("clusters", "z"), [(8, "z"), (30, "z"), (12, "s(z)"), (30, "s(z, w, k=50)")]
)
def test_intervals_cover_with_few_clusters(clusters, z):
    covered = 0
    for seed in range(200):
        model = br.Model(f"y ~ x + {z}", table("gaussian", clusters, 10, seed), cluster="g")
        ends = model.sample(seed=seed, chains=1, thin=1).summary().loc["x"]
        covered += ends["lower"] < 0.3 < ends["upper"]
    assert stats.binom.cdf(covered, 200, 0.9) > LEVEL
