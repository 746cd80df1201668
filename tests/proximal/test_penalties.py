"""Each prox against a general minimiser, and against the laws that every prox obeys."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from bayesreg import proximal as px
from tests.proximal.cases import PENALTIES, minimise

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
points = arrays(float, (8, 2), elements=st.integers(-500, 500).map(lambda i: i / 100))
steps = st.integers(1, 400).map(lambda i: i / 100)


@pytest.mark.parametrize("shape", [(8,), (8, 3)])
@pytest.mark.parametrize("name", PENALTIES)
def test_prox_and_value_match_cvxpy(name, shape):
    penalty, value, constraints = PENALTIES[name]
    z = np.random.default_rng(0).normal(0, 2, shape)
    kept, W = z.copy(), cp.Variable((8, z.size // 8))
    minimise(0.4 * value(W) + cp.sum_squares(W - z.reshape(8, -1)) / 2, constraints(W))
    w = penalty.prox(z, 0.4)
    assert_allclose(w, W.value.reshape(shape), atol=1e-5)
    W.value = w.reshape(8, -1)
    assert penalty.value(w) == pytest.approx(value(W).value)
    assert_array_equal(z, kept)


@pytest.mark.parametrize("name", PENALTIES)
@quick
@given(points, points, steps)
def test_prox_is_firmly_non_expansive(name, a, b, t):
    prox = PENALTIES[name][0].prox
    moved = prox(a, t) - prox(b, t)
    assert np.vdot(moved, moved) <= np.vdot(moved, a - b) + 1e-10


def _onto_groups_ball(z, t):
    radius = t * np.sqrt(4)
    lengths = np.linalg.norm(z.reshape(4, 4), axis=1).repeat(2)[:, None]
    return z * radius / np.maximum(lengths, radius)


def _onto_spectral_ball(z, t):
    U, s, Vt = np.linalg.svd(z, full_matrices=False)
    return U * np.minimum(s, t) @ Vt


def _onto_variation_ball(z, t):
    D = np.diff(np.eye(8), axis=0)
    return D.T @ np.transpose([lsq_linear(D.T, column, (-t, t), "bvls").x for column in z.T])


@pytest.mark.parametrize(
    ("penalty", "onto_dual_ball"),
    [
        (px.L1(), lambda z, t: z.clip(-t, t)),
        (px.GroupL2(np.arange(8) // 2), _onto_groups_ball),
        (px.Nuclear(), _onto_spectral_ball),
        (px.Variation(), _onto_variation_ball),
    ],
)
@quick
@given(points, steps)
def test_moreau_identity(penalty, onto_dual_ball, z, t):
    assert_allclose(penalty.prox(z, t) + onto_dual_ball(z, t), z, atol=1e-8)


def test_variation_prox_of_a_long_chain_has_a_dual_certificate():
    z = np.random.default_rng(0).standard_normal(5000).cumsum()
    w = px.Variation().prox(z, 7.0)
    dual, jumps = np.cumsum(w - z), np.diff(w)
    assert abs(dual[-1]) < 1e-8
    assert np.abs(dual).max() <= 7 + 1e-8
    assert_allclose(dual[:-1][jumps != 0], 7 * np.sign(jumps[jumps != 0]), atol=1e-8)
    assert 100 < np.count_nonzero(jumps) < 4000
