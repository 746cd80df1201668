"""What does each prior do to one observed effect? An orthonormal design shows it term by term.

With X'X = I, z = X'y and sigma = 1, each coefficient sees only its own z. With L = n lam,

    ridge, mode and mean    z / (1 + L)                 shrinks all alike, and never to zero
    lasso, the mode         sign(z) max(|z| - L, 0)     the soft threshold
    any posterior mean      (1 - E(κ | z)) z            κ = 1 / (1 + v) is the shrinkage factor

Each prior here is N(0, v) with its own distribution of v, and so of κ. The horseshoe's κ is
Beta(1/2, 1/2), whose shape gives it its name: it expects to keep an effect whole or to remove it,
much as the spike and slab does. The Laplace has little mass near 0, so it shrinks every effect.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import bayesreg as br

PRIORS = {  # the prior, and the quantile function of its v
    "Gaussian": (br.Gaussian(scale=1.0), np.ones_like),
    "Laplace": (br.Laplace(scale=1.0), stats.expon(scale=2).ppf),
    "Horseshoe": (br.Horseshoe(scale=1.0), lambda u: stats.halfcauchy.ppf(u) ** 2),
    "Spike and slab": (br.SpikeSlab(inclusion=0.2, scale=5.0), lambda u: 25.0 * (u > 0.8)),
}


def main(quick=False):
    z = np.linspace(-6, 6, 9 if quick else 49)
    modes, means, errors = {}, {}, {}
    for name, (prior, _) in PRIORS.items():
        model = br.Model.from_arrays(
            np.eye(len(z)), z, prior=prior, sigma=1.0, intercept=False, standardize=False
        )
        posterior = model.sample(draws=1000 if quick else 5000, seed=0)
        table = posterior.summary().loc[model.terms].set_axis(z).rename_axis("z")
        means[name], errors[name] = table["mean"], table["sd"] / np.sqrt(table["ess_bulk"])
        if "mode" in table:
            modes[name] = table["mode"]
    modes, means, errors = map(pd.DataFrame, (modes, means, errors))
    both = pd.concat({"mode": modes, "posterior mean": means}, axis=1)
    print(both[(z >= 0) & (z % 1.5 == 0)].round(2).to_string())
    levels = (np.arange(100_000) + 0.5) / 100_000
    kappa = {name: 1 / (1 + quantile(levels)) for name, (_, quantile) in PRIORS.items()}
    return {"modes": modes, "means": means, "errors": errors, "kappa": kappa}


def draw(numbers):
    figure, axes = plt.subplots(1, 2, figsize=(13, 6.4), sharey=True)
    for ax, table in zip(axes, [numbers["modes"], numbers["means"]], strict=True):
        ax.axline((0, 0), slope=1, color="0.65", lw=1.2, label="no shrinkage")
        ax.axhline(0, color="0.75", lw=0.8)
        for name, dashes in zip(table, ["--", "-", "-.", ":"], strict=False):
            colour = br.teaching.colour(PRIORS[name][0])
            ax.plot(table[name], ls=dashes, lw=3, color=colour, label=name)
        ax.set(xlabel="observed effect, z", xlim=(-2, 6), ylim=(-1.5, 6))
        ax.legend()
    axes[0].set(title="The mode: ridge scales, the lasso subtracts", ylabel="estimate of w")
    axes[1].set(title="The posterior mean")
    figure.suptitle(
        "Ridge and the lasso shrink even a large effect, and the horseshoe lets it through"
    )
    return figure


def draw_factors(numbers):
    figure, axes = plt.subplots(2, 2, figsize=(13, 7), sharex=True)
    habits = [
        "always the same share",
        "always some shrinkage",
        "favours both ends",
        "only the two ends",
    ]
    for ax, (name, kappa), habit in zip(axes.flat, numbers["kappa"].items(), habits, strict=True):
        shares = np.full(len(kappa), 1 / len(kappa))
        ax.hist(kappa, 25, range=(0, 1), weights=shares, color=br.teaching.colour(PRIORS[name][0]))
        ax.set(title=f"{name}: {habit}", ylabel="prior probability")
    for ax in axes[1]:
        ax.set_xlabel("shrinkage factor κ, the share of the effect removed")
        ax.set_xticks([0, 0.5, 1], ["0: kept", "0.5", "1: removed"])
    figure.suptitle("A sparse prior expects to keep an effect whole, or to remove it")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
