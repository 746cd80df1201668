"""Time and peak memory at ten times the rows, and at ten times the terms."""

import json
import sys
import time
import warnings

import bayesreg as br
from benchmarks.process import measured, peak_bytes, show
from benchmarks.simulate import simulate


def path(X, y, seed):
    br.Model.from_arrays(X, y).path()


def posterior(X, y, seed):
    br.Model.from_arrays(X, y, prior=br.Laplace()).sample(seed=seed).summary()


def horseshoe(X, y, seed):
    """The default number of draws, at one sweep each, so that both sizes take the same steps."""
    model = br.Model.from_arrays(X, y, prior=br.Horseshoe())
    model.sample(thin=1, warmup=100, seed=seed).summary()


SIZES = {
    path: [(10_000, 200), (100_000, 200), (500, 2_000), (500, 20_000)],
    posterior: [(100_000, 10), (100_000, 100), (1_000_000, 100)],
    horseshoe: [(500, 2_000), (500, 20_000)],
}


def one_run(job, n, p, seed=0):
    warnings.simplefilter("ignore", br.ConvergenceWarning)
    job(*simulate(50, 20 if n > p else 100, 5, 0.5)[:2], seed)  # loads libraries and caches
    X, y, _ = simulate(n, p, min(p, 20), 0.5)
    start = time.perf_counter()
    job(X, y, seed)
    return {
        "seconds": time.perf_counter() - start,
        "X, GB": X.nbytes / 1e9,
        "peak, GB": peak_bytes() / 1e9,
    }


def run(names=("path", "posterior")):
    return [
        {"job": job.__name__, "n": n, "p": p}
        | measured("benchmarks.growth", "--one", job.__name__, n, p)
        for job, sizes in SIZES.items()
        if job.__name__ in names
        for n, p in sizes
    ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(one_run(globals()[sys.argv[2]], *map(int, sys.argv[3:]))))
    else:
        show(run(sys.argv[1:]) if sys.argv[1:] else run())
