"""The engine that "auto" chooses, where one is plainly the quicker."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.engines.choice import choose, for_sampling
from bayesreg.engines.run import Run


def engine(X, y, **options):
    model = br.Model.from_arrays(X, y, **options)
    return choose(for_sampling(model._regression), Run(), "auto")[0]


@pytest.mark.parametrize("events", [2000, 3])
def test_tall_logistic_data(events):
    X = np.random.default_rng(0).standard_normal((20_000, 3))
    assert engine(X, np.arange(len(X)) < events, family="binomial") == "gibbs"


@pytest.mark.parametrize(("prior", "quicker"), [(br.Horseshoe(), "gibbs"), (br.Gaussian(), "nuts")])
def test_wide_classes(prior, quicker):
    X = np.random.default_rng(0).standard_normal((200, 400))
    assert engine(X, np.arange(200) % 5, family="multinomial", prior=prior) == quicker


@pytest.mark.parametrize(("apart", "quicker"), [(1.0, "gibbs"), (0.001, "nuts")])
def test_signs_on_columns_that_are_alike(apart, quicker):
    x, z, y = np.random.default_rng(0).standard_normal((3, 100))
    X = np.column_stack([x, x + apart * z])
    assert engine(X, y, prior=br.Uniform(), signs=1) == quicker
