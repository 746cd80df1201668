"""The engine that `sampler="auto"` chooses, on GLMs, wide data and sparse X.

    python -m benchmarks.engines [JOB ...] [--samplers auto nuts] [--table FILE] [--draws N]

The figure is the smallest bulk ESS over w, per second of the whole sampling call, in a new process
with Numba's cache warm. `gap` is the largest difference between the two engines' means, in Monte
Carlo standard errors. A run that is unfinished after `--patience` seconds is stopped.
"""

import argparse
import json
import subprocess
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

import bayesreg as br
from benchmarks.process import measured, peak_bytes, show
from benchmarks.simulate import simulate, simulate_sparse


class Job(NamedTuple):
    title: str
    shape: tuple[int, int]
    family: str = "gaussian"
    prior: br.Prior = br.Laplace()
    filled: float = 1.0


TALL, TALLER, WIDE = (10_000, 30), (100_000, 30), (120, 200)
JOBS = {
    "logistic": Job("Logistic, 10,000 x 30", TALL, "binomial"),
    "poisson": Job("Poisson, 10,000 x 30", TALL, "poisson"),
    "counts": Job("Negative binomial, 10,000 x 30", TALL, "negative_binomial"),
    "taller": Job("Logistic, 100,000 x 30", TALLER, "binomial"),
    "wide-counts": Job("Negative binomial horseshoe", WIDE, "negative_binomial", br.Horseshoe()),
    "r2d2": Job("R2D2", WIDE, prior=br.R2D2()),
    "net": Job("Elastic net", WIDE, prior=br.ElasticNet()),
    "group": Job("Group lasso", WIDE, prior=br.GroupLasso(groups=np.arange(WIDE[1]) // 5)),
    **{
        name: Job(
            f"Regularized horseshoe, 100 x 300: {name}", (100, 300), name, br.RegularizedHorseshoe()
        )
        for name in ("binomial", "ordinal", "cox", "multinomial")
    },
    "wide-gaussian": Job("Laplace, 300 x 3,000", (300, 3000)),
    "wide-logistic": Job("Logistic Laplace, 300 x 3,000", (300, 3000), "binomial"),
    "sparse": Job("Horseshoe, 20,000 x 5,000", (20_000, 5000), "gaussian", br.Horseshoe(), 0.002),
    "sparse-logistic": Job(
        "Logistic horseshoe, 20,000 x 5,000", (20_000, 5000), "binomial", br.Horseshoe(), 0.002
    ),
    "sparser": Job(
        "Horseshoe, 200,000 x 20,000", (200_000, 20_000), "gaussian", br.Horseshoe(), 0.002
    ),
}
QUICK = "logistic", "taller", "poisson", "counts", "wide-counts", "r2d2", "binomial", "sparse"


def data(job, table):
    """A `table` with a column y replaces a wide job's data. 7% of tall logistic rows are events."""
    if job.filled < 1:
        return simulate_sparse(*job.shape, 20, job.filled, job.family)[:2]
    X, y, w = simulate(*job.shape, 10, 0.8 if job.shape == WIDE else 0.5)
    if table and job.shape == WIDE:
        frame = pd.read_csv(table)
        X, y = frame.drop(columns="y").to_numpy(float), frame["y"].to_numpy(float)
    if job.family == "gaussian":
        return X, y
    rng, signal = np.random.default_rng(1), X @ w
    signal = (signal - signal.mean()) / signal.std()
    if job.family == "binomial":
        odds = signal - 3 if len(X) > X.shape[1] else 2 * signal
        return X, 1.0 * (rng.random(len(X)) < expit(odds))
    if job.family == "ordinal":
        return X, np.digitize(2 * signal + rng.logistic(size=len(X)), [-2, 0, 2])
    if job.family == "cox":
        time, limit = rng.exponential(np.exp(-signal)), rng.exponential(3, len(X))
        return X, np.column_stack([np.minimum(time, limit), time < limit])
    if job.family == "multinomial":
        eta = 1.5 * X[:, np.flatnonzero(w)[:4]]
        return X, (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    mean = np.exp(0.5 + signal / 2)
    return X, rng.poisson(mean if job.family == "poisson" else rng.gamma(2, mean / 2))


def one_run(job, sampler, seed, table, draws):
    warnings.simplefilter("ignore", br.ConvergenceWarning)
    X, y = data(job, table)
    options = {"family": job.family, "prior": job.prior}
    br.Model.from_arrays(*simulate(40, 3, 2, 0)[:2]).sample(draws=10)  # loads the libraries
    if sampler != "nuts":  # and this model's kernels
        br.Model.from_arrays(X, y, **options).sample(draws=8, chains=1, warmup=8, thin=1)
    start = time.perf_counter()
    model = br.Model.from_arrays(X, y, **options)
    posterior = model.sample(sampler=sampler, draws=draws, seed=seed)
    seconds, peak = time.perf_counter() - start, peak_bytes()
    w = posterior.idata.posterior["w"].values
    w = w - w.mean(axis=-1, keepdims=True) if job.family == "multinomial" else w
    w = np.moveaxis(w.reshape(*w.shape[:2], -1), -1, 0)
    by_term = {"ess": array_stats.ess(w), "r_hat": array_stats.rhat(w)}
    by_term |= {"mean": w.mean(axis=(1, 2)), "error": array_stats.mcse(w)}
    return {"seconds": seconds, "peak": peak / 1e9} | {k: v.tolist() for k, v in by_term.items()}


def run(names=QUICK, samplers=("auto",), seeds=1, table="", patience=150, draws=1000):
    """Medians over the seeds, but the worst R-hat. NUTS, which is slow, has one seed."""
    rows = []
    for name in names:
        first = None
        for sampler in samplers:
            row = {"job": JOBS[name].title, "sampler": sampler}
            options = "--table", table, "--draws", draws, "--one", sampler
            command = "benchmarks.engines", name, *options
            try:
                count = 1 if sampler == "nuts" else seeds
                runs = [measured(*command, seed, timeout=patience) for seed in range(count)]
            except subprocess.TimeoutExpired:
                rows.append(row | {"sampler": f"{sampler}, stopped", "seconds": patience})
                continue
            own = pd.DataFrame(runs[0])
            first = own if first is None else first
            gaps = (own["mean"] - first["mean"]).abs() / np.hypot(own["error"], first["error"])
            row["seconds"] = np.median([r["seconds"] for r in runs])
            row["ESS/s"] = np.median([min(r["ess"]) / r["seconds"] for r in runs])
            row |= {"r_hat": max(max(r["r_hat"]) for r in runs), "peak GB": runs[0]["peak"]}
            rows.append(row | {"gap": np.nan if own is first else gaps.max()})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"from {', '.join(JOBS)}")
    parser.add_argument("--samplers", nargs="+", default=["auto"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--table", default="", help="a CSV file with 200 columns and y")
    parser.add_argument("--draws", type=int, default=1000, help="for each chain")
    parser.add_argument("--patience", type=float, default=150)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        job, (sampler, seed) = JOBS[args.jobs[0]], args.one
        print(json.dumps(one_run(job, sampler, int(seed), args.table, args.draws)))
    else:
        for name in args.jobs or QUICK:
            show(run([name], args.samplers, args.seeds, args.table, args.patience, args.draws))
