"""Why penalise Σ |w|, when what we want is few terms? It is the nearest convex thing to a count.

    R(w) = Σ |w|^q     q = 2 is ridge, 1 the lasso, below 1 a bridge, and 0 counts the terms

Best subset, q = 0, has 2^p fits to choose from. Within |w| <= 1, every ball with q < 1 has the
lasso's for its convex hull, so the lasso is their convex relaxation. A non-convex penalty gains
on it by shrinking large effects less, and so fits better with as many terms. It risks more: the
estimate jumps as the data move, and the solver finds a local minimum that depends on its start.
"""

from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

Q, KEPT = 0.5, 5  # the starts are tried at a lambda whose path keeps this many terms
PRIORS = {"Lasso": (br.Laplace(), 1.0), "Bridge": (br.Bridge(power=Q), Q)}
DATA = br.datasets.diabetes()
DATA = (DATA - DATA.mean()) / DATA.std(ddof=0)
X, y = DATA.drop(columns="y").to_numpy(), DATA["y"].to_numpy()


def unexplained(w):
    return np.mean((y - w @ X.T) ** 2, axis=-1)


def every_subset():
    for kept in map(np.array, product([False, True], repeat=X.shape[1])):
        yield kept.sum(), unexplained(np.linalg.lstsq(X * kept, y)[0])


def rule(prior, q):
    """Each effect's mode on orthonormal columns, at the L = n lam that puts the threshold at 1."""
    z, L = np.arange(0.01, 4, 0.02), (2 - 2 * q) ** (1 - q) / (2 - q) ** (2 - q)
    model = br.Model.from_arrays(np.eye(len(z)), z, prior=prior, intercept=False, standardize=False)
    return model.map(L / len(z)).coef.set_axis(z)


def main(quick=False):
    numbers = {"subsets": pd.DataFrame(every_subset(), columns=["terms", "unexplained"])}
    starts = np.random.default_rng(0).normal(0, 0.5, (50, X.shape[1]))
    for name, (prior, q) in PRIORS.items():
        model = br.Model("y ~ .", DATA, prior=prior)
        path = model.path(np.geomspace(1, 1e-5, 40 if quick else 200))
        size = (path.coef != 0).sum(axis=1)
        fit = pd.Series(unexplained(path.coef.to_numpy()), size).groupby(level=0).min()
        lam = np.median(path.lams[size == KEPT])
        ends = pd.DataFrame([model.map(lam, start=start).coef for start in starts])
        supports = pd.Series(", ".join(w.index[w != 0]) for _, w in ends.iterrows())
        minima = supports.value_counts(normalize=True)
        print(f"{name} at lam {lam:.2g}, by share of starts:", minima.to_string(), sep="\n")
        numbers[name] = {"fit": fit, "lam": lam, "ends": ends, "minima": minima}
        numbers[name]["rule"] = rule(prior, q)
    return numbers


def draw_balls(axes):
    angle = np.linspace(0, 2 * np.pi, 401)
    circle = np.array([np.cos(angle), np.sin(angle)])
    balls = {"Ridge": (br.Gaussian(), 2), **PRIORS}
    for ax, (name, (prior, q)) in zip(axes, balls.items(), strict=False):
        colour = br.teaching.colour(prior)
        ax.fill(*np.sign(circle) * np.abs(circle) ** (2 / q), fc=(colour, 0.3), ec=colour, lw=2)
        ax.set_title(f"{name}, q = {q:g}")
    axes[3].plot([-1, 1, 0, 0, 0], [0, 0, 0, -1, 1], color="0.1")
    axes[3].set_title("Best subset, q = 0")
    for ax in axes[2:]:
        ax.plot([1, 0, -1, 0, 1], [0, 1, 0, -1, 0], "--", color="0.5", lw=1.2)
        ax.text(0.4, 0.7, "convex\nhull", color="0.4", fontsize="small")
    plt.setp(axes, aspect=1, xlabel="w₁", ylabel="w₂", xticks=[-1, 0, 1], yticks=[-1, 0, 1])


def draw(numbers):
    figure = plt.figure(figsize=(13, 8.4))
    upper, lower = figure.subfigures(2, height_ratios=[3, 5])
    draw_balls(upper.subplots(1, 4))
    fit, gain, risk = lower.subplots(1, 3)
    subsets, z, row = numbers["subsets"], numbers["Lasso"]["rule"].index, 0
    fit.plot("terms", "unexplained", "_", data=subsets, color="0.75", label="every subset")
    fit.plot(subsets.groupby("terms").min(), color="0.1", label="best subset")
    gain.plot(z, z * (z > 1), color="0.1")
    for name, (prior, _) in PRIORS.items():
        found, colour = numbers[name], br.teaching.colour(prior)
        fit.plot(found["fit"], "o", color=colour, ms=8, label=name.lower())
        gain.plot(found["rule"], color=colour, label=name.lower())
        for terms, share in found["minima"].items():
            risk.barh(row := row - 1, share, 0.35, color=colour, label=name.lower())
            risk.text(0.02, row + 0.25, f"{name}: {terms}", fontsize="small")
    fit.set(title="Fit against size", xlabel="diabetes terms kept", ylabel="1 - R²")
    fit.set_xticks(range(0, 11, 2))
    gain.set(title="The gain: less shrinkage", xlabel="observed effect", ylabel="estimate")
    risk.set(title="The risk: local minima", xlabel="share of starts that end there")
    risk.set(xlim=(0, 1), ylim=(row - 0.4, -0.4), yticks=[])
    figure.legend(*fit.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("From the lasso towards best subset: less shrinkage, but more than one minimum")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "best_subset.png")
