"""One table with a response for every family whose rows are independent."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy.special import expit

import bayesreg as br

N = 12_000
TERMS = "a + b + c + g"
MODELS = {
    "binomial": ("click", "binomial", {}),
    "labels": ("word", "binomial", {"weights": "count", "weight_type": "frequency"}),
    "trials": ("hits", "binomial", {"trials": "count"}),
    "cbind": ("cbind(hits, count - hits)", "binomial", {}),
    "poisson": ("claims", "poisson", {"exposure": "years"}),
    "negative binomial": ("visits", "negative_binomial", {}),
    "gamma": ("cost", "gamma", {"weights": "years", "weight_type": "precision"}),
    "beta": ("share", "beta", {}),
    "student": ("heavy", "student_t", {}),
    "censored": ("censored(y, lower=0)", "gaussian", {}),
    "spread": ("y", "gaussian", {"predictors": {"sigma": "a"}}),
    "hurdle": ("zeros", "hurdle_poisson", {}),
    "inflated": ("zeros", "zero_inflated_poisson", {}),
    "ordinal": ("grade", "ordinal", {}),
    "multinomial": ("kind", "multinomial", {}),
    "responses": ("claims + visits", "poisson", {}),
}


@cache
def table():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.standard_normal((4, N))
    frame = pd.DataFrame({"a": a, "b": 50 + 10 * (b + a), "c": c, "g": rng.choice([*"pqr"], N)})
    eta = 0.5 * a - 0.3 * b + 0.4 * (frame.g == "q").to_numpy()
    count, years, mean = rng.integers(0, 5, N), rng.uniform(0.5, 2, N), np.exp(eta)
    return frame.assign(
        click=(click := rng.binomial(1, expit(eta - 2))),
        word=np.where(click, "yes", "no"),
        count=count,
        hits=rng.binomial(count, expit(eta)),
        years=years,
        claims=rng.poisson(mean * years),
        visits=rng.poisson(mean * rng.gamma(2, 0.5, N)),
        cost=mean * rng.gamma(2 * years, 0.5 / years),
        share=rng.beta(20 * expit(eta), 20 * expit(-eta)),
        heavy=100 * (eta + rng.standard_t(4, N)),
        y=eta + noise * np.exp(0.4 * a),
        zeros=rng.poisson(2 * mean) * (rng.random(N) > 0.3),
        grade=np.digitize(eta + rng.logistic(size=N), [-1, 0.5, 2]),
        kind=np.array([*"uvw"])[np.argmax(np.c_[eta, 0 * a, -c] + rng.gumbel(size=(N, 3)), 1)],
    )


def both(formula, data=None, **options):
    """Return the model in partitions, and in memory."""
    data = table() if data is None else data
    return [br.Model(formula, x, **options) for x in (dd.from_pandas(data, npartitions=3), data)]


def of_family(name, **more):
    response, family, options = MODELS[name]
    return both(f"{response} ~ {TERMS}", family=family, **options, **more)
