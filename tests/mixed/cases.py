"""Small grouped data, and the normal model written out densely."""

import numpy as np
import pandas as pd

from tests.cases import FAMILIES


def grouped(family="gaussian", n=90, sds=(0.8, 0.4, 0.5), seed=0):
    """Unbalanced `g` with intercepts and slopes, `h` crossed with it, and `k` nested in it."""
    rng = np.random.default_rng(seed)
    g, h = np.minimum(*rng.integers(9, size=(2, n))) % 7, rng.integers(5, size=n)
    x, z = 2 + 0.7 * rng.standard_normal(n), rng.standard_normal(n)
    u = rng.standard_normal((3, 7)) * np.c_[list(sds)]
    eta = 0.3 + u[0, g] + (0.5 + u[1, g]) * (x - 2) + u[2, h]
    y = FAMILIES[family].law(eta).rvs(random_state=rng).astype(float)
    labels = {"g": np.array(list("abcdefg"))[g], "h": 10 * h, "k": rng.integers(2, size=n)}
    return pd.DataFrame({"y": y, "x": x, "z": z, **labels})


def indicators(labels, *values):
    """Z, with a column for each level in sorted order and, within that, for each of the values."""
    dummies = pd.get_dummies(labels).to_numpy(float)
    values = np.column_stack([np.broadcast_to(v, len(dummies)) for v in values])
    return (dummies[:, :, None] * values[:, None, :]).reshape(len(dummies), -1)


def covariance(numbers, factor, *terms):
    """Of a level's effects, from a mode's hyperparameters."""
    sd = np.array([numbers[f"(sd {term}|{factor})"] for term in terms])
    r = [[numbers.get(f"(cor {a},{b}|{factor})", 0.0) for b in terms] for a in terms]
    return (np.eye(len(sd)) + r + np.transpose(r)) * np.outer(sd, sd)
