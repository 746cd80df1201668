"""The lasso finds the right terms. Are their sizes right? No: it shrinks what it keeps.

    lasso      min RSS / 2n + lam Σ |w|            takes about lam from each term it keeps
    refit      least squares on the lasso's terms    gives that back
    garrote    w = c ŵ, with ŵ from least squares:   min RSS / 2n + lam Σ c,  c >= 0

Breiman's (1995) non-negative garrote, the lasso's ancestor, is a lasso with positive signs on the
columns X ŵ, and each lam stands for a budget on Σ c. It takes about lam / |ŵ| from a term, so large
effects lose least. Here both methods drop an effect below THRESHOLD.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

W_TRUE = np.array([3, 2, 1, 0, 0, 0, 0, 0])
THRESHOLD = 0.35


def estimates(X, y):
    plain = {"intercept": False, "standardize": False}
    lasso = br.Model.from_arrays(X, y, prior=br.Laplace(), **plain)
    start = lasso.map(0).coef.to_numpy()
    garrote = br.Model.from_arrays(
        X * start, y, prior=br.Laplace(), signs=[1] * len(start), **plain
    )
    return {
        "lasso": lasso.map(THRESHOLD).coef.to_numpy(),
        "its refit": lasso.map(THRESHOLD, refit=True).coef.to_numpy(),
        "garrote": garrote.map(THRESHOLD**2).coef.to_numpy() * start,
    }


def main(quick=False):
    rng, repeats = np.random.default_rng(0), []
    for _ in range(50 if quick else 400):
        X = rng.standard_normal((100, len(W_TRUE)))
        repeats.append(estimates(X, rng.normal(X @ W_TRUE)))
    errors = {name: np.array([fits[name] for fits in repeats]) - W_TRUE for name in repeats[0]}
    bias = pd.DataFrame({name: error.mean(axis=0) for name, error in errors.items()})
    print("Bias:", bias.set_axis(pd.Index(W_TRUE, name="true w")).round(3), sep="\n")
    kept = {name: float(np.mean(error[:, W_TRUE == 0] != 0)) for name, error in errors.items()}
    print("Share of the true zeros that are kept:", {k: round(v, 3) for k, v in kept.items()})
    return {"errors": errors, "kept": kept}


def draw(numbers):
    figure, axes = plt.subplots(1, 3, sharey=True)
    real = np.flatnonzero(W_TRUE)
    for i, (ax, (name, errors)) in enumerate(zip(axes, numbers["errors"].items(), strict=True)):
        shapes = ax.violinplot(errors[:, real], W_TRUE[real], widths=0.7, showextrema=False)
        plt.setp(shapes["bodies"], facecolor=f"C{i}")
        ax.plot(W_TRUE[real], errors[:, real].mean(axis=0), "o-", color=f"C{i}", ms=9)
        ax.axhline(0, color="0.4", lw=1)
        ax.set(title=name.capitalize(), xlabel="true coefficient", xticks=W_TRUE[real])
    axes[0].set_ylabel("estimate - truth (dots are means)")
    figure.suptitle("The lasso shrinks what it keeps, and a refit gives it back")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "selection_bias.png")
