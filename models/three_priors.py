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
MODELS = {least_squares: br.Uniform(), ridge: br.Gaussian(SCALE), lasso: br.Laplace(SCALE)}


def standardised_diabetes():
    data = br.datasets.diabetes()
    X = data.drop(columns="y")
    return (X - X.mean()) / X.std(ddof=0), data["y"].to_numpy(float)


def by_hand(model, X, y):
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(0), X.to_numpy(), y, SCALE, SIGMA)
    return np.asarray(mcmc.get_samples()["w"], dtype=float)


def main(quick=False):
    (X, y), tables = standardised_diabetes(), {}
    for model, prior in MODELS.items():
        posterior = br.Model.from_arrays(X, y, prior=prior, sigma=SIGMA).sample(seed=0)
        table = posterior.summary().loc[X.columns, ["mode", "mean", "lower", "upper"]]
        tables[model] = table.assign(by_hand=by_hand(model, X, y).mean(axis=0))
        print(f"{model.__name__}\n{tables[model].round(2)}\n")
    return tables


def draw(tables):
    figure, ax = plt.subplots(figsize=(13, 6))
    ax.axhline(0, color="0.4", lw=1)
    for i, (model, table) in enumerate(tables.items()):
        x, prior = np.arange(len(table)) + 0.24 * (i - 1), MODELS[model]
        look = {"color": br.teaching.colour(prior), "lw": 9, "label": f"{prior.name} prior"}
        ax.vlines(x, table["lower"], table["upper"], **look)
        means = ax.plot(x, table["mean"], "o", color="0.1", mfc="white", ms=11)
        hand = ax.plot(x, table["by_hand"], "x", color="0.1", ms=6, mew=1.5)
    means[0].set_label("mean, from bayesreg")
    hand[0].set_label("mean, written in NumPyro")
    ax.set_xticks(range(len(table)), table.index)
    ax.set(xlabel="term of the diabetes data", ylabel="coefficient per sd, with its 95% interval")
    ax.legend(loc="lower right")
    figure.suptitle("The Gaussian and Laplace priors shrink most where the data say least")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "three_priors.png")
