"""What NUTS does for speed: chains that advance together, and rounded kinks."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.engines import costs, nuts
from bayesreg.engines.choice import choose, for_sampling
from bayesreg.engines.nuts import kinks
from bayesreg.engines.run import Run
from bayesreg.threads import running_jax
from tests.cases import simulated
from tests.monte_carlo import assert_mean, standard_error


@pytest.mark.parametrize(
    "family", ["binomial", pytest.param("multinomial", marks=pytest.mark.long)]
)
def test_a_batch_of_chains_has_the_draws_of_single_ones(family, monkeypatch):
    X, y = simulated("poisson" if family == "multinomial" else family, n=60, p=3)
    y = y % 3 if family == "multinomial" else y
    model = br.Model.from_arrays(X, y, family=family, prior=br.Laplace())
    monkeypatch.setattr(nuts, "has_accelerator", lambda: True)
    batched = model.sample(sampler="nuts", chains=3, draws=1530, seed=0)
    monkeypatch.undo()
    assert batched.idata["sample_stats"]["n_steps"].shape == (3, 1530)
    w = batched.idata["posterior"]["w"].values
    assert len(np.unique(w[:, -1], axis=0)) == 3
    for sampler in ("gibbs", "nuts")[: 1 + (family == "multinomial")]:
        single = model.sample(sampler=sampler, draws=2000, seed=1).idata["posterior"]["w"].values
        for of in np.tanh, np.abs:
            assert_mean(of(w), of(single).mean(axis=(0, 1)), standard_error(of(single)))


@pytest.mark.parametrize(("rows", "quicker"), [(1000, "gibbs"), (400_000, "nuts")])
def test_auto_takes_an_accelerator_only_for_many_rows(rows, quicker, monkeypatch):
    X = np.random.default_rng(0).standard_normal((rows, 10))
    model = br.Model.from_arrays(X, np.arange(rows) % 2, family="binomial", prior=br.Laplace())
    dense = for_sampling(model._regression)
    assert choose(dense, Run(), "auto")[0] == "gibbs"
    monkeypatch.setattr(costs, "has_accelerator", lambda: True)
    assert choose(dense, Run(), "auto")[0] == quicker


def test_rounding_leaves_the_density_and_makes_its_slope_continuous():
    prior, w = dist.Laplace(0.0, 0.5), np.array([-1.0, -1e-9, 1e-9, 1.0])

    def rounded(w):
        return prior.log_prob(w).sum() + kinks.rounding(prior, w, np.ones((1, 4)), 0.85)

    with running_jax():
        value, slope = jax.value_and_grad(rounded)(w)
        assert value == prior.log_prob(w).sum()
    assert_allclose(slope, [2, 0, 0, -2], atol=1e-6)
