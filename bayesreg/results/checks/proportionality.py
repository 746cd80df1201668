"""Whether a term's effect is the same at all times, or at all the cutpoints."""

import numpy as np
from scipy.special import chdtrc, expit

from bayesreg import families
from bayesreg.errors import quoted
from bayesreg.families.risk_sets import RiskSets
from bayesreg.formula import syntax
from bayesreg.results.checks.residuals import LEVEL, Residuals
from bayesreg.results.info import Check

# The least change in the log of a ratio, for one sd of a term, that counts.
_CHANGE = 0.4
_MOST_CUTS, _LEAST_IN_A_CLASS = 6, 5


def hazards(seen: Residuals) -> Check | None:
    """Regress Schoenfeld's residuals on the rank of time (Grambsch and Therneau, 1994)."""
    rows, X = seen.rows, seen.X
    if not X.size or rows.follow_up is None or rows.strata is None:
        return None
    risk = RiskSets.of(rows.follow_up, rows.y, rows.strata, rows.weights_or_ones)
    hazard = np.exp(seen.eta.mean(axis=1) - seen.eta.max())
    means, events = risk.sums(X.T * hazard) / risk.sums(hazard), np.flatnonzero(rows.y)
    residuals = X[events] - means.T[np.searchsorted(risk.at, risk.last[events])]
    times = rows.follow_up[events, 1]
    rank = np.searchsorted(np.sort(times), times) / len(times)
    rank, variance = rank - rank.mean(), residuals.var(axis=0)
    change = rank @ residuals / (rank @ rank * variance)
    p = chdtrc(1, change**2 * (rank @ rank) * variance)
    if not (clear := (p < LEVEL / len(p)) & (np.abs(change) > _CHANGE)).any():
        return Check("proportional hazards", True, "No term's hazard ratio changes much with time.")
    j = int(np.argmin(np.where(clear, p, 1)))
    finding = (
        f"From the first events to the last, the hazard ratio for one sd of "
        f"{quoted(seen.names[j])} is multiplied by {np.exp(change[j]):.2g}."
    )
    name = syntax.quoted(seen.group(j)) if seen.group(j) in rows.recipe.columns else seen.group(j)
    remedy = f"Split the follow-up into start-stop rows, and add {name}:log(start + 1)."
    if len(np.unique(X[:, j])) <= _MOST_CUTS and seen.group(j) in rows.recipe.columns:
        remedy = f"Write strata({name}) in place of {name}."
    return Check("proportional hazards", False, finding, remedy)


def odds(seen: Residuals) -> Check | None:
    """Compare one Newton step in a term's coefficient at each cutpoint, as Brant (1990) does."""
    y, cuts = seen.rows.y, np.mean(seen.noise["cutpoints"], axis=-1)
    above = y[:, None] > np.arange(len(cuts))
    at = np.flatnonzero(np.minimum(above.sum(axis=0), (~above).sum(axis=0)) >= _LEAST_IN_A_CLASS)
    if len(at) < 2 or not seen.X.size:
        return None
    at = at[np.unique(np.linspace(0, len(at) - 1, _MOST_CUTS).astype(int))]
    chance, faults = expit(seen.eta.mean(axis=1)[:, None] - cuts[at]), []
    h, contrasts = chance * (1 - chance), np.diff(np.eye(len(at)), axis=0)
    for name, x in zip(seen.names, seen.X.T, strict=True):
        centred = x[:, None] - x @ h / h.sum(axis=0)
        pulls = centred / np.sum(centred**2 * h, axis=0)
        scores = pulls * (above[:, at] - chance)
        upper = np.triu((pulls * (1 - chance)).T @ (pulls * chance))
        covariance = upper + np.triu(upper, 1).T
        if seen.info.is_robust:
            scores = seen.totals(scores)
            covariance = scores.T @ scores
        steps = contrasts @ scores.sum(axis=0)
        precision = np.linalg.pinv(np.nan_to_num(contrasts @ covariance @ contrasts.T))
        statistic = steps @ precision @ steps
        faults.append((chdtrc(len(steps), statistic), np.ptp(scores.sum(axis=0)), name))
    if not (clear := [x for x in faults if x[0] < LEVEL / len(faults) and x[1] > _CHANGE]):
        return Check("proportional odds", True, "No term's odds ratio differs much by cutpoint.")
    _, change, name = min(clear)
    finding = (
        f"The odds ratio for one sd of {quoted(name)} differs among the cutpoints by a factor of "
        f"about {np.exp(change):.2g}."
    )
    return Check("proportional odds", False, finding, f"Use {families.as_option('multinomial')}.")
