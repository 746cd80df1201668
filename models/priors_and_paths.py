"""What does a prior do to a fit? Minus its log is a penalty, and its mode is the penalised fit.

    mode = argmin RSS / 2n + lam R(w),    prior ∝ exp(-R(w) / k),    lam = sigma² / (n k)

    Uniform     R = 0           least squares, whatever lam
    Gaussian    R = Σ w² / 2    ridge: smooth shrinkage that never reaches zero
    Laplace     R = Σ |w|       the lasso: terms enter one at a time

The lasso is optimal when g = X'(y - Xw) / n has g = lam sign(w) where w is not zero, and
|g| <= lam elsewhere. So all of w is zero from lam_max = max |X'y| / n up.
"""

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
    figure, (density, penalty) = plt.subplots(1, 2, figsize=(13, 5.8))
    w, fits = np.linspace(-3, 3, 301), ["0: least squares", "w² / 2: ridge", "|w|: the lasso"]
    for (name, (prior, law)), fit, dashes in zip(
        PRIORS.items(), fits, [":", "--", "-"], strict=True
    ):
        look = {"ls": dashes, "color": br.teaching.colour(prior), "lw": 3}
        density.plot(w, law.pdf(w), label=name, **look)
        penalty.plot(w, law.logpdf(0) - law.logpdf(w), label=fit, **look)
    density.set(title="The prior", xlabel="coefficient, w", ylabel="density", ylim=(0, None))
    penalty.set(title="The penalty", xlabel="coefficient, w", ylabel="R(w)")
    density.legend(loc="upper left")
    penalty.legend(loc="upper center")
    figure.suptitle("Minus the log of a prior is a penalty")
    return figure


def draw_modes(numbers):
    figure, (ridge, lasso, band) = plt.subplots(1, 3, figsize=(13, 7), width_ratios=[4, 4, 3])
    coef = numbers["flat"].coef
    for ax, path in [(ridge, numbers["ridge"]), (lasso, numbers["lasso"])]:
        path.plot(ax).set(ylabel="diabetes coefficient, per sd", xticks=[100, 1, 0.01])
        ax.set_xticks([], minor=True)
        ends = ax.plot([path.lams[-1]] * len(coef), coef, "s", color="0.5", ms=5, clip_on=False)
    ridge.set_title("Ridge: no term stays at zero")
    lasso.set(title="Lasso: terms enter one by one", ylabel="")
    lasso.axvline(LAM, color="0.4", lw=1, ls=":")
    lasso.text(1.2 * LAM, -35, f"lambda {LAM:g}", rotation=90, ha="right", color="0.4")
    numbers["mode"].plot_optimality(band).set_title(f"Why, at lambda {LAM:g}")
    band.set_xlabel("negative gradient")
    band.get_legend().remove()
    keys, names = band.get_legend_handles_labels()
    figure.legend(ends + keys, ["least squares", *names], loc="outside lower center", ncols=4)
    figure.suptitle("The lasso holds a term at zero until its gradient reaches lambda")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
