"""The vectorisable exp and log1p against NumPy's."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from bayesreg.compiled import entry_point
from bayesreg.families.kernels.elementary import exp, log1p


@entry_point(reorder=True)
def both(x):
    values = np.empty((2, len(x)))
    for i in range(len(x)):
        values[0, i], values[1, i] = exp(x[i]), log1p(abs(x[i]))
    return values


def test_exp_loses_no_more_than_its_argument_has():
    x = np.append(np.linspace(-708, 709, 100_001), np.linspace(-2, 2, 10_001))
    assert (np.abs(both(x)[0] / np.exp(x) - 1) < 4e-16 * (1 + np.abs(x))).all()


def test_log1p_keeps_its_digits_from_the_least_to_the_largest():
    x = np.append(np.geomspace(1e-300, 1e308, 100_001), np.linspace(0, 8, 10_001))
    assert_allclose(both(x)[1], np.log1p(x), rtol=1e-15)


def test_the_ends_are_those_of_numpy():
    found = both(np.array([-np.inf, -800, 0, 800, np.inf, np.nan]))
    assert_array_equal(found[0], [0, 0, 1, np.inf, np.inf, np.nan])
    assert_array_equal(found[1, [2, 4, 5]], [0, np.inf, np.nan])
