"""Effective samples per second, against the same models written by hand in NumPyro.

The figure is the smallest bulk ESS over w, per second of the whole sampling call: warm-up, JAX
compilation and our diagnostics included. Each run has a new process, with its imports done and
Numba's cache warm. The baseline runs one chain on each core, of 1,000 + 1,000 iterations.
A run that is unfinished after 120 s is stopped, and credited with an ESS of all its draws.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import bayesreg as br
from bayesreg import hyper
from bayesreg.threads import cores
from benchmarks.process import PYMC_PYTHON, has_pymc, local, measured, show
from benchmarks.simulate import simulate

PATIENCE = 120


class Job(NamedTuple):
    title: str
    shape: tuple | None  # n, p, k, rho; None for the diabetes data
    prior: br.Prior
    family: str = "gaussian"
    sampler: str = "auto"


JOBS = {
    "diabetes": Job("Laplace, diabetes", None, br.Laplace()),
    "tall": Job(
        "Laplace, 100,000 x 100, NUTS", (100_000, 100, 10, 0.8), br.Laplace(), sampler="nuts"
    ),
    "wide": Job("Horseshoe, 200 x 2,000", (200, 2000, 10, 0.5), br.Horseshoe()),
    "eye": Job("Horseshoe, 120 x 200", (120, 200, 10, 0.8), br.Horseshoe()),
    "logistic": Job(
        "Logistic horseshoe, 2,000 x 100", (2000, 100, 10, 0.5), br.Horseshoe(), "binomial"
    ),
}


def data(job, table):
    """Standardised columns and y. A `table` with a column y replaces the job's own data."""
    if job is JOBS["eye"] and table is None:
        table = local("eyedata.csv")
    if table is None and job.shape:
        return simulate(*job.shape, family=job.family)[:2]
    frame = br.datasets.diabetes() if table is None else pd.read_csv(table)
    X = frame.drop(columns="y").to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), frame["y"].to_numpy(float)


def ours(job, X, y, seed):
    import numba  # noqa: F401
    import xarray  # noqa: F401

    options = {"prior": job.prior, "family": job.family}
    if job.sampler == "nuts":
        import numpyro.infer  # noqa: F401
    else:
        br.Model.from_arrays(X[:40, :5], y[:40], **options).sample(draws=10)  # loads Numba's cache
    start = time.perf_counter()
    posterior = br.Model.from_arrays(X, y, **options).sample(sampler=job.sampler, seed=seed)
    return time.perf_counter() - start, posterior.idata.posterior["w"].values, posterior.divergences


def by_hand(job, X, y, seed):
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    from bayesreg import internal

    numpyro.set_host_device_count(cores())
    regression = internal.regression(br.Model.from_arrays(X, y, prior=job.prior, family=job.family))
    noise = regression.likelihood.hyperpriors()
    gaussian, p = job.family == "gaussian", X.shape[1]

    def model(X, y):
        sigma = hyper.sample("sigma", noise["sigma"]) if gaussian else 1.0
        scale = sigma * hyper.sample("scale", regression.rest.prior.scale)
        if isinstance(job.prior, br.Laplace):
            w = numpyro.sample("w", dist.Laplace(0, scale).expand([p]))
        else:
            local = numpyro.sample("local", dist.HalfCauchy(1).expand([p]))
            z = numpyro.sample("z", dist.Normal().expand([p]))
            w = numpyro.deterministic("w", scale * local * z)
        eta = (
            numpyro.sample("intercept", dist.ImproperUniform(dist.constraints.real, (), ())) + X @ w
        )
        numpyro.sample(
            "y", dist.Normal(eta, sigma) if gaussian else dist.BernoulliLogits(eta), obs=y
        )

    start = time.perf_counter()
    mcmc = MCMC(
        NUTS(model), num_warmup=1000, num_samples=1000, num_chains=cores(), progress_bar=False
    )
    mcmc.run(jax.random.PRNGKey(seed), X, y)
    w = np.asarray(mcmc.get_samples(group_by_chain=True)["w"], float)
    return time.perf_counter() - start, w, int(mcmc.get_extra_fields()["diverging"].sum())


def nutpie(job, X, y, seed):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "exchange.npz"
        np.savez(path, X=X, y=y)
        found = measured("benchmarks.peers.pymc_fits", "pymc", path, seed, python=PYMC_PYTHON)
        return found["seconds"], np.load(path)["w"], found["divergences"]


RUNNERS = {"bayesreg": ours, "NumPyro": by_hand, "PyMC, nutpie": nutpie}


def one_run(name, package, seed, table):
    warnings.simplefilter("ignore", br.ConvergenceWarning)
    seconds, w, divergences = RUNNERS[package](JOBS[name], *data(JOBS[name], table), seed)
    w = np.moveaxis(w, -1, 0)
    by_term = {"ess": array_stats.ess(w), "r_hat": array_stats.rhat(w)}
    by_term |= {"mean": w.mean(axis=(1, 2)), "error": array_stats.mcse(w)}
    return {"seconds": seconds, "divergences": divergences} | {
        k: v.tolist() for k, v in by_term.items()
    }


def largest_gap(first, other):
    """Between the means, in standard errors, over the terms for which both runs converged."""
    a, b = (pd.DataFrame(run) for run in (first, other))
    converged = (np.maximum(a["r_hat"], b["r_hat"]) <= 1.01) & (b["ess"] >= 200)
    return ((a["mean"] - b["mean"]).abs() / np.hypot(a["error"], b["error"]))[converged].max()


def compared(name, package, seeds, table, first=None):
    """Medians over the seeds, but the worst R-hat and gap from the `first` package's runs."""
    given = ["--table", table] if table else []
    command = ["benchmarks.posteriors", name, *given, "--one", package]
    row = {"job": JOBS[name].title, "package": package}
    try:
        runs = [measured(*command, seed, timeout=PATIENCE) for seed in range(seeds)]
    except subprocess.TimeoutExpired:
        bound = cores() * 1000 / PATIENCE
        return row | {"package": f"{package}, stopped", "seconds": PATIENCE, "ESS/s": bound}, None
    return row | {
        "seconds": np.median([r["seconds"] for r in runs]),
        "ESS/s": np.median([min(r["ess"]) / r["seconds"] for r in runs]),
        "r_hat": max(max(r["r_hat"]) for r in runs),
        "divergences": np.median([r["divergences"] for r in runs]),
        "gap": pd.Series(map(largest_gap, first, runs)).max() if first else np.nan,
    }, runs


def run(names=tuple(JOBS), seeds=1, table=None):
    """`ratio` is our rate over the package's."""
    rows = []
    for name in names:
        own, runs = compared(name, "bayesreg", seeds, table)
        rows.append(own)
        for package in list(RUNNERS)[1 : 3 if name == "diabetes" and has_pymc() else 2]:
            row, _ = compared(name, package, seeds, table, runs)
            rows.append(row | {"ratio": own["ESS/s"] / row["ESS/s"]})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"from {', '.join(JOBS)}")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--table", help="a CSV file with a column y, in place of the job's data")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(one_run(args.jobs[0], args.one[0], int(args.one[1]), args.table)))
    else:
        for name in args.jobs or JOBS:
            show(run([name], args.seeds, args.table))
