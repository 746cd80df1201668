"""What does a prior do to a fit? Minus its log is a penalty, and its mode is the penalised fit.

    mode = argmin RSS / 2n + lam R(w),    prior ∝ exp(-R(w) / k),    lam = sigma² / (n k)

    Uniform     R = 0           least squares, whatever lam
    Gaussian    R = Σ w² / 2    ridge: smooth shrinkage that never reaches zero
    Laplace     R = Σ |w|       the lasso: terms enter one at a time

The lasso is optimal when g = X'(y - Xw) / n has g = lam sign(w) where w is not zero, and
|g| <= lam elsewhere. So all of w is zero from lam_max = max |X'y| / n up.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import bayesreg as br

DENSITIES = {"Uniform": stats.uniform(-4, 8), "Gaussian": stats.norm(), "Laplace": stats.laplace()}


def main(quick=False):
    data = br.datasets.diabetes()
    X, y = data.drop(columns="y"), data["y"] - data["y"].mean()
    X = (X - X.mean()) / X.std(ddof=0)
    flat = br.Model.from_arrays(X, y, prior=br.Uniform()).map()
    ridge = br.Model.from_arrays(X, y, prior=br.Gaussian()).path()
    lasso = br.Model.from_arrays(X, y, prior=br.Laplace()).path(np.geomspace(50, 0.05, 300))

    lam, w = lasso.lams[100], lasso.coef.iloc[100]
    pull = X.T @ (y - X @ w) / len(y) / lam
    lam_max = (X.T @ y / len(y)).abs().max()
    entry = list((lasso.coef != 0).idxmax().sort_values(ascending=False).index)
    print(f"lam_max = {lam_max:.3f}. The lasso's terms enter in the order {', '.join(entry)}.")
    print(f"Exact zeros along the ridge path: {(ridge.coef == 0).sum().sum()}")
    print(f"The lasso at lam {lam:.3f}:")
    print(w.to_frame("w").assign(**{"g / lam": pull}).round(3))
    paths = {"flat": flat, "ridge": ridge, "lasso": lasso}
    return paths | {"w": w, "pull": pull, "lam_max": lam_max, "entry": entry}


def draw(numbers):
    layout = [["prior"] * 3 + ["penalty"] * 3, ["flat"] * 2 + ["ridge"] * 2 + ["lasso"] * 2]
    figure, ax = plt.subplot_mosaic(layout, figsize=(13, 8.6), height_ratios=[1, 1.7])
    w = np.linspace(-3, 3, 301)
    for (name, density), dashes in zip(DENSITIES.items(), [":", "--", "-"], strict=True):
        ax["prior"].plot(w, density.pdf(w), dashes, label=name)
        ax["penalty"].plot(w, density.logpdf(0) - density.logpdf(w), dashes, label=name)
    ax["prior"].set(title="The prior", xlabel="w", ylabel="density")
    ax["penalty"].set(title="Minus its log: the penalty", xlabel="w", ylabel="R(w)")
    ax["prior"].legend()

    coef = numbers["flat"].coef
    ax["flat"].bar(coef.index, coef, color="0.6")
    ax["flat"].tick_params("x", rotation=90)
    ax["flat"].set(title="Uniform: least squares", xlabel="term", ylabel="coefficient, per sd")
    for name, title in [("ridge", "Gaussian: ridge"), ("lasso", "Laplace: the lasso")]:
        ax[name].sharey(ax["flat"])
        numbers[name].plot(ax[name]).set(title=title, ylabel="")
    figure.suptitle("Three priors, their penalties and their modes on the diabetes data")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "priors_and_paths.png")
