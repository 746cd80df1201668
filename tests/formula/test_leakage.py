"""The outcome is kept from the right side of a formula, and what is known before it is not."""

import numpy as np
import pandas as pd
import pytest

from bayesreg.errors import InputError
from bayesreg.formula import from_formula

NAMES = ["y", "x", "t", "e", "start", "entry", "exit", "pre", "post", "k", "f", "a b"]
DATA = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (30, 12)), columns=NAMES)
DATA = DATA.assign(n=DATA.k + DATA.f, g=["u", "v", "w"] * 10)


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("Surv(t, e) ~ x + x:log(t)", "t"),
        ("Surv(t / 365, e) ~ I(x * (t > 1.5))", "t"),
        ("Surv(start, t, e) ~ x:log(t)", "t"),
        ("Surv(start, start + t, e) ~ t", "t"),
        ("Surv(t, e == 2) ~ x + e", "e"),
        ("Surv(t, e) ~ x + strata(e)", "e"),
        ("Surv(t, e) ~ x + offset(log(t))", "t"),
        ("Surv(t, e) ~ (0 + log(t) | g)", "t"),
        ("Surv(minimum(t, 5), e & t < 5) ~ e", "e"),
        ("Surv(exit - entry, e) ~ x:log(exit)", "exit"),
        ("Surv(3 - t, e) ~ t", "t"),
    ],
)
def test_a_survival_outcome_on_the_right_points_to_start_stop_rows(formula, name):
    with pytest.raises(InputError, match=f"'{name}' is on both sides.*start-stop rows"):
        from_formula(formula, DATA)


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("y ~ x + x:log(y)", "y"),
        ("log(y) ~ y", "y"),
        ("I(y > 1.5) ~ I(y / x)", "y"),
        ("y ~ I(y - y.mean())", "y"),
        ("y ~ offset(y)", "y"),
        ("y ~ s(x, by=y)", "y"),
        ("x + y ~ C(y > 1.5)", "y"),
        ("`a b` ~ log(Q('a b'))", "a b"),
        ("I(post - pre) ~ abs(post - pre)", "post - pre"),
        ("log(y / n) ~ x:log(y / n)", r"log\(y / n\)"),
        ("cbind(k, n - k) ~ I(k / n)", "k"),
        ("cbind(k, n - k) ~ log(n - k)", "n - k"),
        ("cbind(k, f) ~ I(f / (k + f))", "f"),
    ],
)
def test_a_response_on_the_right_is_refused(formula, name):
    with pytest.raises(InputError, match=f"'{name}' is on both sides"):
        from_formula(formula, DATA)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("I(post - pre)", "pre", DATA.pre),
        ("I(pre - post)", "pre", DATA.pre),
        ("I(post - pre)", "I(post + pre)", DATA.post + DATA.pre),
        ("cbind(k, n - k)", "log(n)", np.log(DATA.n)),
        ("cbind(k, f)", "log(f + k)", np.log(DATA.n)),
        ("Surv(start, t, e)", "x:log(start)", DATA.x * np.log(DATA.start)),
        ("Surv(start, t, e)", "x:start", DATA.x * DATA.start),
        ("Surv(t - 1, t, e)", "x:log(t)", DATA.x * np.log(DATA.t)),
        ("Surv(exit - entry, e)", "entry", DATA.entry),
        ("Surv(entry, entry + t, e)", "entry", DATA.entry),
        ("y", "I(y.shift(1).fillna(0))", [0, *DATA.y[:-1]]),
        ("y", "x - y", DATA.x),
    ],
)
def test_what_is_known_before_the_outcome_may_predict_it(left, right, expected):
    np.testing.assert_allclose(from_formula(f"{left} ~ {right}", DATA).X[:, 0], expected)
