import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.plots import style
from tests.cases import simulated
from tests.models.slides import priors_painted


@pytest.fixture
def ax():
    before = mpl.rcParams.copy()
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()
    assert not any(map(priors_painted, [*ax.lines, *ax.patches, *ax.collections, *ax.texts]))
    assert mpl.rcParams == before


def test_the_forest_marks_each_mode_on_its_interval(diabetes, ax):
    posterior = br.Model("y ~ .", diabetes).at(5).sample(seed=0)
    assert posterior.plot(ax, prob=0.8) is ax
    table, lines = posterior.summary(0.8)[:10], {line.get_label(): line for line in ax.lines}
    assert_allclose(lines["mode"].get_xdata(), table["mode"])
    assert_allclose(lines["posterior mean"].get_xdata(), table["mean"])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]])


@pytest.mark.parametrize("lams", [None, [0.0, 3.0, 1.0], [2.0]])
def test_the_path_draws_every_term(diabetes, ax, lams):
    path = br.Model("y ~ .", diabetes).path(lams)
    assert path.plot(ax, standardized=True) is ax
    expected = path.coef.sort_index() * diabetes.drop(columns="y").std(ddof=0)
    for line, name in zip(ax.lines, ax.texts, strict=False):
        assert_allclose(line.get_ydata(), expected[name.get_text()])
    assert len(ax.texts) == 10


def test_names_stay_with_their_lines_when_the_limits_change(diabetes, ax):
    br.Model("y ~ .", diabetes).path([10, 1]).plot(ax, standardized=True).set_ylim(-100, 300)
    ax.figure.draw_without_rendering()
    for line, name in zip(ax.lines, ax.texts, strict=False):
        end, leader = ax.transData.transform(line.get_xydata()[0]), name.arrow_patch.get_path()
        assert_allclose(leader.vertices[-1], end, atol=1)
        assert abs(leader.vertices[0, 1] - end[1]) < 0.05 * ax.bbox.height
        assert name.get_color() == line.get_color()


@pytest.mark.parametrize("lams", [[1, 10], [10, 1], [0, 10, 1]])
@pytest.mark.parametrize("fit", [br.Model.path, br.cross_validate])
def test_lambda_falls_from_left_to_right(diabetes, ax, fit, lams):
    fit(br.Model("y ~ bmi", diabetes), lams=lams).plot(ax)
    assert (ax.get_xlabel(), ax.get_xlim()) == ("lambda", (10, min(lams)))


def colours_of(ax):
    """By name. The first lines in colour are the terms' own, in the order of the names."""
    colours = {name.get_text(): name.get_color() for name in ax.texts}
    drawn = dict.fromkeys(line.get_color() for line in ax.lines if line.get_color() in style.TERMS)
    assert list(drawn) == list(colours.values())
    return colours


def test_a_term_keeps_its_colour_whichever_terms_are_shown(diabetes):
    model = br.Model("y ~ .", diabetes)
    every = colours_of(model.path([10, 1]).plot())
    along = model.posterior_path([10, 1], sampler="ep")
    for terms in None, ["s6", "bmi"], "bp":
        assert colours_of(along.plot(terms=terms)).items() <= every.items()


def test_the_styles_terms_keep_their_colours_from_model_to_model(diabetes):
    def colours(formula):
        return colours_of(br.Model(formula, diabetes).path([10, 1]).plot())

    with br.teaching.style(terms=["s5", "bp"]):
        for formula in "y ~ .", "y ~ bp + s5", "y ~ bmi + age + s5 + bp":
            found = colours(formula)
            assert (found["s5"], found["bp"]) == style.TERMS[:2]
    assert colours("y ~ bp + s5")["bp"] == style.TERMS[0]


def test_of_two_terms_that_want_one_colour_the_first_keeps_it():
    colours = style.term_colours([f"x{j}" for j in range(30)], [20, 0, 1])
    assert colours == [style.TERMS[j] for j in (0, 2, 1)]


def test_no_other_colour_is_near_a_priors():
    def lab(colour):
        """CIE L*a*b*, in which a distance of about 2 can just be seen."""
        rgb = np.array(mpl.colors.to_rgb(colour)) ** 2.2
        to_xyz = [[0.434, 0.376, 0.19], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
        x, y, z = np.cbrt(to_xyz @ rgb)
        return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])

    every = {*style.PRIORS.values(), *style.COLOURS, *style.TERMS, style.GREY}
    for prior in style.PRIORS.values():
        for other in every - {prior}:
            assert np.linalg.norm(lab(prior) - lab(other)) > 25, (prior, other)


def test_the_optimality_plot_puts_the_kept_terms_on_the_bands_edge(diabetes, ax):
    br.Model("y ~ .", diabetes).map(5).plot_optimality(ax)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert_allclose(lines["on its edge: not zero"], [(-5, 1), (5, 2), (5, 3), (-5, 6), (5, 8)])
    assert (np.abs(lines["inside: zero"][:, 0]) < 5).sum() == 5


def test_a_wide_path_names_the_leading_terms_and_says_so(ax):
    br.Model.from_arrays(*simulated("gaussian", p=300)).path().plot(ax)
    assert "10 of 300" in ax.get_title(loc="right")


def test_the_posterior_path_draws_mode_mean_and_band(diabetes, ax):
    along = br.Model("y ~ .", diabetes).posterior_path([1, 10], seed=0)
    assert along.plot(ax, terms=["age"]) is ax
    assert_allclose(
        [line.get_ydata() for line in ax.lines[:2]], [along.mean["age"], along.mode["age"]]
    )
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == along.upper["age"].max()
    assert ax.get_xlim() == (10, 1)
    with pytest.raises(br.InputError, match="'height'"):
        along.plot(ax, terms=["height"])


def test_the_binary_check_shows_the_observed_shares(ax):
    x = np.linspace(-4, 4, 60)
    y = x > np.random.default_rng(0).logistic(size=60)
    model = br.Model.from_arrays(x[::-1], y[::-1], family="binomial", prior=br.Gaussian(3.0))
    model.sample(seed=0).plot_predictive(ax)
    predicted, shares = ax.lines[-1].get_data()
    assert_allclose(shares, y.reshape(4, 15).mean(axis=1))
    assert (np.diff(predicted) > 0).all()


def test_shrinkage_factors_of_a_horseshoe(ax):
    X, y = simulated("gaussian")
    posterior = br.Model.from_arrays(X, y, prior=br.Horseshoe(0.1), sigma=0.8).sample(seed=0)
    posterior.plot_shrinkage(ax)
    sd = 0.1 * posterior.idata.posterior["local_scale"].values.astype(float)
    expected = np.mean(1 / (1 + 60 * sd**2 / 0.64), axis=(0, 1))
    assert_allclose([bar.get_width() for bar in ax.patches], expected, rtol=1e-5)
    with pytest.raises(br.InputError, match="SpikeSlab"):
        posterior.plot_inclusion()
