import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_arrays, from_formula

X = np.array([[1.0, 0.0], [0.0, 2.0], [3.0, 4.0], [0.0, 5.0]])
Y = np.array([1.0, 2.0, 4.0, 8.0])


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(
    "form",
    [
        *(np.float32, np.int64, np.ndarray.tolist, np.asfortranarray, pd.DataFrame, np.ma.array),
        *(lambda a: a.astype(object), sparse.csr_matrix, sparse.coo_array, sparse.lil_array),
        lambda a: sparse.csc_array(a.astype(np.int8)),
    ],
)
def test_every_form_of_x_gives_the_same_design(form):
    design = from_arrays(form(X), Y)
    assert isinstance(design.X, np.ndarray | sparse.csc_array)
    assert design.X.dtype == np.float64
    assert_array_equal(dense(design.X), X)
    assert design.recipe.terms == design.recipe.groups == ("x0", "x1")
    assert_array_equal(dense(design.take([2, 0]).X), X[[2, 0]])


@pytest.mark.parametrize("y", [Y[:, None], list(Y), pd.Series(Y), pl.Series(Y), pd.DataFrame(Y)])
def test_every_form_of_y_gives_a_vector(y):
    design = from_arrays(X, y)
    assert_array_equal(design.y, Y, strict=True)
    assert design.recipe.responses == ("y",)


def test_shapes_and_labels():
    assert from_arrays(X[:, 0], Y).X.shape == (4, 1)
    assert from_arrays(X[:, :0], Y).recipe.terms == ()
    assert from_arrays(X, X).recipe.responses == ("y0", "y1")
    for y, labels in [
        (["b", "a", "a", "b"], ("a", "b")),
        (np.array([True, False, False, True]), ("False", "True")),
        (pd.Categorical(["a", "b", "b", "a"], ["b", "a"]), ("b", "a")),
    ]:
        design = from_arrays(X, y, intercept=False)
        assert_array_equal(design.y, [1, 0, 0, 1])
        assert (design.recipe.labels, design.recipe.intercept) == ((labels,), False)


def test_labels_are_coded_by_position_with_the_baseline_first():
    design = from_arrays(X, list("abca"), reference={"y": "c"})
    assert (design.recipe.labels, design.y.tolist()) == ((("c", "a", "b"),), [1, 2, 0, 1])


@pytest.mark.parametrize("form", [np.array, lambda a: pd.DataFrame(a, columns=["x0", "x1"])])
def test_a_response_named_like_a_column_is_kept_apart_from_it(form):
    design = from_arrays(form(X), pd.Series(Y, name="x1"))
    assert (design.recipe.terms, design.recipe.responses) == (("x0", "x1"), ("x1",))
    assert_array_equal(np.column_stack([design.X, design.y]), np.column_stack([X, Y]))


def test_a_frame_gives_what_the_formula_gives(data):
    options = {
        "weights": "x",
        "weight_type": "precision",
        "factors": ["k"],
        "reference": {"g": "c"},
    }
    expected = from_formula("y ~ .", data, **options)
    for frame in (data.drop(columns="y"), pl.from_pandas(data).drop("y")):
        design = from_arrays(frame, data.y, **options)
        assert design.recipe.terms == expected.recipe.terms
        assert_array_equal(design.X, expected.X)


def test_factors_of_an_array_go_by_name_or_position():
    for factors in (["x0"], [0]):
        assert from_arrays(X, Y, factors=factors).recipe.terms == ("x0[T.1]", "x0[T.3]", "x1")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_missing_values(form):
    broken = X.copy()
    broken[1, 1], y = np.inf, np.array([1, 2, 4, np.nan])
    with pytest.raises(InputError, match=r"(?=.*'x1' in row 1).*'y' in row 3"):
        from_arrays(form(broken), y)
    with pytest.warns(DataWarning, match="Dropped 2 of 4"):
        design = from_arrays(form(broken), y, weights=Y, missing="drop")
    assert_array_equal(dense(design.X), X[[0, 2]])
    assert_array_equal(design.weights, [1, 4])
    assert list(design.rows) == [0, 2]


def test_huge_finite_values_are_not_missing_and_masked_ones_are():
    assert from_arrays(np.full((4, 1), 1e308), Y).X.shape == (4, 1)
    with pytest.raises(InputError, match="'x0' in row 2"):
        from_arrays(np.ma.masked_equal(X, 3), Y)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_later_changes_to_the_arrays_do_not_reach_the_design(form):
    given, y, weights = form(X), Y.copy(), Y.copy()
    design = from_arrays(given, y, weights=weights, weight_type="frequency")
    given[0, 0] = y[0] = weights[0] = 99
    assert dense(design.X)[0, 0] == design.y[0] == design.weights[0] == 1


def test_a_large_matrix_is_neither_copied_nor_frozen():
    given, y = np.ones((40_000, 100)), np.ones(40_000)
    tracemalloc.start()
    design = from_arrays(given, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < given.size  # Less than one byte a cell, so not even a mask was made.
    assert np.shares_memory(design.X, given)
    assert given.flags.writeable and not design.X.flags.writeable


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[:3], {}, "y has 3 rows"),
        (X[None], Y, {}, "shape"),
        (X[:0], Y[:0], {}, "no rows"),
        ([[1, 2], [3]], Y, {}, "differ in length"),
        (X + 1j, Y, {}, "complex"),
        (X, None, {}, "y must hold"),
        (pd.DataFrame(X), pd.Series(Y)[::-1], {}, "index of y differs"),
        (X, pd.Series(Y), {"weights": pd.Series(Y)[::-1]}, "index of weights differs"),
        (pd.DataFrame({"a": Y}), pd.Series(Y, name="a"), {}, "also a column of X"),
        (sparse.csr_array(X), Y, {"factors": ["x0"]}, "sparse"),
        (X, Y, {"offset": X}, "one number for each row"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(InputError, match=message):
        from_arrays(x, y, **options)
