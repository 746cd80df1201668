"""Why penalise Σ |w|, when what we want is few terms? It is the nearest convex thing to a count.

    R(w) = Σ |w|^q     q = 2 is ridge, 1 the lasso, below 1 a bridge, and 0 counts the terms

Best subset, q = 0, has 2^p fits to choose from. Within |w| <= 1, every ball with q < 1 has the
lasso's for its convex hull, so the lasso is their convex relaxation. A non-convex penalty gains
on it by shrinking large effects less, and so fits better with as many terms. It risks more: the
estimate jumps as the data move, and the solver finds a local minimum that depends on its start.
"""

from itertools import product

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


def draw(numbers):
    figure, axes = plt.subplots(1, 4, figsize=(13, 4.4), sharey=True)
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
        ax.text(0.45, 0.7, "convex\nhull", color="0.4", fontsize="small")
    plt.setp(axes, aspect=1, xlabel="w₁", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    axes[0].set_ylabel("w₂")
    figure.suptitle(
        "Of the balls Σ |w|$^q$ ≤ 1, the lasso's is the convex one nearest to best subset"
    )
    return figure


def draw_nonconvex(numbers):
    figure, (gain, fit, risk) = plt.subplots(1, 3, figsize=(13, 6.2))
    subsets, z, row = numbers["subsets"], numbers["Lasso"]["rule"].index, 0
    fit.plot("terms", "unexplained", "_", data=subsets, color="0.75", label="every subset")
    fit.plot(subsets.groupby("terms").min(), color="0.1", label="best subset")
    gain.plot(z, z * (z > 1), color="0.1")
    for (name, (prior, _)), marker, size in zip(PRIORS.items(), "so", [10, 7], strict=True):
        found, colour = numbers[name], br.teaching.colour(prior)
        fit.plot(found["fit"], marker, color=colour, ms=size, label=name.lower())
        gain.plot(found["rule"], color=colour, label=name.lower())
        for terms, share in found["minima"].items():
            risk.barh(row := row - 1, share, 0.35, color=colour, label=name.lower())
            risk.text(0.02, row + 0.25, f"{name}: {terms}", fontsize="small")
    gain.set(title="It shrinks large effects less", xlabel="observed effect", ylabel="estimate")
    fit.set(
        title="It fits better with as many terms", xlabel="diabetes terms kept", ylabel="1 - R²"
    )
    fit.set_xticks(range(0, 11, 2))
    risk.set(title="Its terms depend on the start", xlabel="share of random starts that end there")
    risk.set(xlim=(0, 1), ylim=(row - 0.4, -0.4), yticks=[])
    figure.legend(*fit.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("The bridge comes nearer to best subset than the lasso, but has local minima")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
