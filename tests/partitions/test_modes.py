"""Modes of a table in partitions are those of the same rows in memory, in every family."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.formula import survey
from tests.partitions.cases import MODELS, TERMS, N, both, of_family, table


def assert_same(tall, short, tolerance=1e-6):
    assert_allclose(tall.coef, short.coef, rtol=tolerance, atol=tolerance)
    assert_allclose(tall.predict(table()[:50]), short.predict(table()[:50]), 10 * tolerance)
    assert tall.kkt <= 1e-6


SLOW = ("gamma", "beta", "student", "inflated", "spread")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.long] * (x in SLOW)) for x in MODELS]
)
def test_every_family_has_the_mode_of_its_rows(name):
    tall, short = of_family(name)
    lam = 0.5 if name == "student" else 0.004
    # In memory, a formula for a Gaussian's sigma has the restricted likelihood's estimate.
    assert_same(tall.map(lam), short.map(lam), 1e-3 if name == "spread" else 1e-6)


def test_a_whole_path_shares_a_few_passes(passes):
    tall, short = of_family("binomial")
    path, expected = tall.path(), short.path()
    assert len(passes) <= 15
    assert_allclose(path.lams, expected.lams, 1e-6)
    assert_allclose(path.coef, expected.coef, atol=1e-6)
    assert (np.abs(path.coef.to_numpy()[1:]) > 0).sum() == (expected.coef.to_numpy()[1:] != 0).sum()
    assert path.kkt.max() <= 1e-6


@pytest.mark.parametrize(
    ("prior", "asked"),
    [
        (br.Gaussian(), {"lam": 0.1}),
        (br.Uniform(), {}),
        (br.GroupLasso(), {"lam": 0.01}),
        (br.MCP(), {"lam": 0.01}),
        (br.Laplace(), {"budget": 0.5}),
        ({"a": br.Gaussian(0.01, loc=0.3), ".": br.Laplace()}, {"lam": 0.01}),
    ],
)
def test_other_priors(prior, asked):
    assert_same(*(model.map(**asked) for model in of_family("binomial", prior=prior)))


def test_a_level_with_three_events_or_three_rows_has_its_own_mode():
    data = table().assign(g=np.repeat(["common", "quiet", "tiny"], [N - 3003, 3000, 3]))
    data.loc[N - 3003 :, "click"] = np.isin(np.arange(3003), [5, 1500, 2900, 3001]) * 1
    models = both(f"click ~ {TERMS}", data, family="binomial", prior=br.Uniform())
    assert_allclose(*(model.map().coef for model in models), atol=1e-6)


@pytest.mark.parametrize("name", ["poisson", "ordinal"])
def test_cross_validation_is_that_of_the_same_folds_in_memory(name, passes):
    tall, short = of_family(name)
    labels = tall._regression.design.over(lambda _, fold: fold, np.concatenate, 3, 1)
    lams, before = [0.1, 0.02, 0.001], len(passes)
    found = br.cross_validate(tall, lams, folds=3, seed=1)
    assert len(passes) - before <= 16
    # The folds share the whole table's standardisation, which moves the penalty by about 1%.
    expected = br.cross_validate(short, lams, folds=labels)
    assert_allclose(found.table["error"], expected.table["error"], 3e-4)
    assert_allclose(found.table["error"].iloc[-1], expected.table["error"].iloc[-1], 1e-6)
    assert found.kkt <= 1e-6


@pytest.mark.parametrize("term", ["bs(b, df=5)", "poly(b, 3)", "scale(b) * center(c)", "s(b)"])
def test_transforms_learn_what_they_would_in_memory(term):
    prior = {term: br.Gaussian(0.5)} if term == "s(b)" else None
    models = both(f"click ~ a + {term}", table()[:1200], family="binomial", prior=prior)
    tall, short = (model.map(0.002).predict(table()[:1200]) for model in models)
    assert_allclose(tall, short, atol=1e-6)


def test_an_estimated_smoothness_gives_the_curve_in_memory_to_a_fiftieth_of_its_error():
    """The passes hold the curvature fixed as the scale moves, and memory does not."""
    data = table().assign(click=lambda x: 1 * (x.y + 2 * np.sin(2 * x.c) > 1))
    tall, short = (x.map(0.002) for x in both("click ~ a + s(c)", data, family="binomial"))
    risk, edf = short.predict(data), short.hyperparameters["(edf s(c))"]
    gaps = (tall.predict(data) - risk) ** 2 / (risk * (1 - risk))
    assert np.sqrt(gaps.sum() / edf) < 1 / 50


def test_from_a_subsample_a_centre_is_exact_and_the_knots_reach_every_row(monkeypatch):
    monkeypatch.setattr(survey, "MOST_LEARNED_FROM", 1000)
    models = both("y ~ scale(b) * center(c)", prior=br.Uniform())
    assert_allclose(*(model.map().coef for model in models), atol=1e-8)
    curves = [x.map().predict(table()) for x in both("y ~ bs(b, df=5)", prior=br.Uniform())]
    assert np.std(curves[0] - curves[1]) < table().y.std() * (5 / N) ** 0.5 / 2  # half an se


def test_rare_events_among_survival_times_are_all_in_the_subsample():
    tall, short = both("Surv(y, e) ~ a", table().assign(e=np.arange(N) % 600 == 0))
    assert tall._regression.design.rows.events.sum() == N // 600
    assert_allclose(tall.map(0.001).coef, short.map(0.001).coef, atol=1e-6)


def test_a_wrong_value_outside_the_subsample_is_still_refused():
    data = table().assign(cost=table().cost.mask(table().index == 7777, -1.0))
    with pytest.raises(br.InputError, match=r"positive amounts.*-1"):
        both("cost ~ a", data, family="gamma")[0].map(0.1)


def test_rows_sorted_by_their_class_serve_as_well():
    data = table().sort_values("kind", ignore_index=True)
    models = both(f"kind ~ {TERMS}", data, family="multinomial")
    pd.testing.assert_frame_equal(*(x.map(0.01).coef for x in models), atol=1e-6)
