"""Every number on the page. Coefficients are those of the standardised columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesreg import internal
from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.model import Model
from bayesreg.priors import ElasticNet, Gaussian, Laplace
from bayesreg.report.explore.marginal import LogDensity, Marginal
from bayesreg.teaching.plane import Plane

PROB = 0.95
_STOPS = 61
# The range of estimate over standard error in which the page shows the data and not rounding.
_LEAST_Z, _MOST_Z = 1e-9, 1e6


def numbers(under: Callable[..., Model]) -> dict[str, Any]:
    """Return them for three priors. `under(prior=)` makes the model."""
    model = under(prior=Laplace())
    plane, regression = Plane.of(model), internal.regression(model)
    n, sigma = regression.likelihood.total, model.at(1.0).sigma
    z = np.linalg.norm(plane.root @ plane.least_squares) * n**0.5 / sigma
    if z < _LEAST_Z:
        raise InputError(
            "Least squares gives both terms the coefficient 0, so lambda has nothing to shrink. "
            "Choose other terms."
        )
    if z > _MOST_Z:
        raise InputError(
            "The two terms give the response almost exactly, so the posterior is a point with no "
            "shape to draw. Choose a response that is not computed from them."
        )
    a = _balanced_ratio(np.abs(plane.least_squares).max())
    priors = [
        ("Laplace (lasso)", "Σ |w|", Laplace(), 1.0),
        ("Gaussian (ridge)", "Σ w² / 2", Gaussian(), 0.0),
        ("Elastic net", f"Σ a |w| + (1 - a) w² / 2, a = {a:.15g}", ElasticNet(l1_ratio=a), a),
    ]
    return {
        "response": regression.recipe.responses[0],
        "terms": model.terms,
        "column_sd": plane.column_scale.tolist(),
        "n": n,
        "sigma": sigma,
        "prob": PROB,
        "least_squares": plane.least_squares.tolist(),
        "contours": [_outline(contour) for contour in plane.contours()],
        "priors": [
            {"name": name, "penalty": penalty, "l1_ratio": ratio}
            | {"stops": _stops(under(prior=prior), ratio, n, sigma)}
            for name, penalty, prior, ratio in priors
        ],
    }


def _balanced_ratio(size: float) -> float:
    """The elastic net depends on y's units. This l1_ratio makes its parts equal at w = size."""
    a = size / (size + 2)
    return _rounded(a, 2) if a < 0.5 else 1 - _rounded(1 - a, 2)


def _stops(model: Model, l1_ratio: float, n: float, sigma: float) -> list[dict[str, Any]]:
    """What the page shows at each position of the slider, in order of rising lambda."""
    plane, lams = Plane.of(model), model.path().lams
    # They go on past the lambda at which all is zero, and are short enough to type.
    grid = 1.5 * np.geomspace(0.02 * lams[0] if l1_ratio else lams[-1], lams[0], _STOPS)
    path = model.path([_rounded(lam, 3) for lam in grid])
    inverse = np.linalg.inv(plane.root)
    covariance = sigma**2 / n * inverse @ inverse.T
    stops = []
    for lam, w in zip(path.lams, plane.standardised(path.coef.to_numpy()), strict=True):
        strength, budget = n * lam / sigma**2, plane.penalty.value(w)
        prior = strength * l1_ratio, strength * (1 - l1_ratio)
        first = Marginal(plane.least_squares, covariance, *prior)
        second = Marginal(plane.least_squares[::-1], covariance[::-1, ::-1], *prior)
        stops.append(
            {
                "lam": lam,
                "budget": budget,
                "ball": _outline(plane.ball(budget)),
                "contour": _outline(plane.contour_through(w)),
                "terms": [_term(first, w[0]), _term(second, w[1])],
            }
        )
    return stops


def _term(marginal: Marginal, mode: float) -> dict[str, Any]:
    return {
        "mode": mode + 0.0,
        **marginal.summary(PROB),
        "prior": _curve(marginal, marginal.log_prior),
        "likelihood": _curve(marginal, marginal.log_likelihood),
        "posterior": _curve(marginal, marginal.log_posterior),
    }


def _curve(marginal: Marginal, log_density: LogDensity) -> dict[str, Any]:
    """Heights at even steps from `start` to `end`, in thousandths of the peak."""
    w, heights = marginal.tabulate(log_density, depth=6.5, count=90)
    return {"start": w[0], "end": w[-1], "heights": np.rint(1000 * heights).astype(int).tolist()}


def _outline(points: Floats) -> list[list[float]]:
    return [[_rounded(value, 4) for value in point] for point in points]


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
