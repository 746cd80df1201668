"""An autoregression as its steps grow, and a kinship beside a horseshoe.

    python -m benchmarks.structures [kinship N | series N]

Each is one whole call at the defaults, with compilation warm. The series has one row for each step.
The kinship is that of N individuals in families of 20, from N markers, which are the terms.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bayesreg as br
from benchmarks.process import measured, show


def series(steps):
    x, shocks, noise = np.random.default_rng(0).normal(size=(3, steps))
    y = x + lfilter([0.6], [1, -0.8], shocks) + noise
    return br.Model("y ~ x + ar1(t)", {"y": y, "x": x, "t": np.arange(steps)})


def kinship(n):
    rng = np.random.default_rng(0)
    shares = rng.beta(4, 4, (n // 20, n)).repeat(20, axis=0)
    X = pd.DataFrame(rng.binomial(2, shares)).add_prefix("m")
    Z = ((X - X.mean()) / X.std()).to_numpy()
    y = Z[:, :5].sum(axis=1) / 5 + Z @ rng.normal(0, 0.6 / n**0.5, n) + rng.normal(0, 0.7, n)
    prior = {".": br.Horseshoe(), "1|id": br.Gaussian(covariance=pd.DataFrame(Z @ Z.T / n))}
    return br.Model("y ~ . + (1 | id)", X.assign(y=y, id=np.arange(n)), prior=prior)


def one(name, size):
    build = {"series": series, "kinship": kinship}[name]
    with warnings.catch_warnings(action="ignore"):
        build(100).sample(draws=10)  # loads Numba's cache
    start = time.perf_counter()
    summary = build(int(size)).sample(seed=0).summary()
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "ESS": summary["ess_bulk"].min(), "R-hat": summary["r_hat"].max()}


def run():
    jobs = ("series", 1000), ("series", 10_000), ("kinship", 500)
    return [{"job": f"{x} of {n:,}"} | measured("benchmarks.structures", x, n) for x, n in jobs]


if __name__ == "__main__":
    print(json.dumps(one(*sys.argv[1:]))) if sys.argv[1:] else show(run())
