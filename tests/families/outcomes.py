"""Zeros, shares and censored responses, with their textbook likelihoods."""

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesreg as br

# The left side, the options, and the family's parameters with their true values.
CASES = {
    "zero_inflated_poisson": ("y", {}, {"zero": 0.3}),
    "zero_inflated_negative_binomial": ("y", {}, {"zero": 0.3, "dispersion": 0.5}),
    "hurdle_poisson": ("y", {}, {"zero": 0.3}),
    "hurdle_negative_binomial": ("y", {}, {"zero": 0.3, "dispersion": 0.5}),
    "hurdle_gamma": ("y", {}, {"zero": 0.3, "dispersion": 0.5}),
    "beta": ("y", {}, {"dispersion": 0.1}),
    "tobit": ("censored(y, lower=low, upper=2.5)", {"family": "gaussian"}, {"sigma": 1.0}),
    "tobit_t": (
        "censored(y, lower=low, upper=2.5)",
        {"family": "student_t", "df": 3},
        {"sigma": 1.0},
    ),
    "failure": ("Surv(log(time), event)", {"family": "gaussian"}, {"sigma": 1.0}),
}


def law(name, eta, own):
    """SciPy's distribution before any zeros or censoring."""
    mean, size = np.exp(eta), 1 / own.get("dispersion", np.nan)
    if name.endswith("poisson"):
        return stats.poisson(mean)
    if name.endswith("binomial"):
        return stats.nbinom(size, size / (size + mean))
    if name.endswith("gamma"):
        return stats.gamma(size, scale=mean / size)
    if name == "beta":
        return stats.beta(size * special.expit(eta), size * special.expit(-eta))
    return stats.t(3, eta, own["sigma"]) if name == "tobit_t" else stats.norm(eta, own["sigma"])


def table(name, rows=300, seed=0):
    rng, own = np.random.default_rng(seed), CASES[name][2]
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(2, 1, rows)})
    data["low"], data["g"] = rng.choice([0.0, 0.7], rows), np.arange(rows) % 6
    draws = law(name, 1 + 0.5 * data["x"].to_numpy(), own)
    y = draws.rvs(random_state=rng)
    if name.startswith("hurdle") and not name.endswith("gamma"):
        y = draws.ppf(rng.uniform(draws.cdf(0), 1))
    if "zero" in own:
        y = y * (rng.random(rows) > special.expit(special.logit(own["zero"]) + data["z"] / 2 - 1))
    if name == "failure":
        end = rng.uniform(0, 3, rows)
        return data.assign(y=np.minimum(y, end), time=np.exp(np.minimum(y, end)), event=y < end)
    return data.assign(y=np.clip(y, data["low"], 2.5) if name.startswith("tobit") else y)


def model(name, data, right="x", **options):
    left, own, _ = CASES[name]
    return br.Model(f"{left} ~ {right}", data, **{"family": name} | own | options)


def log_likelihood(name, data, eta, own):
    """Of each row, which is the last axis."""
    y, plain = data["y"].to_numpy(), law(name, eta, own)
    density = plain.logpmf if hasattr(plain.dist, "pmf") else plain.logpdf
    if name.startswith("zero"):
        return np.log((y == 0) * own["zero"] + (1 - own["zero"]) * np.exp(density(y)))
    if name.startswith("hurdle"):
        positive = np.log1p(-own["zero"]) + density(y + (y == 0)) - plain.logsf(0)
        return np.where(y == 0, np.log(own["zero"]), positive)
    if name == "beta":
        return density(y)
    if name == "failure":
        return np.where(data["event"], density(y), plain.logsf(y))
    return np.select([y <= data["low"], y >= 2.5], [plain.logcdf(y), plain.logsf(y)], density(y))


def unlinked(name, value):
    return special.expit(value) if name == "zero" else np.exp(value)
