"""Trials, amounts, classes, ranks and survival times, with their textbook likelihoods."""

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesreg as br

TERMS = ["x0", "x1", "x2", "x3", "x4"]
GRADES = ["poor", "fair", "good", "best"]
RIGHT = " + ".join(TERMS)
MODELS = {
    "trials": (f"k ~ {RIGHT}", {"family": "binomial", "trials": "n"}),
    "gamma": (f"amount ~ {RIGHT}", {"family": "gamma"}),
    "multinomial": (f"kind ~ {RIGHT}", {"family": "multinomial"}),
    "ordinal": (f"grade ~ {RIGHT}", {"family": "ordinal"}),
    "cox": (f"Surv(start, stop, event) ~ {RIGHT} + strata(site)", {"family": "cox"}),
}


def table(rows=150, seed=0, shift=0.0):
    """Correlated columns of unlike sizes and means. The times have many ties."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((rows, 5)) + 0.6 * rng.standard_normal((rows, 1))
    data = pd.DataFrame(Z * np.linspace(0.7, 1.6, 5) + np.arange(5), columns=TERMS)
    eta = Z @ [0.6, 0.5, 0.0, -0.4, 0.0] + shift
    data["n"] = rng.integers(1, 60, rows)
    data["k"] = rng.binomial(data["n"], special.expit(eta - 0.5))
    data["amount"] = 300 * np.exp(eta) * rng.gamma(2.5, 0.4, rows)
    utility = np.column_stack([0 * eta, eta, Z[:, 2] - 0.5]) + rng.gumbel(size=(rows, 3))
    data["kind"] = np.array(["a", "b", "c"])[utility.argmax(axis=1)]
    grade = np.searchsorted([-1, 0.2, 1.5], eta + rng.logistic(size=rows))
    data["grade"] = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    data["site"] = rng.choice(["east", "west"], rows)
    data["start"] = rng.integers(0, 4, rows) * (rng.random(rows) < 0.5)
    time = rng.exponential(np.exp(-eta) * np.where(data["site"] == "east", 5, 10))
    limit = rng.uniform(2, 30, rows)
    data["stop"], data["event"] = data["start"] + np.ceil(np.minimum(time, limit)), time < limit
    return data


def model(name, data, **options):
    formula, own = MODELS[name]
    return br.Model(formula, data, **own | options)


def efron_steps(data, hazards):
    """Yield each step's stratum and time, and every row's hazard in its risk set."""
    site, start, stop, event = (data[x].to_numpy() for x in ("site", "start", "stop", "event"))
    for stratum, time in sorted(set(zip(site[event], stop[event], strict=True))):
        at_risk = (site == stratum) & (start < time) & (time <= stop)
        tied = at_risk & event & (stop == time)
        for step in range(tied.sum()):
            yield stratum, time, hazards * (at_risk - tied * step / tied.sum())


def log_likelihood(name, data, eta, own=None):
    """Of each row, or for Cox of them all. `own` is the dispersion or the cutpoints."""
    if name == "trials":
        return stats.binom.logpmf(data["k"], data["n"], special.expit(eta))
    if name == "gamma":
        return stats.gamma.logpdf(data["amount"], 1 / own, scale=own * np.exp(eta))
    if name == "cox":
        sums = [at_risk.sum() for *_, at_risk in efron_steps(data, np.exp(eta))]
        return eta[data["event"]].sum() - np.log(sums).sum()
    y = pd.Categorical(data["kind" if name == "multinomial" else "grade"]).codes
    return np.log(probabilities(name, eta, own)[np.arange(len(y)), y])


def probabilities(name, eta, cuts=None):
    if name == "multinomial":
        return special.softmax(eta, axis=1)
    return np.diff(special.expit(np.asarray(cuts) - eta[:, None]), prepend=0, append=1)


def maximum_likelihood(name, data):
    """statsmodels' fit, and the positions of the slopes among its parameters."""
    import statsmodels.api as sm
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    X, slopes = sm.add_constant(data[TERMS]), np.arange(1, 6)
    if name == "trials":
        y = np.column_stack([data["k"], data["n"] - data["k"]])
        return sm.GLM(y, X, sm.families.Binomial()).fit(tol=1e-13), slopes
    if name == "gamma":
        family = sm.families.Gamma(sm.families.links.Log())
        return sm.GLM(data["amount"], X, family).fit(method="newton", tol=1e-13), slopes
    if name == "multinomial":
        return sm.MNLogit(data["kind"], X).fit(disp=0, tol=1e-13), slopes
    if name == "ordinal":
        ordered = OrderedModel(data["grade"], data[TERMS], distr="logit")
        return ordered.fit(method="newton", disp=0, tol=1e-9), slopes - 1
    # Its rows are at risk at their time of entry, and ours only after it.
    given = {"entry": data["start"] + 0.5, "strata": data["site"], "ties": "efron"}
    return sm.PHReg(data["stop"], data[TERMS], data["event"], **given).fit(tol=1e-13), slopes - 1
