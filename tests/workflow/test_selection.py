import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import nnls

import bayesreg as br
from bayesreg.engines.describe import describe
from bayesreg.results.parameters import Parameters
from bayesreg.workflow.projection import Projector
from bayesreg.workflow.search import Search
from bayesreg.workflow.submodels import Submodels
from tests.monte_carlo import uncorrelated
from tests.workflow.cases import arrays, conjugate, frame, predictive

RUN = {"chains": 2, "draws": 1500, "seed": 0}


def draws(posterior, name):
    values = posterior.idata["posterior"][name].values
    return values.reshape(-1, *values.shape[2:])


@pytest.fixture(scope="module")
def fitted():
    """A factor of three levels matters, after x0 and x1."""
    rng, levels = np.random.default_rng(0), np.arange(150) // 50
    Z = np.vstack([uncorrelated(rng, 50, 8) for _ in range(3)])
    X = Z[:, :6] + 0.3 * Z[:, 6:7]
    y = 0.5 + 1.2 * X[:, 0] - 0.7 * X[:, 1] + 0.55 * (levels - 1) + Z[:, 7]
    data = frame(X + 50, y).assign(g=np.array(list("abc"))[levels])
    model = br.Model("y ~ .", data)
    posterior = model.sample(**RUN)
    return SimpleNamespace(
        data=data, model=model, posterior=posterior, found=br.select(model, posterior)
    )


def test_the_true_terms_come_first_and_a_factor_is_one(fitted, ax):
    found = fitted.found
    assert found.order[:3] == ["x0", "x1", "g"]
    assert (len(found.order), found.suggested_size, found.validated) == (7, 3, False)
    assert "Suggested size 3: 'x0', 'x1' and 'g'" in repr(found)
    assert found.plot(ax).get_xticklabels()[3].get_text() == "+ g"


def test_the_largest_submodel_is_the_posterior(fitted):
    assert fitted.found.table["elpd"].iloc[-1] == pytest.approx(
        fitted.posterior.loo().elpd, abs=0.05
    )
    for name in ("w", "intercept", "sigma"):
        own = draws(fitted.found.project(7), name)
        np.testing.assert_allclose(own, draws(fitted.posterior, name), atol=1e-6)


def test_projected_draws_are_least_squares_fits_to_the_reference(fitted):
    projected, posterior = fitted.found.project(2), fitted.posterior
    X = fitted.model._regression.design.X
    eta = X @ draws(posterior, "w").T + draws(posterior, "intercept")
    theta, squares, *_ = np.linalg.lstsq(sm.add_constant(X[:, :2]), eta)
    np.testing.assert_allclose(draws(projected, "w")[:, :2], theta[1:].T, atol=1e-7)
    np.testing.assert_allclose(draws(projected, "intercept"), theta[0], atol=1e-6)
    sigma = np.sqrt(draws(posterior, "sigma") ** 2 + squares / 150)
    np.testing.assert_allclose(draws(projected, "sigma"), sigma)
    assert not draws(projected, "w")[:, 2:].any()
    expected = sm.add_constant(X[:, :2]) @ theta.mean(axis=1)
    np.testing.assert_allclose(projected.predict(fitted.data)["mean"], expected, atol=1e-6)
    assert "x2" not in repr(projected)
    with pytest.raises(br.InputError, match="LOO does not apply"):
        projected.loo()


def made_up(model, count=3, **noise):
    """Draws that no sampler made: a projection does not care."""
    regression, rng = model._regression, np.random.default_rng(1)
    shape = (count, len(model.terms), len(regression.recipe.responses))
    w = rng.normal(size=shape) * 0.4
    intercept = rng.normal(size=(count, shape[2])) * 0.3 * regression.recipe.intercept
    given = Parameters.of_modes(describe(regression), w, intercept, {}, noise)
    return Submodels(Search(Projector(regression, regression.design, given)))


@pytest.mark.parametrize(
    ("family", "theirs", "noise"),
    [
        ("binomial", sm.families.Binomial(), {}),
        ("poisson", sm.families.Poisson(), {}),
        ("negative_binomial", sm.families.NegativeBinomial(alpha=0.5), {"dispersion": 0.5}),
        ("student_t", sm.families.Gaussian(), {"sigma": 1.0, "df": 4.0}),
    ],
)
def test_projections_match_statsmodels_on_the_expected_responses(family, theirs, noise):
    X, y = arrays(family=family)
    weights, offset = 1 + np.arange(60) % 3, np.sin(np.arange(60))
    submodels = made_up(
        br.Model.from_arrays(X, y, family=family, weights=weights, offset=offset), **noise
    )
    given, reference = submodels.draws, submodels.projector.reference()
    fit = submodels.projector.fit(reference, np.array([0, 1, 3]))
    found = submodels.projector.predictions(reference, fit)[0]
    for s in range(3):
        mean = theirs.link.inverse(X @ given.w[s, :, 0] + given.intercept[s] + offset)
        glm = sm.GLM(mean, sm.add_constant(X[:, [0, 2]]), theirs, offset, freq_weights=weights)
        eta = theirs.link(glm.fit(tol=1e-12).mu) - offset
        np.testing.assert_allclose(found.eta[:, 0, s], eta, atol=1e-4)
    for name in {"sigma", "dispersion"} & set(noise):
        assert (found.noise[name] > noise[name]).all()


def test_projections_keep_to_signs():
    X, y = arrays()
    submodels = made_up(br.Model.from_arrays(X, y, intercept=False, signs=1), 10, sigma=1.0)
    reference = submodels.projector.reference()
    fit = submodels.projector.fit(reference, np.arange(3))
    found = submodels.projector.predictions(reference, fit)[0].eta[:, 0]
    expected = [X[:, :3] @ nnls(X[:, :3], eta)[0] for eta in reference.eta[:, 0].T]
    np.testing.assert_allclose(found.T, expected, atol=1e-7)


def test_the_search_is_greedy_least_squares_over_groups_and_responses():
    X, y = arrays(p=6)
    data = frame(X, y).assign(z=-y, g=list("abcd") * 15, copy=X[:, 3])
    model = br.Model("y + z ~ .", data, penalty_factors={"x5": 0})
    submodels = made_up(model, 1, sigma=1.0)
    design, eta = model._regression.design, submodels.projector.reference().eta[..., 0]

    def left(names):
        A = sm.add_constant(design.X[:, np.isin(design.recipe.groups, ["x5", *names])])
        return round(np.sum((eta - A @ np.linalg.lstsq(A, eta)[0]) ** 2), 8)

    order, names = [], ["x0", "x1", "x2", "x3", "x4", "g", "copy"]
    while len(order) < 7:
        order.append(min((n for n in names if n not in order), key=lambda n: left([*order, n])))
    assert submodels.order(7) == order


@pytest.mark.parametrize("standardize", [True, False])
def test_the_search_scores_an_interaction_with_its_missing_parents(standardize):
    X, y = arrays(p=4)
    data = frame(X * [1, 1e6, 1, 1], y).assign(g=list("abc") * 20)
    model = br.Model("y ~ x0 * x1 * g + x2 + x2:x3", data, standardize=standardize)
    submodels = made_up(model, 1, sigma=1.0)
    design = model._regression.design
    Z, groups = design.X / design.X.std(axis=0), design.recipe.groups
    submodels.draws.w /= design.X.std(axis=0)[:, None]
    eta, order = submodels.projector.reference().eta[..., 0], []

    def left(names):
        A = np.column_stack([np.ones(60), Z[:, np.isin(groups, names)]])
        return np.sum((eta - A @ np.linalg.lstsq(A, eta)[0]) ** 2)

    def needed(name):
        return [n for n in set(groups) - set(order) if set(n.split(":")) <= set(name.split(":"))]

    def gain(name):
        return (left(order) - left(order + needed(name))) / len(needed(name))

    while rest := set(groups) - set(order):
        order.append(max((n for n in needed(max(rest, key=gain)) if needed(n) == [n]), key=gain))
    assert submodels.order(9) == order


@pytest.mark.parametrize("validate", [False, True])
def test_weak_parents_precede_a_strong_interaction(validate):
    X = uncorrelated(np.random.default_rng(0), 150, 6)
    y = 3 * X[:, 0] * X[:, 1] + 0.6 * X[:, 2:5].sum(axis=1) + X[:, 5]
    data = frame(X[:, :5], y).rename(columns={"x0": "a:b", "x2": "a"})
    model = br.Model("y ~ `a:b` * x1 + a + x3 + x4", data, prior=br.Gaussian(2.0), sigma=1.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        given = {"posterior": model.sample(**RUN), "max_size": 3, "validate_search": validate}
        kept, free = br.select(model, **given), br.select(model, **given, heredity=False)
    assert (set(kept.order[:2]), kept.order[2]) == ({"a:b", "x1"}, "a:b:x1")
    assert free.order[0] == "a:b:x1"
    # Without the interaction a submodel explains little, in the repeated searches too.
    assert kept.table["elpd"][2] + 20 < min(kept.table["elpd"][3], free.table["elpd"][1])


def test_parents_are_found_from_variables_not_names():
    data = frame(*arrays()).abs().assign(g=list("abc") * 20).rename(columns={"x3": "x0:x1"})
    formula = "y ~ x0 + x1 + `x0:x1` + log(x2) * g + x0:x1 + x2:g"
    assert br.Model(formula, data)._regression.recipe.parents == {
        "log(x2):g": ["log(x2)", "g"],
        "x0:x1": ["x0", "x1"],
        "x2:g": ["g"],
    }


def test_a_validated_search_matches_refitting_without_each_row():
    X, y = arrays(n=80, p=5)
    model = conjugate(X, y)
    posterior = model.sample(chains=2, draws=5000, seed=0)
    found = br.select(model, posterior, max_size=2, validate_search=True)
    expected = np.zeros(2)
    for i in range(80):
        law = predictive(np.delete(X, i, 0), np.delete(y, i), X)
        fits = [sm.OLS(law.mean(), sm.add_constant(X[:, j])).fit() for j in range(5)]
        for size, fit in enumerate(
            [sm.OLS(law.mean(), np.ones(80)).fit(), min(fits, key=lambda f: f.ssr)]
        ):
            variance = law.var()[i] + fit.ssr / 80
            own = (
                -((y[i] - fit.fittedvalues[i]) ** 2) / variance / 2
                - np.log(2 * np.pi * variance) / 2
            )
            expected[size] += own - law.logpdf(y[i])[i]
    # Each of 10,000 draws' weights is off by about 1%, and the errors mostly cancel over rows.
    np.testing.assert_allclose(found.table["elpd_diff"][:2], expected, atol=0.4)


@pytest.mark.long
def test_noise_on_wide_data_is_not_mistaken_for_signal():
    rng = np.random.default_rng(0)
    model = br.Model.from_arrays(
        rng.normal(size=(40, 300)), rng.normal(size=40), sigma=1.0, prior=br.Gaussian(0.03)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        posterior = model.sample(**RUN)
        honest = br.select(model, posterior, max_size=5)
        flattered = br.select(model, posterior, max_size=5, validate_search=False)
    assert honest.validated
    assert honest.table["elpd"].iloc[-1] < flattered.table["elpd"].iloc[-1] - 1
    assert honest.suggested_size == 0


@pytest.mark.long
def test_a_weight_is_that_many_rows():
    X, y = arrays(n=150, family="binomial")
    weights = np.arange(150) % 3
    weighted = br.Model.from_arrays(
        X, y, family="binomial", weights=weights, weight_type="frequency"
    )
    repeated = br.Model.from_arrays(X.repeat(weights, 0), y.repeat(weights), family="binomial")
    posterior = weighted.sample(**RUN)
    first, second = (br.select(model, posterior, max_size=3) for model in (weighted, repeated))
    assert first.order == second.order
    np.testing.assert_allclose(first.table.iloc[:, 1:], second.table.iloc[:, 1:], atol=1e-5)


def test_a_search_that_stops_short_says_so(fitted):
    with pytest.warns(br.ConvergenceWarning, match=r"Raise select\(max_size=\)"):
        found = br.select(fitted.model, fitted.posterior, max_size=1)
    assert found.suggested_size is None
    for size in (None, 2):
        with pytest.raises(br.InputError, match="stopped at size 1"):
            found.project(size)


def test_another_models_posterior_is_refused(fitted):
    data = fitted.data
    for other in (
        data.drop(columns="x5"),
        data.assign(y=-data["y"]),
        data.assign(x0=2 * data["x0"]),
    ):
        with pytest.raises(br.InputError, match="the model that it was sampled from"):
            br.select(br.Model("y ~ .", other), fitted.posterior)
    with pytest.raises(br.InputError, match="not a Mode"):
        br.select(fitted.model, fitted.model.map(0.1))
