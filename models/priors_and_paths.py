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

PRIORS = {
    "Uniform": (br.Uniform(), stats.uniform(-4, 8)),
    "Gaussian": (br.Gaussian(), stats.norm()),
    "Laplace": (br.Laplace(), stats.laplace()),
}
LAM = 5.0


def main(quick=False):
    data = br.datasets.diabetes()
    X, y = data.drop(columns="y"), data["y"]
    X = (X - X.mean()) / X.std(ddof=0)
    flat, ridge, lasso = (br.Model.from_arrays(X, y, prior=prior) for prior, _ in PRIORS.values())
    numbers = {
        "flat": flat.map(),
        "ridge": ridge.path(np.geomspace(100, 1e-4, 100)),
        "lasso": lasso.path(np.geomspace(100, 1e-3, 300)),
        "mode": lasso.map(LAM),
    }
    entry = (numbers["lasso"].coef != 0).idxmax().sort_values(ascending=False).index
    print(f"The lasso's terms enter in the order {', '.join(entry)}.")
    print(f"Exact zeros along the ridge path: {(numbers['ridge'].coef == 0).sum().sum()}")
    print(f"The lasso at lam {LAM:g}:", numbers["mode"].optimality().round(3), sep="\n")
    return numbers | {"entry": list(entry)}


def draw(numbers):
    figure = plt.figure(figsize=(13, 9))
    upper, lower = figure.subfigures(2, height_ratios=[1, 2])
    (density, penalty), w = upper.subplots(1, 2), np.linspace(-3, 3, 301)
    for (name, (prior, law)), dashes in zip(PRIORS.items(), [":", "--", "-"], strict=True):
        look = {"ls": dashes, "color": br.teaching.colour(prior), "label": name}
        density.plot(w, law.pdf(w), **look)
        penalty.plot(w, law.logpdf(0) - law.logpdf(w), **look)
    density.set(title="The prior", xlabel="w", ylabel="density")
    penalty.set(title="Minus its log: the penalty", xlabel="w", ylabel="R(w)")
    penalty.legend(loc="upper center")

    ridge, lasso, band = lower.subplots(1, 3, width_ratios=[4, 4, 3])
    for ax, path in [(ridge, numbers["ridge"]), (lasso, numbers["lasso"])]:
        path.plot(ax).set(ylabel="coefficient, per sd", xticks=[100, 1, 0.01])
        coef = numbers["flat"].coef
        ends = ax.plot([path.lams[-1]] * len(coef), coef, "s", color="0.5", ms=5, clip_on=False)
    ridge.set_title("Gaussian: ridge")
    lasso.set(title="Laplace: the lasso", ylabel="")
    lasso.axvline(LAM, color="0.4", lw=1, ls=":")
    lasso.text(1.2 * LAM, -35, f"lambda {LAM:g}", rotation=90, ha="right", color="0.4")
    numbers["mode"].plot_optimality(band).set_title(f"The lasso at lambda {LAM:g}")
    band.set_xlabel("negative gradient")
    band.get_legend().remove()
    keys, names = band.get_legend_handles_labels()
    figure.legend(ends + keys, ["least squares", *names], loc="outside lower center", ncols=4)
    figure.suptitle("Three priors, their penalties and their modes on the diabetes data")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "priors_and_paths.png")
