"""What the replicas of counts say is wrong with their family."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import listing, option
from bayesreg.results.info import ModelInfo
from bayesreg.results.replicas import Replicas, pearson

# A statistic is flagged this many of the replicas' sds above their mean, if it is also this large.
_SDS, _RATIO = 4.0, 1.2


def faults(replicas: Replicas | None, info: ModelInfo) -> list[str]:
    """Return a sentence with its remedy for overdispersion, and one for excess zeros."""
    if replicas is None or not info.has_counts:
        return []
    texts, per_row = [], "a random effect for each row, as in (1 | id)"
    wider = option("family='negative_binomial'", "--family negative_binomial")
    wider = wider if info.family_name == "poisson" else per_row
    for k, name in enumerate(info.predicted):
        y = np.column_stack([replicas.observed[k], replicas.simulated[k]])
        squares = np.sum(pearson(y, replicas.expected[k][:, None]) ** 2, axis=0)
        if spread := _stands_out(squares):
            texts.append(
                f"Overdispersion: the squared Pearson residuals of {listing([name])} are "
                f"{squares[0] / squares[1:].mean():.1f} times what the model simulates, so its "
                f"intervals are too narrow. Use {wider}."
            )
        if _stands_out(zeros := np.sum(y == 0, axis=0)):
            first = (
                "If that remains once the overdispersion is allowed for, fit" if spread else "Fit"
            )
            texts.append(
                f"Excess zeros: {listing([name])} is 0 in {zeros[0]:,} of {len(y):,} rows, where "
                f"the model simulates about {zeros[1:].mean():,.0f}. {first} whether it is above 0 "
                "by the binomial family, and the other rows apart."
            )
    return texts


def _stands_out(statistics: Floats) -> bool:
    """The first is the observed one."""
    seen, made = statistics[0], statistics[1:]
    return bool(seen > max(made.mean() + _SDS * max(made.std(), 1), _RATIO * made.mean()))
