"""Why accept a biased estimate? Because a little bias buys a large cut in variance.

Ridge is w = A y, with A = (X'X + n lam I)⁻¹ X'. For a new row with covariance S,

    prediction error = sigma² + b'S b + sigma² trace(A'S A),    b = A X w_true - w_true
                       noise    bias²   variance

From lam = 0 the variance falls at once and the squared bias starts flat, so some lam > 0 always
beats least squares (Hoerl and Kennard, 1970). Not every lam does: the bias goes on growing.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

N, CORRELATION, SIGMA = 30, 0.5, 1.5
W_TRUE = np.linspace(-0.6, 1.0, 20)
S = CORRELATION + (1 - CORRELATION) * np.eye(len(W_TRUE))


def parts(X, lam):
    A = np.linalg.solve(X.T @ X + N * lam * np.eye(len(W_TRUE)), X.T)
    b = A @ X @ W_TRUE - W_TRUE
    return {
        "irreducible noise": SIGMA**2,
        "squared bias": b @ S @ b,
        "variance": SIGMA**2 * np.trace(A.T @ S @ A),
    }


def main(quick=False):
    rng, lams = np.random.default_rng(0), np.geomspace(1e3, 1e-3, 121)
    X = rng.standard_normal((N, len(W_TRUE))) @ np.linalg.cholesky(S).T
    exact = pd.DataFrame([parts(X, lam) for lam in lams], pd.Index(lams, name="lam"))
    total, least_squares = exact.sum(axis=1), sum(parts(X, 0).values())
    e = np.linalg.eigvalsh(X.T @ X / N)
    condition = pd.Series((e.max() + lams) / (e.min() + lams), lams)

    def errors(y):
        model = br.Model.from_arrays(X, y, prior=br.Gaussian(), intercept=False, standardize=False)
        miss = model.path(lams[5::10]).coef - W_TRUE
        return SIGMA**2 + (miss.to_numpy() @ S * miss).sum(axis=1)

    repeats = range(40 if quick else 500)
    simulated = pd.DataFrame([errors(rng.normal(X @ W_TRUE, SIGMA)) for _ in repeats])
    print(exact.iloc[5::10].assign(total=total, simulated=simulated.mean()).round(2).to_string())
    print(f"Least squares has error {least_squares:.2f}.")
    print(f"Ridge has {total.min():.2f} at its best, lam {total.idxmin():.2g}.")
    worse = total.index[total > least_squares].min()
    print(f"It is worse than least squares above lam {worse:.2g}.")
    return {
        "worse": worse,
        "X": X,
        "exact": exact,
        "simulated": simulated,
        "least squares": least_squares,
        "condition": condition,
    }


def draw(numbers):
    exact, ridge = numbers["exact"], br.teaching.colour(br.Gaussian())
    total, least_squares = exact.sum(axis=1), numbers["least squares"]
    figure, (error, condition) = plt.subplots(1, 2, figsize=(13, 6), width_ratios=[5, 2])
    error.stackplot(exact.index, exact.T, colors=["0.92", "0.68", "0.82"], ec="white")
    middle = exact.cumsum(axis=1) - exact / 2
    for name, row in zip(exact, [60, 21, 105], strict=True):
        error.text(exact.index[row], middle[name].iloc[row], name, ha="center", va="center")
    error.plot(total, color=ridge, label="ridge, exact")
    error.plot(numbers["simulated"].mean(), "o", color=ridge, ms=8, label="ridge, simulated")
    error.axhline(least_squares, color="0.2", ls="--", lw=1.5, label="least squares")
    for words, lam, x in [("worse above", numbers["worse"], 10), ("best at", total.idxmin(), -70)]:
        look = {"textcoords": "offset points", "arrowprops": {"arrowstyle": "->"}}
        error.annotate(f"{words} lambda {lam:.2g}", (lam, total[lam]), (x, 60), **look)
    error.set(title="Three parts add up to the error", ylabel="expected squared error on a new row")
    error.tick_params("x", pad=8)
    error.legend(loc="upper right")
    condition.semilogy(numbers["condition"], color=ridge)
    condition.set(title="The variance's source", ylabel="condition number of X'X / n + lambda I")
    for ax in (error, condition):
        ax.set(xscale="log", xlim=exact.index[[0, -1]], xlabel="lambda")
    condition.set_xticks([100, 1, 0.01])
    condition.set_xticks([], minor=True)
    figure.suptitle("A little ridge beats least squares, and too much loses to it")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
