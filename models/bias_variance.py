"""Why accept a biased estimate? Because a little bias buys a large cut in variance.

Let X'X have eigenvalues e, let b be the true w in its eigenvectors, and let L = n lam. For ridge,

    squared bias = Σ (L b / (e + L))²        variance = sigma² Σ e / (e + L)²
    condition number = (e_max + L) / (e_min + L)

At L = 0 the error is least squares' sigma² Σ 1 / e. From there the variance falls at once and the
squared bias starts flat, so some L > 0 always does better (Hoerl and Kennard, 1970).
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

CORRELATION, SIGMA = 0.8, 1.5


def main(quick=False):
    n, p, repeats = 40, 12, 100 if quick else 500
    rng = np.random.default_rng(0)
    X = (
        rng.standard_normal((n, p))
        @ np.linalg.cholesky(CORRELATION + (1 - CORRELATION) * np.eye(p)).T
    )
    w_true, lams = rng.normal(0, 0.5, p), np.geomspace(1e-3, 1e2, 61)

    e, vectors = np.linalg.eigh(X.T @ X)
    L, exact = n * lams[:, None], pd.DataFrame(index=pd.Index(lams, name="lam"))
    exact["squared bias"] = np.sum((L * (w_true @ vectors) / (e + L)) ** 2, axis=1)
    exact["variance"] = SIGMA**2 * np.sum(e / (e + L) ** 2, axis=1)
    exact["their sum"] = exact["squared bias"] + exact["variance"]
    exact["condition number"] = (e.max() + L) / (e.min() + L)

    def ridge(y):
        model = br.Model.from_arrays(X, y, prior=br.Gaussian(), intercept=False, standardize=False)
        return model.path(lams[::5]).coef.to_numpy()

    fits = np.array([ridge(rng.normal(X @ w_true, SIGMA)) for _ in range(repeats)])
    errors, variance = np.sum((fits - w_true) ** 2, axis=2), fits.var(axis=0, ddof=1).sum(axis=1)
    simulated = pd.DataFrame({"variance": variance, "their sum": errors.mean(axis=0)}, lams[::5])
    simulated["squared bias"] = simulated["their sum"] - variance
    simulated["standard error"] = errors.std(axis=0, ddof=1) / np.sqrt(repeats)

    least_squares, best = SIGMA**2 * np.sum(1 / e), exact["their sum"].idxmin()
    print(exact.iloc[::5].assign(simulated=simulated["their sum"]).round(3).to_string())
    print(f"Least squares has error {least_squares:.3f}.")
    print(f"Ridge has {exact['their sum'][best]:.3f} at its best, lam {best:.3g}.")
    return {"X": X, "exact": exact, "simulated": simulated, "least squares": least_squares}


def draw(numbers):
    exact, simulated = numbers["exact"], numbers["simulated"]
    figure, (error, condition) = plt.subplots(1, 2, width_ratios=[2, 1])
    for name, dashes in [("squared bias", "--"), ("variance", "-."), ("their sum", "-")]:
        (line,) = error.semilogx(exact[name], dashes, label=name)
        error.plot(simulated[name], "o", color=line.get_color())
    error.axhline(numbers["least squares"], color="0.5", ls=":", label="least squares")
    error.set(title="Lines are exact, dots simulated", xlabel="lambda")
    error.set_ylabel("expected squared error of w")
    error.legend(loc=(0.62, 0.58))
    condition.loglog(exact["condition number"], color="0.2")
    condition.set(title="Ridge conditions the problem", xlabel="lambda", ylabel="condition number")
    figure.suptitle("Some ridge always beats none")
    return figure


if __name__ == "__main__":
    with br.teaching.style():
        draw(main()).savefig(Path(__file__).parents[1] / "figures" / "bias_variance.png")
