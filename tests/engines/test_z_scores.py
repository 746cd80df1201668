"""Models from z-scores, whose correlations may be rounded, from a panel, or of another allele."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from tests.cases import simulated
from tests.monte_carlo import LEVEL, uncorrelated

N, SPIKE = 50_000, {"prior": br.SpikeSlab()}
AR = 0.9 ** np.abs(np.subtract.outer(*[np.arange(100)] * 2))


def z_scores(X, y):
    return np.array([(fit := stats.linregress(x, y)).slope / fit.stderr for x in X.T])


def locus(effects, panel=None, seed=0):
    """Return z and R. The effects are in standard errors, by position."""
    rng, root = np.random.default_rng(seed), np.linalg.cholesky(AR)
    z = AR[:, [*effects]] @ [*effects.values()] + root @ uncorrelated(rng, 100, 1)[:, 0]
    R = np.corrcoef(root @ rng.standard_normal((100, panel))) if panel else AR
    return z / np.sqrt(1 - z**2 / N), R


def sets_of(model, **run):
    return [set(terms) for terms in model.sample(seed=0, **run).credible_sets()["terms"]]


@pytest.mark.parametrize("shape", [(60, 5), (12, 30)])
def test_the_same_rows_give_the_path_of_the_standardised_rows(shape):
    X, y = simulated("gaussian", *shape)
    model = br.Model.from_z_scores(z_scores(X, y), np.corrcoef(X.T), len(y))
    rows = br.Model.from_arrays(stats.zscore(X), stats.zscore(y))
    assert_allclose(model.path().coef, rows.path().coef, atol=1e-7)
    assert model.consistency()["consistent"].all()


@pytest.mark.parametrize("rows", [80, 2000])
def test_rounded_numbers_of_a_singular_matrix_give_nearly_the_same_mode(rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 40)) @ rng.standard_normal((40, 120))
    y = X[:, 0] - X[:, 1] + 5 * rng.standard_normal(rows)
    z, R = z_scores(X, y).round(2), np.corrcoef(X.T).round(4)
    exact = br.Model.from_arrays(stats.zscore(X), stats.zscore(y)).map(0.1).coef
    sums = rows * R, rows * z / np.sqrt(z**2 + rows - 2), rows, rows
    for model in br.Model.from_z_scores(z, R, rows), br.Model.from_statistics(*sums):
        assert_allclose(model.map(0.1).coef, exact, atol=0.02)


@pytest.mark.parametrize("panel", [500, 80])
def test_a_panel_counts_for_fewer_rows_and_its_error_is_no_effect(panel):
    posterior = br.Model.from_z_scores(*locus({50: 45}, panel), N, panel=panel, **SPIKE).sample(
        seed=0
    )
    table = posterior.summary()
    assert any("x50" in terms for terms in posterior.credible_sets()["terms"])
    assert table["inclusion"].sum() < 4
    assert f"a panel of {panel}" in repr(posterior)
    if panel > 100:  # the sd of a correlation from N rows, and of its error in the panel
        assert_allclose(table.loc["x50", "sd"], np.sqrt(1 / N + 45**2 / N / panel), 0.4)


@pytest.mark.long
def test_sets_from_a_panel_hold_a_true_term():
    hits = []
    for seed in range(100):
        rng = np.random.default_rng(seed + 100)
        at = rng.choice(100, k := 1 + seed % 3, replace=False)
        effects = dict(zip(at, rng.uniform(10, 45, k) * rng.choice([-1, 1], k), strict=True))
        model = br.Model.from_z_scores(*locus(effects, 500, seed), N, panel=500, **SPIKE)
        if model.consistency()["consistent"].all():
            hits += [bool(terms & {f"x{j}" for j in at}) for terms in sets_of(model, draws=500)]
    assert len(hits) > 150
    assert stats.binom.cdf(sum(hits), len(hits), 0.95) > LEVEL


@pytest.mark.parametrize("panel", [500, 80])
def test_a_panel_that_is_said_to_be_the_same_rows_is_refused(panel):
    z, R = locus({20: 45, 70: -45}, panel)
    with pytest.raises(br.InputError, match=r"not all from the same 50,000 rows.*panel="):
        br.Model.from_z_scores(z, R, N)
    with pytest.raises(br.InputError, match=r"not all from the same 50,000 rows.*panel="):
        br.Model.from_statistics(*(sums := (N * R, N * z / np.sqrt(z**2 + N - 2), N, N)))
    if panel > 100:  # some rows could have these
        assert len(br.Model.from_statistics(*sums, x_mean=np.zeros(100)).terms) == 100


@pytest.mark.parametrize("signs", [[1], [1, -1], [1, 1, -1]])
def test_true_sums_are_taken_however_dense_the_effects(signs):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 100)) @ np.linalg.cholesky(AR).T
    y = X @ (np.resize(signs, 100) * rng.exponential(size=100)) + rng.standard_normal(3000)
    X, y = X - X.mean(axis=0), y - y.mean()
    model = br.Model.from_statistics(X.T @ X, X.T @ y, y @ y, 3000)
    assert_allclose(model.map(0).coef, np.linalg.lstsq(X, y)[0], atol=1e-6)


@pytest.mark.parametrize("panel", [None, 500])
def test_a_flipped_allele_is_named_and_stops_the_sampler(panel):
    z, R = locus({50: 30}, panel)
    z = pd.Series(z * np.where(np.arange(100) == 44, -1, 1)).add_prefix("rs")
    with pytest.warns(br.DataWarning, match="'rs44'.*flipped"):
        model = br.Model.from_z_scores(z, R, N, panel=panel, **SPIKE)
    table = model.consistency()
    assert table.index[~table["consistent"]].tolist() == [table["score"].abs().idxmax()] == ["rs44"]
    assert_allclose(table.loc["rs44", "expected"], -z["rs44"], 0.3)
    with pytest.raises(br.InputError, match=r"'rs44'.*flipped"):
        model.sample()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z, R: (z, 2 * R, N), "1 on its diagonal"),
        (lambda z, R: (z, np.triu(R), N), "symmetric"),
        (lambda z, R: (z[1:], R, N), "z must hold 100 numbers"),
        (lambda z, R: (np.append(np.nan, z[1:]), R, N), "do not for 'x0'\\. Leave"),
        (lambda z, R: (z, locus({}, 60)[1] ** 2, N), "as r² has"),
        (
            lambda z, R: (pd.Series(z).add_prefix("a"), pd.DataFrame(R).add_prefix("b"), N),
            "lacks 'a0'",
        ),
        (lambda z, R: (z, R, np.full(100, N)), "one whole number"),
        (lambda z, R: (z, R, 50), "rank 100"),
        (lambda z, R: (z, np.where(R > 0.6, R, -0.01), N), "eigenvalue"),
    ],
)
def test_bad_input_is_named(spoil, message):
    with pytest.raises(br.InputError, match=message):
        br.Model.from_z_scores(*spoil(*locus({50: 3})))


def test_a_labelled_matrix_may_have_further_terms_in_another_order():
    z, R = locus({50: 9})
    names = [f"x{j}" for j in range(100)]
    labelled = pd.Series(z, names)[:60], pd.DataFrame(R, names, names).iloc[::-1, ::-1]
    ours, plain = (
        br.Model.from_z_scores(*x, N).map(0.005).coef for x in (labelled, (z[:60], R[:60, :60]))
    )
    assert_allclose(ours[plain.index], plain, atol=1e-9)


def test_sigma_is_not_learned_beside_a_panel():
    with pytest.raises(br.InputError, match="cannot be learned"):
        br.Model.from_z_scores(*locus({50: 9}, 500), N, panel=500, sigma=br.priors.HalfT(3, 1))


def test_other_models_have_no_consistency(diabetes):
    with pytest.raises(br.InputError, match="from_z_scores"):
        br.Model("y ~ .", diabetes).consistency()
