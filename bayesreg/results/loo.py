"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, through ArviZ."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats
from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.memory import check_memory
from bayesreg.results import inference_data, wording
from bayesreg.results.posterior_draws import PosteriorDraws


def estimate(posterior: PosteriorDraws) -> Any:
    """Return ArviZ's `ELPDData`, and warn if it is unreliable."""
    info, idata, design = posterior._info, posterior.idata, posterior._design
    if posterior._approximation and (known := posterior._approximation.pointwise) is not None:
        return _from_cavities(np.asarray(known), idata, posterior.problems)
    info.check_loo(count := posterior._parameters.count)
    if "log_likelihood" in idata.children:
        pointwise = idata["log_likelihood"].to_dataset()
    elif design is not None:
        size = 8 * count * design.copies.sum()
        check_memory(5 * size, "LOO's pointwise log-likelihood", "draws (or use kfold)")
        pointwise = inference_data.log_likelihood(info, posterior._draws, design)["log_likelihood"]
    else:
        raise InputError(
            "LOO needs each row's log-likelihood, which a posterior lacks if it was fitted in "
            "partitions or from statistics, or was too large to save with it. Call loo() on a "
            "fit to rows in memory, before saving it. For partitions use cross_validate(model)."
        )
    for problem in wording.loo_problems(info):
        warn(problem, ConvergenceWarning)
    relative_ess = min(1.0, np.mean(posterior._checks.get("ess_bulk", count)) / count)
    return _by_psis(idata["posterior"].to_dataset(), pointwise, relative_ess)


def _by_psis(posterior: Any, log_likelihood: Any, relative_ess: float) -> Any:
    import arviz_stats
    import xarray as xr

    values = log_likelihood["y"].values
    untied = without_tied_tails(values.reshape(-1, values.shape[-1]).T).T.reshape(values.shape)
    log_likelihood = log_likelihood.copy(data={"y": untied})
    tree = xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": log_likelihood})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter", UserWarning)
        found = arviz_stats.loo(tree, pointwise=True, reff=relative_ess)
    # ArviZ 0.8 and 1 differ in the degrees of freedom.
    found.se = float(np.sqrt(found.elpd_i.size * found.elpd_i.values.var(ddof=1)))
    k = found.pareto_k.to_series()
    if len(bad := k[~(k <= found.good_k)].sort_values(ascending=False)):
        warn(
            f"Pareto k is above {found.good_k:.2g} for {len(bad)} of {len(k)} observations "
            f"({listing(bad.index, 4)}), so this LOO estimate is unreliable. Use kfold(model).",
            ConvergenceWarning,
        )
    return found


def _from_cavities(pointwise: Floats, idata: Any, problems: list[str]) -> Any:
    """Return the same from each observation's log density without its row, and with it."""
    import xarray as xr
    from arviz_stats import utils

    for problem in problems:
        warn(f"This LOO estimate is unreliable. {problem}", ConvergenceWarning)
    (elpd_i, within), count = pointwise, pointwise.shape[1]
    labels = idata["observed_data"].coords if "observed_data" in idata.children else None
    # ArviZ 0.8 has one class for every kind.
    kind = getattr(utils, "ELPDDataLOO", None) or partial(utils.ELPDData, kind="loo")
    return kind(
        elpd=float(elpd_i.sum()),
        se=float(np.sqrt(count * elpd_i.var(ddof=1))),
        p=float(np.sum(within - elpd_i)),
        n_samples=idata["posterior"].sizes["chain"] * idata["posterior"].sizes["draw"],
        n_data_points=count,
        scale="log",
        warning=bool(problems),
        good_k=None,
        elpd_i=xr.DataArray(elpd_i, labels, "obs", "y"),
    )


def smoothed(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Pareto-smoothed log weights that leave out each row, normalised, and each row's k."""
    from arviz_stats.base import array_stats

    log_weights, k = array_stats.psislw(without_tied_tails(log_likelihood))
    return log_weights - logsumexp(log_weights, axis=1, keepdims=True), k


def high_k(k: Floats, draws: int) -> str:
    """Return how many rows have a Pareto k that so many draws cannot be trusted at, if any do."""
    good = min(1 - 1 / np.log10(draws), 0.7)
    bad = np.sum(~(k <= good))
    return f"Pareto k is above {good:.2g} for {bad} of {len(k)} rows" if bad else ""


def without_tied_tails(log_likelihood: Floats) -> Floats:
    """Of rows by draws. ArviZ cannot fit a tail of equal values, so those are spread by 1e-9.

    It fails once a quarter of the tail ties with the cutoff, as after a run of rejected proposals.
    """
    count, ordered = log_likelihood.shape[1], np.sort(log_likelihood, axis=1)
    run = max(int(min(count / 5, 3 * count**0.5) / 4) - 1, 1)
    tied = (ordered[:, run:] <= ordered[:, :-run] + 1e-12).any(axis=1, keepdims=True)
    if not tied.any():
        return log_likelihood
    return log_likelihood + tied * np.linspace(-1e-9, 1e-9, count)
