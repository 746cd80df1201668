"""The package's limits of convergence, and the wider ones that the rest of the suite is held to."""

import pandas as pd
import pytest

from bayesreg.results import diagnostics


def problems(divergences=0, **checks):
    checks = {"ess_bulk": 400, "ess_tail": 400, "r_hat": 1.01} | checks
    return diagnostics.problems(
        pd.DataFrame(checks, ["x"], dtype=float), "nuts", 4, 1000, divergences
    )


@pytest.mark.exact_limits
@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({"r_hat": 1.011}, "R-hat"),
        ({"ess_bulk": 399}, "effective sample size"),
        ({"ess_tail": 399}, "effective sample size"),
        ({"divergences": 1}, "diverged"),
    ],
)
def test_a_run_just_past_a_limit_has_a_problem(run, cause):
    assert problems() == []
    (problem,) = problems(**run)
    assert cause in problem


@pytest.mark.parametrize("run", [{"r_hat": 1.11}, {"ess_bulk": 39}, {"divergences": 81}])
def test_the_suite_forgives_chance_but_not_a_broken_sampler(run):
    assert problems(r_hat=1.02, ess_bulk=300, divergences=2) == []
    assert problems(**run)
