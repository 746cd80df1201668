"""Simulated regressions with k evenly spaced coefficients of +1 and -1.

Gaussian noise has a third of the signal's variance. For a binomial response the signal is scaled
to three times the variance of the logistic noise, pi^2 / 3. A class's utility and a log hazard have
that over their own noise, pi^2 / 6. Each of four classes has its own k terms. Survival times have
no ties, and about 30% are censored.
"""

import numpy as np
import scipy.sparse

SIGNAL_TO_NOISE = 3.0
CLASSES = 4


def simulate(n, p, k, rho, family="gaussian", seed=0):
    """X, y and the true w. The columns are standardised, and AR(1) with correlation rho."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    for column in X.T:
        column -= column.mean()
        column /= column.std()
    return X, *_respond(X, k, family, rng)


def simulate_sparse(n, p, k, density, family="gaussian", seed=0):
    """X in CSC form, y and the true w. The columns are independent, with sd 1, and not centred."""
    rng = np.random.default_rng(seed)
    X = scipy.sparse.random(
        n, p, density=density, format="csc", rng=rng, data_rvs=rng.standard_normal
    )
    variance = np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2
    X.data /= np.repeat(np.sqrt(variance), np.diff(X.indptr))
    return X, *_respond(X, k, family, rng)


def _respond(X, k, family, rng):
    n, p = X.shape
    w = np.zeros(p)
    w[np.linspace(0, p - 1, k).round().astype(int)] = (-1.0) ** np.arange(k)
    signal = X @ w
    if family == "gaussian":
        return signal + signal.std() / np.sqrt(SIGNAL_TO_NOISE) * rng.standard_normal(n), w
    if family == "binomial":
        scale = np.pi * np.sqrt(SIGNAL_TO_NOISE / 3) / signal.std()
        return (scale * signal + rng.logistic(size=n) > 0).astype(float), scale * w
    if family == "cox":
        w *= np.pi * np.sqrt(SIGNAL_TO_NOISE / 6) / signal.std()
        time, censoring = rng.exponential(np.exp(-X @ w)), rng.exponential(5, n)
        return np.column_stack([np.minimum(time, censoring), time < censoring]), w
    if family == "multinomial":
        W = np.column_stack([np.roll(w, shift * p // (k * CLASSES)) for shift in range(CLASSES)])
        W *= np.pi * np.sqrt(SIGNAL_TO_NOISE / 6) / signal.std()
        return (X @ W + rng.gumbel(size=(n, CLASSES))).argmax(axis=1).astype(float), W
    raise ValueError(f"There is no simulation of the family {family!r}.")
