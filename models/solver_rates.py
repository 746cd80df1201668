"""How fast can a gradient method fit the lasso, and what does momentum buy?

    proximal gradient    w <- prox(w - gradient(w) / C)     gap <= C |w*|² / 2k
    FISTA                the same step, from a point ahead    gap <= 2 C |w*|² / (k + 1)²

The gap is the objective's distance from its least value after k steps from zero, w* is the
solution, and C is the largest eigenvalue of X'X / n (Beck and Teboulle, 2009). The lasso's prox
is the soft threshold. The prox of a constraint is the projection on it, so the same two methods
fit non-negative least squares. The bounds are for the worst case: near the end both beat them.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

CORRELATION = 0.95
PROBLEMS = {
    "Lasso: the prox thresholds": (br.Laplace(), 0.003),
    "w ≥ 0: the prox projects": (br.Uniform(lower=0), None),
}


def main(quick=False):
    n, p = 200, 100
    rng = np.random.default_rng(0)
    apart = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(CORRELATION**apart).T
    y = X @ (np.arange(p) % 5 == 0) + 0.5 * rng.standard_normal(n)
    curvature = np.linalg.eigvalsh(X.T @ X / n).max()

    numbers = {}
    for name, (prior, lam) in PROBLEMS.items():
        model = br.Model.from_arrays(X, y, prior=prior, intercept=False, standardize=False)
        gaps = br.teaching.history(model, lam, iterations=1000 if quick else 3000)
        size, k = curvature * np.sum(model.map(lam).coef ** 2), gaps.index
        gaps["1 / k bound"], gaps["1 / k² bound"] = size / (2 * k), 2 * size / (k + 1) ** 2
        print(name, gaps.loc[[1, 10, 100, 1000]].to_string(float_format="%.1e"), sep="\n")
        numbers[name] = gaps
    return numbers


def draw(numbers):
    figure, axes = plt.subplots(1, 2, sharey=True)
    for ax, (name, gaps) in zip(axes, numbers.items(), strict=True):
        ax.loglog(gaps["1 / k bound"], ":", color="C0", label="its 1 / k bound")
        ax.loglog(gaps["1 / k² bound"], ":", color="C1", label="its 1 / k² bound")
        ax.loglog(gaps["proximal gradient"], "--", color="C0", label="proximal gradient")
        ax.loglog(gaps["FISTA"], color="C1", label="FISTA")
        ax.set(title=name, xlabel="iteration, k", ylim=(1e-8, 1e3))
    axes[0].set_ylabel("objective above its least value")
    axes[0].legend(handles=[axes[0].lines[i] for i in (2, 0, 3, 1)])
    figure.suptitle("Momentum turns 1 / k into 1 / k²")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "solver_rates.png")
