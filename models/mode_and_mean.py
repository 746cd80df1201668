"""The lasso sets coefficients to zero. Does its posterior believe that they are zero? No.

    Laplace prior       p(w) = exp(-|w| / scale) / (2 scale)
    spike and slab      p(w) = (1 - inclusion) δ(w) + inclusion N(w; 0, scale²)

The Laplace prior is a density, so it gives the single point w = 0 probability 0, before the data
and after. Only the peak of its posterior sits there. To get P(w = 0 | y) > 0, the prior must put
mass on zero, as the spike does.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

LAM = 5.0
TERM = "s6"


def main(quick=False):
    data = br.datasets.diabetes()
    data = (data - data.mean()) / data.std(ddof=0).where(data.columns != "y", 1.0)
    models = {
        "Laplace": br.Model("y ~ .", data, prior=br.Laplace()).at(LAM),
        "spike and slab": br.Model("y ~ .", data, prior=br.SpikeSlab(inclusion=0.5)),
    }
    count = 1000 if quick else 4000
    posteriors = {name: model.sample(draws=count, seed=0) for name, model in models.items()}
    draws = {
        name: posterior.idata.posterior["w"].stack(all=["chain", "draw"]).T.to_pandas()
        for name, posterior in posteriors.items()
    }
    at_zero = pd.DataFrame({name: (w == 0).mean() for name, w in draws.items()})
    lasso = posteriors["Laplace"].summary().loc[at_zero.index, ["mode", "mean"]]
    print(pd.concat({"Laplace": lasso, "P(w = 0)": at_zero}, axis=1).round(3).to_string())
    return {"posterior": posteriors["Laplace"], "draws": draws, "lasso": lasso, "at_zero": at_zero}


def draw(numbers):
    figure, (forest, below, bars) = plt.subplots(1, 3, figsize=(13, 5.6), width_ratios=[4, 4, 3])
    numbers["posterior"].plot(forest)
    forest.set(title=f"Laplace prior at lambda {LAM:g}", xlabel="coefficient, per sd")

    for (name, w), colour, dashes in zip(numbers["draws"].items(), "02", ["-", "--"], strict=True):
        share = np.linspace(0.001, 0.999, 400)
        below.plot(w[TERM].quantile(share), share, dashes, color=f"C{colour}", label=name)
    below.set(title="Only the spike gives a jump at 0", xlabel=f"coefficient of {TERM}, per sd")
    below.set_ylabel("posterior probability at or below")
    below.legend(loc="lower right")

    at_zero = numbers["at_zero"]
    bars.barh(at_zero.index, at_zero["spike and slab"], 0.6, color="C2", label="spike and slab")
    bars.plot(at_zero["Laplace"], at_zero.index, "o", clip_on=False, zorder=3, label="Laplace")
    bars.set(title="Is it exactly zero?", xlabel="P(w = 0 | y)", xlim=(0, 1))
    bars.set_ylim(forest.get_ylim())
    bars.legend(loc=(0.15, 0.62))
    figure.suptitle("The mode is sparse and the mean is not")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "mode_and_mean.png")
