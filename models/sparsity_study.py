"""Which prior should a study use? It depends on how many effects are real.

Here k of the P effects are ± √(SIGNAL / k) and the rest are 0. Each prior learns scale and sigma.

    error               |posterior mean - w|² / |w|²
    coverage            the share of the real effects that lie in their 95% intervals
    power               the share of the real effects whose intervals exclude 0
    false selections    the share of the true zeros whose intervals exclude 0

A credible interval covers at its stated rate only on average over its own prior. With a fixed
truth, as here, it may not.
"""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {
    "Gaussian": br.Gaussian(),
    "Laplace": br.Laplace(),
    "Horseshoe": br.Horseshoe(),
    "Spike and slab": br.SpikeSlab(),
}
SCORES = {  # the title and the axis of each
    "error": ("Error of the posterior mean", "squared error, over |w|²"),
    "coverage": ("Coverage of 95% intervals", "share of real effects covered"),
    "power": ("Power: the interval excludes 0", "share of real effects selected"),
    "false selections": ("False selections, by that rule", "share of true zeros selected"),
}
N, P, SIGNAL = 50, 30, 6.0


def scores(X, y, w, prior):
    # Among so many runs a few will fall short. They are counted, and stay in the averages.
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        posterior = br.Model.from_arrays(X, y, prior=prior).sample(chains=2, seed=0)
    fit = posterior.summary().iloc[:P]
    covered = (fit["lower"] <= w) & (w <= fit["upper"])
    selected = (fit["lower"] > 0) | (fit["upper"] < 0)
    return {
        "error": np.sum((fit["mean"] - w) ** 2) / SIGNAL,
        "coverage": covered[w != 0].mean(),
        "power": selected[w != 0].mean(),
        "false selections": selected[w == 0].mean(),
        "short": bool(posterior.problems),
    }


def main(quick=False):
    rng, rows = np.random.default_rng(0), []
    for k in [2, 20] if quick else [2, 5, 10, 20]:
        for repeat in range(12 if quick else 30):
            w = np.sqrt(SIGNAL / k) * rng.choice([-1, 1], P) * (np.arange(P) < k)
            X = rng.standard_normal((N, P))
            y = rng.normal(X @ w)
            for name, prior in PRIORS.items():
                rows.append({"k": k, "repeat": repeat, "prior": name} | scores(X, y, w, prior))
    table = pd.DataFrame(rows)
    print(table.groupby(["k", "prior"], sort=False)[list(SCORES)].mean().round(3))
    print(f"{table['short'].sum()} of {len(table)} runs had a convergence warning.")
    return table


def draw(table):
    figure, axes = plt.subplots(2, 2, figsize=(13, 8.6))
    for ax, (score, (title, label)) in zip(axes.flat, SCORES.items(), strict=True):
        for i, (name, prior) in enumerate(PRIORS.items()):
            by_k = table[table["prior"] == name].groupby("k")[score]
            look = {"marker": "os^D"[i], "color": br.teaching.colour(prior), "label": name}
            ax.errorbar(by_k.mean().index + 0.2 * (i - 1.5), by_k.mean(), by_k.sem(), **look)
        ax.set(title=title, ylabel=label, xticks=table["k"].unique())
        ax.set_xlabel(f"real effects among {P}, sharing a fixed signal")
    axes[0, 1].axhline(0.95, color="0.4", lw=1, ls=":", label="the stated 95%")
    figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("No prior wins everywhere (bars: one standard error)")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "sparsity_study.png")
