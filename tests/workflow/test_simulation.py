from dataclasses import dataclass

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.workflow import simulation
from tests.workflow.cases import arrays, conjugate


@dataclass(frozen=True)
class Lopsided(br.Prior):
    def distribution(self, block, sigma):
        return dist.Normal(1.0, 1.0)


@dataclass(frozen=True)
class Unbalanced(br.Prior):
    """Its density is the same at w and -w wherever it is positive at both."""

    def distribution(self, block, sigma):
        return dist.Uniform(-1.0, 2.0)


@pytest.mark.parametrize(
    ("prior", "positive", "negative"),
    [
        (br.Laplace(1.0), stats.expon(), stats.expon()),
        (Lopsided(), stats.truncnorm(-1, np.inf, 1), stats.truncnorm(1, np.inf, -1)),
        (Unbalanced(), stats.uniform(0, 2), stats.uniform(0, 1)),
    ],
)
def test_signs_truncate_the_prior(prior, positive, negative):
    model = br.Model.from_arrays(*arrays(p=2), prior=prior, sigma=1.0, signs=[1, -1])
    truths = simulation.from_prior(
        simulation.generative(model._spec), 2000, np.random.default_rng(0)
    )
    _, first, second = np.transpose([truth["theta"] for truth in truths])
    assert stats.kstest(first, positive.cdf).pvalue > 1e-3
    assert stats.kstest(-second, negative.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("n", "p", "weights"),
    [(30, 3, None), (6, 9, None), (6, 9, [1, 2, 3, 0, 1, 2]), (8, 5, [1, 1, 1, 0, 0, 0, 0, 1])],
)
def test_reduced_data_have_the_sum_of_squares_of_real_rows(n, p, weights):
    target = simulation.generative(conjugate(*arrays(n, p), weights=weights)._spec)
    rng, truth = np.random.default_rng(0), {"theta": np.arange(p + 1.0)}
    squares = []
    for _ in range(1000):
        posed, moved = simulation.with_data(target, truth, rng)
        squares.append(np.sum((posed.y - posed.X @ moved["theta"]) ** 2))
    assert stats.kstest(squares, stats.chi2(target.n).cdf).pvalue > 1e-3
    assert posed.X[:, 0] @ posed.y == pytest.approx(0, abs=1e-9)
    assert moved["theta"][0] == pytest.approx(posed.intercept_prior[0])
