"""A smooth as a whole, from its coefficients: its curve, its size, and whether it bends."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from bayesreg import plots
from bayesreg.arrays import Bools, Floats
from bayesreg.errors import InputError, listing
from bayesreg.families.parameters import scale_of
from bayesreg.formula import Recipe, Smooth, syntax
from bayesreg.formula.transforms import basis
from bayesreg.results import classes
from bayesreg.results.info import ModelInfo
from bayesreg.results.summary import checked_prob, describe
from bayesreg.sparse_draws import SparseDraws, held

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _SIDE = 200, 90


def curved(info: ModelInfo, draws: Any) -> Bools:
    """Return, as (draws, terms, k), where a smooth counts as curved. Its linear term stands for it.

    No draw is quite straight, so the probability comes from a Bayes factor against a straight line,
    at even odds. That is the Savage-Dickey ratio of the penalised coefficients, taken as normal and
    independent. Their scale is learned mostly from the best known of them, so that one pays
    Schwarz's penalty instead. The draws that count as straight are the straightest.
    """
    w = _coefficients(info, draws)
    bends = np.zeros(w.shape, dtype=bool)
    for smooth in info.recipe.smooths:
        if not len(at := [j for j in smooth.curved if info.column_sd[j] > 0]):
            continue
        b = classes.without_shift(info, w[:, at], classes.reference_class(info))
        with np.errstate(all="ignore"):  # they are all 0 in a reference class or a projection
            narrowing = np.log(np.mean(b**2, axis=(0, 1)) / b.var(axis=0))
            fit = np.sum(b.mean(axis=0) ** 2 / b.var(axis=0) - narrowing, axis=0)
            straight = expit((np.log(info.n) - fit - narrowing.max(axis=0)) / 2)
        ranks = np.sum(b**2, axis=1).argsort(axis=0).argsort(axis=0) + 0.5
        bends[:, smooth.positions[0]] = ranks > len(w) * straight
    return bends


def included(info: ModelInfo, draws: Any) -> csr_array:
    """Return which entries of w are in each draw, by row. A smooth is if it slopes or bends."""
    if not info.recipe.smooths:
        return SparseDraws.of(held(draws["w"])).matrix != 0
    present = (_coefficients(info, draws) != 0) | curved(info, draws)
    for smooth in info.recipe.smooths:
        present[:, smooth.plain[0]] = present[:, smooth.plain].any(axis=1)
    return SparseDraws.of(present[None]).matrix


def inclusion(info: ModelInfo, draws: Any) -> Floats:
    """Return, as (terms, k), the share of the draws in which each is `included`."""
    present = included(info, draws)
    return present.sum(axis=0).reshape(len(info.recipe.terms), -1) / present.shape[0]


def names(info: ModelInfo) -> dict[str, str]:
    """Return each smooth's name, by the linear term that stands for it."""
    return {info.recipe.terms[smooth.positions[0]]: smooth.name for smooth in info.recipe.smooths}


def as_wholes(
    info: ModelInfo, table: pd.DataFrame, draws: Any, mode: Any = None, reference: Any = None
) -> pd.DataFrame:
    """Return a summary's `table` with a row for each smooth in place of its linear term's.

    The row is of the curve's size along its posterior mean. Its mean is the sd of that mean curve
    over the rows, which compares with the effect of one sd of a column.
    """
    if not info.recipe.smooths:
        return table
    w, table, shares = _coefficients(info, draws), table.copy(), inclusion(info, draws)
    every = w if mode is None else np.append(w, np.reshape(mode.coef, (1, *w.shape[1:])), axis=0)
    every = classes.without_shift(info, every, classes.reference_class(info, reference))
    for smooth in info.recipe.smooths:
        curves = every[:, smooth.positions] * info.column_sd[smooth.positions, None]
        mean, linear = curves[: len(w)].mean(axis=0), smooth.positions[0]
        sizes = np.sum(curves * mean, axis=1) / np.linalg.norm(mean, axis=0).clip(1e-300)
        rows = describe(sizes[None, : len(w)], 0.95, "eti", False)
        rows = rows.assign(mode=sizes[-1], inclusion=shares[linear])
        rows.index = info.index((info.recipe.terms[linear],))
        at = table.index.intersection(rows.index)
        table.loc[at] = rows.loc[at].reindex(columns=table.columns)
    seconds = [info.recipe.terms[j] for smooth in info.recipe.smooths for j in smooth.plain[1:]]
    return table[~table.index.isin(seconds, level=0)].rename(index=names(info), level=0)


def sd_of(info: ModelInfo, index: pd.Index, ratios: bool = False) -> Floats:
    """Return the column's sd for each row of such a table. A smooth's row is per sd already."""
    is_smooth = index.isin(list(names(info).values()), level=0)
    return np.where(is_smooth, 1, info.sd_of(index, ratios))


def _coefficients(info: ModelInfo, draws: Any) -> Floats:
    count = draws.sizes["chain"] * draws.sizes["draw"]
    return draws["w"].values.reshape(count, len(info.recipe.terms), len(info.recipe.responses))


def plot(
    info: ModelInfo,
    name: str | None,
    w: Floats,
    mode: Floats | None,
    prob: float,
    ax: "Axes | None",
) -> "Axes":
    """w has the shape (draws, terms)."""
    chosen, label = _named(info.recipe, name), f"effect on the {info.family.predictor}"
    if predictor := info.recipe.predictor_names[info.recipe.predictor_of[chosen[0].positions[0]]]:
        label = f"effect on the {scale_of(predictor)} of {predictor}"
    if chosen[0].learned["kind"] == "surface":
        if len(chosen) > 1:
            raise InputError(f"Name one of the surfaces, {listing(x.name for x in chosen)}.")
        return plots.surface(curve(chosen[0], w, checked_prob(prob), None), prob, ax, label=label)
    curves = {smooth.name: curve(smooth, w, checked_prob(prob), mode) for smooth in chosen}
    return plots.smooths(curves, prob, ax, x=chosen[0].variable, y=label)


def _named(recipe: Recipe, name: str | None) -> list[Smooth]:
    """Return the curves of `s(x)`, of x or of `s(x):g`. With one such part it needs no name."""
    if not recipe.smooths:
        raise InputError("The model has no smooth. A formula adds one as s(x).")
    groups = list(dict.fromkeys(smooth.group for smooth in recipe.smooths))
    name = groups[0] if name is None and len(groups) == 1 else name
    named = [smooth for smooth in recipe.smooths if name in (smooth.name, smooth.group)]
    if not (named := named or [smooth for smooth in recipe.smooths if smooth.variable == name]):
        raise InputError(f"Name one of the smooths, {listing(groups, 12)}, not {name!r}.")
    return named


def _grid(smooth: Smooth) -> Any:
    """Return the points of a grid that are near a knot, and so near the fitted rows."""
    knots, centre, scale = (np.array(smooth.learned[x]) for x in ("knots", "centre", "scale"))
    apart = np.sort(np.linalg.norm(knots[:, None] - knots, axis=2), axis=1)[:, 1]
    reach = 1.2 * np.median(apart)
    axes = np.linspace(knots.min(axis=0) - reach, knots.max(axis=0) + reach, _SIDE).T
    points = np.reshape(np.meshgrid(*axes), (2, -1)).T
    near = np.linalg.norm(points[:, None] - knots, axis=2).min(axis=1) <= reach
    names = [syntax.unparse(x) for x in syntax.parse(f"[{smooth.variable}]").elts]  # type: ignore[attr-defined]
    return pd.MultiIndex.from_arrays((points[near] * scale + centre).T, names=names)


def curve(smooth: Smooth, w: Floats, prob: float, mode: Floats | None) -> pd.DataFrame:
    """Return the `mean`, `lower`, `upper` and any `mode` along x, or over a surface's grid."""
    if smooth.learned["kind"] == "surface":
        x, w = _grid(smooth), w[:: 1 + len(w) // 1000]
    else:
        knots = smooth.learned.get("knots") or [0, smooth.learned["period"]]
        x = pd.Index(np.union1d(np.linspace(knots[0], knots[-1], _POINTS), knots))
    columns = basis(np.array(x.tolist()), **smooth.learned)
    draws = columns @ w[:, smooth.positions].T
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
    table = pd.DataFrame({"mean": draws.mean(axis=1), "lower": lower, "upper": upper}, x)
    return table if mode is None else table.assign(mode=columns @ mode[smooth.positions])
