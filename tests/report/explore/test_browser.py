"""The page as `bayesreg explore` writes it, used in a real browser."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.cli import main

CHROMIUM = shutil.which("chromium")
# Without these it calls home at every start.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NAMES = ["</script><img src=x onerror=alert(1)>", "<!--$data `체중` ${x}" + "w" * 60]
DATA = br.datasets.diabetes().head(40)[["bmi", "bp", "age", "y"]]
SD = DATA[["bmi", "bp"]].std(ddof=0).to_numpy()

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture
def page(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    table, out = tmp_path / "a&b.csv", tmp_path / "page.html"
    DATA.set_axis([*NAMES, "age", "<b>y"], axis=1).to_csv(table, index=False)
    flags = ["--response", "<b>y", "--terms", *NAMES, "--out", str(out)]
    assert main(["explore", str(table), *flags]) == 0
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page, events = browser.new_page(offline=True), []
        for kind in ["pageerror", "console", "dialog"]:
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: events.append(request.url))
        page.goto(out.as_uri())
        yield page
        browser.close()
    assert events == [out.as_uri()]


def shown(page):
    """Lambda, and each term's mode, mean, lower and upper."""
    cells = page.locator("#values td").all_inner_texts()
    return float(page.inner_text("#lam")), np.array(cells, dtype=float).reshape(2, 4)


def marked(page, view, mark, axis):
    """The value at which a mark is drawn, read off the axis's ticks as a person would."""
    ticks = page.locator(f"#{view} > text.left" if axis == "y" else f"#{view} > text[x]:not(.left)")
    ticks = [tick for tick in ticks.all() if re.fullmatch(r"-?[\d.]+", tick.text_content())]

    def middle(element):
        box = element.bounding_box()
        return box[axis] + box["height" if axis == "y" else "width"] / 2

    line = np.polyfit([middle(t) for t in ticks], [float(t.text_content()) for t in ticks], 1)
    return np.polyval(line, middle(page.locator(f"#{view} .mark.{mark}")))


def test_a_student_moves_the_slider_by_keyboard(page):
    lasso = br.Model("y ~ bmi + bp", DATA)
    page.keyboard.press("Tab")
    page.keyboard.press("Home")
    lam, values = shown(page)
    assert_allclose(values[:, 0], lasso.map(lam).coef * SD, rtol=1e-3)
    assert values[:, 0].all()

    for _ in range(46):
        page.keyboard.press("ArrowRight")
    lam, values = shown(page)
    table = lasso.at(lam).sample(draws=4000, seed=0).summary().iloc[:2]
    assert_allclose(values[:, 0], table["mode"] * SD, rtol=1e-3)
    error = table["sd"] / np.sqrt(table["ess_bulk"])
    assert (np.abs(values[:, 1] / SD - table["mean"]) < 4 * error).all()
    assert f"The mode of {NAMES[1]} is exactly 0." in page.inner_text("#verdict")
    for column, mark in enumerate(["mode", "mean"]):
        assert marked(page, "geometry", mark, "x") == pytest.approx(values[0, column], abs=0.5)
        for view, axis in [("geometry", "y"), ("density", "x"), ("path", "y")]:
            assert marked(page, view, mark, axis) == pytest.approx(values[1, column], abs=0.5)

    # On to the next prior, and then to the other coefficient.
    for key in ["Tab", "ArrowDown", "Tab", "ArrowUp", "Tab", "Space"]:
        page.keyboard.press(key)
    lam, values = shown(page)
    ridge = br.Model("y ~ bmi + bp", DATA, prior=br.Gaussian()).map(lam).coef * SD
    assert_allclose(values[:, :2].T, [ridge, ridge], rtol=1e-3)
    assert page.is_checked("#zoom")
    assert marked(page, "density", "mode", "x") == pytest.approx(values[0, 0], abs=0.2)

    assert page.locator("#values th").all_text_contents() == NAMES
    assert "The response is <b>y, from a&b.csv" in page.inner_text("#source")
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.locator("#path").scroll_into_view_if_needed()
    assert page.locator("#slider").bounding_box()["y"] >= 0
