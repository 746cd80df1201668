"""What if the truth is not a few terms, but a few groups, a few steps or a few directions?

    GroupLasso        R(w) = Σ √size |w_group|        whole groups are in or out
    TotalVariation    R(w) = Σ |w[j + 1] - w[j]|      neighbours fuse into steps
    NuclearNorm       R(W) = Σ singular values of W   the responses share a few directions

Each R is a norm with corners where the structure is exact, and exp(-R / scale) is its prior. As
with the lasso, the mode lands on a corner. The posterior leans that way, and no draw is on one.
A lam that is large enough to give the structure also shrinks it, so intervals can miss the truth.
"""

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
TITLES = {
    "groups": "Group lasso\nThe mode keeps {} groups,\nand every draw keeps {}",
    "steps": "Total variation\nThe mode has {} steps,\nand every draw has {}",
    "directions": "Nuclear norm\nThe mode has rank {},\nand every draw has rank {}",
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
    figure, axes = plt.subplots(1, 3, figsize=(13, 7.2))
    for ax, (name, found) in zip(axes, numbers.items(), strict=True):
        truth, mode, draws, counts = (found[key] for key in ["truth", "mode", "draws", "counts"])
        ax.set(xlabel="term", ylabel="coefficient", xticks=[1, 5, 10, 15, 20])
        if truth.ndim == 2:
            truth, mode, draws = (np.linalg.svdvals(w) for w in (truth, mode, draws))
            ax.set(
                xlabel="direction", ylabel="singular value of the coefficients", xticks=[1, 2, 3, 4]
            )
            ax.set_xlim(0.5, 4.5)
            ax.text(1.3, 1.6, "The prior shrinks real\neffects too, so this\ninterval is too low.")
            ax.text(1.7, 0.5, "Every draw has full\nrank, so these miss 0.")
        x, interval = 1 + np.arange(len(truth)), np.quantile(draws, [0.025, 0.975], axis=0)
        ax.vlines(x, *interval, color="C3", lw=5, label="95% interval")
        ax.plot(x, draws.mean(axis=0), "o", color="C0", ms=5, label="posterior mean")
        ax.plot(x, mode, "_", color="C1", ms=12, mew=3, label="mode")
        ax.plot(x, truth, "x", color="0.1", ms=6, mew=1.4, label="truth")
        ax.set_title(TITLES[name].format(counts["mode"], counts["fewest in a draw"]))
    names = np.unique(GROUPS)
    for start in range(0, len(GROUPS), 8):
        axes[0].axvspan(start + 0.5, start + 4.5, color="0.93", zorder=0)
    axes[0].set_xticks(2.5 + 4 * np.arange(len(names)), names)
    axes[0].set(xlabel="group of four terms", xlim=(0.5, len(GROUPS) + 0.5))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("The mode has few groups, few steps or low rank, and no posterior draw does")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
