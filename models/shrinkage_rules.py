"""What does each prior do to one observed effect? An orthonormal design shows it term by term.

With X'X = I, z = X'y and sigma = 1, each coefficient sees only its own z. With L = n lam,

    ridge, mode and mean    z / (1 + L)                 shrinks all alike, and never to zero
    lasso, the mode         sign(z) max(|z| - L, 0)     the soft threshold
    any posterior mean      ∫ w p(w) N(z; w, 1) dw / ∫ p(w) N(z; w, 1) dw

The Laplace prior's mean rounds the threshold off, and still takes L from a large effect. The
horseshoe and the spike and slab shrink small effects harder, and leave large ones nearly whole.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {
    "Gaussian": br.Gaussian(scale=1.0),
    "Laplace": br.Laplace(scale=1.0),
    "horseshoe": br.Horseshoe(scale=0.3),
    "spike and slab": br.SpikeSlab(inclusion=0.2, scale=5.0),
}


def main(quick=False):
    z = np.linspace(-6, 6, 9 if quick else 49)
    modes, means, errors = {}, {}, {}
    for name, prior in PRIORS.items():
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
    return {"modes": modes, "means": means, "errors": errors}


def draw(numbers):
    figure, axes = plt.subplots(1, 2, figsize=(13, 6), sharey=True)
    for ax, table in zip(axes, [numbers["modes"], numbers["means"]], strict=True):
        ax.axline((0, 0), slope=1, color="0.75", lw=1.2, label="least squares")
        ax.axhline(0, color="0.75", lw=0.8)
        for name, dashes in zip(table, ["--", "-", "-.", ":"], strict=False):
            ax.plot(table[name], dashes, label=name)
        ax.set_xlabel("observed effect, z")
        ax.legend()
    axes[0].set(title="The mode: ridge and the soft threshold", ylabel="estimate of w")
    axes[1].set(title="The posterior mean")
    figure.suptitle("How each prior shrinks one effect")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "shrinkage_rules.png")
