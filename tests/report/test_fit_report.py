import re
from base64 import b64decode
from html import unescape
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg import families, priors, report
from bayesreg.report import copies, figures
from bayesreg.report.ranking import Ranking
from tests.monte_carlo import LIMIT, uncorrelated

# Most of these runs are short on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
SHORT = {"draws": 50, "warmup": 50, "thin": 1, "seed": 0}


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "svg", lambda *_, **__: b"")


def text_of(model, **options):
    html = report.render(model.sample(**options), "table.csv")
    return unescape(re.sub(r"<[^>]+>", " ", html.partition("<main>")[2]))


def test_the_report_has_every_part(diabetes, no_figures):
    model = br.Model("y ~ .", diabetes).at(5.0)
    text = text_of(model, seed=0)
    for part in (
        "The sampler has converged",
        "linear regression of 'y'",
        "y ~ Normal(η, sigma²)",
        f"scale = {model.prior.scale:.4g}",
        f"{model.map().coef['bmi']:#.4g}",
        "at lambda 5. ",
        "the mode has 5 at exactly zero and the mean has 0",
        "The upright line",
        "Predictive check",
        "s1 and s2",
        "442 rows and 10 terms.",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("options", "verdict"),
    [(SHORT, "The sampler has not converged"), ({"chains": 1, "seed": 0}, "was not checked")],
)
def test_the_verdict_never_overstates(diabetes, no_figures, options, verdict):
    text = text_of(br.Model("y ~ bmi + bp", diabetes), **options)
    assert verdict in text
    assert "has converged" not in text


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        (
            "y ~ bmi + bp",
            {"prior": br.Horseshoe()},
            ["no mode to show", "so it has no path"],
        ),
        ("y ~ bmi + bp", {"prior": br.SpikeSlab()}, ["inclusion is the probability"]),
        ("I(y > 140) ~ bmi + C(sex)", {"family": "binomial"}, ["odds ratio", "factor's baseline"]),
        ("y ~ bmi", {"family": "student_t", "offset": "bp"}, ["(df)", "x + bp", "no two columns"]),
        ("y ~ bmi + bp - 1", {"prior": br.Gaussian()}, ["η = Σ", "there is no intercept"]),
        ("y ~ 1", {}, ["(intercept)", "no two columns"]),
    ],
)
def test_other_models_are_drawn_and_described(diabetes, formula, options, said):
    text = text_of(br.Model(formula, diabetes[:80], **options), **SHORT)
    assert [part for part in said if part not in text] == []


def test_several_responses_under_a_prior_without_lambda(diabetes, no_figures):
    model = br.Model("y + s6 ~ s1 + s2", diabetes, prior=br.Uniform())
    text = text_of(model, chains=2, seed=0)
    for part in (
        "s1: y",
        "(sigma): s6",
        "(intercept): s6",
        "Uniform prior has no lambda",
        "s1 and s2: y",
    ):
        assert part in text


def test_every_prior_and_family_has_its_words():
    for kind in [*(getattr(br, n) for n in priors.NAMES), *map(families.named, families.NAMES)]:
        assert kind.description
        assert kind.equation


def test_thousands_of_terms_are_cut_to_the_leading_ones(no_figures):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2000))
    X[:, 7] = X[:, 1500] + 0.1 * X[:, 7]
    model = br.Model.from_arrays(X, 9 * X[:, 1500] + rng.normal(size=60), prior=br.Horseshoe())
    text = text_of(model, chains=2, **SHORT)
    for part in ("Showing the 40 of 2,000 terms", "x7 and x1500", "of the 200 leading terms"):
        assert part in text
    assert len(text) < 14_000


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_near_copies_matter_together(family):
    rng = np.random.default_rng(0)
    a, noise, other, errors = uncorrelated(rng, 100, 4).T
    X = pd.DataFrame({"one": 1.0, "a": 100 * a + 7, "other": other, "b": -a + 0.001 * noise})
    y, weights = 3 * a + errors, rng.integers(1, 3, 100)
    with pytest.warns(br.DataWarning, match="Constant"):
        model = br.Model.from_arrays(X, y, weights=weights, family=family, weight_type="frequency")
    pairs, count = copies.near_copies(model._regression, model.sample(**SHORT))
    assert (count, pairs.index.tolist()) == (1, ["a and b"])
    row, repeated = pairs.iloc[0], X.loc[X.index.repeat(weights)]
    assert row["correlation"] == pytest.approx(repeated["a"].corr(repeated["b"]), rel=1e-12)
    assert row["clear of zero"] == "only together"
    truth, error = 3 * repeated["a"].std(ddof=0) / 100, (row["upper"] - row["lower"]) / 4
    assert abs((row["lower"] + row["upper"]) / 2 - truth) < LIMIT * error < 1


def test_in_a_phones_browser_names_are_text_and_nothing_is_fetched(browser, tmp_path):
    names = ["<script>document.title = 1</script>", '"><b>', "$US$ \\frac", "w" * 120]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 4)), columns=names)
    X[names[1]] += 9 * X[names[0]]
    model = br.Model.from_arrays(X, pd.Series(rng.normal(size=40), name='"><i>y'))
    file = tmp_path / "report.html"
    file.write_text(report.render(model.sample(**SHORT), "<u>.csv"), encoding="utf-8")
    page = browser.open(file, width=360, height=740)
    assert page.evaluate("document.title") == """Regression of '"><i>y' in <u>.csv"""
    assert page.evaluate("document.querySelectorAll('script, b, i, u').length") == 0
    terms = page.evaluate("[...document.querySelectorAll('tbody th')].map(th => th.textContent)")
    assert set(names) <= set(terms)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
    assert browser.surprises() == []


def test_the_answers_come_before_the_equations(diabetes, no_figures):
    posterior = br.Model("y ~ .", diabetes).sample(seed=0)
    text = unescape(re.sub(r"<[^>]+>", " ", report.render(posterior).partition("<main>")[2]))
    r2 = br.performance(posterior).table["estimate"]["r2"]
    order = ["has converged", "Which terms matter", "'bmi'", f"{r2:#.4g}", "Coefficients", "η ="]
    assert list(map(text.index, order)) == sorted(map(text.index, order))


def test_a_loaded_posterior_reports_what_it_can(diabetes, no_figures, tmp_path):
    br.Model("y ~ bmi + bp", diabetes).sample(seed=0).save(tmp_path / "fit.nc")
    br.load(tmp_path / "fit.nc").report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "rows=True" in text and "no table for" in text and "Near-copies" not in text


def test_terms_are_in_order_of_importance_and_a_suggested_one_always_has_a_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 80))
    model = br.Model.from_arrays(
        X, 2 * X[:, 70] + X[:, 5] + rng.normal(size=60), prior=br.SpikeSlab()
    )
    posterior = model.sample(**SHORT)
    least = posterior.summary()["inclusion"].idxmin()
    ranking = Ranking.of(posterior, SimpleNamespace(order=["x70", least, "x5"], suggested_size=2))
    assert list(ranking.leading.index[[0, 1, -1]]) == ["x70", "x5", least]
    assert len(ranking.leading) == 40 and ranking.suggested == {"x70", least}


def test_a_ratio_per_dollar_keeps_its_digits(diabetes, no_figures):
    data = diabetes.assign(**{"C:\\data": diabetes["y"] > 140, "dollars": diabetes["bmi"] * 1e5})
    model = br.Model("`C:\\data` ~ dollars", data, family="binomial")
    row = Ranking.of(posterior := model.sample(seed=0), None).ratios.loc["dollars"]
    logs = posterior.summary().loc["dollars", ["median", "lower", "upper"]]
    np.testing.assert_allclose(np.log(row[:3].astype(float)), logs, rtol=0.01)
    assert row["per_sd"].startswith(f"{np.exp(logs['median'] * data['dollars'].std(ddof=0)):.3f}")
    text = unescape(report.render(posterior))
    assert (
        "'C:\\data' is 'True'" in text
        and "\\\\" not in text
        and "transform" not in text.partition("<main>")[2]
    )


def test_the_upright_line_is_on_its_axis(diabetes, monkeypatch):
    drawn = []
    monkeypatch.setattr(figures, "svg", lambda draw, *_: drawn.append(draw) or b"")
    report.render(br.Model("y ~ bmi + bp", diabetes).at(100).sample(**SHORT))
    drawn[-1](ax := plt.subplots()[1])
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(100) == max(ax.get_xlim())


@pytest.mark.parametrize(
    ("spread", "zeros", "flags"),
    [(0, 0, []), (0.4, 0, ["overdispersion"]), (0, 0.25, ["overdispersion", "zeros"])],
)
def test_counts_that_do_not_suit_their_family_are_flagged(spread, zeros, flags, no_figures):
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=60), rng.lognormal(4, 0.7, 60)
    y = rng.poisson(e * np.exp(0.3 * x - 1 + spread * rng.normal(size=60))) * (
        rng.random(60) > zeros
    )
    posterior = br.Model.from_arrays(x, y, family="poisson", exposure=e).sample(
        draws=200, warmup=200, seed=0
    )
    for text in repr(posterior), report.render(posterior).partition("Which terms")[0]:
        assert [x for x in ("overdispersion", "zeros") if f"check of {x}" in text] == flags
        assert ("negative_binomial" in text) == bool(flags)
    assert posterior.plot_predictive().get_xlabel() == "Pearson residual of y"


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A report of 45 terms with long names, and a selection."""
    rng = np.random.default_rng(0)
    names = [f"How satisfied are you with part {j} of the product? (1-5 scale)" for j in range(45)]
    X = pd.DataFrame(rng.normal(size=(200, 45)) * 1e-3, columns=[*names[:-1], "체중" * 40])
    model = br.Model.from_arrays(
        X, 1e3 * X.iloc[:, -3:].sum(axis=1) + rng.normal(size=200), prior=br.SpikeSlab()
    )
    posterior, file = model.sample(seed=0), tmp_path_factory.mktemp("report") / "report.html"
    selection = br.select(model, posterior, max_size=4)
    file.write_text(report.render(posterior, "survey.csv", selection), encoding="utf-8")
    return file


@pytest.fixture
def page(browser, crowded):
    return browser.open(crowded)


CLIPPED = """[...document.querySelectorAll('td, tbody th')].filter(cell =>
    cell.getBoundingClientRect().right > document.documentElement.clientWidth
    || cell.scrollWidth > cell.clientWidth + 1).map(cell => cell.textContent)"""


def test_no_cell_is_clipped_at_any_width_and_the_answers_fit_one_screen(page):
    for width in 390, 820, 1280:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for label in "upper", "inclusion", "elpd_diff":
            assert page.evaluate(f"document.querySelector('td[data-label={label}]').offsetWidth")
    assert page.evaluate("document.getElementById('details').getBoundingClientRect().y") < 900


@pytest.mark.parametrize(("width", "height"), [(8.27, 11.69), (8.5, 11)], ids=["A4", "Letter"])
def test_in_print_every_figure_and_table_fits_its_page(page, width, height):
    if not hasattr(page, "emulate_media"):
        pytest.skip("WebDriver BiDi cannot emulate print media")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(96 * (width - 2)), "height": 900})
    assert page.evaluate(CLIPPED) == []
    looks = "[...document.images].map(i => [i.height, getComputedStyle(i).breakInside])"
    heights, breaks = zip(*page.evaluate(looks), strict=True)
    assert 600 < max(heights) < 96 * (height - 2) and set(breaks) == {"avoid"}


def test_the_browser_draws_the_names_and_each_is_distinct(crowded):
    svg = b64decode(re.search(r"base64,([^\"]+)", crowded.read_text("utf-8"))[1]).decode()
    letters = "".join(re.findall(r">([^<]+)</text>", svg))
    assert (
        len(set(re.findall(r"How satisfied are you with part \d+ of the product", letters))) == 39
    )
    assert "체중" in letters
