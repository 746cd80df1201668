"""The bias of the held-out AUC and concordance, by simulation.

    python -m benchmarks.concordance [REPLICATES] [FAMILY ...]

Each data set has 100 rows. The target is the concordance that a fit has on 4,000 new rows: the fit
to all the rows for LOO, and to four fifths of them for 5 folds. `pooled` ranks the same held-out
predictions all together, which is the usual estimate.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import somersd

import bayesreg as br

ROWS, NEW_ROWS, FOLDS, LAM = 100, 4000, 5, 0.02
CASES = ("noise", "tied", "signal")
RUN = {"chains": 1, "draws": 1000, "warmup": 200}
PRIOR = br.Gaussian(0.5)


def simulate(family, case, rows, rng):
    """Tied rows are two arms, in which a binary outcome has the probabilities 0.3 and 0.6."""
    if case == "tied":
        data = pd.DataFrame({"a": np.arange(rows) % 2})
        eta = np.log(3 / 7) + np.log(3.5) * data["a"].to_numpy()
    else:
        data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=[*"abc"])
        eta = data.to_numpy() @ [0.8, -0.5, 0] * (case == "signal")
    if family == "cox":
        return data.assign(y=rng.exponential(np.exp(-eta)), event=rng.random(rows) < 0.8)
    cuts = [0] if family == "binomial" else [-1, 0, 1]
    return data.assign(y=np.searchsorted(cuts, eta + rng.logistic(size=rows)))


def model(family, data):
    formula = "Surv(y, event) ~ ." if family == "cox" else "y ~ ."
    return br.Model(formula, data, family=family, prior=PRIOR)


def concordance(family, data, score):
    """By SciPy's Somers' D, on a table with up to 200 scores, or for survival pair by pair."""
    if family == "cox":
        y, event = data["y"].to_numpy(), data["event"].to_numpy()
        later, higher = y[event, None] < y, np.sign(score[event, None] - score)
        return (1 + higher[later].mean()) / 2
    bands = (pd.Series(score).rank() * min(1, 200 / len(score))).round()
    table = pd.crosstab(data["y"].to_numpy(), bands.to_numpy()).to_numpy()
    return (1 + somersd(table).statistic) / 2


def pooled(family, data, found):
    shares = found.predictions.drop(columns="observed").to_numpy()
    return concordance(family, data, shares @ np.arange(1, shares.shape[1] + 1))


def replicate(family, case, seed, methods):
    """Return the `estimate`, the `pooled` one, the `target` and the `se`, by method."""
    rng, name = np.random.default_rng(seed), "auc" if family == "binomial" else "c_index"
    data, new = (simulate(family, case, rows, rng) for rows in (ROWS, NEW_ROWS))
    whole, most = model(family, data), model(family, data[: ROWS - ROWS // FOLDS])

    def target(w):
        terms = [x for x in "abc" if x in new]
        return 0.5 if case == "noise" else concordance(family, new, (new[terms] @ w[terms]).values)

    def row(found, w):
        estimate, se = found.table.loc[name]
        return estimate, pooled(family, data, found), target(w), se

    rows = {}
    if "loo" in methods:
        posterior = whole.sample(seed=seed, **RUN)
        rows["loo"] = row(br.performance(posterior), posterior.summary()["mean"])
    if "kfold" in methods:
        found = br.performance(br.kfold(whole, folds=FOLDS, seed=seed, **RUN | {"draws": 200}))
        rows["kfold"] = row(found, most.map().coef)
    if "cross_validate" in methods:
        table = br.cross_validate(whole, [LAM], folds=FOLDS, seed=seed, measure=name).table
        estimate, se = table[["error", "se"]].iloc[0]
        rows["cross_validate"] = estimate, np.nan, target(most.map(LAM).coef), se
    return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "pooled", "target", "se"])


def study(family, case, replicates, methods):
    """Return, by method, the mean target, each estimate's bias, and the Monte Carlo error of ours.

    `sd` is that of our estimate about its target, and `se` is the mean of those that it reports.
    It is within two of its own standard errors in the share `covered` of the data sets.
    """
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        runs = pd.concat(replicate(family, case, seed, methods) for seed in range(replicates))
    runs[["estimate", "pooled"]] = runs[["estimate", "pooled"]].sub(runs["target"], axis=0)
    runs["covered"] = runs["estimate"].abs() < 2 * runs["se"]
    by_method = runs.groupby(level=0, sort=False)
    table = by_method.mean().rename(columns={"estimate": "bias", "pooled": "pooled_bias"})
    return table.assign(error=by_method["estimate"].sem(), sd=by_method["estimate"].std())


def main(replicates=200, *families):
    for family in families or ("binomial", "ordinal", "cox"):
        methods = ["kfold", "cross_validate"] + ([] if family == "cox" else ["loo"])
        for case in CASES:
            table = study(family, case, int(replicates), methods)
            print(f"{family}, {case}\n{table.round(4)}\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
