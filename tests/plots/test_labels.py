"""Names in figures stay distinct and legible, and legends stay off the data."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager

from bayesreg import plots
from bayesreg.plots import style

TOPICS = ["price", "quality", "delivery", "support"]
PIECES = ["a" * 20, "b ", "c" * 9, "…", "체" * 7]


def forest(names):
    table = pd.DataFrame({"mean": 0.0, "lower": -1.0, "upper": 1.0}, names)
    return plots.forest(table, 0.95, None, label="coefficient")


def test_long_names_are_wrapped_whole_and_do_not_overlap():
    names = [f"How satisfied are you with the {x} of the product? (1-5 scale)" for x in TOPICS]
    ax = forest(names := ["age", *names, "x" * 100, "bmi"])
    ax.figure.canvas.draw()
    assert [label.get_text().replace("\n", "") for label in ax.get_yticklabels()] == names
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(a.y0 >= b.y1 and a.x0 >= 0 for a, b in pairwise(boxes))


def test_wide_letters_take_twice_the_room():
    assert style.wrapped("체중" * 8).count("\n") == 0
    assert max(map(len, style.wrapped("체중" * 40).splitlines())) <= 16


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "[", "_", ":"]), max_size=6).map("".join))
def test_wrapping_loses_no_letter(name):
    assert style.wrapped(name, 40).replace("\n", "") == name


@pytest.mark.parametrize(
    "ends", [(0, 0), (1e-5, 3e-5), (-0.2, 0.5), (0.8, 1.6), (-3, 1), (-9, 140)]
)
def test_a_ratio_axis_has_a_tick_at_1_and_none_overprint(ends):
    table = pd.DataFrame({"lower": ends[0], "median": ends[0], "upper": ends[1]}, ["x" * 30])
    ax = plots.forest(table, 0.95, None, label="ratio", exp=True)
    ax.figure.canvas.draw()
    assert "1" in [label.get_text() for label in ax.get_xticklabels()]
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(a.x1 < b.x0 for a, b in pairwise(boxes)) and len(boxes) > 1


def test_a_legend_is_clear_of_the_axes_and_their_label():
    ax = forest(list("abc"))
    ax.figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0


def test_any_installed_font_that_has_the_letters_is_used():
    def has_korean(file):
        return "Emoji" not in file and font_manager.get_font(file).get_char_index(ord("체"))

    if not any(map(has_korean, font_manager.findSystemFonts())):
        pytest.skip("no installed font has Korean")
    images = []
    for name in "체중", "신장":  # boxes would look alike, and matplotlib would warn
        forest([name]).figure.canvas.draw()
        images.append(np.asarray(plt.gcf().canvas.buffer_rgba()))
    assert (images[0] != images[1]).any()
