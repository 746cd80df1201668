"""The ball and the contour of the loss that touch at a mode, fine enough to be magnified there.

Points are offsets from the mode, so that rounding them loses nothing close to it.
"""

from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.teaching.plane import Plane

# A multiple of 4, so that the axes, on which the corners lie, are among them.
_AROUND = np.linspace(0, 2 * np.pi, 64, endpoint=False)
# Further points, in units of the close-up's reach. They run a little beyond its edges.
_NEARBY = np.linspace(-1.5, 1.5, 13)


def touching(plane: Plane, l1_ratio: float, mode: Floats) -> dict[str, Any]:
    """Return the budget, both outlines, and how far a close-up should `reach` from the mode.

    It holds the whole of a small ball. Of a large one it holds the nearest corner.
    """
    budget = plane.penalty.value(mode)
    radius = _to_edge(np.array([1.0, 0.0]), l1_ratio, budget) if budget else 0.0
    to_corner = max(np.abs(plane.least_squares).min(), np.abs(mode - plane.least_squares).max())
    reach = 2.1 * float(min(radius, to_corner))
    ball = _ball(l1_ratio, budget, mode, reach) if budget else mode[None]
    return {
        "budget": budget,
        "reach": reach,
        "ball": listed(ball - mode),
        "contour": listed(_contour(plane, mode, reach) - mode),
    }


def listed(points: Floats) -> list[list[float]]:
    return [[rounded(value, 4) for value in point] for point in points.tolist()]


def _ball(l1_ratio: float, budget: float, mode: Floats, reach: float) -> Floats:
    directions = _directions(mode, reach / np.hypot(*mode))
    return directions * _to_edge(directions, l1_ratio, budget)[:, None]


def _to_edge(directions: Floats, a: float, budget: float) -> Floats:
    """Return the t at which a t |u|_1 + (1 - a) t^2 / 2 is the budget, for unit vectors u."""
    linear = a * np.abs(directions).sum(axis=-1)
    return 2 * budget / (linear + np.sqrt(linear**2 + 2 * (1 - a) * budget))


def _contour(plane: Plane, mode: Floats, reach: float) -> Floats:
    """The contour is the image of a circle, on which the mode is at `whitened`."""
    whitened, inverse = plane.root @ (mode - plane.least_squares), np.linalg.inv(plane.root)
    speed = np.hypot(*inverse @ [-whitened[1], whitened[0]])
    circle = np.hypot(*whitened) * _directions(whitened, reach / speed if speed else 0.0)
    return plane.least_squares + circle @ inverse.T


def _directions(towards: Floats, spread: float) -> Floats:
    """Return unit vectors in order around the circle, crowded within `spread` radians of one."""
    nearby = np.arctan2(towards[1], towards[0]) + min(spread, 0.5) * _NEARBY
    angles = np.union1d(_AROUND, nearby % (2 * np.pi))
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def rounded_up(value: float, digits: int) -> float:
    return float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(value))
