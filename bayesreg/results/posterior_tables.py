"""A posterior's summary, and the title, table and notes that it prints."""

from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.results import checks, classes, diagnostics, summary, supports, wording
from bayesreg.results.posterior_draws import PosteriorDraws


def summarised(
    posterior: PosteriorDraws, prob: float, interval: str, exp: bool, reference: Any
) -> pd.DataFrame:
    info = posterior._info
    # How many sections are on the scale of eta: w, and any intercept or cutpoints.
    linear = 1 + (info.has_intercept or bool(info.cuts))
    draws = classes.draws_without_shift(info, posterior._draws, reference)
    known = posterior._approximation if interval == "eti" else None
    parts, tables = summary.sections(info, draws, linear=known is None), []
    if known is not None:
        index = info.index(info.coefficients)
        tables.append(known.marginals.described(prob, exp).set_axis(index))
    exponentials = len(info.cuts[:1]) if known else linear
    for i, (index, rows) in enumerate(parts):
        described = summary.describe(rows, prob, interval, exp and i < exponentials)
        tables.append(described.set_axis(index))
    table = pd.concat(tables)
    evidence = posterior._checks.to_numpy()[: len(table)].copy()
    if info.has_shift:  # each reference has checks of its own
        by_fit = np.split(np.dstack([rows for _, rows in parts[:linear]]), info.fits)
        own = diagnostics.worst_of(list(map(diagnostics.table, by_fit)))
        evidence[: len(own)] = own
    table[list(posterior._checks)] = evidence

    def padded(*parts: Any) -> Floats:
        values = np.concatenate([np.ravel(part) for part in parts])
        return np.append(values, np.full(len(table) - len(values), np.nan))

    if posterior.mode is not None:
        level = posterior.mode.cutpoints if info.cuts else posterior.mode.intercept
        modes = [np.asarray(posterior.mode.coef), np.asarray(level)][:linear]
        mode = padded(*(classes.without_shift(info, values, reference) for values in modes))
        table.insert(0, "mode", np.exp(mode) if exp else mode)
    if supports.has_spike(posterior._draws):
        table["inclusion"] = padded(posterior._inclusion)
    return info.without_doubt(table if reference is None else table.drop(reference, level=1))


def printed(
    posterior: PosteriorDraws, table: pd.DataFrame, sets: pd.DataFrame | None
) -> tuple[str, pd.DataFrame, list[str]]:
    """`table` is its summary, and `sets` are any credible sets."""
    info, mode = posterior._info, posterior.mode
    table, notes = info.leading(table, table["mean"])
    notes.append("lower and upper bound the 95% equal-tailed interval.")
    if mode is not None:
        if info.mode_at_medians:
            notes.append(
                "mode is the mode of w given the posterior medians of the learned scales "
                f"(lam {mode.lam:.4g})."
            )
        notes += wording.local_note(info, mode.lam)
        notes += wording.zeros_note(info, np.ravel(mode.coef), mode.lam)
    notes += [] if sets is None else supports.in_words(sets)
    notes += wording.prior_notes(info) + verdict(posterior)
    title = "Approximate posterior" if posterior.sampler == "ep" else "Posterior"
    return f"{title}: {wording.heading(info)}", wording.marked(info, table), notes


def verdict(posterior: PosteriorDraws) -> list[str]:
    """Return a line about the run, then each reason to doubt the table."""
    info, draws = posterior._info, posterior._draws
    doubts = classes.note(info, sampled=True) + wording.caveats(info)
    if info.several and "sigma" in draws and draws["sigma"].ndim == 2:
        doubts.append("The responses share one sigma, which takes their noise to be of one size.")
    doubts += checks.failures(info, posterior._replicas)
    failure = diagnostics.failure(posterior._checks)
    return [run_summary(posterior), *doubts, *(f"{failure} {p}" for p in posterior.problems)]


def run_summary(posterior: PosteriorDraws) -> str:
    """Return which engine made the draws, and their worst diagnostics."""
    chains, draws = posterior._draws["w"].shape[:2]
    engine = diagnostics.ENGINES[posterior.sampler]
    checked = diagnostics.in_words(posterior._checks)
    if posterior.sampler == "ep":
        run = f"An approximation, by {engine}; {checked}."
        run += "" if (value := posterior.log_evidence) is None else f" Log evidence {value:.2f}."
    else:
        engine += f", {posterior.divergences} divergences" if posterior.sampler == "nuts" else ""
        run = f"{chains} x {draws:,} draws by {engine}; {checked}."
        run += " One chain can only be compared with itself." if chains == 1 else ""
    if (fits := posterior._info.fits) > 1:
        run += f" Those are the worst within {fits} pooled fits."
    return run
