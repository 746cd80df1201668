"""The report's first screen in words, and the parts that must not vanish."""

import re
from base64 import b64decode
from html import unescape

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesreg as br
from bayesreg import internal, report
from bayesreg.report import figures
from bayesreg.report.ranking import Ranking
from tests.families.cases import model, table

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
SHORT = {"draws": 50, "warmup": 50, "thin": 1, "seed": 0}
DATA = table(200)


def leads(posterior):
    return [lead.sentence for lead in Ranking.of(posterior, None).leads]


def text(posterior, *others):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", report.render(posterior, *others))).split())


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "svg", lambda *_, **__: b"")


@pytest.fixture(scope="module")
def trial():
    rng, age = np.random.default_rng(0), np.linspace(20, 80, 400)
    data = pd.DataFrame({"age": age, "arm": np.resize(["control", "drug"], 400)})
    eta = 1.2 * (data["arm"] == "drug") - ((age - 50) / 12) ** 2 + 1
    data["fate"] = np.where(rng.random(400) < expit(eta), "well", "ill")
    return br.Model("fate ~ arm + s(age)", data, family="binomial").sample(**SHORT)


def test_a_level_has_its_baseline_and_a_smooth_its_curve(trial):
    level, curve = sorted(leads(trial))
    ratio = np.exp(trial.summary()["median"]["arm[T.drug]"])
    assert re.search(
        rf"'arm' at 'drug' in place of 'control'.* {ratio:#.4g} .*'fate' is 'well'", level
    )
    assert abs(float(re.search(r"'age'.*highest where it is (\d+)", curve)[1]) - 50) < 10
    page = report.render(trial)
    first = page.partition("How well it predicts")[0]
    assert 'alt="The curve of s(age)"' in first and "[T." not in first and "[linear]" not in first
    assert "fate = well" in "".join(
        b64decode(x).decode() for x in re.findall(r"base64,([^\"]+)", page)
    )


def test_a_levels_ratio_is_drawn_as_it_is(trial):
    ax = trial.plot(exp=True, standardized=True)
    [drawn] = (line.get_xdata() for line in ax.lines if line.get_label() == "posterior median")
    assert_allclose(drawn[0], np.exp(trial.summary()["median"]["arm[T.drug]"]))


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("grade ~ x0", {"family": "ordinal"}, ["a higher 'grade', from 'poor' towards 'best'"]),
        ("kind ~ x0", {"family": "multinomial"}, ["'kind' is 'b' rather than 'a'"]),
        ("x2 ~ x0 * site", {}, ["where 'site' is 'east'", "where 'x0' is 0", "a further change"]),
        ("x2 ~ x0:site", {}, ["where 'site' is 'east'", "where 'site' is 'west'"]),
        ("x2 ~ poly(x0, 2)", {}, ["apart from the other terms of poly(x0, 2)"]),
        ("x2 ~ x0 + I(x0**2)", {}, ["apart from I(x0 ** 2)", "apart from 'x0'"]),
        ("x2 ~ 0 + site", {}, ["where 'site' is 'east' and other terms are 0"]),
        ("x2 ~ s(x0) * site", {}, ["what having 'site' at 'west' in place of 'east' does"]),
        ("x2 ~ s(x0, by=x1)", {}, ["what one unit more of 'x1' does"]),
        ("x2 ~ event", {"predictors": {"sigma": "x0"}}, ["at 1 in place of 0", "times the sigma"]),
    ],
)
def test_a_sentence_says_what_it_takes_for_granted(formula, options, said):
    found = " ".join(leads(br.Model(formula, DATA, **options).sample(**SHORT)))
    assert [words for words in said if words not in found] == []


def test_separation_is_named_only_where_there_is_some(no_figures):
    data = DATA.assign(clean=DATA["x0"] > 0)
    separated = br.Model("clean ~ x0 + x1", data, family="binomial").sample(seed=0)
    assert "perfectly separated by 'x0'." in text(separated).partition("Which terms")[0]
    assert 'class="good"' not in report.render(separated) and "Separation" in repr(separated)
    data.iloc[np.argsort(data["x0"].abs().to_numpy())[[3, 9, 15]], -1] ^= True
    assert "Separation" not in text(br.Model("clean ~ x0", data, family="binomial").sample(**SHORT))


def test_every_response_and_discovery_is_there_and_a_cut_is_stated(no_figures):
    posterior = br.Model("x0 + x1 + x2 + x3 ~ x4 + site", DATA).sample(**SHORT)
    page = text(posterior, None, None, (), (posterior.discoveries(0.2), 0.2))
    assert "ideal: x3" in page and f"at most 0.2. It has {len(posterior.discoveries(0.2))}" in page
    fitted = br.Model("x2 ~ x0 + x1 + kind", DATA)
    posterior = fitted.sample(**SHORT)
    page = text(posterior, None, br.select(fitted, posterior, max_size=2))
    assert "stopped at 2 of 3 terms" in page
    stars = re.search(r"The (\d+) marked ★", page)
    assert page.partition("Coefficients")[2].count("★") == (int(stars[1]) if stars else 0)


def test_a_mixed_model_names_a_slope_once_and_says_where_its_intercept_is(no_figures):
    page = text(br.Model("x2 ~ x0 + (x0 | kind)", DATA).sample(**SHORT))
    assert "Numeric: 'x0'." in page and "the results are for those at 0" in page


def test_a_cox_page_draws_survival(browser, tmp_path):
    model("cox", DATA).sample(**SHORT).report(tmp_path / "report.html")
    page = browser.open(tmp_path / "report.html", width=390, height=740)
    assert "Predicted survival against time" in page.evaluate(
        "[...document.images].map(i => i.alt)"
    )
    assert "on the fitted rows" in page.evaluate("document.body.innerText")
    svgs = [
        b64decode(x).decode()
        for x in re.findall(r"base64,([^\"]+)", (tmp_path / "report.html").read_text("utf-8"))
    ]
    least = min(
        float(x) for svg in svgs[:-1] for x in re.findall(r"font(?:-size)?: ([\d.]+)px", svg)
    )
    points = float(re.search(r'viewBox="0 0 ([\d.]+)', svgs[0])[1])
    assert least * page.evaluate("document.images[0].width") / points >= 10


def test_the_typical_curves_are_predictions():
    posterior = br.Model("Surv(stop, event) ~ x0", DATA, family="cox").sample(**SHORT)
    line = internal.typical_survival(posterior, None).lines[1]
    median = DATA.iloc[[np.argsort(DATA["x0"].to_numpy())[100]]]
    expected = posterior.predict(median, times=line.get_xdata()[1:5]).xs("mean", axis=1, level=1)
    assert_allclose(line.get_ydata()[1:5], expected.iloc[0])
