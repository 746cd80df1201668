"""Saves a small fit of each family with the installed package, and what it predicts.

`python tests/release/write_files.py tests/release/version_FORMAT_COMMIT` pins a release's files.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesreg as br

FIXED = "s(a, k=5) + b + g"
MIXED = f"{FIXED} + (1 | k)"
# For each file: the formula, the family and the prior.
MODELS = {
    "gaussian": (f"y ~ {FIXED} + (b | k)", "gaussian", br.Laplace()),
    "student_t": (f"y ~ {MIXED}", "student_t", br.Gaussian()),
    "binomial": (f"fate ~ {MIXED}", "binomial", br.Horseshoe()),
    "trials": (f"cbind(wins, losses) ~ {MIXED}", "binomial", br.Laplace()),
    "poisson": (f"count ~ {MIXED}", "poisson", br.Laplace()),
    "negative_binomial": (f"count ~ {MIXED}", "negative_binomial", br.SpikeSlab()),
    "gamma": (f"amount ~ {MIXED}", "gamma", br.Laplace()),
    "multinomial": (f"grade ~ {FIXED}", "multinomial", br.Laplace()),
    "ordinal": (f"grade ~ {MIXED}", "ordinal", br.Laplace()),
    "cox": (f"Surv(time, event) ~ {MIXED}", "cox", br.Laplace()),
    "hurdle": ("count ~ b + (1 | k)", "hurdle_negative_binomial", None),
    "beta": ("I(amount / (1 + amount)) ~ s(a, b, k=8)", "beta", None),
    "censored": ("censored(y, lower=0) ~ s(a, period=5, k=6) + ar1(wins | g)", "gaussian", None),
    "quantile": ("y ~ a + b", "quantile", None),
    "ep": ("count ~ a + b + (1 | k)", "poisson", br.Laplace()),
}


def simulated(n):
    rng = np.random.default_rng(0)
    a, b, k = rng.uniform(0, 5, n), rng.normal(size=n), np.arange(n) % 5
    eta = np.sin(a) + 0.5 * b + rng.normal(0, 0.5, 5)[k]
    wins = rng.binomial(6, expit(eta))
    columns = {
        "a": a,
        "b": b,
        "g": np.resize(["north", "south", "west"], n),
        "k": k,
        "y": eta + rng.normal(size=n),
        "fate": np.where(rng.random(n) < expit(eta), "survived", "died"),
        "wins": wins,
        "losses": 6 - wins,
        "count": rng.poisson(np.exp(1 + eta) * rng.gamma(4, 1 / 4, n)),
        "amount": rng.gamma(4, np.exp(eta) / 4),
        "grade": 1 + np.digitize(eta + rng.logistic(size=n), [-0.7, 0.7]),
        "time": 0.01 + rng.exponential(np.exp(-eta)),
        "event": rng.random(n) < 0.8,
    }
    return pd.DataFrame(columns).round(3)


def answers(posterior, new, options):
    summary, mode = posterior.summary(), posterior.mode
    return {
        "options": options,
        "predictions": np.asarray(posterior.predict(new, **options)).tolist(),
        "terms": list(map(str, summary.index)),
        "summary": summary[["mean", "median", "sd", "lower", "upper"]].to_dict("list"),
        "mode": None if mode is None else np.asarray(mode.predict(new, **options)).tolist(),
    }


def write(folder):
    folder.mkdir()
    data, lines = simulated(46), []
    data, new = data[:40], data[40:].assign(k=[0, 1, 2, 3, 4, 9])  # the last level is new
    new.to_csv(folder / "new.csv", index=False)
    for name, (formula, family, prior) in MODELS.items():
        model = br.Model(formula, data, family=family, prior=prior)
        sampler = "ep" if name == "ep" else "auto"
        posterior = model.sample(draws=20, warmup=100, chains=2, sampler=sampler, seed=0)
        posterior.save(folder / f"{name}.nc")
        found = answers(posterior, new, {"times": [0.5, 1]} if family == "cox" else {})
        if "| k" in formula:
            found["effects"] = posterior.random_effects("k")["mean"].tolist()
        lines.append(f"{json.dumps(name)}: {json.dumps(found)}")
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        write(Path(sys.argv[1]))
