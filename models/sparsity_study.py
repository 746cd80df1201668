"""Which prior should a study use? It depends on how many effects are real.

Here k of the P effects are ± √(SIGNAL / k) and the rest are 0. Each prior learns scale and sigma.

    error               |posterior mean - w|² / |w|²
    coverage            the share of the real effects that lie in their 95% intervals
    false selections    the share of the true zeros that lie outside theirs

A credible interval covers at its stated rate only on average over its own prior. With a fixed
truth, as here, it may not. The lasso's mode is scored too: it selects all that it leaves non-zero.
"""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = [br.Gaussian(), br.Laplace(), br.Horseshoe(), br.SpikeSlab()]
SCORES = ["error", "coverage", "false selections"]
N, P, SIGNAL = 50, 30, 6.0


def scores(X, y, w, prior):
    # Among so many runs a few will fall short. They are counted, and stay in the averages.
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        posterior = br.Model.from_arrays(X, y, prior=prior).sample(chains=2, seed=0)
    fit = posterior.summary().iloc[:P]
    covered = (fit["lower"] <= w) & (w <= fit["upper"])
    yield {
        "prior": prior.name,
        "error": np.sum((fit["mean"] - w) ** 2) / SIGNAL,
        "coverage": covered[w != 0].mean(),
        "false selections": 1 - covered[w == 0].mean(),
        "short": bool(posterior.problems),
    }
    if isinstance(prior, br.Laplace):
        error, kept = np.sum((fit["mode"] - w) ** 2) / SIGNAL, fit["mode"][w == 0] != 0
        yield {"prior": "Laplace's mode", "error": error, "false selections": kept.mean()}


def main(quick=False):
    rng, rows = np.random.default_rng(0), []
    for k in [2, 25] if quick else [2, 5, 10, 17, 25]:
        for _ in range(5 if quick else 16):
            w = np.sqrt(SIGNAL / k) * rng.choice([-1, 1], P) * (np.arange(P) < k)
            X = rng.standard_normal((N, P))
            y = rng.normal(X @ w)
            rows += [row | {"k": k} for prior in PRIORS for row in scores(X, y, w, prior)]
    table = pd.DataFrame(rows)
    print(table.groupby(["k", "prior"], sort=False)[SCORES].mean().round(3))
    print(f"{table['short'].sum()} of {table['short'].count()} runs had a convergence warning.")
    return table


def draw(table):
    figure, axes = plt.subplots(1, 3, figsize=(13, 5.6))
    labels = [
        "squared error, over |w|²",
        "share of real effects covered",
        "share of zeros selected",
    ]
    for ax, score, label in zip(axes, SCORES, labels, strict=True):
        for (name, rows), marker in zip(table.groupby("prior", sort=False), "osx^D", strict=False):
            by_k = rows.groupby("k")[score]
            ax.errorbar(by_k.mean().index, by_k.mean(), by_k.sem(), marker=marker, label=name)
        ax.set(title=score.capitalize(), xlabel=f"real effects, of {P}", ylabel=label)
        ax.set_xticks(table["k"].unique())
    axes[1].axhline(0.95, color="0.5", lw=1, ls=":")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("No prior wins everywhere (bars: one standard error)")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "sparsity_study.png")
