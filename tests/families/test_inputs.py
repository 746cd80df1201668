"""What these families refuse, and the way that each refusal shows."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.regression import proper
from tests.families.cases import model, table

DATA = table(60)
DATA = DATA.assign(
    status=DATA["event"] + 1,
    word=np.where(DATA["event"], "dead", "alive"),
    once=["lone", *DATA["kind"][1:]],
    step=np.searchsorted([-0.5, 0.5], DATA["x0"]),
    share=(DATA["k"] / DATA["n"]).round(2),
    east=1.0 * (DATA["site"] == "east"),
    never=0,
    day=np.datetime64("2020-01-01") + DATA["stop"].to_numpy(int),
)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("n ~ x0", {"family": "binomial", "trials": "k"}, "more successes than there are trials"),
        ("cbind(n, k - n) ~ x0", {"family": "binomial"}, "whole numbers of successes"),
        ("k ~ x0", {"family": "binomial", "trials": DATA["n"] + 0.5}, "trials must be 0, 1, 2"),
        ("cbind(k, n) ~ x0", {"family": "binomial", "trials": "n"}, "one count of successes"),
        ("k ~ x0", {"family": "binomial"}, "in n trials, fit 'k' with trials="),
        ("share ~ x0", {"family": "binomial"}, r"I\(\(share \* n\).round\(\)\) ~ .*trials="),
        ("k ~ x0", {"family": "poisson", "trials": "n"}, "no trials. Use the binomial"),
        ("k ~ x0", {"family": "gamma"}, "positive amounts"),
        ("kind ~ x0", {}, "Use the multinomial family"),
        ("kind ~ x0", {"family": "binomial"}, "multinomial or ordinal"),
        ("once ~ x0", {"family": "multinomial"}, "seen only once: 'lone'"),
        ("amount ~ x0", {"family": "ordinal"}, "seen only once.*gaussian or gamma"),
        ("never ~ x0", {"family": "multinomial"}, "Every value of 'never' is '0'"),
        ("k + n ~ x0", {"family": "multinomial"}, "one column of classes"),
        ("kind ~ x0", {"family": "multinomial", "offset": "x1"}, "every class alike"),
        ("kind ~ x0", {"family": "multinomial", "signs": 1}, "cannot have a sign"),
        ("kind ~ x0", {"family": "multinomial", "prior": br.Uniform(0, 1)}, "a bound"),
        ("kind ~ x0", {"family": "ordinal"}, r"C\(kind, levels=.*ordered=True"),
        ("grade ~ x0", {"family": "ordinal", "reference": {"grade": "good"}}, "reference level"),
        (
            "Surv(stop, status) ~ x0",
            {"family": "cox"},
            r"1.0 and 2.0.*Surv\(stop, status == \.\.\.\)",
        ),
        ("Surv(stop, word) ~ x0", {"family": "cox"}, r"'alive' and 'dead'.*word == \.\.\.\)\.$"),
        ("Surv(event, stop) ~ x0", {"family": "cox"}, "must be numbers"),
        ("Surv(stop - 3, event) ~ x0", {"family": "cox"}, "can be negative"),
        ("Surv(stop, start, event) ~ x0", {"family": "cox"}, "'stop' must be before 'start'"),
        ("Surv(stop, never) ~ x0", {"family": "cox"}, "no event"),
        ("Surv(day, event) ~ x0", {"family": "cox"}, "not dates"),
        ("stop ~ x0", {"family": "cox"}, "a time and an event"),
        ("Surv(stop, event) ~ x0", {"family": "poisson"}, "Surv"),
        ("stop ~ x0 + strata(site)", {}, "no strata. Use the cox"),
        ("Surv(stop, event) + k ~ x0", {"family": "cox"}, "stand alone"),
        ("Surv(stop, event) ~ stop", {"family": "cox"}, "both sides"),
        ("Surv(stop, event, type=1) ~ x0", {"family": "cox"}, "The forms are"),
        ("Surv(stop, event) ~ x0:strata(site)", {"family": "cox"}, r"x:g \+ strata"),
        ("Surv(stop, event) ~ strata(site)", {"family": "cox", "strata": "kind"}, "Keep one"),
    ],
)
def test_bad_input_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model(formula, DATA, **options)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("step ~ x0 + x1", "multinomial", "classes are perfectly separated by 'x0'"),
        ("step ~ x0 + x1", "ordinal", "classes are perfectly separated by 'x0'"),
        ("cbind(n * east, n * (1 - east)) ~ site", "binomial", "perfectly separated by 'site"),
        ("Surv(stop, event * east) ~ x0 + site", "cox", "events are perfectly ordered by 'site"),
        ("Surv(stop, event) ~ x0 + east + strata(site)", "cox", "'east' never differ"),
    ],
)
def test_a_flat_prior_needs_a_finite_maximum_and_a_penalty_does_not(formula, family, message):
    flat = br.Model(formula, DATA, family=family, prior=br.Uniform())
    for attempt in flat.map, flat.sample:
        with pytest.raises(br.InputError, match=message):
            attempt()
    assert br.Model(formula, DATA, family=family).map(0.01).kkt < 1e-6


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_an_exposure_that_is_given_as_the_offset_is_caught(family):
    years = np.linspace(1, 80, len(DATA))
    with pytest.warns(br.DataWarning, match=r"offset reaches 80.*exposure="):
        br.Model("n ~ x0", DATA, family=family, offset=years)
    with pytest.raises(br.InputError, match=r"offset reaches 960.*exposure="):
        br.Model("n ~ x0", DATA, family=family, offset=12 * years)
    assert br.Model("n ~ x0", DATA, family=family, exposure=12 * years).map(0.01).kkt < 1e-6


def test_each_further_intercept_needs_a_lighter_tail_where_classes_separate():
    heavy = br.GeneralizedDoublePareto(1.0, scale=1.0)
    with pytest.raises(br.InputError, match="improper"):
        br.Model("step ~ x0", DATA, family="ordinal", prior=heavy).sample()
    ordered = DATA.assign(time=DATA["x0"].rank(), seen=1)
    options = {"family": "cox", "penalty_factors": {"x1": 0, "x2": 0}}
    with pytest.raises(br.InputError, match="perfectly ordered by 'x0'"):
        br.Model("Surv(time, seen) ~ x0 + x1 + x2", ordered, prior=heavy, **options).sample()


def test_one_separated_rank_leaves_the_posterior_proper():
    data = DATA.assign(rank=np.where(DATA["x0"] > 1, 2, DATA["event"]))
    regression = br.Model("rank ~ x0", data, family="ordinal", prior=br.Horseshoe())._regression
    assert proper.check(regression, regression.dense()) is None


def test_what_cannot_work_says_what_does():
    cox, classes = model("cox", DATA), model("multinomial", DATA)
    lacking = np.where(DATA["kind"] == "c", 0, np.arange(60) % 2)
    for attempt, message in (
        (lambda: br.calibrate(cox), "plot_predictive"),
        (lambda: classes.map(0.1, refit=True), r"Uniform\(\)"),
        (lambda: br.cross_validate(classes, folds=lacking), "No row has the class 'c'"),
        (lambda: classes.map(0.1).predict(DATA, times=1), "is for survival"),
        (lambda: cox.map(0.1).predict(DATA, times=1000), "Follow-up ends at"),
        (lambda: cox.map(0.1).predict(DATA, times=-1), "from 0 up"),
        (lambda: cox.map(0.1).predict(DATA.drop(columns="site"), times=1), "Add 'site'"),
        (lambda: cox.map(0.1).predict(DATA, times=1, strata=["north"] * 60), "no such level"),
    ):
        with pytest.raises(br.InputError, match=message):
            attempt()


def test_strata_may_be_columns_or_labels_and_are_no_terms():
    data = DATA[["stop", "event", "x0", "x1", "site", "kind"]].copy()
    data.loc[3, "site"] = None
    cells, options = data["site"] + data["kind"], {"family": "cox", "missing": "drop"}
    with pytest.warns(br.DataWarning, match="Dropped 1 of 60"):
        named = br.Model("Surv(stop, event) ~ . + strata(site, kind)", data, **options).map(0)
        X, y = data[["x0", "x1"]].to_numpy(), data[["stop", "event"]].to_numpy(float)
        labelled = br.Model.from_arrays(X, y, strata=cells, **options).map(0)
    with pytest.warns(br.DataWarning, match="left blank"):
        expected = named.predict(data, times=[2, 20])
        ours = labelled.predict(X, times=[2, 20], strata=cells)
    np.testing.assert_allclose(ours, expected)
    assert expected[2].isna().tolist() == list(data.index == 3)
    ends = data.groupby(["site", "kind"])["stop"].transform("max")
    assert (expected[20].isna() == ~(ends >= 20)).all()
