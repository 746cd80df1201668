"""Can one lambda find the right terms and predict best? Seldom: the lasso shrinks what it keeps.

    lasso      min RSS / 2n + lam Σ |w|              takes lam from each term that it keeps
    refit      least squares on the lasso's terms    gives that back
    garrote    w = c ŵ, with ŵ from least squares:   min RSS / 2n + lam Σ c,  c >= 0

A lambda that drops all the noise takes as much from every real effect, so prediction prefers a
smaller one, which lets noise in. Breiman's (1995) non-negative garrote, the lasso's ancestor, is a
lasso with positive signs on the columns X ŵ. It takes lam / |ŵ|, so large effects lose least. Here
the columns are orthogonal, and all three methods drop an effect below THRESHOLD.
"""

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
    figure, axes = plt.subplots(1, 3, figsize=(13, 5.6))
    best, real = numbers["best"], np.count_nonzero(W_TRUE)
    titles = [
        "Lambda {lam:.2g} predicts best",
        "It keeps {value:.0f} terms, and {real} are real",
        "It finds just those {real} in {value:.0%} of runs",
    ]
    for ax, (name, mean), title in zip(axes, numbers["means"].items(), titles, strict=True):
        ax.semilogx(mean, color=br.teaching.colour(br.Laplace()))
        ax.axvline(best, color="0.2", lw=1.2, ls="--")
        ax.set(xlim=LAMS[[0, -1]], xlabel="lambda", ylabel=name)
        ax.set_title(title.format(lam=best, value=mean[best], real=real))
    axes[0].set_yscale("log")
    axes[1].set_yticks([0, real, 10, len(W_TRUE)])
    axes[1].axhline(real, color="0.6", lw=1, zorder=0)
    figure.suptitle("The lasso that predicts best keeps too many terms")
    return figure


def draw_refit(numbers):
    figure, axes = plt.subplots(1, 3, figsize=(13, 5.6), sharey=True)
    real = W_TRUE[W_TRUE != 0]
    titles = {
        "Lasso": f"The lasso takes lambda, {THRESHOLD}",
        "Garrote": "The garrote spares large effects",
        "Refit": "The refit takes nothing",
    }
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        errors = numbers["errors"][name]
        colour = br.teaching.colour(br.Laplace()) if name == "Lasso" else "0.3"
        shapes = ax.violinplot(errors, real, widths=0.7, showextrema=False)
        plt.setp(shapes["bodies"], facecolor=colour)
        ax.plot(real, errors.mean(axis=0), "o-", color=colour, ms=9)
        ax.axhline(0, color="0.4", lw=1)
        ax.set(title=title, xlabel="true coefficient", xticks=real)
    axes[0].set_ylabel("estimate minus truth (dot: its mean)")
    figure.suptitle(
        "The lasso shrinks what it keeps, and least squares on its terms gives that back"
    )
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
