"""Fine-mapping a locus from z-scores, with the correlations of a reference panel.

    python models/fine_mapping.py

A study of 50,000 people gives a z-score for each of 300 variants, of which three have an effect.
Dozens of their neighbours are significant too. The variants' correlations tell those apart, but
they come from 500 other people, and their error would pass for further effects. `panel=500` allows
for it. Each credible set then holds one of the three.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PEOPLE, PANEL, VARIANTS = 50_000, 500, 300
EFFECTS = {62: 0.13, 148: -0.05, 231: 0.035}  # in sds of the trait, for one sd of the variant
SIGNIFICANT = 5.45  # the |z| at the genome-wide level, p = 5e-8


def genotypes(rng, people):
    """Each chromosome cuts an autoregression, which forgets its past at a few hotspots."""
    memory = np.where(np.arange(VARIANTS) % 43, 0.998, 0.5)
    cuts = np.linspace(-0.8, 0.8, 5)[np.arange(VARIANTS) ** 2 % 7 % 5]
    latent = rng.standard_normal((VARIANTS, 2, people), np.float32)
    for j in range(1, VARIANTS):
        latent[j] = memory[j] * latent[j - 1] + (1 - memory[j] ** 2) ** 0.5 * latent[j]
    counts = (latent > cuts[:, None, None]).sum(axis=1).T
    return (counts - counts.mean(axis=0)) / counts.std(axis=0)


def main(quick=False):
    rng = np.random.default_rng(0)
    X = genotypes(rng, PEOPLE)
    y = X[:, [*EFFECTS]] @ [*EFFECTS.values()] + rng.standard_normal(PEOPLE)
    r = y @ X / (PEOPLE * y.std())
    z = pd.Series(r * np.sqrt((PEOPLE - 2) / (1 - r**2))).add_prefix("v").round(2)
    R = np.corrcoef(genotypes(rng, PANEL).T).round(4)
    model = br.Model.from_z_scores(z, R, PEOPLE, panel=PANEL, prior=br.SpikeSlab())
    posterior = model.sample(seed=0)
    print(f"{(z.abs() > SIGNIFICANT).sum()} of {VARIANTS} variants are significant.")
    print(sets := posterior.credible_sets())
    return {"z": z, "inclusion": posterior.summary()["inclusion"][z.index], "sets": sets}


def draw(numbers):
    z, inclusion, sets = numbers.values()
    figure, (above, below) = plt.subplots(2, figsize=(13, 7), sharex=True)
    for ax, values in (above, z.abs()), (below, inclusion):
        ax.plot(values.to_numpy(), "o", color="0.75", ms=4)
        for number, terms in sets["terms"].items():
            at = z.index.get_indexer(terms)
            label = f"set {number}: {len(at)} {'variant' if len(at) == 1 else 'variants'}"
            ax.plot(at, values.iloc[at], "o", ms=8, label=label)
        look = {"mfc": "none", "mec": "0.15", "ms": 15, "label": "has an effect"}
        ax.plot([*EFFECTS], values.iloc[[*EFFECTS]], "o", **look)
    above.axhline(SIGNIFICANT, color="0.3", ls=":", lw=1.2, label="genome-wide significance")
    above.set(title="Each variant tested alone", ylabel="|z|")
    below.set_title("All variants in one model, under a spike and slab")
    below.set(xlabel="position of the variant", ylabel="inclusion probability", ylim=(-0.08, 1.1))
    above.margins(y=0.1)
    above.legend(loc="upper right", ncols=2)
    figure.suptitle("Dozens of variants are significant, and each 95% set holds one true effect")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
