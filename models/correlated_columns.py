"""Where does the lasso keep too few terms? Among near-copies, and when terms outnumber rows.

    lasso          R(w) = Σ |w|
    elastic net    R(w) = Σ a |w| + (1 - a) w² / 2

Σ |w| is the same however an effect is split among near-copies, so noise decides, and the lasso
tends to keep one. The columns that it keeps are linearly independent, so with n rows it keeps at
most n. The squared part is least for an even split and makes the problem strictly convex, so the
elastic net keeps the group, and has no such limit (Zou and Hastie, 2005).
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {"Lasso": br.Laplace(), "Elastic net": br.ElasticNet(l1_ratio=0.5)}
BLUR, LAM, LAMS = 0.01, 0.5, np.geomspace(10, 0.05, 60)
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
    # The figure's paths are those of a table on which the lasso does what it usually does.
    shown = min(tables[:10], key=lambda table: br.Model("y ~ .", table).path(LAMS).coef.any().sum())
    for name, prior in PRIORS.items():
        models = [br.Model("y ~ .", table, prior=prior) for table in tables]
        coef = pd.DataFrame([model.map(LAM).coef for model in models])
        kept = (coef != 0).sum(axis=1).value_counts(normalize=True).reindex([1, 2, 3], fill_value=0)
        path = br.Model("y ~ .", shown, prior=prior).path(LAMS)
        wide = br.Model.from_arrays(X, y, prior=prior, intercept=False, standardize=False)
        size = (wide.path(np.geomspace(20, 0.01, 60)).coef != 0).sum(axis=1)
        print(f"{name} keeps 1, 2 and 3 copies in {kept.round(2).tolist()} of the data sets.")
        print(f"  Copy 1 has mean {coef['copy 1'].mean():.2f} and sd {coef['copy 1'].std():.2f}.")
        print(f"  With {N} rows and {P} terms it keeps up to {size.max()}.")
        numbers[name] = {"coef": coef, "kept": kept, "path": path, "size": size, "wide": (X, y)}
    return numbers


def draw(numbers):
    figure, (paths, (bars, wide)) = plt.subplots(2, 2, figsize=(13, 7.3))
    for ax, (name, found), shift in zip(paths, numbers.items(), [-0.2, 0.2], strict=True):
        kept = found["path"].coef.any().sum()
        ax.set(title=f"The {name.lower()} keeps {kept} of 3 near-copies", ylim=(-0.5, 3.3))
        found["path"].plot(ax)
        look = {"color": br.teaching.colour(PRIORS[name]), "label": name}
        shares = bars.bar(found["kept"].index + shift, found["kept"], 0.4, **look)
        bars.bar_label(shares, fmt=lambda share: f"{share:.0%}" if share else "")
        wide.step(found["size"].index, found["size"], where="mid", **look)
    bars.set(
        title=f"The same over {len(found['coef'])} data sets, at lambda {LAM:g}",
        xlabel="copies kept",
    )
    bars.set(ylabel="share of data sets", xticks=[1, 2, 3], ylim=(0, 1.15))
    bars.legend(loc="upper center")
    wide.axhline(N, color="0.2", lw=1.2, ls="--", label=f"{N} rows")
    wide.set_title("The lasso keeps no more terms than rows")
    wide.set(xlabel="lambda", ylabel=f"terms kept, of {P}")
    wide.set(xscale="log", xlim=found["size"].index[[0, -1]])
    wide.legend(loc="lower right", handles=wide.lines[-1:])
    figure.suptitle("Among redundant columns the lasso picks, and the elastic net shares")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
