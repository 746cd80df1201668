"""NUTS on whichever device JAX finds, beside Gibbs on the CPU and vectorised NUTS by hand.

    python -m benchmarks.accelerator [JOB ...] [--engines ours gibbs hand] [--draws N] [--chains N]

Each run has a new process, and as many steps of warm-up as draws. Its time is that of the whole
call, and `outside` is the part in which no chain advances. ESS is the least over w, with classes
against their mean. A run that is unfinished after `--patience` seconds is stopped.
"""

import argparse
import json
import subprocess
import time
import warnings

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats

import bayesreg as br
from bayesreg.engines import nuts
from benchmarks.process import measured, show
from benchmarks.simulate import CLASSES, simulate

JOBS = {
    "logistic": (1_000_000, 100, "binomial", br.Laplace()),
    "multinomial": (20_000, 200, "multinomial", br.Laplace()),
    "horseshoe": (20_000, 1000, "binomial", br.RegularizedHorseshoe()),
}


def by_hand(X, y, job):
    shape = (X.shape[1], CLASSES) if job == "multinomial" else X.shape[1:]
    scale = numpyro.sample("scale", dist.HalfCauchy(1e-3 if job == "horseshoe" else 1.0))
    if job == "horseshoe":
        local = numpyro.sample("local", dist.HalfCauchy(np.ones(shape)))
        slab = numpyro.sample("slab", dist.InverseGamma(2.0, 8.0))
        sd = scale * local / (1 + (scale * local) ** 2 / slab) ** 0.5
        w = numpyro.deterministic("w", sd * numpyro.sample("z", dist.Normal(np.zeros(shape))))
    else:
        w = numpyro.sample("w", dist.Laplace(np.zeros(shape), scale))
    eta = X @ w + numpyro.sample("intercept", dist.Normal(np.zeros(shape[1:]), 10.0))
    law = dist.CategoricalLogits if job == "multinomial" else dist.BernoulliLogits
    numpyro.sample("y", law(eta), obs=y)


def sampled_by_hand(X, y, job, draws, chains):
    numpyro.enable_x64()
    kernel = numpyro.infer.NUTS(by_hand, target_accept_prob=0.99 if job == "horseshoe" else 0.8)
    sizes = {"num_warmup": draws, "num_samples": draws, "num_chains": chains}
    run = numpyro.infer.MCMC(kernel, chain_method="vectorized", progress_bar=False, **sizes)
    run.run(jax.random.key(0), X, y.astype(int), job, extra_fields=["num_steps"])
    steps = float(run.get_extra_fields()["num_steps"].mean())
    return np.asarray(run.get_samples(group_by_chain=True)["w"]), {"steps": steps}


def sampled(X, y, job, draws, chains, sampler):
    seconds, run_chains, start = [], nuts.run_chains, time.perf_counter()

    def timed(*given, **named):
        seconds.append(-time.perf_counter())
        found = run_chains(*given, **named)
        seconds.append(time.perf_counter())
        return found

    nuts.run_chains = timed
    model = br.Model.from_arrays(X, y, family=JOBS[job][2], prior=JOBS[job][3])
    idata = model.sample(sampler=sampler, warmup=draws, draws=draws, chains=chains, seed=0).idata
    if sampler == "gibbs":
        return idata["posterior"]["w"].values, {}
    more = {"outside": time.perf_counter() - start - sum(seconds)}
    return idata["posterior"]["w"].values, more | {
        "steps": idata["sample_stats"]["n_steps"].values.mean()
    }


def one_run(job, engine, draws, chains):
    warnings.simplefilter("ignore", br.ConvergenceWarning)
    n, p, family, _ = JOBS[job]
    given = *simulate(n, p, 10, 0.8, family)[:2], job, draws, chains
    start, sampler = time.perf_counter(), "nuts" if engine == "ours" else engine
    w, row = sampled_by_hand(*given) if engine == "hand" else sampled(*given, sampler)
    seconds = time.perf_counter() - start
    w = w - w.mean(axis=-1, keepdims=True) if family == "multinomial" else w
    w = np.moveaxis(w.reshape(chains, draws, -1), -1, 0)
    checks = {"ESS/s": array_stats.ess(w).min() / seconds, "r_hat": array_stats.rhat(w).max()}
    device = "cpu" if engine == "gibbs" else jax.devices()[0].device_kind
    return {"device": device, "seconds": seconds} | checks | row


def run(jobs=tuple(JOBS), engines=("ours", "gibbs", "hand"), draws=300, chains=4, patience=600):
    rows = []
    for job, engine in ((job, engine) for job in jobs for engine in engines):
        command = job, "--one", engine, "--draws", draws, "--chains", chains
        try:
            found = measured("benchmarks.accelerator", *command, timeout=patience)
        except subprocess.TimeoutExpired:
            found = {"device": "stopped", "seconds": patience}
        rows.append({"job": job, "engine": engine} | found)
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--engines", nargs="+", default=["ours", "gibbs", "hand"])
    for name, default in {"draws": 300, "chains": 4, "patience": 600}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--one", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(one_run(args.jobs[0], args.one, args.draws, args.chains)))
    else:
        show(run(args.jobs, args.engines, args.draws, args.chains, args.patience))
