"""Where the slider stops, against scikit-learn's paths."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import enet_path, lars_path

import bayesreg as br
from bayesreg.report.explore import slider
from bayesreg.teaching.plane import Plane

DATA = br.datasets.diabetes()
# Orthogonal columns, and noise that is orthogonal to both.
A, B = np.tile([1.0, 1, -1, -1], 4), np.tile([1.0, -1, 1, -1], 4)
NOISE = A * B


def plane_of(X, y):
    return Plane.of(br.Model.from_arrays(X, y))


def tables():
    for pair in combinations(DATA.columns[:10], 2):
        yield DATA[list(pair)].to_numpy(), DATA["y"].to_numpy()
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=(50, 3))
        yield noise[:, :2], noise[:, 2]


def test_every_pair_of_diabetes_terms_and_pure_noise_snap_after_a_run_up():
    for X, y in tables():
        plane, Z, y = plane_of(X, y), stats.zscore(X), y - y.mean()
        knots = lars_path(Z, y, method="lasso")[0]
        assert slider.exits(plane, 1.0).min() == pytest.approx(knots[-2])
        for a in 1.0, 0.9:
            lams = slider.through_snap(plane, a)
            assert len(lams) == 61 and (np.diff(lams) > 0).all()
            w = enet_path(Z, y, l1_ratio=a, alphas=lams, tol=1e-12, max_iter=10**5)[1][:, ::-1]
            kept = np.count_nonzero(w, axis=0)
            snap = np.argmax(kept < 2)
            assert snap >= 12 and (kept[snap], kept[-1]) == (1, 0)
            assert w[slider.exits(plane, a).argmin(), snap] == 0
            assert lams[snap] == pytest.approx(slider.exits(plane, a).min(), rel=0.011)


@pytest.mark.parametrize("weaker", [1e-7, 0.5, 0.9999])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_stop_lies_between_the_two_exits_however_near_or_far(weaker, unit):
    """With orthogonal columns each term leaves when lambda reaches its coefficient."""
    lams = np.array(slider.through_snap(plane_of(np.c_[A, B], unit * (A + weaker * B + NOISE)), 1))
    assert np.sum(lams < unit * weaker) >= 12
    assert np.any((unit * weaker < lams) & (lams < unit * min(1, 1.011 * weaker)))


@pytest.mark.parametrize("second", [0, 1])
def test_with_a_zero_or_a_tie_the_snap_is_the_first_terms(second):
    plane = plane_of(np.c_[A, B], 3 * (A + second * B) + NOISE)
    assert slider.exits(plane, 1.0) == pytest.approx([3, 3 if second else np.inf])
    lams = slider.through_snap(plane, 1.0)
    assert lams[12] < 3 < lams[-1] and (np.diff(lams) > 0).all()
