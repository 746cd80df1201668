"""Credible sets, discoveries and top models, against every one of the 4,096 models on 12 terms."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from bayesreg.report import render
from tests.monte_carlo import assert_mean, uncorrelated

TERMS = [f"x{j}" for j in range(12)]
MODELS = np.array(list(product([False, True], repeat=12)))
INCLUSION = np.array([0.1, 0.3, 0.1, 0.1, 0.1, 0.1, 0.05, 0.1, 0.1, 0.4, 0.02, 0.1])


@pytest.fixture(scope="module")
def data():
    """Three effects: in a block of four near-copies, in one of three, and alone."""
    rng = np.random.default_rng(0)
    Z = uncorrelated(rng, 120, 20)
    X = Z[:, [0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6]] + 0.1 * Z[:, 7:19]
    X = (X - X.mean(axis=0)) / X.std(axis=0) * np.where(np.arange(12) == 5, -1, 1)
    return X, X[:, [0, 4, 7, 8]] @ [0.6, -0.6, 0.6, 0.25] + Z[:, 19]


@pytest.fixture(scope="module")
def exact(data):
    X, y = data
    logs = MODELS @ special.logit(INCLUSION)
    for i, model in enumerate(MODELS):
        precision, pull = (
            np.eye(model.sum()) + X[:, model].T @ X[:, model] / 4,
            X[:, model].T @ y / 2,
        )
        logs[i] += (pull @ np.linalg.solve(precision, pull) - np.linalg.slogdet(precision)[1]) / 2
    return special.softmax(logs)


@pytest.fixture(scope="module")
def posterior(data):
    prior = br.SpikeSlab(INCLUSION, scale=0.5)
    return br.Model.from_arrays(*data, prior=prior, sigma=1.0).sample(draws=3000, seed=0)


def included(posterior):
    return posterior.idata.posterior["w"].values != 0


def test_a_prior_inclusion_for_each_term(posterior, exact):
    assert_mean(included(posterior), exact @ MODELS)


def test_each_effect_has_a_set_with_its_exact_probability(posterior, exact, data):
    sets = posterior.credible_sets()
    blocks = [set(TERMS[:4]), set(TERMS[4:7]), {"x7"}]
    assert sorted(i for t in sets["terms"] for i in range(3) if blocks[i] >= set(t)) == [0, 1, 2]
    assert len(sets) == 3
    for terms, probability, least in sets.to_numpy():
        at = np.array([TERMS.index(term) for term in terms])
        hit = included(posterior)[..., at].any(axis=-1)
        assert probability == hit.mean() >= 0.95
        assert_mean(hit, exact @ MODELS[:, at].any(axis=1))
        assert least == pytest.approx(np.abs(np.corrcoef(data[0].T)[np.ix_(at, at)]).min())
        assert all(exact @ MODELS[:, at[at != j]].any(axis=1) < 0.95 for j in at)
    assert posterior.credible_sets(min_corr=0.999)["terms"].tolist() == [("x7",)]


def test_the_top_models_have_their_exact_probabilities(posterior, exact):
    top = posterior.top_models(5)
    for terms, size, probability in top.to_numpy():
        model = np.isin(TERMS, terms)
        visits = (included(posterior) == model).all(axis=-1)
        assert (size, probability) == (model.sum(), visits.mean())
        assert_mean(visits, exact[(model == MODELS).all(axis=1)])
    assert top["probability"].is_monotonic_decreasing
    assert np.isin(TERMS, top["terms"][1]).tolist() == MODELS[exact.argmax()].tolist()


@pytest.mark.parametrize("fdr", [0.01, 0.3])
def test_the_discoveries_are_the_largest_set_within_the_rate(posterior, exact, fdr):
    wrong = 1 - exact @ MODELS
    rates = MODELS[1:] @ wrong / MODELS[1:].sum(axis=1)
    found = posterior.discoveries(fdr)
    assert len(found) == MODELS[1:][rates <= fdr].sum(axis=1).max()
    assert wrong[np.isin(TERMS, found.index)].mean() <= fdr
    assert found["fdr"].iloc[-1] == pytest.approx(1 - found["probability"].mean())


def test_the_sets_are_printed_plotted_reported_and_saved(posterior, tmp_path):
    sets = posterior.credible_sets()
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.credible_sets(), sets)
    page, ax = render(loaded), loaded.plot_inclusion()
    for terms in sets["terms"]:
        assert ", ".join(terms) in repr(loaded)
        assert f">{', '.join(terms)}<" in page
    assert f"at least {len(sets)} distinct" in page
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[: len(sets["terms"].sum())] == list(sets["terms"].sum())
    assert sorted(labels) == sorted(TERMS)
    assert_allclose([box[0].get_width() for box in ax.containers[1:]], sets["probability"])


def test_a_factor_is_one_discovery_and_a_flat_term_is_none():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(uncorrelated(rng, 90, 4), columns=["a", "b", "c", "y"])
    table["g"] = np.resize(list("uvw"), 90)
    table["y"] += 2 * (table["g"] == "w") + table["a"]
    prior = {"a": br.Uniform(), ".": br.SpikeSlab({"g": 0.3})}
    posterior = br.Model("y ~ .", table, prior=prior).sample(seed=0)
    levels = tuple(term for term in posterior.summary().index if term.startswith("g"))
    assert posterior.credible_sets()["terms"].tolist() == [levels]
    assert tuple(posterior.discoveries(0.05).index) == levels == posterior.top_models(1)["terms"][1]
    for inclusion, message in [({levels[0]: 0.2}, "as a whole"), ({"b": 1}, "strictly between")]:
        with pytest.raises(br.InputError, match=message):
            br.Model("y ~ .", table, prior=br.SpikeSlab(inclusion))


def test_pure_noise_has_no_sets_and_no_discoveries():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 100)) + 2 * rng.standard_normal((40, 1))
    y = np.linalg.svd(X - X.mean(axis=0))[0][:, -2] * 40**0.5  # where the columns vary least
    posterior = br.Model.from_arrays(X, y, prior=br.SpikeSlab(0.01, scale=1.0))
    posterior = posterior.sample(seed=0)
    assert posterior.credible_sets().empty
    assert posterior.discoveries().empty
    assert "No term, or set of correlated terms" in repr(posterior)


def test_a_continuous_prior_controls_the_false_sign_rate(data):
    X, y = data[0][:, 6:], data[1]
    posterior = br.Model.from_arrays(X, y, prior=br.Gaussian(0.5), sigma=1.0).sample(seed=0)
    covariance = np.linalg.inv(X.T @ X + 4 * np.eye(6))
    wrong = stats.norm.sf(np.abs(covariance @ X.T @ y) / np.sqrt(covariance.diagonal()))
    count = np.sum(np.sort(wrong).cumsum() / np.arange(1, 7) <= 0.02)
    assert 1 < count < 6
    assert set(posterior.discoveries(0.02).index) == {TERMS[j] for j in np.argsort(wrong)[:count]}
    for asked in (posterior.credible_sets, posterior.top_models):
        with pytest.raises(br.InputError, match=r"needs SpikeSlab\(\)"):
            asked()


def test_bad_requests_name_their_argument(posterior):
    for name, ask in {
        "prob": lambda: posterior.credible_sets(95),
        "min_corr": lambda: posterior.credible_sets(min_corr=2),
        "fdr": lambda: posterior.discoveries(0),
        "top_models": lambda: posterior.top_models(0),
    }.items():
        with pytest.raises(br.InputError, match=name):
            ask()
