"""Why does the lasso give zeros? Its ball has corners, and the loss often meets one first.

    mode = argmin |w - target|²  subject to  R(w) <= budget

With uncorrelated columns the contours are circles about the least-squares target, so the mode
is the nearest point of the ball. Every ball here passes through (1, 0) and (0, 1). A corner
catches a whole wedge of targets, but not all: sparsity is a tendency, not a guarantee.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

TARGETS = [(1.5, 0.2), (1.0, 0.35)]
CORRELATION = 0.0
# Each budget is R at (1, 0).
BALLS = {
    "Ridge": (br.Gaussian(), 0.5),
    "Elastic net": (br.ElasticNet(l1_ratio=0.5), 0.75),
    "Lasso": (br.Laplace(), 1.0),
}


def model_for(target, prior):
    """Two rows are enough: their least-squares solution is the target."""
    X = np.linalg.cholesky([[1, CORRELATION], [CORRELATION, 1]]).T
    return br.Model.from_arrays(X, X @ target, prior=prior, intercept=False, standardize=False)


def main(quick=False):
    modes = {}
    for target in TARGETS:
        for name, (prior, budget) in BALLS.items():
            w = modes[target, name] = model_for(target, prior).map(budget=budget).coef.to_numpy()
            print(f"target {target}, {name}: ({w[0]:.4f}, {w[1]:.4f})")
    return modes


def draw(modes):
    figure, axes = plt.subplots(len(TARGETS), len(BALLS), figsize=(13, 7.8), squeeze=False)
    for ax, ((target, name), w) in zip(axes.flat, modes.items(), strict=True):
        prior, budget = BALLS[name]
        br.teaching.geometry(model_for(target, prior), budget=budget, ax=ax)
        corner = ", a corner" if 0 in w else ""
        ax.set_title(f"{name}: ({w[0]:.3g}, {w[1]:.3g}){corner}")
        ax.set(xlim=(-1.15, 2.25), ylim=(-1.15, 1.25), xlabel="w₁", ylabel="w₂")
        ax.set(xticks=[-1, 0, 1, 2], yticks=[-1, 0, 1])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("The lasso's corner catches the upper target and misses the lower")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "corners.png")
