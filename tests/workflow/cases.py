"""Small problems, and the closed forms of the Gaussian model with fixed scales."""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

import bayesreg as br

SIGMA, SCALE = 1.0, 2.0
LAMS = np.geomspace(1, 0.01, 6)


def arrays(n=60, p=4, family="gaussian", seed=0):
    """x0 and x1 matter, x0 the more."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.3 * rng.normal(size=(n, 1))
    eta = 0.5 + 1.2 * X[:, 0] - 0.7 * X[:, 1]
    y = {
        "gaussian": eta + rng.normal(size=n),
        "student_t": eta + 0.7 * rng.standard_t(4, n),
        "binomial": (rng.random(n) < expit(eta)).astype(float),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * rng.gamma(4, 1 / 4, n)),
    }[family]
    return X, y


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def conjugate(X, y, **options):
    prior = br.Gaussian(SCALE)
    return br.Model.from_arrays(X, y, prior=prior, sigma=SIGMA, standardize=False, **options)


def predictive(X, y, X_new, weights=None):
    """The exact posterior predictive distribution of `conjugate`, at new rows."""
    A, B = (np.column_stack([np.ones(len(part)), part]) for part in (X, X_new))
    weighted = A.T * (1 if weights is None else weights) / SIGMA**2
    covariance = np.linalg.inv(weighted @ A + np.diag([0] + [SCALE**-2] * X.shape[1]))
    variance = SIGMA**2 + np.einsum("ij,jk,ik->i", B, covariance, B)
    return norm(B @ covariance @ weighted @ y, np.sqrt(variance))
