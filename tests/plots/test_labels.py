"""Names in figures stay distinct and legible, and legends stay off the data."""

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


def test_long_names_keep_the_word_in_which_they_differ():
    names = [f"How satisfied are you with the {x} of the product? (1-5 scale)" for x in TOPICS]
    labels = [label.get_text() for label in forest(names).get_yticklabels()]
    assert all(x in label and len(label) < 36 for x, label in zip(TOPICS, labels, strict=True))


def test_wide_letters_take_twice_the_room():
    assert style.short("체중" * 8) == "체중" * 8
    assert style.short("체중" * 40) == "체중체중체중체중…중체중체중체중"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sets(st.lists(st.sampled_from(PIECES), max_size=7).map("".join)))
def test_different_names_never_share_a_label(names):
    assert len(set(style.distinct(names))) == len(names)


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
