"""Posteriors with infinite mass are refused, and their proper neighbours are not."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.engines.choice import for_sampling
from bayesreg.regression import proper


def check(X, y, **options):
    regression = br.Model.from_arrays(X, y, **options)._regression
    proper.check(regression, for_sampling(regression))


def normal(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, 2 * X[:, 0] + rng.standard_normal(n)


def test_a_term_that_separates_the_classes_is_refused_under_a_fixed_horseshoe():
    X = normal(30, 3)[0]
    with pytest.raises(br.InputError, match=r"separated by 'x1'.*RegularizedHorseshoe"):
        check(X, X[:, 1] > 0, family="binomial", prior=br.Horseshoe(0.1))


@pytest.mark.parametrize(
    ("prior", "most"), [(br.Horseshoe(0.1), 0), (br.GeneralizedDoublePareto(2, scale=0.1), 2)]
)
@pytest.mark.parametrize("p", [8, 50])
def test_at_a_fixed_scale_separable_classes_bear_only_so_many_flat_terms(prior, most, p):
    X = normal(30, p)[0]
    options = {"y": X[:, -1] + X[:, -2] > 0, "family": "binomial", "prior": prior}
    check(X, **options, penalty_factors=np.arange(p) >= most)
    check(X, **options, penalty_factors=np.where(np.arange(p) > most, 1, 0.1))
    with pytest.raises(br.InputError, match=r"flat priors on 'x0'.*small positive penalty factor"):
        check(X, **options, penalty_factors=np.arange(p) > most)


@pytest.mark.parametrize(
    "prior",
    [br.Laplace(dist.HalfCauchy(1.0)), br.SpikeSlab(), br.Horseshoe(), br.R2D2()],
    ids=lambda prior: prior.name,
)
def test_at_a_learned_scale_the_flat_terms_widen_instead(prior):
    X = normal(60, 8)[0]
    options = {"family": "binomial", "prior": prior, "penalty_factors": np.arange(8) > 2}
    regression = br.Model.from_arrays(X, X[:, -1] > 0, **options)._regression
    proper.check(regression, dense := for_sampling(regression))
    assert dense.likelihood.scaled_intercepts == 4


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_repeats_in_wide_data_leave_no_noise(family):
    X, y = normal(20, 40)
    rows = np.arange(28) % 20
    for repeated in ({"X": X[rows], "y": y[rows]}, {"X": X, "y": y, "weights": np.full(20, 2)}):
        with pytest.raises(br.InputError, match="Repeated rows, and weights"):
            check(**repeated, family=family)
        check(**repeated, family=family, sigma=1.0)
    check(X[rows[:21]], y[rows[:21]], family=family)
    check(X[rows], y[rows] + np.arange(28) / 28, family=family)
    check(X, y, family=family, weights=np.linspace(0.5, 1.5, 20), weight_type="frequency")


def test_a_table_of_group_means_leaves_no_noise():
    means = pd.DataFrame({"g": list("abcd"), "y": [1.0, 3.0, 2.0, 5.0], "n": [10, 12, 8, 9]})
    with pytest.raises(br.InputError, match="fit 'y' exactly"):
        br.Model("y ~ g", means, weights="n", weight_type="frequency").sample()


@pytest.mark.long
def test_separation_within_one_level_of_a_flat_factor_is_refused():
    rng, g = np.random.default_rng(1), np.arange(60) // 30
    x = rng.normal(size=60)
    X, y = np.column_stack([g, g * x]), np.where(g, x > 0, rng.random(60) < 0.5)
    prior = {"x0": br.Uniform(), ".": br.Horseshoe(0.1)}
    with pytest.raises(br.InputError, match="'x1' ran off to infinity"):
        br.Model.from_arrays(X, y, prior=prior, family="binomial").sample(seed=0)


def test_an_exact_fit_is_found_behind_an_offset():
    X, offset = normal(20, 2)
    with pytest.raises(br.InputError, match="exactly"):
        check(X, X[:, 0] + offset, offset=offset, family="student_t")


def test_a_student_t_sigma_that_falls_onto_ties_is_refused():
    X, y = normal(100, 2)
    model = br.Model.from_arrays(X, np.where(np.arange(100) < 80, 0, y), family="student_t")
    with pytest.raises(br.InputError, match="many ties"):
        model.sample(seed=0)
