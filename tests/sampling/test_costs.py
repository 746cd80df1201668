"""The engine that "auto" chooses, where one is plainly the quicker."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.sampling.choice import choose, for_sampling
from bayesreg.sampling.run import Run


@pytest.mark.parametrize(
    ("events", "engine"),
    [(2000, "gibbs"), (3, "nuts")],
    ids=["a normal surrogate", "short Polya-Gamma steps"],
)
def test_tall_logistic_data(events, engine):
    X = np.random.default_rng(0).standard_normal((20_000, 3))
    model = br.Model.from_arrays(X, np.arange(len(X)) < events, family="binomial")
    assert choose(for_sampling(model._regression), Run(), "auto")[0] == engine
