"""Which prior should a study use? It depends on how many effects are real.

Here k of the P effects are ± √(SIGNAL / k) and the rest are 0. Each prior learns scale and sigma.

    error               |posterior mean - w|² / |w|²
    coverage            the share of the real effects that lie in their 95% intervals
    power               the share of the real effects whose intervals exclude 0
    false selections    the share of the true zeros whose intervals exclude 0

A credible interval covers at its stated rate only on average over its own prior. With a fixed
truth, as here, it may not.

The second study keeps two real effects and adds columns. The Laplace has one scale for all terms,
which must grow to hold the two, and the true zeros are then free to fit the noise. The default,
GeneralizedDoublePareto(alpha=None), learns its tails, and holds the two with a small scale.

    noise fitted        the slope of the true zeros' part of the fit on the noise itself
"""

import warnings
from itertools import product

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
WIDE_PRIORS = {"Laplace": br.Laplace(), "Learned tail": br.GeneralizedDoublePareto(alpha=None)}
SCORES = {  # the title and the axis of each
    "error": ("Error of the posterior mean", "squared error, over |w|²"),
    "coverage": ("Coverage of 95% intervals", "share of real effects covered"),
    "power": ("Power: the interval excludes 0", "share of real effects selected"),
    "false selections": ("False selections, by that rule", "share of true zeros selected"),
    "noise fitted": ("Noise that the true zeros fit", "share of the noise"),
}
N, P, SIGNAL = 50, 30, 6.0


def scores(X, w, noise, prior, chains):
    # Among so many runs some will warn. They are counted, and stay in the averages.
    with warnings.catch_warnings(record=True) as caught:
        for category in br.ConvergenceWarning, br.DataWarning:
            warnings.simplefilter("always", category)
        model = br.Model.from_arrays(X, X @ w + noise, prior=prior)
        posterior = model.sample(chains=chains, seed=0)
    fit = posterior.summary().iloc[: len(w)]
    covered = (fit["lower"] <= w) & (w <= fit["upper"])
    selected = (fit["lower"] > 0) | (fit["upper"] < 0)
    return {
        "error": np.sum((fit["mean"] - w) ** 2) / SIGNAL,
        "coverage": covered[w != 0].mean(),
        "power": selected[w != 0].mean(),
        "false selections": selected[w == 0].mean(),
        "noise fitted": np.polyfit(noise, X @ (fit["mean"] * (w == 0)), 1)[0],
        "warned": bool(caught),
        "mean": fit["mean"].to_numpy(),
        "truth": w,
    }


def study(priors, ks, ps, repeats, chains):
    rng, rows = np.random.default_rng(0), []
    for k, p, repeat in product(ks, ps, range(repeats)):
        w = np.sqrt(SIGNAL / k) * rng.choice([-1, 1], p) * (np.arange(p) < k)
        X, noise = rng.standard_normal((N, p)), rng.standard_normal(N)
        for name, prior in priors.items():
            case = {"k": k, "p": p, "repeat": repeat, "prior": name}
            rows.append(case | scores(X, w, noise, prior, chains))
    table = pd.DataFrame(rows)
    means = table.groupby(["k", "p", "prior"], sort=False)[[*SCORES, "warned"]].mean()
    print(means.round(3).to_string())
    return table


def wide_study(ps, repeats):
    return study(WIDE_PRIORS, [2], ps, repeats, chains=1)


def main(quick=False):
    tall = study(PRIORS, [2, 20] if quick else [2, 5, 10, 20], [P], 12 if quick else 30, chains=2)
    wide = wide_study([200], 2) if quick else wide_study([200, 100, 50, 25], 8)
    return {"tall": tall, "wide": wide}


def compare(ax, table, priors, by, score):
    """Each prior's mean score with its standard error, set a little apart from the others'."""
    for i, (name, prior) in enumerate(priors.items()):
        grouped = table[table["prior"] == name].groupby(by)[score]
        x = grouped.mean().index + 0.2 * (i - (len(priors) - 1) / 2)
        look = {"marker": "os^D"[i], "color": br.teaching.colour(prior), "label": name}
        ax.errorbar(x, grouped.mean(), grouped.sem(), **look)
    if score == "coverage":
        ax.axhline(0.95, color="0.4", lw=1, ls=":", label="the stated 95%")
    ax.set(title=SCORES[score][0], ylabel=SCORES[score][1], xticks=table[by].unique())


def draw(numbers):
    figure, axes = plt.subplots(2, 2, figsize=(13, 8.6))
    for ax, score in zip(axes.flat, SCORES, strict=False):
        compare(ax, numbers["tall"], PRIORS, "k", score)
        ax.set_xlabel(f"real effects among {P}, sharing a fixed signal")
    figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("No prior wins everywhere (bars: one standard error)")
    return figure


def draw_wide(numbers):
    figure, (examples, (fitted, covered)) = plt.subplots(2, 2, figsize=(13, 7.3))
    table = numbers["wide"]
    first = table[(table["p"] == table["p"].max()) & (table["repeat"] == 0)].set_index("prior")
    for ax, (name, prior) in zip(examples, WIDE_PRIORS.items(), strict=True):
        mean, w = first.loc[name, ["mean", "truth"]]
        # The real effects come first, so the terms are shuffled to set them apart.
        x, colour = np.random.default_rng(0).permutation(len(w)), br.teaching.colour(prior)
        ax.vlines(x, 0, mean, color=colour, lw=2)
        ax.plot(x[w != 0], mean[w != 0], "o", color=colour)
        truth = ax.plot(x[w != 0], w[w != 0], "x", color="0.1", ms=9, mew=2, label="real effect")
        ax.set(title=f"{name}, on {N} rows and {len(w)} columns", xlabel="term")
        ax.set(ylabel="posterior mean", ylim=(min(w.min(), 0) - 0.3, max(w.max(), 0) + 0.3))
        ax.axhline(0, color="0.7", lw=0.8, zorder=0)
    compare(fitted, table, WIDE_PRIORS, "p", "noise fitted")
    compare(covered, table, WIDE_PRIORS, "p", "coverage")
    fitted.set_ylim(0, 1)
    covered.set(ylabel="real effects covered", ylim=(-0.05, 1.05))
    plt.setp([fitted, covered], xlabel=f"columns, for {N} rows and 2 real effects")
    figure.legend(
        handles=truth + covered.get_legend_handles_labels()[0], loc="outside lower center", ncols=4
    )
    figure.suptitle("On wide data the Laplace takes noise for signal, and a learned tail does not")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
