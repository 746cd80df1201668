"""NUTS on whichever device JAX finds. Run it again with JAX_PLATFORMS=cpu to compare."""

import time

import jax

import bayesreg as br
from benchmarks.process import show
from benchmarks.simulate import simulate

JOBS = {
    "Laplace, 100,000 x 100": (100_000, 100, "gaussian"),
    "Logistic Laplace, 100,000 x 100": (100_000, 100, "binomial"),
}


def run():
    """The second run of each job has nothing left to compile."""
    rows = []
    for title, (n, p, family) in JOBS.items():
        model = br.Model.from_arrays(
            *simulate(n, p, 10, 0.8, family)[:2], family=family, prior=br.Laplace()
        )
        for which in ("first", "second"):
            start = time.perf_counter()
            posterior = model.sample(sampler="nuts", warmup=300, draws=500, seed=0)
            seconds, table = time.perf_counter() - start, posterior.summary()
            rows.append(
                {
                    "job": title,
                    "device": jax.devices()[0].device_kind,
                    "run": which,
                    "seconds": seconds,
                    "ESS": table["ess_bulk"].min(),
                    "r_hat": table["r_hat"].max(),
                    "divergences": posterior.divergences,
                    "mean of x0": table.loc["x0", "mean"],
                }
            )
    return rows


if __name__ == "__main__":
    show(run())
