"""The Bayesian lasso and mixed models in PyMC and Bambi, with nutpie. It needs no bayesreg."""

import json
import sys
import time


def pymc(path, seed):
    """Reads X and y from the file, and leaves the draws of w in it."""
    import numpy as np
    import nutpie  # noqa: F401
    import pymc as pm

    X, y = np.load(path)["X"], np.load(path)["y"]
    start = time.perf_counter()
    with pm.Model():
        sigma = pm.HalfStudentT("sigma", nu=3, sigma=y.std())
        w = pm.Laplace("w", 0, sigma * pm.HalfStudentT("scale", nu=3, sigma=1), shape=X.shape[1])
        pm.Normal("y", pm.Flat("intercept") + X @ w, sigma, observed=y)
        idata = pm.sample(chains=4, nuts_sampler="nutpie", random_seed=int(seed), progressbar=False)
    seconds = time.perf_counter() - start
    np.savez(path, w=idata.posterior["w"].values)
    return {"seconds": seconds, "divergences": int(idata.sample_stats["diverging"].sum())}


def bambi(path):
    """From a CSV file to a printed summary. The Laplace scale is fixed near the learned one."""
    import arviz as az
    import bambi as bmb
    import pandas as pd

    data = pd.read_csv(path)
    X = data.drop(columns="y")
    data[X.columns] = (X - X.mean()) / X.std(ddof=0)
    priors = {"common": bmb.Prior("Laplace", mu=0, b=13)}
    model = bmb.Model("y ~ " + " + ".join(X.columns), data, priors=priors)
    print(az.summary(model.fit(chains=4, inference_method="nutpie", progressbar=False)))
    return {}


def mixed(path, formula, family, seed):
    """Bambi's default priors. The levels' own effects do not count towards the ESS."""
    import arviz as az
    import bambi as bmb
    import nutpie  # noqa: F401
    import pandas as pd

    data, start = pd.read_csv(path), time.perf_counter()
    model = bmb.Model(formula, data, family={"binomial": "bernoulli"}.get(family, family))
    options = {"inference_method": "nutpie", "random_seed": int(seed), "progressbar": False}
    idata = model.fit(chains=4, **options)
    seconds = time.perf_counter() - start
    names = [name for name in idata.posterior if "|" not in name or name.endswith("_sigma")]
    table = az.summary(idata, names, round_to="none")
    return {"seconds": seconds, "ess": table["ess_bulk"].min(), "r_hat": table["r_hat"].max()}


if __name__ == "__main__":
    print(json.dumps({"pymc": pymc, "bambi": bambi, "mixed": mixed}[sys.argv[1]](*sys.argv[2:])))
