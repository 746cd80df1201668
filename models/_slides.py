"""What the scripts share: their command line, their look and the names of their files.

A script's `main` computes and prints. Its `draw` makes figures/SCRIPT.png from what `main` returns,
and a `draw_more` would make figures/SCRIPT_more.png.
"""

import argparse
import inspect
from pathlib import Path

import bayesreg as br

FIGURES = Path(__file__).resolve().parents[1] / "figures"
# The terms of the diabetes data. Those that are most often shown come first, for the best colours.
TERMS = ["bmi", "s6", "sex", "s3", "bp", "s5", "s1", "s4", "s2", "age"]


def style():
    return br.teaching.style(terms=TERMS)


def slides(script):
    """The function that draws each figure, by the figure's name. `script` is its `globals()`."""
    stem = Path(script["__file__"]).stem
    return {
        stem + name.removeprefix("draw"): function
        for name, function in script.items()
        if name.partition("_")[0] == "draw"
    }


def run(script):
    look = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=script["__doc__"], formatter_class=look)
    parser.add_argument("--format", choices=["png", "pdf"], default="png")
    if "table" in inspect.signature(script["main"]).parameters:
        parser.add_argument("table", nargs="?", help="your data, drawn in the current folder")
    given = parser.parse_args()
    if table := getattr(given, "table", None):
        numbers, folder = script["main"](table=br.read_table(table)), Path()
    else:
        numbers, folder = script["main"](), FIGURES
    with style():
        for name, draw in slides(script).items():
            draw(numbers).savefig(path := folder / f"{name}.{given.format}")
            print(f"Drew {path}")
