"""What do ridge, the lasso and least squares look like as NumPyro models?

    y ~ Normal(intercept + X w, sigma^2)

    w ~ Normal(0, scale^2)    the mode is ridge,         lam = sigma^2 / (n scale^2)
    w ~ Laplace(0, scale)     the mode is the lasso,     lam = sigma^2 / (n scale)
    w ~ flat                  the mode is least squares

The three differ in one line. Here they are written out by hand and sampled with NumPyro's own
NUTS, beside the same models from bayesreg.
"""

from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import bayesreg as br

FLAT = dist.ImproperUniform(dist.constraints.real, (), ())


def ridge(X, y, scale, sigma):
    w = numpyro.sample("w", dist.Normal(0, scale).expand([X.shape[1]]))
    intercept = numpyro.sample("intercept", FLAT)
    numpyro.sample("y", dist.Normal(intercept + X @ w, sigma), obs=y)


def lasso(X, y, scale, sigma):
    w = numpyro.sample("w", dist.Laplace(0, scale).expand([X.shape[1]]))
    intercept = numpyro.sample("intercept", FLAT)
    numpyro.sample("y", dist.Normal(intercept + X @ w, sigma), obs=y)


def least_squares(X, y, scale, sigma):
    w = numpyro.sample("w", FLAT.expand([X.shape[1]]))
    intercept = numpyro.sample("intercept", FLAT)
    numpyro.sample("y", dist.Normal(intercept + X @ w, sigma), obs=y)


SCALE, SIGMA = 3.0, 54.0
MODELS = {ridge: br.Gaussian(SCALE), lasso: br.Laplace(SCALE), least_squares: br.Uniform()}


def standardised_diabetes():
    data = br.datasets.diabetes()
    X = data.drop(columns="y")
    return (X - X.mean()) / X.std(ddof=0), data["y"].to_numpy(float)


def by_hand(model, X, y):
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(0), X.to_numpy(), y, SCALE, SIGMA)
    return np.asarray(mcmc.get_samples()["w"], dtype=float)


if __name__ == "__main__":
    X, y = standardised_diabetes()
    figure, axes = plt.subplots(1, 3, figsize=(12, 4.5), layout="constrained")
    for ax, (model, prior) in zip(axes, MODELS.items(), strict=True):
        posterior = br.Model.from_arrays(X, y, prior=prior, sigma=SIGMA).sample(seed=0)
        table = posterior.summary().loc[X.columns, ["mode", "mean"]]
        table["mean by hand"] = by_hand(model, X, y).mean(axis=0)
        print(f"{model.__name__}\n{table.round(2)}\n")
        posterior.plot(ax, standardized=True).set_title(f"{prior.name} prior")
        ax.plot(table["mean by hand"], range(len(table)), "kx", label="mean, by hand")
        ax.get_legend().remove()
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(Path(__file__).resolve().parents[1] / "figures" / "three_priors.png", dpi=110)
