"""Checks of the residuals: their spread, their trend, their tails and their order in time."""

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr

from bayesreg import families
from bayesreg.arrays import Floats, Ints
from bayesreg.errors import option, quoted
from bayesreg.formula import syntax
from bayesreg.results.checks.residuals import LEVEL, Residuals
from bayesreg.results.info import Check

# The least faults that count. Each moves an interval by about a sixth of its width, or more.
_ERROR_RATIO, _SPREAD_RATIO, _CURVE, _GEARY, _RHO = 1.25, 2.0, 0.15, 0.73, 0.15
_KNOTS = 0.1, 0.35, 0.65, 0.9


def spread(seen: Residuals) -> Check | None:
    """Compare each coefficient's sandwich error with its own, and the outer thirds' spreads."""
    recipe = seen.info.recipe
    name = "sigma" if "sigma" in seen.noise else "dispersion"
    if seen.info.is_robust or name in recipe.predictor_names:
        return Check.allowed_for("spread")
    squares = seen.values**2 / np.mean(seen.values**2, axis=0)
    # Under heavy tails a sum of squares has fewer degrees of freedom.
    worth, faults = 2 / max(np.median(squares.var(axis=0)), 2), []
    for j, shares in enumerate((seen.apart**2 / np.sum(seen.apart**2, axis=0)).T):
        ratio, df = np.median(shares @ squares), max(worth / np.sum(shares**2), 1)
        p = 2 * min(chdtr(df, df * ratio), chdtrc(df, df * ratio))
        text = f"the standard error of {quoted(seen.names[j])} should be {ratio**0.5:.2g} times"
        faults.append((p, _size(ratio, _ERROR_RATIO), j, f"{text} what the model gives"))
    for j, x in enumerate([*seen.X.T, seen.eta.mean(axis=1)]):
        low, high = _outer_thirds(x)
        ratio = np.median(squares[high].mean(axis=0) / squares[low].mean(axis=0))
        p = 2 * ndtr(-abs(np.log(ratio)) / np.sqrt((2 / len(low) + 2 / len(high)) / worth))
        what = quoted(seen.names[j]) if j < len(seen.names) else "the mean"
        text = f"it is {ratio**0.5:.2g} times as large where {what} is high as where it is low"
        faults.append((p, _size(ratio, _SPREAD_RATIO), j, text))
    if not (clear := [x[1:] for x in faults if x[0] < LEVEL / len(faults) and x[1] > 1]):
        return Check("spread", True, "The spread does not change much with the mean or a term.")
    _, j, text = max(clear)
    terms = [seen.group(j)] if j < len(seen.names) else map(seen.group, range(len(seen.names[:3])))
    parts = dict.fromkeys(syntax.quoted(x) if x in recipe.columns else x for x in terms)
    remedy = f"Give {option('robust=True', '--robust')}"
    if (formula := " + ".join(parts)) and recipe.formula and not seen.info.several:
        python, shell = f"predictors={{{name!r}: {formula!r}}}", f"--predictor '{name}={formula}'"
        remedy += f", or for honest predictions too, {option(python, shell)}"
    finding = f"The spread of {quoted(seen.response)} is uneven: {text}."
    return Check("spread", False, finding, f"{remedy}.")


def _size(ratio_of_variances: float, least: float) -> float:
    return abs(np.log(ratio_of_variances)) / 2 / np.log(least)


def _outer_thirds(x: Floats) -> tuple[Ints, Ints]:
    """Where ties join them, the rows are split at the tie."""
    low, high = np.quantile(x, [1 / 3, 2 / 3])
    if low < high:
        return np.flatnonzero(x <= low), np.flatnonzero(x >= high)
    above = x > low if (x > low).any() else x >= low
    return np.flatnonzero(~above | above.all()), np.flatnonzero(above)


def curve(seen: Residuals) -> Check | None:
    """Test a broken line in each plain column, by a score whose variance is the residuals' own."""
    recipe, faults = seen.info.recipe, []
    bent = {name for x in recipe.variables for name in getattr(x.source, "columns", ())}
    for name, x in zip(seen.names, seen.X.T, strict=True):
        knots = np.unique(np.quantile(x, _KNOTS))
        if name in bent or name not in recipe.plain_columns or len(knots) < 3:
            continue
        hinges = np.maximum(x[:, None] - knots[(knots > x.min()) & (knots < x.max())], 0)
        line = np.column_stack([np.ones(len(x)), x])
        hinges -= line @ np.linalg.solve(line.T @ line, line.T @ hinges)
        squares, V = np.linalg.eigh(hinges.T @ hinges)
        bends = hinges @ V[:, squares > 1e-9] / np.sqrt(squares[squares > 1e-9])
        if not bends.size:
            continue
        scores = seen.totals(bends[:, None] * seen.values[..., None]).swapaxes(0, 1)
        total, variance = scores.sum(axis=1)[:, None], np.linalg.pinv(scores.mT @ scores)
        p = chdtrc(bends.shape[1], np.median(total @ variance @ total.mT))
        along, whole = (np.linalg.norm(r, axis=0) for r in (bends.T @ seen.values, seen.values))
        faults.append((np.median(along / whole), p, name))
    if not faults:
        return None
    if not (clear := [x for x in faults if x[1] < LEVEL / len(faults) and x[0] > _CURVE]):
        return Check("curve", True, "The residuals follow no clear curve in a term.")
    size, _, name = max(clear)
    finding = f"The residuals of {quoted(seen.response)} follow a curve in {quoted(name)}"
    remedy = f"Write s({syntax.quoted(name)}) in the formula."
    return Check("curve", False, f"{finding}, of {size:.2g} of their sd.", remedy)


def tails(seen: Residuals) -> Check | None:
    """Geary's ratio of the mean absolute residual to the sd, within fifths of the fitted mean."""
    if seen.info.is_robust:
        return Check.allowed_for("tails")
    n, order = len(seen.values), np.argsort(seen.eta.mean(axis=1), kind="stable")
    runs = np.array_split(seen.values[order], np.clip(n // 40, 1, 5))
    ratio = np.median(np.vstack([np.abs(r) / np.sqrt(np.mean(r**2, axis=0)) for r in runs]).mean(0))
    if not ratio < min(_GEARY, np.sqrt(2 / np.pi) - 3 * 0.2123 / n**0.5):
        return Check("tails", True, "The tails are not much heavier than a normal's.")
    finding = (
        f"The residuals of {quoted(seen.response)} have heavy tails: their mean size is "
        f"{ratio:.2f} of their sd, where a normal's is 0.80. A few rows then sway the fit."
    )
    return Check("tails", False, finding, f"Use {families.as_option('student_t')}.")


def autocorrelation(seen: Residuals) -> Check | None:
    """That of neighbours in time, among all the rows and within the levels of each factor."""
    recipe, rows, Z = seen.info.recipe, seen.rows, seen.rows.Z
    ar1 = next((x for x in recipe.groupings if x.time and not x.predictor), None)
    series = {"": np.zeros(len(rows.y), dtype=int)}
    if Z is not None:
        factors = (x.name for x in recipe.groupings if len(x.factors) == 1 and not x.time)
        series |= {name: Z[name]["level"] for name in factors}
    if ar1 and ar1.time and Z is not None:
        times, name = Z[ar1.name]["step"], ar1.time.name
        series["its series"] = Z[ar1.name]["series"]
    elif rows.dates is not None:
        times, name = rows.dates, str(recipe.date_column)
    else:
        return None
    if rows.clusters is not None:
        return Check.allowed_for("autocorrelation")
    faults, r = [], seen.values - seen.values.mean(axis=0)
    for by, labels in series.items():
        order = np.lexsort((times, labels))
        pairs = (np.diff(labels[order]) == 0) & np.isfinite(np.diff(times[order]))
        if pairs.sum() > 1:
            products = (r[order[1:]] * r[order[:-1]])[pairs]
            z = np.median(products.sum(axis=0) / np.linalg.norm(products, axis=0))
            rho = np.median(products.mean(axis=0) / r.var(axis=0))
            faults += [(abs(rho), rho, by)] if 2 * ndtr(-abs(z)) < LEVEL / len(series) else []
    if not faults or max(faults)[0] < _RHO:
        return Check("autocorrelation", True, f"Neighbours in {quoted(name)} are not much alike.")
    (_, rho, by), column = max(faults), syntax.quoted(name)
    finding = f"Along {quoted(name)}, neighbouring residuals have a correlation of {rho:.2f}."
    remedy = f"Add ar1({column}{f' | {by}' if by else ''}) to the formula."
    if ar1:
        remedy = f"Add s({column}) to the formula, or for a season, a smooth with period=."
    return Check("autocorrelation", False, finding, remedy)
