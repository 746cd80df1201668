"""What if the truth is not a few terms, but a few groups, a few steps or a few directions?

    GroupLasso        R(w) = Σ √size |w_group|        whole groups are in or out
    TotalVariation    R(w) = Σ |w[j + 1] - w[j]|      neighbours fuse into steps
    NuclearNorm       R(W) = Σ singular values of W   the responses share a few directions

Each R is a norm with corners where the structure is exact, and exp(-R / scale) is its prior. As
with the lasso, the mode lands on a corner. The posterior leans that way, and no draw is on one.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

GROUPS = np.repeat(list("abcde"), 4)
CASES = {  # the prior, lam and the true w
    "groups": (br.GroupLasso(groups=GROUPS), 0.25, np.kron([1, 0, 0, -1, 0], [1.5, 0.5, -1, 1])),
    "steps": (br.TotalVariation(), 0.4, np.repeat([0.0, 1.5, -0.5], [7, 6, 7])),
    "directions": (br.NuclearNorm(), 0.7, np.outer(np.linspace(-1, 1, 6), [1, -0.5, 0.5, 1])),
}
# How much of each structure a w uses.
COUNTS = {
    "groups": lambda w: len(set(GROUPS[w != 0])),
    "steps": lambda w: int(np.sum(np.diff(w) != 0)),
    "directions": lambda w: int(np.linalg.matrix_rank(w, tol=1e-9)),
}


def main(quick=False):
    rng, numbers = np.random.default_rng(0), {}
    for name, (prior, lam, w_true) in CASES.items():
        X = rng.standard_normal((60, len(w_true)))
        y = rng.normal(X @ w_true)
        model = br.Model.from_arrays(X, y, prior=prior, sigma=1.0, standardize=False).at(lam)
        posterior = model.sample(draws=1000 if quick else 2000, warmup=300, seed=0)
        draws = posterior.idata.posterior["w"].to_numpy().reshape(-1, *w_true.shape)
        mode, count = posterior.mode.coef.to_numpy(), COUNTS[name]
        counts = {
            "truth": count(w_true),
            "mode": count(mode),
            "fewest in a draw": min(map(count, draws)),
        }
        print(f"Number of {name}: {counts}")
        numbers[name] = {"truth": w_true, "mode": mode, "draws": draws, "counts": counts}
    return numbers


def draw(numbers):
    figure, axes = plt.subplots(1, 3, figsize=(13, 5.6))
    for ax, (name, found) in zip(axes, numbers.items(), strict=True):
        truth, mode, draws = found["truth"], found["mode"], found["draws"]
        ax.set(xlabel="term", ylabel="coefficient", xticks=[1, 5, 9, 13, 17])
        if truth.ndim == 2:
            truth, mode, draws = (np.linalg.svdvals(w) for w in (truth, mode, draws))
            ax.set(xlabel="direction", ylabel="singular value of W", xticks=[1, 2, 3, 4])
        x, interval = 1 + np.arange(len(truth)), np.quantile(draws, [0.025, 0.975], axis=0)
        ax.stairs(truth, np.append(x, x[-1] + 1) - 0.5, baseline=None, color="0.4", label="truth")
        ax.vlines(x, *interval, color="C5", lw=4, label="95% interval")
        ax.plot(x, draws.mean(axis=0), "o", color="C0", label="posterior mean")
        ax.plot(x, mode, "_", color="C1", ms=11, mew=3, label="mode")
        ax.set_title(f"{CASES[name][0].name}\n{name} in the mode: {found['counts']['mode']}")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("The mode is exactly structured, and the posterior only nearly")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "structure.png")
