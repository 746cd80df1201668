import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesreg as br
from tests.models.slides import priors_painted

DATA = br.datasets.diabetes().head(40)
X, Y = DATA[["bmi", "bp"]].to_numpy(), DATA["y"].to_numpy()


def drawn(model, **where):
    """The points of each labelled shape and mark."""
    ax = br.teaching.geometry(model, **where, ax=Figure().subplots())
    assert ax.get_aspect() == 1
    shapes = {patch.get_label(): patch.get_xy() for patch in ax.patches}
    return shapes | {line.get_label(): line.get_xydata()[0] for line in ax.lines}


@pytest.mark.parametrize(
    ("prior", "penalty"),
    [
        (br.Laplace(), lambda w: np.abs(w).sum(axis=-1)),
        (br.Gaussian(), lambda w: (w**2).sum(axis=-1) / 2),
        (br.ElasticNet(l1_ratio=0.9), lambda w: (0.9 * np.abs(w) + 0.05 * w**2).sum(axis=-1)),
    ],
)
def test_the_ball_and_the_contour_meet_at_the_mode(prior, penalty):
    counts = 1 + np.arange(40) % 3
    rows, y = np.repeat(X, counts, axis=0), np.repeat(Y, counts)
    Z, y = (rows - rows.mean(axis=0)) / rows.std(axis=0), y - y.mean()

    def rss(w):
        return ((y - w @ Z.T) ** 2).sum(axis=-1)

    points = drawn(br.Model.from_arrays(X, Y, prior=prior, weights=counts), budget=20)
    assert_allclose(points["least squares"], np.linalg.lstsq(Z, y)[0])
    assert_allclose(penalty(points["within budget"]), 20, rtol=1e-7)
    assert_allclose(penalty(points["mode"]), 20)
    assert_allclose(rss(points["equal loss"]), rss(points["mode"]))
    assert rss(points["within budget"]).min() > rss(points["mode"]) * (1 - 1e-8)


def test_the_ball_respects_signs_bounds_and_penalty_factors():
    def extent(model, **where):
        ball = drawn(model, **where)["within budget"]
        return [ball.min(axis=0), ball.max(axis=0)]

    signed = br.Model.from_arrays(X, Y, signs={"x0": 1}, penalty_factors=[1, 2])
    assert_allclose(extent(signed, budget=10), [[0, -5], [10, 5]], atol=1e-7)
    boxed = br.Model.from_arrays(X, Y, prior=br.Uniform(-1, 2), standardize=False)
    assert_allclose(extent(boxed), [[-1, -1], [2, 2]])
    assert not np.any(extent(br.Model.from_arrays(X, Y), lam=1e3))


@pytest.mark.parametrize("prior", [br.Gaussian(), br.Laplace(), br.ElasticNet(l1_ratio=0.3)])
def test_the_ball_has_its_priors_colour(prior):
    model = br.Model.from_arrays(X, Y, prior={".": prior})
    ax = br.teaching.geometry(model, 5, ax=Figure().subplots())
    painted = {
        x.get_label(): priors_painted(x) for x in [*ax.patches, *ax.lines] if priors_painted(x)
    }
    assert painted == {"within budget": {type(prior).__name__}}


def test_a_colour_belongs_to_a_kind_of_prior():
    colour = br.teaching.colour
    assert colour(br.Laplace(2.0)) == colour(br.Laplace()) != colour(br.Gaussian())
    assert colour(br.Uniform()) == colour(br.R2D2()) != colour(br.Horseshoe())
    with pytest.raises(br.InputError, match="such as Laplace"):
        colour("lasso")


def test_an_open_ball_does_not_swamp_the_view():
    ax = br.teaching.geometry(br.Model.from_arrays(X, Y, prior=br.TotalVariation()), budget=2)
    plt.close(ax.figure)
    assert np.ptp(ax.get_xlim()) < 100
    assert len(ax.get_legend().get_texts()) == 4


def test_names_are_drawn_as_plain_text():
    data = DATA[["bmi", "bp", "y"]].set_axis(["$\\US$", "<b>", "y"], axis=1)
    ax = br.teaching.geometry(br.Model("y ~ .", data), lam=5, ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert ax.get_xlabel() == "$\\US$, per sd"


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ bmi", "gaussian", "has 1: 'bmi'"),
        ("y ~ .", "gaussian", "has 10"),
        ("y ~ bmi + I(2 * bmi)", "gaussian", "no single least point"),
        ("y ~ bmi + bp", "poisson", "family='gaussian'"),
        ("y + s1 ~ bmi + bp", "gaussian", "one response"),
    ],
)
def test_geometry_refuses_what_it_cannot_draw(formula, family, message):
    with pytest.raises(br.InputError, match=message):
        br.teaching.geometry(br.Model(formula, DATA, family=family), lam=1)


def test_history_follows_the_textbook_iteration():
    Z, y, lam = (X - X.mean(axis=0)) / X.std(axis=0), Y - Y.mean(), 3.0
    step, w, objectives = 1 / np.linalg.eigvalsh(Z.T @ Z / 40).max(), np.zeros(2), []
    for _ in range(200):
        z = w + step * Z.T @ (y - Z @ w) / 40
        w = np.sign(z) * np.maximum(np.abs(z) - step * lam, 0)
        objectives.append(np.mean((y - Z @ w) ** 2) / 2 + lam * np.abs(w).sum())
    gaps = br.teaching.history(br.Model.from_arrays(X, Y), lam, iterations=5)
    assert list(gaps.index) == [1, 2, 3, 4, 5]
    assert_allclose(gaps["proximal gradient"], np.array(objectives[:5]) - objectives[-1], rtol=1e-3)


def test_history_reaches_the_mode_of_a_logistic_model():
    model = br.Model.from_arrays(X, Y > 120, family="binomial")
    gaps = br.teaching.history(model, 0.02)
    assert (gaps.iloc[0] > 1e-4).all()
    assert (gaps.iloc[-1] < 1e-10).all()


@pytest.mark.parametrize("iterations", [0, 2.5, True, "3"])
def test_history_refuses_a_bad_count(iterations):
    with pytest.raises(br.InputError, match="iterations"):
        br.teaching.history(br.Model.from_arrays(X, Y), 1.0, iterations=iterations)


def test_the_style_ends_with_its_block():
    before = mpl.rcParams["font.size"]
    with br.teaching.style():
        assert mpl.rcParams["font.size"] > before
    assert mpl.rcParams["font.size"] == before


@pytest.mark.parametrize("terms", ["bmi", 3, None, ["bmi", 3]])
def test_the_style_refuses_terms_that_are_not_a_list_of_names(terms):
    with pytest.raises(br.InputError, match="terms must be"):
        br.teaching.style(terms=terms)
