"""Checks of counts against the data sets that the posterior simulates."""

from collections.abc import Iterator

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.errors import option, quoted
from bayesreg.results.info import Check, ModelInfo
from bayesreg.results.replicas import Replicas, pearson

# A statistic is flagged this many of the replicas' sds above their mean, if it is also this large.
_SDS, _RATIO = 4.0, 1.2
_PER_ROW = "a random effect for each row, as in (1 | id)"


def of(replicas: Replicas | None, info: ModelInfo) -> Iterator[Check]:
    """Of several responses, each check has its worst."""
    applies = info.family.checks(info.recipe)
    if replicas is None or "overdispersion" not in applies:
        return
    y = np.dstack([replicas.observed, replicas.simulated])
    squares = np.sum(pearson(y, replicas.expected[..., None]) ** 2, axis=1)
    yield (spread := _overdispersion(info, squares))
    yield _zeros(info, np.sum(y == 0, axis=1), y.shape[1], spread.passed)


def _overdispersion(info: ModelInfo, squares: Floats) -> Check:
    if "dispersion" in info.noise or info.recipe.robust or info.weight_type == "sampling":
        return Check.allowed_for("overdispersion")
    if (k := _worst(squares)) is None:
        return Check("overdispersion", True, "The counts vary about as much as the model says.")
    finding = (
        f"The squared Pearson residuals of {quoted(info.predicted[k])} are "
        f"{squares[k, 0] / squares[k, 1:].mean():.1f} times what the model simulates, so its "
        "intervals are too narrow."
    )
    wider = _family(info, info.family_name.replace("poisson", "negative_binomial"))
    remedy = f"Use {wider or _PER_ROW}, or give {option('robust=True', '--robust')}."
    return Check("overdispersion", False, finding, remedy)


def _zeros(info: ModelInfo, zeros: Floats, rows: int, is_alone: bool) -> Check:
    if "zero" in info.noise:
        return Check.allowed_for("zeros")
    if (k := _worst(zeros)) is None:
        return Check("zeros", True, "There are about as many zeros as the model says.")
    finding = (
        f"{quoted(info.predicted[k])} is 0 in {zeros[k, 0]:,} of {rows:,} checked rows, where "
        f"the model simulates about {zeros[k, 1:].mean():,.0f}."
    )
    first = "Use" if is_alone else "If that remains once the overdispersion is allowed for, use"
    inflated = _family(info, f"zero_inflated_{info.family_name}")
    return Check("zeros", False, finding, f"{first} {inflated or _PER_ROW}.")


def _family(info: ModelInfo, name: str) -> str:
    """Return how to ask for it, if it is another family."""
    is_other = name in families.NAMES and name != info.family_name
    return option(f"family={name!r}", f"--family {name}") if is_other else ""


def _worst(statistics: Floats) -> int | None:
    """Return the response whose observed statistic, the first, stands out most, if any does."""
    seen, mean, sd = statistics[:, 0], statistics[:, 1:].mean(axis=1), statistics[:, 1:].std(axis=1)
    excess = seen / np.maximum(mean + _SDS * sd.clip(1), _RATIO * mean)
    return int(excess.argmax()) if excess.max() > 1 else None
