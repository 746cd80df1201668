"""The page as `bayesreg explore` writes it, used in a real browser."""

import json
import re
from io import BytesIO

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats
from sklearn.linear_model import Lasso, LinearRegression, Ridge, lars_path

import bayesreg as br
from bayesreg.cli import main
from bayesreg.report.explore import slider

# Two hostile names that share a long beginning, and end in their units.
START = "</script><img src=x onerror=alert(1)><!--$data `체중` ${x}" + "w" * 40
NAMES = [f"{START} first (kg/m²)", f"{START} second (log mg/dL)"]
DATA = br.datasets.diabetes()
# These two leave the lasso almost together, when the ball is tiny.
X, Y = DATA[["bmi", "s5"]].to_numpy(), DATA["y"].to_numpy()
Z, SD = stats.zscore(X), X.std(axis=0)
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


def written(folder, X, y, names=("a", "b")):
    table, out = folder / "a&b.csv", folder / "page.html"
    columns = {"<b>y": y, "unused": 1, names[1]: X[:, 1], names[0]: X[:, 0]}
    DATA[[]].head(len(y)).assign(**columns).to_csv(table, index=False)
    flags = ["--response", "<b>y", "--terms", *names, "--out", str(out)]
    assert main(["explore", str(table), *flags]) == 0
    return out


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return written(tmp_path_factory.mktemp("explore"), X, Y, NAMES)


@pytest.fixture
def page(browser, file):
    yield browser.open(file)
    assert browser.surprises() == []


@pytest.fixture(scope="module")
def twins_file(tmp_path_factory):
    """Two columns whose correlation is 0.999."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    X = np.c_[a, 0.999 * a + 0.0447 * b]
    return written(tmp_path_factory.mktemp("twins"), X, X.sum(axis=1) + noise)


@pytest.fixture
def twins(browser, twins_file):
    yield browser.open(twins_file)
    assert browser.surprises() == []


def each(page, selector, expression):
    """Evaluate an expression in `e` for each element."""
    return page.evaluate(
        f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
    )


def texts(page, selector):
    """Only what can be seen."""
    return [" ".join(x.split()) for x in each(page, selector, "e.innerText ?? e.textContent")]


def numbers_in(text):
    return [float(number) for number in re.findall(NUMBER, text.replace(NAMES[1], ""))]


def boxes(page, selector):
    """The corners of each element's outline without its stroke: (element, low or high, x or y)."""
    corners = """(b => [[b.x, b.y], [b.x + b.width, b.y + b.height]].map(([x, y]) =>
        new DOMPoint(x, y).matrixTransform(e.getScreenCTM())).map(p => [p.x, p.y]))(e.getBBox())"""
    return np.array(each(page, selector, corners))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def slide(page, stop):
    each(page, "#slider", f"(e.value = {stop}, e.dispatchEvent(new Event('input')))")


def shown(page):
    """Lambda, and values by term, by mode, mean, lower and upper, and by per sd and per unit."""
    cells = np.array(texts(page, "#values tbody td"), dtype=float)
    return float(texts(page, "#lam")[0]), cells.reshape(2, 4, 2)


def scale(page, view, axis):
    """From the screen to values, read off the axis's ticks as a person would."""
    ticks = f"#{view} > text.left" if axis else f"#{view} > text:not(.left)"
    at = boxes(page, ticks).mean(1)[:, axis]
    return np.poly1d(np.polyfit(at, np.float64(texts(page, ticks)), 1))


def marked(page, view, mark, axis):
    """The value at which a mark is drawn."""
    return scale(page, view, axis)(boxes(page, f"#{view} .area {mark}").mean(1)[0, axis])


def traced(page, view, curve):
    """The values through which a curve is drawn: (x or y, point)."""
    points = """e.getAttribute('d').replace(/[MZ]/g, '').split('L').map(p => new DOMPoint(
        ...p.split(' ').map(Number)).matrixTransform(e.getScreenCTM())).map(p => [p.x, p.y])"""
    x, y = np.transpose(each(page, f"#{view} {curve}", points)[0])
    return scale(page, view, 0)(x), scale(page, view, 1)(y)


def lasso(lam, Z=Z, y=Y):
    return Lasso(lam, tol=1e-12, max_iter=10**5).fit(Z, y).coef_


def test_a_script_error_would_be_noticed(browser, tmp_path):
    (tmp_path / "broken.html").write_text("<script>missing()</script>")
    browser.open(tmp_path / "broken.html").evaluate("0")
    assert "missing is not defined" in str(browser.surprises())


def test_a_student_reaches_the_snap_by_keyboard(page):
    press(page, "Tab", *["ArrowLeft"] * 11)
    lam, values = shown(page)
    assert values[:, 0].all()
    assert_allclose(values[:, 0].T, [lasso(lam), lasso(lam) / SD], rtol=1e-3)
    verdict = texts(page, "#verdict")[0]
    assert numbers_in(verdict) == values[1, :2].ravel().tolist()
    assert re.findall("per [a-z]+", verdict) == ["per sd", "per unit"] * 2

    press(page, "ArrowLeft")
    lam, values = shown(page)
    assert_allclose(values[:, 0, 0], lasso(lam), rtol=1e-3)
    assert f"The mode of {NAMES[1]} is exactly 0." in texts(page, "#verdict")[0]
    assert numbers_in(texts(page, "#snap")[0]) == [0, lam]
    assert_allclose(values[..., 1], values[..., 0] / SD[:, None], rtol=1e-3)
    for row, mark in enumerate([".mark.mode", ".mark.mean"]):
        assert marked(page, "geometry", mark, 0) == pytest.approx(values[0, row, 0], abs=0.5)
        for view, axis in [("geometry", 1), ("density", 0), ("path", 1)]:
            assert marked(page, view, mark, axis) == pytest.approx(values[1, row, 0], abs=0.5)


def test_switching_prior_says_what_became_of_lambda(page):
    lam, values = shown(page)
    press(page, "Tab", "Tab", "ArrowDown")
    ridge_lam, ridge_values = shown(page)
    assert numbers_in(texts(page, "#switched")[0]) == [lam, ridge_lam]
    assert "about as much" in texts(page, "#switched")[0]
    ridge = Ridge(len(Y) * ridge_lam).fit(Z, Y).coef_
    assert_allclose(ridge_values[:, :2, 0].T, [ridge, ridge], rtol=1e-3)
    assert np.hypot(*ridge) == pytest.approx(np.hypot(*values[:, 1, 0]), rel=0.05)
    press(page, "ArrowUp")
    assert shown(page)[0] == lam

    # On to the other coefficient, and the zoom.
    press(page, "Tab", "ArrowUp", "Tab", "Space")
    assert marked(page, "density", ".mark.mode", 0) == pytest.approx(values[0, 0, 0], abs=0.2)
    assert texts(page, "#density .remark")[:2] == ["← prior", "likelihood →"]
    slide(page, 0)
    assert numbers_in(texts(page, "#switched")[0]) == []


def test_a_switch_that_cannot_match_says_how_the_mean_changed(twins):
    press(twins, "Tab", "End", "Tab")
    for key, shrinks in ("ArrowDown", "less"), ("ArrowUp", "more"):
        lam, before = shown(twins)
        press(twins, key)
        (new_lam, after), (said,) = shown(twins), texts(twins, "#switched")
        ratio = np.hypot(*after[:, 1, 0]) / np.hypot(*before[:, 1, 0])
        assert numbers_in(said) == pytest.approx([lam, new_lam, ratio, 0], rel=0.05)
        assert f"pair {shrinks}" in said


def test_only_a_ball_with_corners_promises_a_snap(page):
    press(page, "Tab", "Tab")
    for has_corners in True, False, True:
        assert ("snap" in texts(page, "#lead")[0]) == has_corners
        assert ("far apart" in texts(page, "#peaks")[0]) == has_corners
        press(page, "ArrowDown")


def test_the_logs_show_why_the_posterior_lies_between_two_needles(twins):
    slide(twins, 48)
    lower, upper = shown(twins)[1][0, 2:, 0]
    middle, between = (lower + upper) / 2, np.linspace(lower, upper, 9)
    for needle in ".prior", ".likelihood":
        assert np.interp(middle, *traced(twins, "density", needle)) < 0.05
    prior, likelihood, total = (
        np.interp(between, *traced(twins, "logs", curve))
        for curve in (".prior", ".likelihood", ".sum")
    )
    (floor,) = scale(twins, "logs", 1)(boxes(twins, "#logs > .axis:first-child")[:, 1, 1])
    assert total.min() > floor
    assert np.ptp(total) < 0.05 * min(np.ptp(prior), np.ptp(likelihood))
    assert_allclose(total, prior + likelihood, atol=0.02 * abs(floor))


def test_the_mode_is_told_from_the_peak_of_the_marginal(twins):
    gaps = "data.priors[0].stops.map(x => Math.abs(x.terms[1].mode - x.terms[1].posterior.peak))"
    press(twins, "Tab", "Tab", "Tab", "ArrowDown")
    slide(twins, np.argmax(twins.evaluate(gaps)))
    mode, _, lower, upper = shown(twins)[1][1, :, 0]
    x, y = traced(twins, "density", ".posterior")
    peak, said_mode = numbers_in(texts(twins, "#peaks")[0])
    assert said_mode == pytest.approx(mode, rel=0.01)
    assert np.interp(peak, x, y) == pytest.approx(y.max(), abs=0.005)
    assert abs(peak - mode) > (upper - lower) / 10


def test_the_view_zooms_by_itself_until_the_user_chooses(twins):
    def share():
        (posterior,) = boxes(twins, "#density .posterior")
        (frame,) = boxes(twins, "#density > .axis:first-child")
        return np.ptp(posterior[:, 0]) / np.ptp(frame[:, 0])

    for stop, is_zoomed in (60, True), (0, False), (45, True):
        slide(twins, stop)
        assert each(twins, "#zoom", "e.checked") == [is_zoomed]
        assert any("zoom" in text for text in texts(twins, "#density .remark")) == is_zoomed
        assert share() > 0.5
    press(twins, "Tab", "Tab", "Tab", "Tab", "Space")
    slide(twins, 60)
    assert share() < 0.05


def test_lambda_falls_to_the_right_and_each_prior_has_its_own_colour(page):
    ticks = "#path > text:not(.left)"
    across = boxes(page, ticks).mean(1)[:, 0]
    assert (np.diff(np.float64(texts(page, ticks))[across.argsort()]) < 0).all()
    press(page, "Tab", "Tab")
    for prior in (br.Laplace(), br.Gaussian(), br.ElasticNet()):
        (fill,) = each(page, "#geometry .area .ball", "getComputedStyle(e).fill")
        assert_allclose(numbers_in(fill)[:3], to_rgb(br.teaching.colour(prior)), atol=0.005)
        press(page, "ArrowDown")


def check_corner(page):
    """In the closest view the mode's mark is hollow, on a corner, and small beside the ball."""
    view = "#geometry .close-up" if texts(page, "#geometry .close-up") else "#geometry .area"
    (ball,), (mark,) = boxes(page, f"{view} .ball"), boxes(page, f"{view} .mark.mode")
    assert each(page, f"{view} .mark.mode", "getComputedStyle(e).fill") == ["none"]
    assert (np.ptp(ball, axis=0) > 2.5 * np.ptp(mark, axis=0)).all()
    from_centre = np.sort(np.abs(mark.mean(0) - ball.mean(0))) / (np.ptp(ball, axis=0) / 2)
    assert_allclose(from_centre, [0, 1], atol=0.01)


def check_peak(page):
    """At every stop, of each prior and term, the likelihood peaks within the unzoomed frame."""
    shares = page.evaluate("""[0, 1, 2].flatMap(prior => [0, 1].flatMap(term =>
        Array.from({length: 61}, (_, stop) => {
            const get = (selector) => document.querySelector(selector);
            get('#prior').selectedIndex = prior;
            document.getElementsByName('term')[term].checked = true;
            get('#slider').value = stop;
            get('#zoom').checked = false;
            get('#zoom').dispatchEvent(new Event('input'));
            const points = get('#density .likelihood').getAttribute('d').slice(1).split('L');
            const [x] = points.map(p => p.split(' ').map(Number)).sort((p, q) => p[1] - q[1])[0];
            return x / get('#density .area').getAttribute('width');
        })))""")
    assert len(shares) == 366 and min(shares) > 0.05 and max(shares) < 0.95


def test_the_corner_is_visible_at_the_snap(page):
    press(page, "Tab", *["ArrowLeft"] * 12)
    check_corner(page)


def test_the_likelihood_stays_in_the_frame_and_its_motion_is_explained(page):
    both, alone = (LinearRegression().fit(columns, Y).coef_[-1] for columns in (Z, Z[:, 1:]))
    slide(page, 60)
    said = numbers_in(texts(page, "#moving")[0])
    assert said[1:] == pytest.approx([np.corrcoef(X.T)[0, 1], alone, both], rel=0.005)
    assert marked(page, "density", ".likelihood", 0) == pytest.approx(alone, abs=0.5)
    assert marked(page, "density", ".cross", 0) == pytest.approx(both, abs=0.2)
    check_peak(page)


def test_names_are_whole_and_are_text(page):
    assert texts(page, ".terms label") == texts(page, "caption bdi") == NAMES
    assert texts(page, ".y-title")[0] == f"↑ {NAMES[1]}, per sd"
    assert texts(page, ".x-title")[0] == f"{NAMES[0]}, per sd →"
    assert "The response is <b>y, from a&b.csv" in texts(page, "#source")[0]
    assert texts(page, "img") == []


def test_the_first_screen_names_the_response_and_a_baseline(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(slider, "through_snap", lambda *_: [1.0, 2.0])
    monkeypatch.setattr(slider, "over_path", lambda *_: [1.0, 2.0])
    arm = np.where(DATA["bmi"] > 26, "<img src=x>", "<b>placebo")
    page = browser.open(written(tmp_path, np.array([X[:, 1], arm], object).T, Y), 320, 568)
    assert re.search("response is <b>y.*baseline of b is “<b>placebo”", texts(page, "#source")[0])
    assert each(page, "#source", "e.getBoundingClientRect().bottom")[0] < 568
    each(page, ".terms label:last-child input", "e.click()")
    unit = "for <img src=x> against <b>placebo"
    assert unit in texts(page, "#verdict")[0]
    assert texts(page, "thead th:last-child") == ["per unit", unit]
    assert texts(page, "img") == browser.surprises() == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


@pytest.mark.parametrize("width", [320, 1280])
def test_nothing_moves_as_the_words_change(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    layouts = page.evaluate("""[0, 25, 47, 60].flatMap(stop => [1, 0, 2].map(prior => {
        const set = (selector, values) => Object.assign(document.querySelector(selector), values)
            .dispatchEvent(new Event('input'));
        const layout = () => [...document.querySelectorAll('#slider, svg[role], table')]
            .map(e => e.getBoundingClientRect()).map(box => [box.x, box.y]).join();
        set('#slider', {value: stop});
        const before = layout();
        set('#prior', {selectedIndex: prior});
        set(`.terms label:nth-of-type(${1 + prior % 2}) input`, {checked: true});
        return [before, layout()];
    })).flat()""")
    assert len(set(layouts)) == 1


@pytest.mark.parametrize("width", [320, 1280])
def test_the_sticky_bar_does_not_hide_the_focus(page, width):
    page.set_viewport_size({"width": width, "height": 400})
    press(page, "Tab", "Tab")
    for control in ".terms :checked", "#zoom":
        each(page, control, "scrollBy(0, e.getBoundingClientRect().top - 10)")
        press(page, "Tab")
        on_top = "(b => document.elementFromPoint(b.x + 5, b.y + 2))(e.getBoundingClientRect())"
        assert each(page, control, f"e === document.activeElement && e === {on_top}") == [True]


# The numbers of which a part is on another line, among all the page's text.
BROKEN = r"""(() => {
    const walker = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT);
    const broken = [], range = document.createRange();
    for (let node; node = walker.nextNode();) for (const x of node.data.matchAll(/-?\d[-\d.e]*/g)) {
        range.setStart(node, x.index);
        range.setEnd(node, x.index + x[0].length);
        if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(x[0]);
    }
    return broken;
})()"""


@pytest.mark.parametrize("width", [320, 360])
def test_on_a_phone_no_number_breaks_and_the_slider_stays_in_reach(page, width):
    page.set_viewport_size({"width": width, "height": 640})
    # At the last stop the numbers are at their longest.
    press(page, "Tab", "End", "Tab", "ArrowDown", "ArrowDown")
    each(page, "td:not(:empty)", "e.textContent = '-1.234e-10'")
    assert page.evaluate(BROKEN) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    each(page, "#path", "e.scrollIntoView()")
    assert each(page, "#slider", "e.getBoundingClientRect().y")[0] >= 0


def test_on_a_projector_all_type_grows(page):
    def heights(width, height):
        page.set_viewport_size({"width": width, "height": height})
        first = (
            "#lam, #prior, #values th:first-child, .key li:first-child, #path > text:last-of-type"
        )
        return np.array(each(page, first, "e.getBoundingClientRect().height"))

    assert (heights(1920, 1080) > 1.3 * heights(1280, 720)).all()
    assert (heights(3840, 2160) > 1.7 * heights(1920, 1080)).all()


def luminance(image):
    """As WCAG defines it."""
    rgb = np.asarray(image.convert("RGB")) / 255
    return np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


@pytest.mark.parametrize(
    ("dark", "forced"),
    [
        (True, True),
        *(
            pytest.param(*x, marks=pytest.mark.long)
            for x in [(True, False), (False, True), (False, False)]
        ),
    ],
)
def test_axes_ticks_and_key_stand_out_from_the_background(browser, file, dark, forced):
    page = browser.open(file, height=1000, dark=dark, forced=forced)
    assert page.evaluate("matchMedia('(forced-colors: active)').matches") == forced
    light = luminance(Image.open(BytesIO(page.screenshot()))) + 0.05
    assert (light[0, 0] < 0.5) == dark
    contrast = np.maximum(light / light[0, 0], light[0, 0] / light)
    rectangle = (
        "(b => [b.left, b.top, b.right, b.bottom].map(Math.round))(e.getBoundingClientRect())"
    )
    for left, top, right, bottom in each(
        page, "#path > text, .key i:not(.band, .interval)", rectangle
    ):
        assert contrast[top:bottom, left:right].max() >= 3
    left, top, _, bottom = each(page, "#path > .axis:first-child", rectangle)[0]
    # A line may be shared between two columns of pixels, which halves it.
    assert contrast[top + 5 : bottom - 5, left - 3 : left + 4].max(axis=1).min() >= 1.8
    assert (
        len(
            set(
                each(
                    page,
                    ".key .prior, .key .loss, .key i.mode",
                    "getComputedStyle(e).borderTopColor",
                )
            )
        )
        == 3
    )


@pytest.mark.long
@pytest.mark.parametrize("pair", ["bmi sex", "s1 s2", "s3 s4", "pure noise"])
def test_other_pairs_show_the_snap_its_corner_and_the_likelihood(browser, tmp_path, pair):
    noise = np.random.default_rng(0).normal(size=(2, len(DATA)))
    X = DATA.assign(pure=noise[0], noise=noise[1])[pair.split()].to_numpy()
    page = browser.open(written(tmp_path, X, Y))
    knots, _, path = lars_path(stats.zscore(X), Y - Y.mean(), method="lasso")
    press(page, "Tab", *["ArrowLeft"] * 11)
    assert shown(page)[1][:, 0].all()
    press(page, "ArrowLeft")
    assert shown(page)[0] == pytest.approx(knots[-2], rel=0.011)
    weaker = "ab"[np.abs(path[:, -2]).argmin()]
    assert f"The mode of {weaker} is exactly 0." in texts(page, "#verdict")[0]
    check_corner(page)
    check_peak(page)
    assert browser.surprises() == []
