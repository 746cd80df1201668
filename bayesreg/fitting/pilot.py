"""A first fit that needs no lambda, and the sigma, df or dispersion that it suggests."""

from collections.abc import Mapping

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Ints
from bayesreg.fitting import identify
from bayesreg.fitting.rows import Rows
from bayesreg.hyper import Setting
from bayesreg.proximal import L1, Solution, lambda_max, solve

# An exact fit suggests sigma 0. This share of y's sd stands in for it.
EXACT_FIT_SIGMA = 1e-3
_RANGES = {"sigma": (1e-12, 1e3), "df": (1.0, 100.0), "dispersion": (1e-6, 1e3)}
_MOST_UNPENALISED = 2000


def pilot(
    rows: Rows, settings: Mapping[str, Setting], column_sd: Floats, y_sd: float, centred: bool
) -> tuple[Solution, dict[str, float]]:
    """The fit, and a value for each of the family's parameters: its own, if it is fixed.

    With rows to spare this is joint maximum likelihood without a penalty. Otherwise it is the
    scaled lasso (Sun and Zhang, 2012), whose lambda is sqrt(2 log(p) / n) times the root mean
    square of the rows' scores. A quadratic family's sigma is corrected for the terms in the fit,
    and for the intercept if the rows were `centred`.
    """
    p = len(column_sd)
    fixed = {name: value for name, value in settings.items() if not hyper.is_learned(value)}
    noise = {name: {"sigma": y_sd, "df": 4.0}.get(name, 1.0) for name in settings} | fixed
    learned = [name for name in settings if name not in fixed]
    penalised = not _has_room(rows, p)
    penalty = L1(column_sd)
    problem = rows.problem(penalty, noise)
    fit = solve(problem, lambda_max(problem) if penalised else 0.0)
    for _ in range(10 if penalised else 200):
        before, noise = noise, noise | _estimates(rows, fit, noise, learned, y_sd, centred)
        settled = all(abs(noise[name] / before[name] - 1) < 1e-6 for name in noise)
        if not penalised and (settled or rows.family.quadratic):
            break
        lam = _universal(rows, fit, noise, y_sd) if penalised else 0.0
        fit = solve(rows.problem(penalty, noise), lam, fit)
    return fit, noise


def _has_room(rows: Rows, p: int) -> bool:
    needed = min(2 * p + 2, p + 11) if rows.family.quadratic else 2 * p + 2
    if rows.n < needed or p > _MOST_UNPENALISED:
        return False
    signs: Ints = np.zeros(p, dtype=int)
    return identify.obstacle(rows.columns(np.arange(p)), [""] * p, signs) is None


def _universal(rows: Rows, fit: Solution, noise: dict[str, float], y_sd: float) -> float:
    scores = rows.family.score(rows.y, rows.eta(fit), noise) * noise.get("sigma", 1.0) ** 2
    spread = max(rows.mean(scores**2) ** 0.5, EXACT_FIT_SIGMA * (y_sd if "sigma" in noise else 1))
    return spread * np.sqrt(2 * np.log(len(fit.w) + 1) / rows.n)


def _estimates(
    rows: Rows,
    fit: Solution,
    noise: dict[str, float],
    learned: list[str],
    y_sd: float,
    centred: bool,
) -> dict[str, float]:
    if not learned:
        return {}
    eta = rows.eta(fit)
    if rows.family.quadratic:
        used = np.count_nonzero(fit.w) / rows.y[0].size + centred
        found = {"sigma": np.sqrt(rows.mean((rows.y - eta) ** 2) * rows.n / max(rows.n - used, 1))}
    else:
        found = {}
        for name in learned:
            found[name] = _most_likely(rows, eta, noise | found, name, y_sd)
    if found.get("sigma", y_sd) < 1e-10 * y_sd:
        found["sigma"] = EXACT_FIT_SIGMA * y_sd
    return {name: float(value) for name, value in found.items()}


def _most_likely(rows: Rows, eta: Floats, noise: dict[str, float], name: str, y_sd: float) -> float:
    from scipy.optimize import minimize_scalar

    unit = y_sd if name == "sigma" else 1.0

    def loss(log_value: float) -> float:
        tried = noise | {name: unit * np.exp(log_value)}
        return -rows.mean(rows.family.log_likelihood(rows.y, eta, tried))

    best = minimize_scalar(loss, bounds=np.log(_RANGES[name]), options={"xatol": 1e-9})
    return unit * np.exp(best.x)
