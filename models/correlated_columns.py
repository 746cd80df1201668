"""Where does the lasso keep too few terms? Among near-copies, and when terms outnumber rows.

    lasso          R(w) = Σ |w|
    elastic net    R(w) = Σ a |w| + (1 - a) w² / 2

Σ |w| is the same however an effect is split among near-copies, so noise decides, and the lasso
tends to keep one. The columns that it keeps are linearly independent, so with n rows it keeps at
most n. The squared part is least for an even split and makes the problem strictly convex, so the
elastic net keeps the group, and has no such limit (Zou and Hastie, 2005).
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {"Lasso": br.Laplace(), "Elastic net": br.ElasticNet(l1_ratio=0.5)}
BLUR, LAM = 0.01, 0.5
N, P = 20, 100  # the shape of the wide table


def near_copies(rng, n=100):
    signal = rng.standard_normal(n)
    copies = {f"copy {j}": rng.normal(signal, BLUR) for j in (1, 2, 3)}
    return pd.DataFrame({**copies, "y": rng.normal(3 * signal)})


def main(quick=False):
    rng, numbers = np.random.default_rng(0), {}
    tables = [near_copies(rng) for _ in range(20 if quick else 200)]
    X = rng.standard_normal((N, P))
    y = rng.normal(X[:, :40].sum(axis=1))
    for name, prior in PRIORS.items():
        models = [br.Model("y ~ .", table, prior=prior) for table in tables]
        coef = pd.DataFrame([model.map(LAM).coef for model in models])
        kept = (coef != 0).sum(axis=1).value_counts(normalize=True).reindex([1, 2, 3], fill_value=0)
        path = models[0].path(np.geomspace(10, 0.05, 60))
        wide = br.Model.from_arrays(X, y, prior=prior, intercept=False, standardize=False)
        size = (wide.path(np.geomspace(20, 0.01, 60)).coef != 0).sum(axis=1)
        print(f"{name} keeps 1, 2 and 3 copies in {kept.round(2).tolist()} of the data sets.")
        print(f"  Copy 1 has mean {coef['copy 1'].mean():.2f} and sd {coef['copy 1'].std():.2f}.")
        print(f"  With {N} rows and {P} terms it keeps up to {size.max()}.")
        numbers[name] = {"coef": coef, "kept": kept, "path": path, "size": size, "wide": (X, y)}
    return numbers


def draw(numbers):
    figure, (paths, (bars, wide)) = plt.subplots(2, 2, figsize=(13, 8.4))
    for ax, (name, found), shift in zip(paths, numbers.items(), [-0.2, 0.2], strict=True):
        ax.set(title=f"{name}, on three near-copies of a column", ylim=(-0.3, 3.3))
        found["path"].plot(ax)
        look = {"color": br.teaching.colour(PRIORS[name]), "label": name}
        shares = bars.bar(found["kept"].index + shift, found["kept"], 0.4, **look)
        bars.bar_label(shares, fmt="{:.0%}")
        wide.step(found["size"].index, found["size"], where="mid", **look)
    bars.set(title=f"Over many such data sets, at lambda {LAM:g}", xlabel="copies kept")
    bars.set(ylabel="share of data sets", xticks=[1, 2, 3], ylim=(0, 1.12))
    bars.legend(loc="upper center")
    wide.axhline(N, color="0.2", lw=1.2, ls="--", label=f"n = {N}")
    wide.set(title=f"A wide table: {N} rows and {P} terms", xlabel="lambda", ylabel="terms kept")
    wide.set(xscale="log", xlim=found["size"].index[[0, -1]])
    wide.legend(loc="upper left")
    figure.suptitle("The lasso picks among copies and stops at n terms. The elastic net does not.")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "correlated_columns.png")
