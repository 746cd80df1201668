"""A response with several classes, as the multinomial and ordinal families read it."""

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import label
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, option
from bayesreg.formula import Design, Recipe, levels


def classes_of(design: Design, family: str) -> tuple[Ints, tuple[str, ...]]:
    """Return each row's class, and the labels of those classes that have weight, in order."""
    recipe, y = design.recipe, design.y[:, 0]
    if len(recipe.responses) > 1:
        raise InputError(
            f"The {family} family takes one column of classes, not {listing(recipe.responses)}. "
            "For counts of each class, give a row for each class, with its count as the weight."
        )
    if design.merged:
        raise InputError(
            f"{recipe.responses[0]!r} has {listing(design.merged)}, which are one number. If "
            f"they are two classes, name the column in {option('factors=', '--factor')}. If not, "
            "spell them alike."
        )
    weights = design.weights_or_ones
    values = np.unique(y[weights > 0])
    named = recipe.labels[0] if recipe.labels else None
    labels = tuple(label(value) if named is None else named[int(value)] for value in values)
    classes, response = np.searchsorted(values, y).clip(max=len(values) - 1), recipe.responses[0]
    if len(labels) < 2:
        raise InputError(
            f"Every value of {response!r} is {labels[0]!r}, so there is nothing to fit."
        )
    seen = np.bincount(classes, design.copies)
    if once := [labels[k] for k in np.flatnonzero(seen == 1)]:
        amounts = " If it holds amounts, use the gaussian or gamma family." if named is None else ""
        raise InputError(
            f"{response!r} has a class that is seen only once: {listing(once)}. That is too few to "
            f"fit or to hold out. Merge it with another class, or leave its row out.{amounts}"
        )
    return classes, labels


def classes_like(design: Design, fitted: Recipe) -> Ints:
    """Return each row's position among the classes of a fit."""
    y, named = pd.Series(design.y[:, 0]), design.recipe.labels
    values = y.map(dict(enumerate(named[0]))) if named and named[0] else y
    table = Table(pd.DataFrame(index=design.rows))
    return levels.codes(design.recipe.responses[0], values, fitted.classes, table)


def shares_of(counts: Floats, labels: tuple[str, ...]) -> Floats:
    """Return each class's share of the weight. Some of a model's rows may lack a class."""
    if absent := [labels[k] for k in np.flatnonzero(counts == 0)]:
        raise InputError(
            f"No row has the class {listing(absent)}, so its best intercept is infinite. Use "
            "folds that leave every class in the training rows."
        )
    return counts / counts.sum()
