"""Tests of whether a model suits its rows, each with its remedy.

At any one draw from a right model's posterior, the quantile residuals are independent standard
normals, however many coefficients were fitted (Johnson, 2007). So a test needs no allowance for the
fit. It takes the median over a few draws, and fails only if its fault is both clear and large.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesreg.formula import Design
from bayesreg.results.checks import counts, errors, proportionality
from bayesreg.results.checks.residuals import Residuals
from bayesreg.results.info import Check, ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.replicas import Replicas

_TESTS = {
    "spread": errors.spread,
    "curve": errors.curve,
    "tails": errors.tails,
    "autocorrelation": errors.autocorrelation,
    "hazards": proportionality.hazards,
    "odds": proportionality.odds,
}


def of_rows(draws: Parameters, design: Design) -> list[Check]:
    """Return those that need the rows. Of several responses, each check has its worst."""
    found: dict[str, Check] = {}
    with np.errstate(all="ignore"):  # a statistic that the rows do not define is NaN, and passes
        for residuals in Residuals.of(draws, design):
            for name in draws.family.checks(draws.info.recipe):
                check = _TESTS[name](residuals) if name in _TESTS else None
                if check and (name not in found or (found[name].passed and not check.passed)):
                    found[name] = check
    return list(found.values())


def every(info: ModelInfo, replicas: Replicas | None) -> Iterator[Check]:
    """The checks of counts need only the replicas, which files of every version have."""
    yield from counts.of(replicas, info)
    yield from info.checks


def failures(info: ModelInfo, replicas: Replicas | None) -> list[str]:
    """Return each failed check in words."""
    failed = (check for check in every(info, replicas) if not check.passed)
    return [f"Failed check of {x.name}: {x.finding} {x.remedy}" for x in failed]


def table(info: ModelInfo, replicas: Replicas | None) -> pd.DataFrame:
    rows = pd.DataFrame(list(every(info, replicas)), columns=Check._fields)
    return rows.astype({"passed": bool}).set_index("name").rename_axis("check")
