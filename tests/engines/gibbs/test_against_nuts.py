"""The two engines share no numerical code, so each is an independent answer for the other."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.engines import posteriors
from bayesreg.engines.run import Run
from tests.cases import simulated
from tests.monte_carlo import assert_mean, standard_error


def summaries(draws):
    logs = [
        np.log(values).reshape(*values.shape[:2], -1)
        for _, values in sorted(draws.variables.items())
    ]
    return np.concatenate([draws.theta[..., 0], np.abs(draws.theta[..., 0]), *logs], axis=-1)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "student_t"])
@pytest.mark.parametrize("prior", [br.Gaussian, br.Laplace, br.Horseshoe, br.RegularizedHorseshoe])
@pytest.mark.long
def test_gibbs_agrees_with_nuts(prior, family):
    X, y = simulated(family, n=30)
    model = br.Model.from_arrays(
        X,
        y,
        prior=prior(),
        family=family,
        weights=1 + np.arange(30) % 3,
        weight_type="frequency",
        offset=np.linspace(-0.5, 0.5, 30),
        penalty_factors=[1, 2, 0.5, 1, 0],
    )
    run = Run(draws=1000, seed=0)
    each = (posteriors.prepared(model._regression, run, name) for name in ("gibbs", "nuts"))
    gibbs, nuts = (engine(dense, run.seed) for _, engine, dense in each)
    assert gibbs.variables.keys() == nuts.variables.keys()
    reference = summaries(nuts)
    assert_mean(summaries(gibbs), reference.mean(axis=(0, 1)), standard_error(reference))
