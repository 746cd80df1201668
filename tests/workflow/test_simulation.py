from dataclasses import dataclass

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.engines import simulation
from tests.monte_carlo import LEVEL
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
        simulation.generative(model._regression), 2000, np.random.default_rng(0)
    )
    _, first, second = np.transpose([truth["theta"][:, 0] for truth in truths])
    assert stats.kstest(first, positive.cdf).pvalue > LEVEL
    assert stats.kstest(-second, negative.cdf).pvalue > LEVEL


@pytest.mark.parametrize(
    ("n", "p", "weights"),
    [(30, 3, None), (6, 9, None), (6, 9, [1, 2, 3, 0, 1, 2]), (8, 5, [1, 1, 1, 0, 0, 0, 0, 1])],
)
def test_reduced_data_have_the_sum_of_squares_of_real_rows(n, p, weights):
    given = {"weights": weights, "weight_type": weights and "frequency"}
    dense = simulation.generative(conjugate(*arrays(n, p), **given)._regression)
    rng, truth = np.random.default_rng(0), {"theta": np.arange(p + 1.0)[:, None]}
    squares = []
    for _ in range(1000):
        posed = simulation.with_data(dense, truth, rng)
        squares.append(np.sum((posed.likelihood.y - posed.X @ truth["theta"]) ** 2))
    assert stats.kstest(squares, stats.chi2(dense.likelihood.n).cdf).pvalue > LEVEL
