"""The committed figures are those that the scripts draw, and the slides' rules see a breach."""

import inspect
import io
import re
from importlib import import_module
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import bayesreg as br
from tests.models.slides import faults

ROOT = Path(__file__).parents[2]
FIGURES = sorted(path.stem for path in ROOT.glob("figures/*.png"))
LASSO = br.teaching.colour(br.Laplace())


def test_the_figures_are_those_that_scripts_draw_and_pages_show():
    scripts = [path for path in ROOT.glob("models/*.py") if "savefig" in path.read_text("utf-8")]
    pages = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*")])
    assert sorted(path.stem for path in scripts) == FIGURES
    assert sorted(set(re.findall(r"figures/(\w+)\.png", pages))) == FIGURES


def blurred(image, script):
    """Means over squares of 16 pixels: a word that moves shows, and rounding error does not.

    Draws differ between processors and move lines and numbers, so they take squares of 64.
    """
    samples = re.search(r"\.sample\(|posterior_path\(", inspect.getsource(script))
    return np.asarray(image.convert("RGB").reduce(64 if samples else 16)) / 255


@pytest.mark.long
@pytest.mark.parametrize("name", FIGURES)
def test_the_committed_figure_is_what_its_script_draws(name):
    """The whole script runs, and any warning, such as one of convergence, is an error."""
    script, drawn = import_module(f"models.{name}"), io.BytesIO()
    with br.teaching.style():
        figure = script.draw(script.main())
        figure.savefig(drawn, format="png")
        assert faults(figure) == []
    with Image.open(ROOT / "figures" / f"{name}.png") as committed, Image.open(drawn) as fresh:
        if f"version{mpl.__version__}," not in committed.info["Software"]:
            pytest.skip("another release of matplotlib lays text out differently")
        assert committed.size == fresh.size
        gap = np.abs(blurred(committed, script) - blurred(fresh, script)).max()
        assert gap < 0.15, "run `make figures`"


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda ax: ax.plot([0.1], color=LASSO), "has the colour of {'Laplace'}"),
        (lambda ax: ax.plot([0.1], color="k", label="ridge"), "has the colour of no prior"),
        (lambda ax: ax.bar([0.5], [0.1], color=LASSO, label="horseshoe"), "'horseshoe' has"),
        (lambda ax: ax.text(0.3, 0.8, "bmi", color=LASSO), "'bmi' has the colour"),
        (lambda ax: ax.invert_xaxis(), "lambda rises"),
        (lambda ax: ax.figure.suptitle(""), "no title"),
        (lambda ax: ax.set_xlabel(""), "no x label"),
        (lambda ax: ax.text(0.8, 0.2, "other"), "is on 'other'"),
        (lambda ax: ax.text(0.5, 0.5, "bmi", va="center"), "is on a line"),
        (lambda ax: ax.text(-2, 0.8, "bmi"), "off the page"),
    ],
)
def test_each_rule_sees_a_breach(spoil, fault):
    ax = Figure().subplots()
    ax.figure.suptitle("A slide")
    ax.plot([0, 1], [0.5, 0.5], color=LASSO, label="lasso")
    ax.text(0.8, 0.2, "a word")
    ax.set(xlim=(1, 0), ylim=(0, 1), xlabel="lambda")
    spoil(ax)
    (found,) = faults(ax.figure)
    assert fault in found
