"""The rules that every figure keeps. Each function yields the breaches of one, in words."""

import re
from itertools import combinations

from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.text import Text

from bayesreg.plots.style import PRIORS, TERMS
from models import _slides

WORDS = {
    "Gaussian": "gaussian|ridge",
    "Laplace": "laplace|lasso",
    "ElasticNet": "elastic net",
    "Bridge": "bridge",
    "Horseshoe": "horseshoe",
    "SpikeSlab": "spike and slab",
    "GeneralizedDoublePareto": "learned tail",
}


def priors_named(text):
    return {prior for prior, words in WORDS.items() if re.search(rf"\b({words})\b", text.lower())}


def priors_painted(artist):
    if isinstance(artist, Line2D | Text):
        colours = [artist.get_color()]
    elif isinstance(artist, Collection):
        colours = [*artist.get_facecolor(), *artist.get_edgecolor()]
    else:
        colours = [artist.get_facecolor(), artist.get_edgecolor()]
    seen = {to_hex(colour).upper() for colour in to_rgba_array(colours)}
    return {prior for prior, colour in PRIORS.items() if colour in seen}


def wrong_colours(figure):
    """A prior's colour needs its name in the nearest label or title. Its label needs its colour."""
    for ax in figure.axes:
        around = priors_named(ax.get_title()) or priors_named(figure.get_suptitle())
        labels = {part: box.get_label() for box in ax.containers for part in box.get_children()}
        for artist in [*ax.lines, *ax.patches, *ax.collections]:
            label = labels.get(artist) or artist.get_label() or ""
            named, painted = priors_named(label), priors_painted(artist)
            if painted != named if named else not painted <= around:
                yield f"{label!r} has the colour of {painted or 'no prior'}"
        for text in ax.texts:
            if not priors_painted(text) <= priors_named(text.get_text()):
                yield f"{text.get_text()!r} has the colour of {priors_painted(text)}"


def changed_terms(figure):
    """A diabetes term that names a line has the one colour that it has in every figure."""
    colours = dict(zip(_slides.TERMS, TERMS, strict=True))
    for ax in figure.axes:
        for text in ax.texts:
            if colours.get(text.get_text(), text.get_color()) != text.get_color():
                yield f"{text.get_text()!r} is not in its own colour"


def rising_lambdas(figure):
    for ax in figure.axes:
        if ax.get_xlabel().startswith("lambda") and not ax.xaxis_inverted():
            yield f"lambda rises in {ax.get_title()!r}"


def missing_labels(figure):
    if not figure.get_suptitle():
        yield "the figure has no title"
    for ax in figure.axes:
        if not any(other.get_xlabel() for other in ax.get_shared_x_axes().get_siblings(ax)):
            yield f"{ax.get_title()!r} has no x label"


def collisions(figure):
    """Texts stay on the page, and off each other and the lines."""
    figure.draw_without_rendering()
    boxes = {text: Text.get_window_extent(text).padded(-1) for text in _drawn_texts(figure)}
    for text, box in boxes.items():
        if not all(figure.bbox.contains(*corner) for corner in box.corners()):
            yield f"{text.get_text()!r} is off the page"
    for first, second in combinations(boxes, 2):
        if boxes[first].overlaps(boxes[second]):
            yield f"{first.get_text()!r} is on {second.get_text()!r}"
    for ax in figure.axes:
        lines = [line for line in ax.lines if line.get_linestyle() != "None"]
        paths = [line.get_transform().transform_path(line.get_path()) for line in lines]
        for text, box in boxes.items():
            inside = all(ax.bbox.contains(*corner) for corner in box.corners())
            if inside and any(path.intersects_bbox(box, filled=False) for path in paths):
                yield f"{text.get_text()!r} is on a line"


def _drawn_texts(figure):
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for ax in figure.axes:
        texts += [ax.title, *ax.texts, *getattr(ax.get_legend(), "texts", [])]
        for i, axis in enumerate([ax.xaxis, ax.yaxis]):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_ticklabels(which="both")
            texts += [axis.label, *(x for x in ticks if low <= x.get_position()[i] <= high)]
    return [text for text in texts if text.get_visible() and text.get_text()]


def faults(figure):
    rules = [wrong_colours, changed_terms, rising_lambdas, missing_labels, collisions]
    return [fault for rule in rules for fault in rule(figure)]
