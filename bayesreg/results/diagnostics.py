"""The evidence that a posterior can be trusted, and what to do when it falls short.

Draws from chains have ArviZ's R-hat and effective sample sizes. An approximation has its error.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesreg.arrays import Bools, Floats
from bayesreg.errors import option
from bayesreg.results.display import labels
from bayesreg.sparse_draws import SparseDraws
from bayesreg.threads import in_threads

COLUMNS = ["ess_bulk", "ess_tail", "r_hat"]
ERROR, MOST_ERROR = "ep_error", 0.15
ENGINES = {"nuts": "NUTS", "gibbs": "Gibbs", "ep": "expectation propagation"}
MOST_R_HAT = 1.01
LEAST_ESS_PER_CHAIN = 100
LEAST_DRAWS = 8  # ArviZ needs four in each half of a chain
_BATCH = 32
# The share of the draws below which a term under a spike may go unchecked.
_RARE = 0.01
# Ranks bound R-hat: one chain of four that never meets the others gives about 1.5.
_APART = 1.4
_TWO_MODES = (
    " If they stay apart, the posterior has several modes, as when a prior is far too narrow for an"
    " effect: check its units, or leave its scale to be learned."
)


def table(draws: Any, continuous: Bools | bool = False) -> pd.DataFrame:
    """Return a row for each variable in draws of shape (chain, draw, variable).

    These are the rank-normalised diagnostics of Vehtari et al. (2021), on split chains, so that a
    single chain has an R-hat too. ArviZ would rank each variable three times, one by one; here a
    batch is ranked at once and handed to its estimators.

    A variable that never moves has NaN, unless it is `continuous`. Then it is stuck: its draws are
    worth one, and its R-hat is infinite.
    """
    if isinstance(draws, SparseDraws):
        return _of_sparse(draws, continuous)
    count = draws.shape[0] * (draws.shape[1] // 2 * 2)
    # Tied values share the mean of their ranks, so ranks go in halves.
    scores = ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))

    def batch(start: int) -> Floats:
        return _diagnose(np.moveaxis(draws[..., start : start + _BATCH], -1, 0).copy(), scores)

    _estimators()  # before the threads, which would race to import ArviZ
    parts = in_threads(batch, range(0, draws.shape[-1], _BATCH))
    checks = pd.DataFrame(np.concatenate([np.empty((0, 3)), *parts]), columns=COLUMNS)
    if draws.shape[1] >= LEAST_DRAWS:
        checks.loc[checks["r_hat"].isna() & continuous] = [1.0, 1.0, np.inf]
    return checks


def _of_sparse(draws: SparseDraws, continuous: Bools | bool) -> pd.DataFrame:
    """A term that is rarely in has NaN, unless the chains' halves disagree about how rarely."""
    (count, size), parts, entries = draws.matrix.shape, 2 * draws.shape[0], draws.matrix.tocoo()
    cells = entries.row.astype(int) * parts // count * size + entries.col
    shares = np.bincount(cells, minlength=parts * size).reshape(parts, size) * parts / count
    mean, spread = shares.mean(axis=0), shares.var(axis=0, ddof=1)
    at = np.flatnonzero((mean >= _RARE) | (spread > (MOST_R_HAT - 1) * mean))
    checks = table(draws.take(at), np.broadcast_to(continuous, size)[at])
    return checks.set_axis(at).reindex(range(size))


@cache
def _estimators() -> Any:
    """Return ArviZ's, with an autocovariance that is safe in threads.

    Its own ignores all warnings for a while. Two threads that do so at once can leave them ignored
    for good, and then a run that has not converged would not say so.
    """
    from arviz_stats.base.array import BaseArray
    from scipy.fft import irfft, next_fast_len, rfft

    class Estimators(BaseArray):
        def autocov(self, ary: Floats, axis: int = -1) -> Floats:
            """Of chains by draws. ESS needs only the mean over chains, which is its one row."""
            n, centred = ary.shape[1], ary - ary.mean(axis=1, keepdims=True)
            spectrum = rfft(centred, size := next_fast_len(2 * n))
            power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0, keepdims=True)
            return irfft(power, size)[:, :n] / n

    return Estimators()


def _diagnose(draws: Floats, scores: Floats) -> Floats:
    array_stats, checks = _estimators(), np.full((len(draws), 3), np.nan)
    moves = np.ptp(draws, axis=(1, 2)) > 0
    if not moves.any() or draws.shape[2] < LEAST_DRAWS:
        return checks
    draws, half = draws[moves], draws.shape[2] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    ranked = _normal_scores(split, scores)
    folded = _normal_scores(np.abs(split - np.median(split, (1, 2), keepdims=True)), scores)
    tails = split <= np.quantile(draws, [0.05, 0.95], axis=(1, 2), keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        checks[moves, 0] = array_stats.ess(ranked, method="identity")
        checks[moves, 1] = array_stats.ess(tails, method="identity").min(axis=0)
        checks[moves, 2] = np.fmax(*array_stats.rhat(np.stack([ranked, folded]), method="identity"))
    return checks


def _normal_scores(draws: Floats, scores: Floats) -> Floats:
    flat = draws.reshape(len(draws), -1)
    order = np.argsort(flat, axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    ranked = np.empty_like(flat)
    for row, positions, values in zip(ranked, order, ordered, strict=True):
        edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
        row[positions] = np.repeat(scores[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return ranked.reshape(draws.shape)


def worst(checks: pd.DataFrame) -> dict[str, float]:
    names = [ERROR] if ERROR in checks else COLUMNS
    return {x: checks[x].min() if x.startswith("ess") else checks[x].max() for x in names}


def worst_of(fits: list[pd.DataFrame]) -> pd.DataFrame:
    """Return each variable's worst checks over several fits."""
    every = np.array([checks.to_numpy() for checks in fits])
    is_ess = fits[0].columns.str.startswith("ess")
    values = np.where(is_ess, np.fmin.reduce(every), np.fmax.reduce(every))
    return pd.DataFrame(values, fits[0].index, fits[0].columns)


def in_words(checks: pd.DataFrame) -> str:
    extremes = worst(checks)
    if ERROR in extremes:
        return f"largest estimated error {extremes[ERROR]:.2f} sd"
    r_hat, ess = extremes["r_hat"], extremes["ess_bulk"]
    said = "no R-hat" if np.isnan(r_hat) else f"largest R-hat {r_hat:.3f}"
    return f"{said}, " + ("no ESS" if np.isnan(ess) else f"smallest bulk ESS {ess:.0f}")


def problems(
    checks: pd.DataFrame, sampler: str, chains: int, draws: int, divergences: int
) -> list[str]:
    """A sentence and a remedy for each way in which a run falls short, or cannot be checked."""
    if ERROR in checks:
        return _of_approximation(checks[ERROR])
    more, warmup, thin = (option(name, f"--{name}") for name in ("draws", "warmup", "thin"))
    longer = f"more {more}" + (f" and {warmup}" if sampler == "nuts" else f", or a larger {thin}")
    gibbs = option("sampler='gibbs'", "--sampler gibbs")
    texts = []
    if divergences:
        texts.append(
            f"NUTS diverged in {divergences:,} of its draws, so the posterior may be biased. "
            f"Raise {option('target_accept', '--target-accept')} (0.99, say), or use {gibbs} "
            "if the model allows it."
        )
    r_hat, ess = checks["r_hat"], checks[["ess_bulk", "ess_tail"]].min(axis=1)
    if draws < LEAST_DRAWS:
        texts.append(
            f"Convergence cannot be checked: {draws} draws in a chain are too few for R-hat and "
            f"the effective sample size. Sample again with {longer}."
        )
    if (stuck := np.isinf(r_hat)).any():
        texts.append(
            f"The sampler is stuck at one value{_where(r_hat, stuck)}, so its draws do not "
            f"describe the posterior. Sample again with {longer}, or with the other sampler."
        )
    r_hat, ess = r_hat.mask(stuck), ess.mask(stuck)
    if (high := r_hat > MOST_R_HAT).any():
        texts.append(
            f"The {'chains' if chains > 1 else 'halves of the chain'} disagree: R-hat is "
            f"{r_hat.max():.3f}{_where(r_hat, high)}, and should be at most {MOST_R_HAT}. "
            f"Sample again with {longer}." + (_TWO_MODES if r_hat.max() > _APART else "")
        )
    if (low := ess < LEAST_ESS_PER_CHAIN * chains).any():
        texts.append(
            f"The effective sample size is {ess.min():.0f}{_where(-ess, low)}, and should be at "
            f"least {LEAST_ESS_PER_CHAIN * chains}. Sample again with {longer}."
        )
    return texts


def _of_approximation(errors: pd.Series) -> list[str]:
    exact = f"Leave {option('sampler', '--sampler')} out, for exact draws."
    if np.isinf(errors).any():
        return [f"Expectation propagation did not settle on one answer. {exact}"]
    if not (high := errors > MOST_ERROR).any():
        return []
    return [
        f"The posterior is too far from normal for expectation propagation: its error may be "
        f"{errors.max():.2f} sd{_where(errors, high)}, and should be at most {MOST_ERROR}. {exact}"
    ]


def failure(checks: pd.DataFrame) -> str:
    """Return the words that lead each of the `problems`."""
    return "Not reliable." if ERROR in checks else "Not converged."


def _where(badness: pd.Series, failing: pd.Series) -> str:
    if len(badness) == 1:
        return ""
    name = labels(badness.index[[np.nanargmax(badness)]])[0].removesuffix(": ")
    return f" for {name!r}" + (f" (the worst of {failing.sum():,})" if failing.sum() > 1 else "")
