"""Three columns measure the same thing. Which does a sparse fit keep?

    lasso          R(w) = Σ |w|
    elastic net    R(w) = Σ a |w| + (1 - a) w² / 2

Σ |w| is the same however an effect is split among near-copies, so noise decides, and the lasso
tends to keep one. The squared part is least for an even split, so the elastic net keeps the
group (Zou and Hastie, 2005). Both still drop the unrelated columns.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {"Lasso": br.Laplace(), "Elastic net": br.ElasticNet(l1_ratio=0.5)}
COPIES = ["copy 1", "copy 2", "copy 3"]
BLUR, LAM = 0.01, 0.5


def simulate(rng, n=100):
    signal = rng.standard_normal(n)
    copies = {name: rng.normal(signal, BLUR) for name in COPIES}
    others = {f"noise {j}": rng.standard_normal(n) for j in (1, 2)}
    return pd.DataFrame({**copies, **others, "y": rng.normal(3 * signal)})


def main(quick=False):
    rng = np.random.default_rng(0)
    tables = [simulate(rng) for _ in range(30 if quick else 200)]
    numbers = {}
    for name, prior in PRIORS.items():
        models = [br.Model("y ~ .", table, prior=prior) for table in tables]
        coef = pd.DataFrame([model.map(LAM).coef for model in models])
        kept = (coef[COPIES] != 0).sum(axis=1).value_counts(normalize=True)
        kept = kept.reindex([1, 2, 3], fill_value=0)
        print(f"{name} keeps 1, 2 and 3 copies in {kept.round(2).tolist()} of the data sets.")
        print(f"  Copy 1 has mean {coef['copy 1'].mean():.2f} and sd {coef['copy 1'].std():.2f}.")
        path = models[0].path(np.geomspace(8, 0.05, 60))
        numbers[name] = {"coef": coef, "kept": kept, "path": path}
    return numbers


def draw(numbers):
    figure, (*paths, bars) = plt.subplots(1, 3, width_ratios=[4, 4, 3])
    paths[1].sharey(paths[0])
    looks = [(-0.2, "0.25"), (0.2, "0.7")]
    for ax, (name, found), (shift, colour) in zip(paths, numbers.items(), looks, strict=True):
        found["path"].plot(ax).set(title=f"{name}, on one data set")
        ax.axvline(LAM, color="0.6", lw=1, ls=":")
        bars.bar(found["kept"].index + shift, found["kept"], 0.4, color=colour, label=name)
    bars.set(title=f"At lambda {LAM:g}", xlabel="copies kept", xticks=[1, 2, 3])
    bars.set_ylabel("share of data sets")
    bars.legend(loc="upper left")
    figure.suptitle("Among near-copies the lasso picks, and the elastic net shares")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "correlated_columns.png")
