"""Can ridge arise with no penalty in sight? In three ways. Here L = n lam, and columns have sd 1.

    appended rows     least squares on X with √L I below it, and y with zeros below it
    dropout           zero each entry of X with chance d, and divide the rest by 1 - d:
                      the expected RSS is RSS + L |w|², with lam = d / (1 - d)
    early stopping    gradient descent from zero, stopped when w is as long as ridge's:
                      after k steps of size t, lam is of the order of 1 / (k t)

The first is exact, the second is exact on average, and the third comes close.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

LAMS = np.geomspace(10, 0.01, 7)
STEP = 0.001


def least_squares(X, y):
    return br.Model.from_arrays(X, y, prior=br.Uniform(), intercept=False).map().coef.to_numpy()


def appended_rows(X, y, lam):
    n, p = X.shape
    return least_squares(np.vstack([X, np.sqrt(n * lam) * np.eye(p)]), np.append(y, np.zeros(p)))


def dropout(X, y, lam, copies, rng):
    keep, stacked = 1 / (1 + lam), np.tile(X, (copies, 1))
    return least_squares(stacked * (rng.random(stacked.shape) < keep) / keep, np.tile(y, copies))


def early_stopping(X, y, length):
    w = np.zeros(X.shape[1])
    while np.linalg.norm(w) < length:
        w += STEP * X.T @ (y - X @ w) / len(y)
    return w


def main(quick=False):
    data, rng = br.datasets.diabetes(), np.random.default_rng(0)
    X, y = data[["sex", "bmi", "bp", "s3", "s5"]], (data["y"] - data["y"].mean()).to_numpy()
    X = (X - X.mean()) / X.std(ddof=0)
    ridge = br.Model.from_arrays(X, y, prior=br.Gaussian(), intercept=False)
    X, exact = X.to_numpy(), ridge.path(LAMS).coef.to_numpy()
    size = np.linalg.norm(exact, axis=1)
    fits = {
        "Appended rows": [appended_rows(X, y, lam) for lam in LAMS],
        "Dropout": [dropout(X, y, lam, 50 if quick else 400, rng) for lam in LAMS],
        "Early stopping": [early_stopping(X, y, length) for length in size],
    }
    gaps = pd.DataFrame({k: np.linalg.norm(w - exact, axis=1) / size for k, w in fits.items()})
    gaps.index = pd.Index(LAMS, name="lam")
    print(
        "Distance from ridge, over ridge's length:", gaps.to_string(float_format="%.2g"), sep="\n"
    )
    return {"path": ridge.path(np.geomspace(20, 0.005, 60)), "fits": fits, "gaps": gaps}


def draw(numbers):
    figure, axes = plt.subplots(1, 3, figsize=(13, 5.8), sharey=True)
    verdicts = ["exact", "exact on average", "close"]
    for ax, (name, fits), verdict in zip(axes, numbers["fits"].items(), verdicts, strict=True):
        numbers["path"].plot(ax).set(title=f"{name}: {verdict}", ylabel="")
        for line, term in zip(list(ax.lines), np.transpose(fits), strict=False):
            ax.plot(LAMS, term, "o", color=line.get_color(), mec="white", ms=9)
    axes[0].set_ylabel("diabetes coefficient, per sd")
    figure.suptitle("Three fits with no penalty (dots) follow the ridge path (lines)")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
