"""The tail index of a hyperprior is measured from its density, whatever its class."""

import subprocess
import sys
from math import inf

import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions import constraints
from numpyro.distributions.transforms import ExpTransform, PowerTransform

import bayesreg as br
from bayesreg import hyper

Folded, Transformed = dist.FoldedDistribution, dist.TransformedDistribution
CASES = {
    "half-Cauchy": (lambda: dist.HalfCauchy(1.0), 1),
    "half-Cauchy in small units": (lambda: dist.HalfCauchy(1e-100), 1),
    "half-Cauchy in large units": (lambda: dist.HalfCauchy(1e100), 1),
    "folded Cauchy": (lambda: Folded(dist.Cauchy(1e6, 2.0)), 1),
    "folded t": (lambda: Folded(dist.StudentT(3.0, 0.0, 1e-8)), 3),
    "Cauchy above 0": (lambda: dist.TruncatedCauchy(low=0.0), 1),
    "Cauchy below an end": (lambda: dist.TruncatedCauchy(low=0.0, high=1e30), inf),
    "inverse gamma": (lambda: dist.InverseGamma(2.0, 1e9), 2),
    "Pareto": (lambda: dist.Pareto(3.0, 1.5), 1.5),
    "root of an inverse gamma": (lambda: Transformed(dist.Gamma(1.5), PowerTransform(-0.5)), 3),
    "square of a half-Cauchy": (lambda: Transformed(dist.HalfCauchy(), PowerTransform(2.0)), 0.5),
    "bounded by its base": (lambda: Transformed(dist.Uniform(-5, 5), ExpTransform()), inf),
    "log-normal": (lambda: dist.LogNormal(0.0, 1.0), inf),
    "wide log-normal": (lambda: dist.LogNormal(20.0, 30.0), inf),
    "half-normal": (lambda: dist.HalfNormal(1e12), inf),
    "exponential": (lambda: dist.Exponential(1.0), inf),
    "uniform": (lambda: dist.Uniform(2.0, 3.0), inf),
    "flat": (lambda: dist.ImproperUniform(constraints.positive, (), ()), -1),
}


@pytest.mark.parametrize("name", CASES)
def test_the_tail_index_is_exact(name):
    make, index = CASES[name]
    assert hyper.tail_index(make()) == index


@pytest.mark.parametrize("prior", [br.Laplace, br.Horseshoe, br.SpikeSlab])
def test_a_folded_cauchy_scale_cannot_hold_separated_classes(prior):
    X = np.random.default_rng(0).standard_normal((60, 3))
    options = {"family": "binomial", "prior": prior(scale=Folded(dist.Cauchy()))}
    with pytest.raises(br.InputError, match="flat intercept"):
        br.Model.from_arrays(X, X[:, 0] + X[:, 1] > 0, **options).sample()


def test_default_hyperpriors_need_no_jax():
    code = (
        "import sys; from bayesreg.hyper import *; "
        "print(*map(tail_index, (HalfT(3, 1), Gamma(2, 1), 2.0, None)), 'jax' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["3", "inf", "inf", "inf", "False"]
