"""Every number on the page. Coefficients are those of the standardised columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesreg import internal
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.model import Model
from bayesreg.priors import ElasticNet, Gaussian, Laplace
from bayesreg.report.explore import outlines, slider
from bayesreg.report.explore.marginal import LogDensity, Marginal
from bayesreg.report.explore.outlines import rounded
from bayesreg.teaching import colour
from bayesreg.teaching.plane import Plane

PROB = 0.95
# The range of estimate over standard error in which the page shows the data and not rounding.
_LEAST_Z, _MOST_Z = 1e-9, 1e6
# Where the logs are tabulated beyond the curves' ends, in units of the distance between those.
_BEYOND = np.geomspace(0.03, 30, 12)


def numbers(under: Callable[..., Model]) -> dict[str, Any]:
    """Return them for three priors. `under(prior=)` makes the model."""
    model = under(prior=Laplace())
    regression = internal.regression(model)
    _check_model(regression)
    plane, n, sigma = Plane.of(model), regression.likelihood.total, model.at(1.0).sigma
    _check_signal(regression, plane)
    a = _balanced_ratio(np.abs(plane.least_squares).max())
    kinds = [
        ("Laplace (lasso)", "Σ |w|", Laplace(), 1.0),
        ("Gaussian (ridge)", "Σ w² / 2", Gaussian(), 0.0),
        ("Elastic net", f"Σ a |w| + (1 - a) w² / 2, a = {a:.15g}", ElasticNet(l1_ratio=a), a),
    ]
    priors: list[dict[str, Any]] = [
        {"name": name, "penalty": penalty, "l1_ratio": ratio, "colour": colour(prior)}
        | {"stops": _stops(under(prior=prior), ratio, n, sigma)}
        for name, penalty, prior, ratio in kinds
    ]
    columns = plane.root / np.linalg.norm(plane.root, axis=0)
    return {
        "response": regression.recipe.responses[0],
        "terms": model.terms,
        "units": _units(regression),
        "baselines": regression.recipe.baselines,
        "centred": regression.recipe.intercept,
        "column_sd": plane.column_scale.tolist(),
        "correlation": columns[:, 0] @ columns[:, 1],
        "n": n,
        "sigma": sigma,
        "prob": PROB,
        "least_squares": plane.least_squares.tolist(),
        "contours": [outlines.listed(contour) for contour in plane.contours()],
        "priors": priors,
        "opening": _opening(plane, priors[0]["stops"]),
    }


def _check_model(regression: internal.Regression) -> None:
    if len(responses := regression.recipe.responses) > 1:
        raise InputError(f"The page is for one response, not {listing(responses)}. Keep one.")
    if regression.recipe.groupings:
        raise InputError("The page is for two terms alone. Leave the random effects out.")
    if (n := regression.likelihood.total) < (least := 3 + regression.recipe.intercept):
        raise InputError(f"The page needs at least {least} rows to estimate sigma, and has {n:g}.")


def _check_signal(regression: internal.Regression, plane: Plane) -> None:
    """The residuals are the judge, because the model's sigma has a floor when the fit is exact."""
    fitted = regression.columns(regression.units.first + np.arange(2)) @ plane.least_squares
    residuals = regression.likelihood.y[:, 0] - fitted
    signal = np.linalg.norm(fitted)
    error = np.linalg.norm(residuals) / regression.likelihood.total**0.5
    if signal <= _LEAST_Z * error:
        raise InputError(
            "Least squares gives both terms the coefficient 0, so lambda has nothing to shrink. "
            "Choose other terms."
        )
    if signal > _MOST_Z * error:
        raise InputError(
            "The two terms give the response almost exactly, so the posterior is a point with no "
            "shape to draw. Choose a response that is not computed from them."
        )


def _units(regression: internal.Regression) -> list[str]:
    """Return what a step of 1 in each term's column means."""
    recipe, steps = regression.recipe, {}
    for name, baseline in recipe.baselines.items():
        factor = recipe.factors[name]
        others = (level for level in factor.levels or () if level != baseline)
        for term, level in zip(factor.terms, others, strict=True):
            steps[term] = f"for {level} against {baseline}"
    return [
        steps.get(term, "for 1 against 0" if is_indicator else "per unit")
        for term, is_indicator in zip(recipe.terms, recipe.indicators, strict=True)
    ]


def _balanced_ratio(size: float) -> float:
    """The elastic net depends on y's units. This l1_ratio makes its parts equal at w = size."""
    a = size / (size + 2)
    return rounded(a, 2) if a < 0.5 else 1 - rounded(1 - a, 2)


def _opening(plane: Plane, stops: list[dict[str, Any]]) -> dict[str, int]:
    """The page opens on the term that leaves the lasso first, a few stops before it does."""
    exits = slider.exits(plane, 1.0)
    snap = int(np.searchsorted([stop["lam"] for stop in stops], exits.min()))
    return {"term": int(exits.argmin()), "stop": snap - slider.RUN_UP}


def _stops(model: Model, l1_ratio: float, n: float, sigma: float) -> list[dict[str, Any]]:
    """What the page shows at each position of the slider, in order of rising lambda."""
    plane = Plane.of(model)
    lams = slider.through_snap(plane, l1_ratio) if l1_ratio else slider.over_path(model.path().lams)
    path = model.path(lams)
    inverse = np.linalg.inv(plane.root)
    covariance = sigma**2 / n * inverse @ inverse.T
    stops = []
    for lam, w in zip(path.lams, plane.standardised(path.coef.to_numpy()), strict=True):
        strength = n * lam / sigma**2
        prior = strength * l1_ratio, strength * (1 - l1_ratio)
        first = Marginal(plane.least_squares, covariance, *prior)
        second = Marginal(plane.least_squares[::-1], covariance[::-1, ::-1], *prior)
        terms = [_term(first, w[0]), _term(second, w[1])]
        stops.append({"lam": lam, "terms": terms} | outlines.touching(plane, l1_ratio, w))
    return stops


def _term(marginal: Marginal, mode: float) -> dict[str, Any]:
    likelihood, posterior = (
        _curve(marginal, log_density) | {"peak": marginal.peak(log_density)}
        for log_density in (marginal.log_likelihood, marginal.log_posterior)
    )
    return {
        "mode": mode + 0.0,
        **marginal.summary(PROB),
        "prior": _curve(marginal, marginal.log_prior) | {"peak": 0.0},
        "likelihood": likelihood,
        "posterior": posterior,
        "logs": _logs(marginal, likelihood, posterior),
    }


def _logs(
    marginal: Marginal, likelihood: dict[str, Any], posterior: dict[str, Any]
) -> dict[str, Any]:
    """The log prior and log likelihood, each less its greatest value, in thousandths of `depth`.

    That depth holds the top of their sum. The `span` holds the peaks of all three.
    """

    def below_peaks(w: Floats) -> Floats:
        top = marginal.log_likelihood(np.array(likelihood["peak"]))
        return np.array([marginal.log_prior(w), marginal.log_likelihood(w) - top])

    ends = np.array([[curve["start"], curve["end"]] for curve in (likelihood, posterior)])
    low, high = min(0, ends.min()), max(0, ends.max())
    within = [np.linspace(start, end, 21) for start, end in (*ends, (low, high))]
    w = np.concatenate([[0], *within, low - (high - low) * _BEYOND, high + (high - low) * _BEYOND])
    w = np.unique(w.round(3 - int(np.log10(np.ptp(ends, axis=1).min()))))
    depth = 6 - 1.5 * below_peaks(np.array(posterior["peak"])).sum()
    # A browser gives up on a dashed line that runs far beyond the frame.
    logs = np.rint(1000 * below_peaks(w) / depth).clip(-99_999).astype(int)
    return {"span": [low, high], "depth": depth, "w": w.tolist(), "values": logs.tolist()}


def _curve(marginal: Marginal, log_density: LogDensity) -> dict[str, Any]:
    """Heights at even steps from `start` to `end`, in thousandths of the peak."""
    w, heights = marginal.tabulate(log_density, depth=6.5, count=90)
    return {"start": w[0], "end": w[-1], "heights": np.rint(1000 * heights).astype(int).tolist()}
