"""Pooled posteriors, against Rubin's rules."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from tests.families.cases import model, table
from tests.monte_carlo import assert_mean, standard_error


@pytest.fixture(scope="module")
def tables(diabetes):
    rng = np.random.default_rng(0)
    lost = rng.random(len(diabetes)) < 0.3
    noise = rng.normal(size=(4, len(diabetes))) * [[1], [3], [6], [9]]
    return [diabetes.assign(bmi=diabetes["bmi"] + lost * each) for each in noise]


@pytest.fixture(scope="module")
def fits(tables):
    return [
        br.Model("y ~ center(s5) * sex + bmi", rows.assign(sex=rows["sex"] - 1.5)).sample(seed=0)
        for rows in tables
    ]


def test_the_variance_is_that_within_the_fits_and_that_between_them(fits, tmp_path):
    br.pool(fits).save(tmp_path / "pooled.nc")
    pooled, each = (
        br.load(tmp_path / "pooled.nc"),
        np.array([fit.summary().iloc[:4, 1:] for fit in fits]),
    )
    summary = pooled.summary()[:4]
    assert_allclose(summary["mean"], each[..., 0].mean(axis=0))
    assert_allclose(
        summary["sd"] ** 2, (each[..., 2] ** 2).mean(axis=0) + each[..., 0].var(axis=0), 1e-3
    )
    assert_allclose(summary["r_hat"], each[..., -1].max(axis=0))
    assert pooled.problems == [] and "worst within 4 pooled fits" in repr(pooled)


def test_an_effect_takes_each_fit_on_its_own_table(fits, tables):
    pooled = br.pool(fits)
    assert_allclose(
        pooled.effect("sex")["mean"], np.mean([fit.effect("sex")["mean"] for fit in fits])
    )
    new = tables[0].head(2)
    assert_allclose(
        pooled.predict(new)["mean"], np.mean([fit.predict(new)["mean"] for fit in fits], 0)
    )
    for attempt in pooled.loo, pooled.to_arviz, lambda: br.performance(pooled):
        with pytest.raises(br.InputError, match="Each imputed table"):
            attempt()


def test_smooths_and_centres_are_learned_from_all_the_tables(tables, tmp_path):
    """The tables' own knots differ, but a spline's predictions hardly depend on those."""
    models = [br.Model("y ~ s(bmi) + center(bmi):s5 + s5", rows) for rows in tables]
    alone = [each.sample(seed=i) for i, each in enumerate(models)]
    new, pooled = tables[0].head(), br.pool(alone)
    expected = np.concatenate([fit.predict_draws(new)["mean"] for fit in alone])
    for each in pooled, br.pool(models, seed=0):
        assert_mean(
            each.predict_draws(new)["mean"], expected.mean((0, 1)), standard_error(expected)
        )
    pooled.save(tmp_path / "pooled.nc", rows=True)
    assert_allclose(br.load(tmp_path / "pooled.nc").effect("bmi"), pooled.effect("bmi"))


def test_a_shared_centre_is_the_mean_of_all_the_tables(tables):
    centre = float(np.mean([rows["bmi"] for rows in tables]))
    pooled, by_hand = (
        br.pool([br.Model(f"y ~ {term} * s5", rows) for rows in tables], seed=0)
        for term in ("center(bmi)", f"I(bmi - {centre!r})")
    )
    w = by_hand.idata.posterior["w"].values
    assert_mean(pooled.idata.posterior["w"], w.mean(axis=(0, 1)), standard_error(w))
    assert pooled._info.recipe.variables[0].source.learned[0]["center"] == pytest.approx(centre)


def test_fits_that_do_not_mean_the_same_are_refused(fits, tables):
    centred = [br.Model("y ~ center(bmi)", rows).sample(seed=0) for rows in tables[:2]]
    fixed = [br.Model("y ~ bmi", tables[0]).at(lam).sample(seed=0) for lam in (0.1, 2)]
    for given, message in (
        (fixed, "fixed scales"),
        (pickle.loads(pickle.dumps(centred)), r"'center\(bmi\)' learned other centres"),
        ([fits[0], centred[0]], "differ in their terms"),
        (fits[:1], "two or more"),
    ):
        with pytest.raises(br.InputError, match=message):
            br.pool(given)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([{"family": "quantile", "quantile": x} for x in (0.5, 0.6)], "quantile"),
        ([{}, {"robust": True}], "robust"),
    ],
)
def test_fits_with_other_targets_are_refused(options, cause, diabetes):
    models = [br.Model("y ~ bmi", diabetes[:100], prior=br.Uniform(), **x) for x in options]
    with pytest.raises(br.InputError, match=f"differ in their {cause}"):
        br.pool(models, seed=0, draws=20, chains=1)


def test_fits_with_opposite_events_are_refused(diabetes):
    def fit(levels):
        high = pd.Categorical(np.where(diabetes["y"] > 140, "yes", "no"), levels, ordered=True)
        rows = diabetes.assign(high=high)[:100]
        return br.Model("high ~ bmi", rows, family="binomial", prior=br.Gaussian(1.0)).sample(
            seed=0
        )

    usual, flipped = fit(["no", "yes"]), fit(["yes", "no"])
    assert usual.mode.coef["bmi"] == pytest.approx(-flipped.mode.coef["bmi"])
    with pytest.raises(br.InputError, match="order of their levels"):
        br.pool([usual, flipped])


@pytest.mark.long
def test_pooled_survival_is_the_mean_of_the_fits():
    data = table()
    fits = [model("cox", data.assign(x0=data["x0"] + shift)).sample(seed=0) for shift in (0, 1)]
    each = [fit.predict(data.head(), times=3)[3, "mean"] for fit in fits]
    assert_allclose(br.pool(fits).predict(data.head(), times=3)[3, "mean"], np.mean(each, axis=0))


def test_a_formula_for_sigma_keeps_each_fits_own_origin(tables):
    shifted = [rows.assign(bmi=rows["bmi"] + 3 * j) for j, rows in enumerate(tables[:2])]
    fits = [
        br.Model("y ~ s5", rows, predictors={"sigma": "bmi"}).sample(seed=0) for rows in shifted
    ]
    draws, X = br.pool(fits)._parameters, np.array([[4.0, 30.0]])
    expected = [fit._parameters.noise_at(X)["sigma"] for fit in fits]
    assert_allclose(draws.noise_at(X)["sigma"], np.concatenate(expected, axis=-1))
