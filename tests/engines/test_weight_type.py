"""A posterior needs the type of its weights, and a mode does not."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from tests.cases import simulated

X, Y = simulated("gaussian")
COUNTS = 1 + np.arange(len(Y)) % 2
PRIOR = br.Gaussian(1.0)
NEEDED = "^A posterior needs.*weight_type='frequency'.*'precision'.*'sampling'"


def fit(y=Y, **options):
    return br.Model.from_arrays(X, y, prior=PRIOR, **options)


@pytest.mark.parametrize("weights", [COUNTS, COUNTS / COUNTS.mean(), 500, 0.5])
@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.sample(),
        lambda model: model.at(0.1).sample(sampler="nuts"),
        lambda model: model.posterior_path(),
        lambda model: model.at(0.1).log_posterior(np.zeros(X.shape[1])),
        lambda model: model.numpyro_model(),
        br.kfold,
        br.calibrate,
    ],
)
def test_every_way_to_a_posterior_needs_the_type(ask, weights):
    with pytest.raises(br.InputError, match=NEEDED):
        ask(fit(weights=weights))


def test_so_does_a_table_in_partitions():
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": Y, "w": COUNTS}), 2)
    with pytest.raises(br.InputError, match=NEEDED):
        br.Model("y ~ x", frame, prior=PRIOR, weights="w").sample()


@pytest.mark.parametrize("weights", [COUNTS, COUNTS / 60, 500 * COUNTS])
def test_a_mode_takes_them_as_frequencies_in_silence(weights):
    stated = fit(weights=weights, weight_type="frequency")
    assert_allclose(fit(weights=weights).path().coef, stated.path().coef)


def test_weights_of_0_and_1_choose_rows():
    kept = COUNTS == 1
    chosen = fit(weights=1.0 * kept).sample(seed=0)
    alone = br.Model.from_arrays(X[kept], Y[kept], prior=PRIOR).sample(seed=0)
    assert_allclose(chosen.summary()["mean"], alone.summary()["mean"], atol=1e-6)


def test_denominators_are_trials_in_the_binomial_family_alone():
    trials = 5 * COUNTS
    successes = np.random.default_rng(0).binomial(trials, 0.4)
    shares = fit(successes / trials, family="binomial", weights=trials).sample(seed=0)
    counted = fit(successes, family="binomial", trials=trials).sample(seed=0)
    assert_allclose(shares.summary()["mean"], counted.summary()["mean"])
    for y, family in ((successes / trials, "gaussian"), (successes > 2, "binomial")):
        with pytest.raises(br.InputError, match=NEEDED):
            fit(y, family=family, weights=trials).sample()


def test_folds_that_share_out_heavy_rows_say_so_until_the_type_is_given():
    with pytest.warns(br.DataWarning, match="both fitted and held out.*weight_type"):
        assumed = br.cross_validate(fit(weights=500 * COUNTS), [0.1, 0.01], seed=0)
    stated = fit(weights=500 * COUNTS, weight_type="frequency")
    assert_allclose(assumed.table, br.cross_validate(stated, [0.1, 0.01], seed=0).table)
