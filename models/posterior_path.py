"""The lasso's path beside its posterior, on 200 genes and 120 samples, and which lambda to take.

    python models/posterior_path.py [eyedata.csv]

Each lambda is a Laplace prior. Expectation propagation gives its posterior in a few matrix
products, and with it two ways to choose lambda that need no folds: the evidence p(y | lambda), and
the density of each row given the others. Exact draws at three lambdas lie on the band.

The table is simulated, unless you name one whose response is y. It has the shape of eyedata in the
R package flare (Scheetz et al., 2006), whose genes are as closely correlated.
"""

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
    if table is None:
        table = genes(40, 60) if quick else genes(120, 200)
    model = br.Model("y ~ .", table)
    path = model.posterior_path(sampler="ep")
    term = path.mode.abs().mean().idxmax()
    exact = {lam: model.at(lam).sample(seed=0).summary().loc[term] for lam in path.lams[CHECKED]}
    print(f"The evidence is largest at lambda {path.log_evidence.idxmax():.3g}.")
    return {"path": path, "term": term, "exact": pd.DataFrame(exact).T}


def draw(numbers):
    path, term, exact = numbers.values()
    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 7), sharex=True)
    lams, colour = path.lams, br.teaching.colour(br.Laplace())
    others = left.plot(lams, path.mode.drop(columns=term), color="0.85", lw=1, zorder=0)
    others[0].set_label("the other genes' modes")
    band = path.lower[term], path.upper[term]
    left.fill_between(lams, *band, color=colour, alpha=0.2, lw=0, label="Laplace: 95% band")
    left.plot(lams, path.mean[term], color=colour, label="Laplace: mean")
    left.plot(lams, path.mode[term], color=colour, ls="--", label="lasso: mode")
    ends = (exact[["lower", "upper"]].T - exact["mean"]).abs()
    left.errorbar(
        exact.index, exact["mean"], ends, fmt="o", color="0.15", label="sampled, as a check"
    )
    left.set(xscale="log", xlim=lams[[0, -1]], xlabel="lambda", ylabel=f"coefficient of {term}")
    left.set_title("At a large lambda, the mode is outside the band")
    scores = {"evidence": path.log_evidence, "leave-one-out": path.elpd_loo}
    for (name, values), dashes in zip(scores.items(), "-:", strict=True):
        label = f"{name}: best at {values.idxmax():.2g}"
        right.plot(lams, values - values.max(), color="0.15", ls=dashes, label=label)
        right.plot(values.idxmax(), 0, "o", color="0.15")
    right.set(xlabel="lambda", ylabel="log density, relative to its best", ylim=(-20, 1))
    right.set_title("Two ways to choose lambda without folds")
    for ax, columns in (left, 2), (right, 1):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=columns)
    figure.suptitle("The lasso gives a few genes the credit, and its posterior is far less sure")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
