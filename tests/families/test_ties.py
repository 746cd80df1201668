"""Times that differ only by rounding are ties."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.families.risk_sets import merge_ties

DATA = pd.DataFrame(
    {
        "entry": [0.1, 0.4, 0, 0.7, 0.2, 0.5],
        "exit": [0.4, 0.7, 0.3, 1, 0.8, 1.1],
        "e": [1, 1, 1, 0, 1, 1],
        "x": [0, 1, 1, 0, 1, 0],
    }
)


def fit(response, data):
    return br.Model(f"Surv({response}) ~ x", data, family="cox").map(0)


def slope(response, data):
    return fit(response, data).coef["x"]


@pytest.mark.parametrize("origin", [0, 2019])
@pytest.mark.parametrize("unit", ["1", "1e-9", "1e9"])
def test_computed_durations_give_the_estimate_of_coxph(origin, unit):
    data = DATA.assign(entry=DATA.entry + origin, exit=DATA.exit + origin)
    assert slope(f"(exit - entry) * {unit}, e", data) == pytest.approx(0.501, abs=5e-4)


def test_a_row_that_starts_at_an_event_but_for_rounding_is_not_at_risk():
    start, stop = np.array([0, 0, 0, 3, 3, 0]), np.array([3, 5, 6, 7, 8, 9])
    exact = DATA.assign(start=start, stop=stop)
    rounded = DATA.assign(start=np.where(start, 0.7 - 0.4, 0), stop=stop * 0.1)
    assert rounded.start[3] < rounded.stop[0]
    assert slope("start, stop, e", rounded) == pytest.approx(slope("start, stop, e", exact))
    with pytest.raises(br.InputError, match=r"more than rounding.* 3\b"):
        fit("start, stop, e", rounded.assign(stop=rounded.stop.where(stop != 7, 0.3)))


@pytest.mark.parametrize("factor", [1 - 1e-15, 1 + 1e-15])
def test_survival_at_a_time_counts_the_events_tied_with_it(factor):
    data = DATA.assign(t=[0.3] * 4 + [0.6] * 2)
    exact, rounded = fit("t, e", data), fit("t, e", data.assign(t=data.t * factor))
    assert_allclose(*(mode.predict(data, times=[0.3, 0.6]) for mode in (rounded, exact)))
    for late in (0.60001, np.inf):
        with pytest.raises(br.InputError, match="Follow-up ends"):
            rounded.predict(data, times=late)


@pytest.mark.parametrize(
    "times",
    [
        1.7e9 + np.arange(100) ** 4.0,
        2019 + np.arange(100) / 1e6,
        np.logspace(-10, 10, 100),
        1 + np.arange(100) * 1e-7,
    ],
)
def test_close_times_that_rounding_cannot_explain_stay_apart(times):
    assert_array_equal(merge_ties(times), times)


def test_ties_at_zero_and_when_every_time_is_tied():
    assert merge_ties(np.array([0.1 + 0.2 - 0.3, 0, 1, 2])).tolist() == [0, 0, 1, 2]
    assert merge_ties(np.array([2019.4 - 2019.1, 0.3])).tolist() == [0.3, 0.3]
