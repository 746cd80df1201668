import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold

import bayesreg as br
from bayesreg.families import named
from bayesreg.workflow.folds import split
from tests.workflow.cases import LAMS, arrays, frame


def held(model, folds, seed=0):
    """Folds by rows: how much of each row is held out."""
    found = split(model._regression.design, folds, seed, named(model.family))
    return np.array([np.bincount(*test, minlength=len(found.weights)) for test in found.tests])


def test_random_folds_are_even_and_follow_the_seed():
    model = br.Model.from_arrays(*arrays(n=53))
    first = held(model, 5)
    assert (first.sum(axis=0) == 1).all()
    assert sorted(first.sum(axis=1)) == [10, 10, 11, 11, 11]
    assert (first == held(model, 5)).all()
    assert (first != held(model, 5, seed=1)).any()


@pytest.mark.parametrize("seed", range(5))
def test_three_ones_in_fifty_rows_land_in_three_folds(seed):
    y = (np.arange(50) % 17 == 0).astype(int)
    model = br.Model.from_arrays(arrays(n=50)[0], y, family="binomial")
    assert list(held(model, 3, seed) @ y) == [1, 1, 1]
    assert (held(model, 10, seed) @ y).max() == 1


@pytest.mark.parametrize("unit", [1, 0.3, 10**7], ids=["whole", "fractional", "huge"])
def test_folds_part_the_weights(unit):
    weights = np.arange(60) % 4 * unit
    model = br.Model.from_arrays(*arrays(), weights=weights, weight_type="frequency")
    found = split(model._regression.design, 4, 0, named("gaussian"))
    total = np.zeros(60)
    for train, test in found:
        own = np.bincount(*test, minlength=60)
        np.testing.assert_array_equal(own + np.bincount(*train, minlength=60), weights)
        assert own.sum() == pytest.approx(weights.sum() / 4, rel=0.3)
        total += own
    np.testing.assert_array_equal(total, weights)


def test_every_form_of_explicit_folds_means_the_same():
    X, y = arrays()
    model, labels = br.Model.from_arrays(X, y), np.arange(60) // 20
    masks = [(labels != k, labels == k) for k in range(3)]
    forms = [KFold(3), KFold(3).split(X), masks, list("a" * 20 + "b" * 20 + "c" * 20)]
    for form in [*forms, pd.Series(labels), pd.Categorical(labels)]:
        np.testing.assert_array_equal(held(model, form), held(model, labels))


def test_a_series_of_labels_follows_dropped_rows():
    data = frame(*arrays())
    data.loc[[3, 40], "x0"] = np.nan
    with pytest.warns(br.DataWarning):
        model = br.Model("y ~ .", data, missing="drop")
    labels = pd.Series(np.arange(60) % 3)
    np.testing.assert_array_equal(held(model, labels).argmax(axis=0), labels.drop([3, 40]))
    with pytest.raises(br.InputError, match="60 labels for the model's 58 rows"):
        held(model, labels.to_numpy())


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "from 2 up"),
        (2.5, "whole number"),
        ("site", "a label for each row"),
        (61, "60 observations cannot fill 61 folds"),
        ([0] * 60, "two or more folds"),
        ([], "0 labels"),
        ([0, 1] * 29 + [None, 1], "no label for row 58"),
        (np.zeros((60, 2)), "a label for each row"),
        (pd.Series(np.arange(60) % 2)[::-1], "another order"),
        ([([0, 1], [1, 2]), ([3], [4])], "both trains on and holds out"),
        ([([0, 1], [60]), ([3], [4])], "positions from 0 to 59"),
        ([([0, 1], []), ([3], [4])], "needs rows"),
        (GroupKFold(3), "needs groups"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(br.InputError, match=message):
        br.cross_validate(br.Model.from_arrays(*arrays()), LAMS, folds=folds)
