"""A zero-inflated negative binomial with random effects, against the same model by hand in NumPyro.

    python -m benchmarks.zeros

There are 5,000 rows in 100 groups, five terms in the mean and one in `zero`. The figure is the
smallest bulk ESS over the coefficients, the parameters and the sd, per second of the whole call.
The baseline runs one chain on each core, of 1,000 + 1,000 iterations in single precision, with the
effects centred or not, whichever is quicker.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

import bayesreg as br
from bayesreg.threads import cores
from benchmarks.process import measured, show

TERMS = [f"x{j}" for j in range(5)]


def table(rows=5000, levels=100):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5)) * 0.8 + 0.6 * rng.normal(size=(rows, 1))
    g = rng.integers(levels, size=rows)
    mean = np.exp(1 + X @ [0.4, -0.3, 0.2, 0, 0] + 0.5 * rng.normal(size=levels)[g])
    y = rng.poisson(mean * rng.gamma(2, 0.5, rows)) * (rng.random(rows) > expit(X[:, 0] / 2 - 1))
    return pd.DataFrame(X, columns=TERMS).assign(y=y, g=g)


def ours(data, seed):
    options = {"family": "zero_inflated_negative_binomial", "predictors": {"zero": "x0"}}
    formula = f"y ~ {' + '.join(TERMS)} + (1|g)"
    br.Model(formula, table(200, 5), **options).sample(draws=10)  # loads Numba's cache
    start = time.perf_counter()
    summary = br.Model(formula, data, **options).sample(seed=seed).summary()
    return time.perf_counter() - start, summary["ess_bulk"].min(), summary.loc["zero~x0", "mean"]


def by_hand(data, seed, centred):
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    numpyro.set_host_device_count(cores())

    def model(X, g, y):
        w = numpyro.sample("w", dist.Normal(0, 2.5).expand([6]))
        zero = numpyro.sample("zero", dist.Normal(0, 2.5).expand([2]))
        sd, dispersion = (numpyro.sample(x, dist.HalfNormal(1.5)) for x in ("sd", "dispersion"))
        u = numpyro.sample("u", dist.Normal(0, sd if centred else 1).expand([100]))
        eta = w[0] + X @ w[1:] + (1 if centred else sd) * u[g]
        counts = dist.NegativeBinomial2(jax.numpy.exp(eta), 1 / dispersion)
        gate = zero[0] + zero[1] * X[:, 0]
        numpyro.sample("y", dist.ZeroInflatedDistribution(counts, gate_logits=gate), obs=y)

    start = time.perf_counter()
    mcmc = MCMC(
        NUTS(model), num_warmup=1000, num_samples=1000, num_chains=cores(), progress_bar=False
    )
    mcmc.run(jax.random.PRNGKey(seed), *(data[x].to_numpy() for x in (TERMS, "g", "y")))
    draws = {k: np.asarray(v, float) for k, v in mcmc.get_samples(group_by_chain=True).items()}
    seconds, every = time.perf_counter() - start, np.dstack([draws[x] for x in draws if x != "u"])
    return seconds, array_stats.ess(np.moveaxis(every, -1, 0)).min(), draws["zero"][..., 1].mean()


def one(name, seed):
    fit = ours if name == "bayesreg" else lambda *given: by_hand(*given, name == "centred")
    seconds, ess, slope = map(float, fit(table(), int(seed)))
    return {"seconds": seconds, "ESS": ess, "ESS/s": ess / seconds, "zero~x0": slope}


def run():
    fits = "bayesreg", "centred", "non-centred"
    return [{"fit": name} | measured("benchmarks.zeros", name, 0) for name in fits]


if __name__ == "__main__":
    print(json.dumps(one(*sys.argv[1:]))) if sys.argv[1:] else show(run())
