"""Draws from the prior, and the groups that the rest of ArviZ reads."""

import arviz_plots
import arviz_stats
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from tests.families.cases import MODELS, model, table
from tests.monte_carlo import assert_mean, assert_moments

DATA = table(60)


def test_the_draws_are_in_the_users_units_and_imply_their_r2(diabetes):
    prior = {"bmi": br.Gaussian(0.5, loc=2), ".": br.Laplace(10.0)}
    drawn = br.Model("y ~ bmi + bp", diabetes, prior=prior, sigma=50.0).sample_prior(seed=0)
    X, w = diabetes[["bmi", "bp"]].to_numpy(), drawn.idata["prior"]["w"].values
    assert_moments(w, [2, 0], [0.5, 10 * 2**0.5 / X[:, 1].std()])
    variance, z = (w[0] @ X.T).var(axis=1), w[0] * X.std(axis=0) * 442**0.5 / 50
    assert_allclose(drawn.r2, variance / (variance + 2500))
    assert_allclose(drawn.effective_terms, np.sum(z**2 / (1 + z**2), axis=1))
    eta = drawn.idata["prior"]["intercept"].values[..., None] + w @ X.T
    assert_moments((drawn.idata["prior_predictive"]["y"].values - eta)[..., :5], 0, 50)
    assert_moments(eta.mean(axis=2), diabetes["y"].mean(), 50)
    assert_allclose(sum(bar.get_height() for bar in drawn.plot().patches), 1)
    assert_allclose(drawn.plot(kind="y").lines[-1].get_xdata()[1:], np.sort(diabetes["y"]))


def test_flat_terms_have_stand_ins_which_are_named(diabetes):
    prior = {"bmi": br.Uniform(lower=1), ("s1", "s2"): br.TotalVariation(), ".": br.Horseshoe()}
    flat = br.Model("y ~ bmi + bp + s1 + s2 + s5", diabetes, prior=prior, penalty_factors={"bp": 0})
    drawn = flat.sample_prior(seed=0)
    w = drawn.idata["prior"]["w"]
    reach = 1.5 * diabetes["y"].std(ddof=0) / diabetes[["bmi", "bp"]].std(ddof=0)
    assert_moments(w.sel(term="bmi"), 1 + reach["bmi"] / 2, reach["bmi"] / 12**0.5)
    assert_moments(w.sel(term="bp"), 0, reach["bp"] / 3**0.5)
    for words in (
        f"'bp' from {-reach['bp']:.3g} to {reach['bp']:.3g}",
        "level of 's1' and 's2'",
        "intercept",
    ):
        assert words in repr(drawn)


@pytest.mark.long
@pytest.mark.parametrize("name", MODELS)
def test_the_default_hyperprior_of_each_family_implies_a_moderate_r2(name):
    rng = np.random.default_rng(0)
    data = table(300).assign(**{f"x{j}": rng.normal(size=300) for j in range(5)})
    drawn = model(name, data, prior=br.Laplace()).sample_prior(
        20_000, seed=0
    )  # the median's error is then 0.005
    assert 0.3 < np.median(drawn.r2) < 0.7
    assert ("prior_predictive" in drawn.idata.children) == (name != "cox")


@pytest.fixture(scope="module")
def linear():
    formula = "log(amount) ~ x0 + x1 + x3 + (1 | n)"
    return br.Model(
        formula,
        DATA.assign(n=DATA["n"] % 6),
        prior={"x3": br.Gaussian(0.1, loc=0), ".": br.Laplace()},
    ).sample(seed=0)


@pytest.fixture(scope="module")
def trees(linear):
    binary = br.Model("event ~ x0 + x1", DATA, family="binomial", prior=br.SpikeSlab()).sample(
        seed=0
    )
    return {"linear": linear.to_arviz(), "binary": binary.to_arviz()}


def test_the_groups_hold_what_their_names_say(linear, trees):
    tree, draws = trees["linear"], linear.idata["posterior"]
    assert set(tree["log_prior"].data_vars) == {
        "sigma",
        "scale",
        "w[x3]",
        *linear._fits[0].sites,
    }
    expected = stats.norm.logpdf(draws["w"].sel(term="x3"), 0, 0.1)
    assert_allclose(tree["log_prior"]["w[x3]"], expected)
    sigma = stats.t.logpdf(draws["sigma"], 3, scale=np.log(DATA["amount"]).std(ddof=0)) + np.log(2)
    assert_allclose(tree["log_prior"]["sigma"], sigma)
    means = linear.predict_draws(DATA.assign(n=DATA["n"] % 6).head())["mean"].values
    assert_mean(tree["posterior_predictive"]["y"].values[..., :5] - means, 0)
    assert "prior" not in linear.idata.children


# ArviZ warns of its own experimental status and of its dependencies' deprecations.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("tool", "tree", "options"),
    [
        ("plot_ppc_dist", "linear", {"num_samples": 5}),
        ("plot_ppc_pava", "binary", {"n_bootstaps": 20}),
        ("plot_loo_pit", "linear", {}),
        ("plot_prior_posterior", "linear", {"var_names": ["sigma", "w"]}),
    ],
)
def test_arviz_plots_them(trees, tool, tree, options):
    import inspect

    draw = getattr(arviz_plots, tool)
    options = {k: v for k, v in options.items() if k in inspect.signature(draw).parameters}
    figure = draw(trees[tree], backend="matplotlib", **options).viz["figure"].item()
    assert any(ax.lines for ax in figure.axes)


@pytest.mark.filterwarnings("ignore")
def test_arviz_scores_them(linear, trees):
    ours = br.performance(linear).table.loc["r2"]
    theirs = arviz_stats.loo_r2(trees["linear"], "y", round_to=4)
    assert abs(theirs[0] - ours["estimate"]) < ours["se"] / 2
    sensitivity = arviz_stats.psense_summary(
        trees["linear"], var_names=["w"], prior_var_names=["w[x3]"]
    )
    # The data put x3 at 2.5 sd of its prior, and ArviZ flags a sensitivity above 0.05.
    assert sensitivity["prior"].idxmax() == "w[x3]"
    assert sensitivity["prior"]["w[x3]"] > 0.05
