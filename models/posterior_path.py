"""The lasso's path beside its posterior, on 200 genes and 120 samples, and which lambda to take.

    python models/posterior_path.py [eyedata.csv]

Each lambda is a Laplace prior. Expectation propagation gives its posterior in a few matrix
products, and with it two ways to choose lambda that need no folds: the evidence p(y | lambda), and
the density of each row given the others. Exact draws at three lambdas lie on the band.

The table is simulated, unless you name one whose response is y. It has the shape of eyedata in the
R package flare (Scheetz et al., 2006), whose genes are as closely correlated.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

CHECKED = [3, 9, 15]  # among the 20 lambdas


def genes(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, p))
    y = X[:, :3] @ [0.4, 0.3, -0.3] + X.mean(axis=1) / 2 + 0.5 * rng.normal(size=n)
    return pd.DataFrame(X).add_prefix("gene ").assign(y=y)


def main(quick=False, table=None):
    model = br.Model(
        "y ~ .", genes(*((40, 60) if quick else (120, 200))) if table is None else table
    )
    path = model.posterior_path(sampler="ep")
    term = path.mode.abs().mean().idxmax()
    exact = {lam: model.at(lam).sample(seed=0).summary().loc[term] for lam in path.lams[CHECKED]}
    print(f"The evidence is largest at lambda {path.log_evidence.idxmax():.3g}.")
    return {"path": path, "term": term, "exact": pd.DataFrame(exact).T}


def draw(numbers):
    path, term, exact = numbers.values()
    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 6.5), sharex=True)
    lams, colour = path.lams, br.teaching.colour(br.Laplace())
    left.plot(lams, path.mode.drop(columns=term), color="0.85", lw=1)
    band = path.lower[term], path.upper[term]
    left.fill_between(lams, *band, color=colour, alpha=0.2, lw=0, label="Laplace: 95% band")
    left.plot(lams, path.mean[term], color=colour, label="Laplace: mean")
    left.plot(lams, path.mode[term], color=colour, ls="--", label="lasso: mode")
    ends = (exact[["lower", "upper"]].T - exact["mean"]).abs()
    left.errorbar(exact.index, exact["mean"], ends, fmt="o", color="0.15", label="exact draws")
    left.set(xscale="log", xlim=lams[[0, -1]], xlabel="lambda", ylabel="coefficient")
    left.set_title(f"{term}, among the other modes")
    scores = {"log evidence": path.log_evidence, "leave-one-out density": path.elpd_loo}
    for (name, values), dashes in zip(scores.items(), "-:", strict=True):
        right.plot(lams, values - values.max(), color="0.15", ls=dashes, label=name)
        right.plot(values.idxmax(), 0, "o", color="0.15")
    right.set(
        xlabel="lambda", ylabel="less its largest", ylim=(-20, 4), title="Lambda, with no folds"
    )
    left.legend(loc="lower left")
    right.legend(loc="upper center", ncols=2)
    figure.suptitle("The lasso gives a few genes the credit, and its posterior is far less sure")
    return figure


if __name__ == "__main__":
    folder = Path() if sys.argv[1:] else Path(__file__).parents[1] / "figures"
    with br.teaching.style():
        found = main(table=br.read_table(sys.argv[1]) if sys.argv[1:] else None)
        draw(found).savefig(folder / "posterior_path.png")
