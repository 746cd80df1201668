"""Checks of counts against the data sets that the posterior simulates."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.errors import option, quoted
from bayesreg.results.info import Check, ModelInfo
from bayesreg.results.replicas import Replicas, pearson

# A statistic is flagged this many of the replicas' sds above their mean, if it is also this large.
_SDS, _RATIO = 4.0, 1.2
_PASSED = {
    "overdispersion": "The counts vary about as much as the model says.",
    "zeros": "There are about as many zeros as the model says.",
}


def of(replicas: Replicas | None, info: ModelInfo) -> Iterator[Check]:
    """Of several responses, each check has its worst."""
    if replicas is None or "overdispersion" not in info.family.checks(info.recipe):
        return
    y = np.dstack([replicas.observed, replicas.simulated])
    squares = np.sum(pearson(y, replicas.expected[..., None]) ** 2, axis=1)

    def overdispersed(k: int, seen: float, simulated: float) -> tuple[str, str]:
        finding = (
            f"The squared Pearson residuals of {quoted(info.predicted[k])} are "
            f"{seen / simulated:.1f} times what the model simulates, so its intervals are too "
            "narrow."
        )
        wider = _remedy(info, info.family_name.replace("poisson", "negative_binomial"))
        return finding, f"Use {wider}, or give {option('robust=True', '--robust')}."

    def inflated(k: int, seen: float, simulated: float) -> tuple[str, str]:
        finding = (
            f"{quoted(info.predicted[k])} is 0 in {seen:,} of {y.shape[1]:,} checked rows, where "
            f"the model simulates about {simulated:,.0f}."
        )
        use = "If that remains once the overdispersion is allowed for, use"
        remedy = _remedy(info, f"zero_inflated_{info.family_name}")
        return finding, f"{'Use' if spread.passed else use} {remedy}."

    is_free = "dispersion" in info.noise or info.is_robust
    yield (spread := _check("overdispersion", is_free, squares, overdispersed))
    yield _check("zeros", "zero" in info.noise, np.sum(y == 0, axis=1), inflated)


def _check(
    name: str, is_allowed_for: bool, statistics: Floats, fault: Callable[..., tuple[str, str]]
) -> Check:
    """`statistics` has a row for each response: its observed value, and then the replicas'.

    `fault` gives the finding and the remedy for the response that stands out most.
    """
    if is_allowed_for:
        return Check.allowed_for(name)
    seen, mean, sd = statistics[:, 0], statistics[:, 1:].mean(axis=1), statistics[:, 1:].std(axis=1)
    excess = seen / np.maximum(mean + _SDS * sd.clip(1), _RATIO * mean)
    if excess[k := excess.argmax()] > 1:
        return Check(name, False, *fault(k, seen[k], mean[k]))
    return Check(name, True, _PASSED[name])


def _remedy(info: ModelInfo, family: str) -> str:
    """Return how to ask for this family, if there is such another, or else for a random effect."""
    if family in families.NAMES and family != info.family_name:
        return families.as_option(family)
    return "a random effect for each row, as in (1 | id)"
