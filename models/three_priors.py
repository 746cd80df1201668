"""When does the prior matter? Where the data say little, or where it is narrower than they are.

    y ~ Normal(intercept + X w, sigma²)

    w ~ flat                  the mode is least squares
    w ~ Normal(0, scale²)     the mode is ridge,         lam = sigma² / (n scale²)
    w ~ Laplace(0, scale)     the mode is the lasso,     lam = sigma² / (n scale)

The three differ in one line of a NumPyro model, which `in_numpyro` writes out. The two proper
priors are given one sd, of the size of the larger effects. They then leave a well-measured term
such as bmi alone, and settle the correlated terms s1 to s5. With a far smaller sd they overrule
even bmi's data, and the Gaussian, whose tails are lighter, does so first.
"""

import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

import bayesreg as br

SD, SIGMA = 15.0, 54.0  # of the priors, and of the noise
DATA = br.datasets.diabetes()
X, y = DATA.drop(columns="y"), DATA["y"].to_numpy(float)
X = (X - X.mean()) / X.std(ddof=0)
MEASURED, CORRELATED = ["age", "sex", "bmi", "bp", "s6"], ["s1", "s2", "s3", "s4", "s5"]
FLAT = dist.ImproperUniform(dist.constraints.real, (), ())


def priors(sd):
    """Each in bayesreg, and as a NumPyro distribution."""
    return {
        "Flat": (br.Uniform(), FLAT),
        "Gaussian": (br.Gaussian(sd), dist.Normal(0, sd)),
        "Laplace": (br.Laplace(sd / 2**0.5), dist.Laplace(0, sd / 2**0.5)),
    }


def in_numpyro(distribution):
    w = numpyro.sample("w", distribution.expand([X.shape[1]]))
    intercept = numpyro.sample("intercept", FLAT)
    numpyro.sample("y", dist.Normal(intercept + X.to_numpy() @ w, SIGMA), obs=y)


def in_bayesreg(prior):
    return br.Model.from_arrays(X, y, prior=prior, sigma=SIGMA)


def main(quick=False):
    def fit(name, sd):
        return in_bayesreg(priors(sd)[name][0]).sample(seed=0).summary().loc[X.columns]

    tables = {name: fit(name, SD) for name in priors(SD)}
    sds = pd.Index([1, 3, SD] if quick else [0.5, 1, 1.5, 2, 3, 5, 8, SD, 30], name="prior sd")
    bmi = {
        name: pd.DataFrame([fit(name, sd).loc["bmi"] for sd in sds], sds)
        for name in ["Gaussian", "Laplace"]
    }
    for title, fits in {f"Means at a prior sd of {SD:g}:": tables, "Means of bmi:": bmi}.items():
        print(title, pd.DataFrame({k: t["mean"] for k, t in fits.items()}).round(1), sep="\n")
    return {"tables": tables, "bmi": bmi}


def draw(numbers):
    figure, axes = plt.subplots(1, 2, figsize=(13, 6.4), sharey=True)
    for ax, terms in zip(axes, [MEASURED, CORRELATED], strict=True):
        ax.axhline(0, color="0.4", lw=1)
        for i, (name, (prior, _)) in enumerate(priors(SD).items()):
            x, table = np.arange(len(terms)) + 0.22 * (i - 1), numbers["tables"][name].loc[terms]
            label = "Flat prior" if name == "Flat" else f"{name} prior with sd {SD:g}"
            colour = br.teaching.colour(prior)
            ax.vlines(x, table["lower"], table["upper"], color=colour, lw=10, label=label)
            ax.plot(x, table["mean"], "o", color="0.1", ms=6)
        ax.set(xticks=range(len(terms)), xticklabels=terms, xlabel="term of the diabetes data")
    axes[0].set(title="Well measured: the three agree", ylabel="mean and 95% interval, per sd")
    axes[1].set_title("Correlated with each other: the prior decides")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle("A prior of a sensible width matters only where the data say little")
    return figure


def draw_scale(numbers):
    figure, ax = plt.subplots(figsize=(13, 6.4))
    flat = numbers["tables"]["Flat"].loc["bmi", "mean"]
    ax.axhline(flat, color="0.5", ls="--", lw=1.5, label="Flat prior")
    for name, table in numbers["bmi"].items():
        colour = br.teaching.colour(priors(SD)[name][0])
        ax.plot(table["mean"], "o-", color=colour, label=f"{name} prior")
        band = table.index, table["lower"], table["upper"]
        ax.fill_between(*band, color=colour, alpha=0.2, lw=0, label=f"{name}: 95% interval")
    ax.set(xscale="log", xlabel="sd of the prior", ylabel="posterior mean of bmi, per sd")
    ax.set_xticks(table.index, [f"{sd:g}" for sd in table.index])
    ax.set_xticks([], minor=True)
    ax.legend(loc="lower right")
    figure.suptitle(
        "A prior that is too narrow overrules good data, and the Gaussian does so first"
    )
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
