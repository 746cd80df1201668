"""Can one lambda find the right terms and predict best? Seldom: the lasso shrinks what it keeps.

    lasso      min RSS / 2n + lam Σ |w|              takes lam from each term that it keeps
    refit      least squares on the lasso's terms    gives that back
    garrote    w = c ŵ, with ŵ from least squares:   min RSS / 2n + lam Σ c,  c >= 0

A lambda that drops all the noise takes as much from every real effect, so prediction prefers a
smaller one, which lets noise in. Breiman's (1995) non-negative garrote, the lasso's ancestor, is a
lasso with positive signs on the columns X ŵ. It takes lam / |ŵ|, so large effects lose least. Here
the columns are orthogonal, and all three methods drop an effect below THRESHOLD.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

N, W_TRUE = 100, np.append([1.0, 2.0, 3.0], np.zeros(17))
THRESHOLD, LAMS = 0.35, np.geomspace(3.5, 0.01, 50)
PLAIN = {"prior": br.Laplace(), "intercept": False, "standardize": False}


def fits(X, y):
    lasso, start = br.Model.from_arrays(X, y, **PLAIN), np.linalg.lstsq(X, y)[0]
    garrote = br.Model.from_arrays(X * start, y, signs=1, **PLAIN)
    return {
        "path": lasso.path(LAMS).coef,
        "Lasso": lasso.map(THRESHOLD).coef,
        "Refit": lasso.map(THRESHOLD, refit=True).coef,
        "Garrote": garrote.map(THRESHOLD**2).coef * start,
    }


def main(quick=False):
    rng = np.random.default_rng(0)
    X = np.sqrt(N) * np.linalg.qr(rng.standard_normal((N, len(W_TRUE))))[0]
    repeats = [fits(X, rng.normal(X @ W_TRUE)) for _ in range(30 if quick else 200)]
    w = {name: np.array([found[name] for found in repeats]) for name in repeats[0]}
    path = w.pop("path")
    scores = {  # by data set and lambda
        "excess prediction error": np.sum((path - W_TRUE) ** 2, axis=2),
        "terms kept": np.sum(path != 0, axis=2),
        "chance of the true support": np.all((path != 0) == (W_TRUE != 0), axis=2),
    }
    means = pd.DataFrame({name: score.mean(axis=0) for name, score in scores.items()}, LAMS)
    errors = {name: (coef - W_TRUE)[:, W_TRUE != 0] for name, coef in w.items()}
    best = means.iloc[:, 0].idxmin()
    print(f"Lam {best:.2g} predicts best:", means.loc[best].round(2).to_string(), sep="\n")
    print("Bias:", pd.DataFrame({k: e.mean(axis=0) for k, e in errors.items()}).round(3), sep="\n")
    return {"scores": scores, "means": means, "best": best, "errors": errors}


def draw(numbers):
    figure, (top, bottom) = plt.subplots(2, 3, figsize=(13, 8.6))
    lasso, best, real = br.teaching.colour(br.Laplace()), numbers["best"], W_TRUE[W_TRUE != 0]
    titles = [
        "Least error at lambda {lam:.2g}",
        "{value:.0f} terms there, for {real} real",
        "Exact recovery there: {value:.0%}",
    ]
    for ax, (name, mean), title in zip(top, numbers["means"].items(), titles, strict=True):
        ax.semilogx(mean, color=lasso)
        ax.axvline(best, color="0.2", lw=1.2, ls="--")
        ax.set(xlim=LAMS[[0, -1]], xlabel="lambda", ylabel=name)
        ax.set_title(title.format(lam=best, value=mean[best], real=len(real)))
    top[0].set_yscale("log")
    top[1].set_yticks([0, len(real), 10, len(W_TRUE)])
    for ax, (name, errors) in zip(bottom, numbers["errors"].items(), strict=True):
        colour = lasso if name == "Lasso" else "0.3"
        shapes = ax.violinplot(errors, real, widths=0.7, showextrema=False)
        plt.setp(shapes["bodies"], facecolor=colour)
        ax.plot(real, errors.mean(axis=0), "o-", color=colour, ms=9)
        ax.axhline(0, color="0.4", lw=1)
        ax.set(title=f"{name}, at threshold {THRESHOLD}", xlabel="true coefficient", xticks=real)
        ax.set_ylim(-0.8, 0.45)
    bottom[0].set_ylabel("estimate - truth (dot: mean)")
    figure.suptitle("The lasso shrinks what it keeps, so its best predictor keeps too many terms")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "selection_bias.png")
