import re
import shutil
from html import unescape

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg import families, priors, report
from bayesreg.report import copies, figures

# Most of these runs are short on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
SHORT = {"draws": 50, "warmup": 50, "thin": 1, "seed": 0}


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "png", lambda *_, **__: b"")


def text_of(model, **options):
    html = report.render(model, model.sample(**options), "table.csv")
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
    with pytest.warns(br.DataWarning, match="share one sigma"):
        text = text_of(model, chains=2, **SHORT)
    for part in ("s1: y", "(intercept): s6", "Uniform prior has no lambda", "s1 and s2: y", "NUTS"):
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
    assert len(text) < 12_000


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_near_copies_matter_together(family):
    rng = np.random.default_rng(0)
    a, noise, other = rng.normal(size=(3, 100))
    X = pd.DataFrame({"one": 1.0, "a": 100 * a + 7, "other": other, "b": -a + 0.001 * noise})
    y, weights = 3 * a + rng.normal(size=100), rng.integers(1, 3, 100)
    with pytest.warns(br.DataWarning, match="Constant"):
        model = br.Model.from_arrays(X, y, weights=weights, family=family)
    pairs, count = copies.near_copies(model._regression, model.sample(**SHORT))
    assert (count, pairs.index.tolist()) == (1, ["a and b"])
    row, repeated = pairs.iloc[0], X.loc[X.index.repeat(weights)]
    assert row["correlation"] == pytest.approx(repeated["a"].corr(repeated["b"]), rel=1e-12)
    assert row["clear of zero"] == "only together"
    assert row["lower"] < 3 * repeated["a"].std(ddof=0) / 100 < row["upper"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_phones_browser_names_are_text_and_nothing_is_fetched(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["<script>document.title = 1</script>", '"><b>', "$US$ \\frac", "w" * 120]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 4)), columns=names)
    X[names[1]] += 9 * X[names[0]]
    model = br.Model.from_arrays(X, pd.Series(rng.normal(size=40), name='"><i>y'))
    file = tmp_path / "report.html"
    file.write_text(report.render(model, model.sample(**SHORT), "<u>.csv"), encoding="utf-8")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, fetched = browser.new_page(viewport={"width": 360, "height": 740}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(file.as_uri())
        assert page.title() == """Regression of '"><i>y' in <u>.csv"""
        assert page.locator("script, b, i, u").count() == 0
        assert page.locator("tbody th").all_text_contents()[:4] == names
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert [url for url in fetched if not url.startswith("data:")] == [file.as_uri()]
        browser.close()
