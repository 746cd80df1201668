"""A huge request stays within the memory limit, or is refused by a stated one before it starts."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import bayesreg as br


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda model: model.sample_prior(10**9), "1,000,000,000 data sets.*MEMORY_GB"),
        (lambda model: model.sample_prior(10**6), "1,000,000 data sets.*MEMORY_GB"),
        (lambda model: model.sample(chains=10**6, draws=4), "chains may be at most"),
        (lambda model: model.sample(draws=10**9), "draws.*MEMORY_GB"),
        (lambda model: br.calibrate(model, replicates=10**9), "1,000,000,000 draws.*MEMORY_GB"),
        (lambda model: br.calibrate(model, draws=10**9 - 1), "draws.*MEMORY_GB"),
    ],
)
def test_too_many_draws_are_refused(ask, cause, diabetes, monkeypatch):
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "1")
    with pytest.raises(br.InputError, match=cause):
        ask(br.Model("y ~ bmi", diabetes, prior=br.Gaussian(1.0)))


def test_the_memory_of_a_multinomial_mode_is_linear_in_the_classes():
    n, k = 2000, 100
    y = np.arange(n) % k
    X = np.random.default_rng(0).normal(size=(n, 1)) + y[:, None] / k
    X = (X - X.mean()) / X.std()
    model = br.Model.from_arrays(X, y, family="multinomial", prior=br.Gaussian(1.0))
    model.map()  # so that imports and compilation do not count
    tracemalloc.start()
    try:
        mode, peak = model.map(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n * k * 20
    expected = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y)
    assert_allclose(mode.coef.T, expected.coef_, atol=1e-4)


def test_too_many_classes_are_refused(monkeypatch):
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "1")
    rows = {"x": np.arange(20_000.0), "y": np.arange(20_000) // 2}
    with pytest.raises(br.InputError, match=r"10,000 classes.*MEMORY_GB"):
        br.Model("y ~ x", rows, family="multinomial")
