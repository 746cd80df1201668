"""The committed figures are those that the scripts draw, and the slides' rules see a breach."""

import inspect
import io
import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import bayesreg as br
from models import _slides
from tests.models.slides import faults

ROOT = Path(__file__).parents[2]
FIGURES = sorted(path.stem for path in ROOT.glob("figures/*.png"))
SCRIPTS = sorted(path.stem for path in ROOT.glob("models/[a-z]*.py"))
LASSO = br.teaching.colour(br.Laplace())


def test_the_figures_are_those_that_scripts_draw_and_pages_show():
    drawn = [_slides.slides(vars(import_module(f"models.{name}"))) for name in SCRIPTS]
    pages = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*")])
    assert all(drawn)
    assert sorted(name for slides in drawn for name in slides) == FIGURES
    assert sorted(set(re.findall(r"figures/(\w+)\.png", pages))) == FIGURES


def blurred(image, script):
    """Means over squares of 16 pixels: a word that moves shows, and rounding error does not.

    Draws differ between processors and move lines and numbers, so they take squares of 64.
    """
    samples = re.search(r"\.sample\(|posterior_path\(", inspect.getsource(script))
    return np.asarray(image.convert("RGB").reduce(64 if samples else 16)) / 255


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:The scale of Laplace has grown")  # own_priors shows that harm
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_committed_figures_are_what_their_script_draws(name):
    """The whole script runs, and any other warning, such as one of convergence, is an error."""
    script = import_module(f"models.{name}")
    numbers, files = script.main(), {}
    with _slides.style():
        for slide, draw in _slides.slides(vars(script)).items():
            figure, files[slide] = draw(numbers), io.BytesIO()
            figure.savefig(files[slide], format="png")
            assert faults(figure) == []
    for slide, file in files.items():
        with Image.open(ROOT / "figures" / f"{slide}.png") as committed, Image.open(file) as fresh:
            if f"version{mpl.__version__}," not in committed.info["Software"]:
                pytest.skip("another release of matplotlib lays text out differently")
            assert committed.size == fresh.size
            gap = np.abs(blurred(committed, script) - blurred(fresh, script)).max()
            assert gap < 0.15, f"{slide} differs: run `make figures`"


@pytest.mark.parametrize(("options", "kind"), [([], "png"), (["--format", "pdf"], "pdf")])
def test_a_script_writes_each_of_its_slides(options, kind, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "_slides", _slides)
    monkeypatch.setattr(_slides, "FIGURES", tmp_path)
    monkeypatch.setattr(sys, "argv", ["script", *options])
    runpy.run_path(str(ROOT / "models" / "priors_and_paths.py"), run_name="__main__")
    files = sorted(tmp_path.iterdir())
    assert [x.name for x in files] == [f"priors_and_paths.{kind}", f"priors_and_paths_modes.{kind}"]
    assert all(kind.upper().encode() in file.read_bytes()[:4] for file in files)


def test_a_users_table_is_drawn_in_their_folder(tmp_path, monkeypatch):
    def draw(rows):
        assert rows == 2
        return Figure()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script", "mine.csv"])
    Path("mine.csv").write_text("x,y\n1,2\n3,5\n")
    script = {"__file__": "a.py", "__doc__": "", "main": lambda table=None: len(table)}
    _slides.run(script | {"draw": draw})
    assert Path("a.png").exists()


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda ax: ax.plot([0.1], color=LASSO), "has the colour of {'Laplace'}"),
        (lambda ax: ax.plot([0.1], color="k", label="ridge"), "has the colour of no prior"),
        (lambda ax: ax.bar([0.5], [0.1], color=LASSO, label="horseshoe"), "'horseshoe' has"),
        (lambda ax: ax.text(0.3, 0.8, "x1", color=LASSO), "'x1' has the colour"),
        (lambda ax: ax.text(0.3, 0.8, "bmi", color="k"), "'bmi' is not in its own colour"),
        (lambda ax: ax.invert_xaxis(), "lambda rises"),
        (lambda ax: ax.figure.suptitle(""), "no title"),
        (lambda ax: ax.set_xlabel(""), "no x label"),
        (lambda ax: ax.text(0.8, 0.2, "other"), "is on 'other'"),
        (lambda ax: ax.text(0.5, 0.5, "x1", va="center"), "is on a line"),
        (lambda ax: ax.text(-2, 0.8, "x1"), "off the page"),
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
