"""The rows on which a regression stands: a design's, a subsample, or a triangular factor."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from bayesreg.data.subsample import Subsample
from bayesreg.families.likelihood import Likelihood
from bayesreg.formula import Design, TallTable
from bayesreg.formula.reduce import QRStatistics
from bayesreg.regression.regression import Regression
from bayesreg.regression.units import Units


def with_rows(regression: Regression, every_row: bool = False) -> Regression:
    """Return the regression on the design's own rows, dense: all, or those that have weight."""
    design = regression.design
    assert isinstance(design, Design)
    return on_design(regression, design.pooled() if every_row else design.pooled().with_weight())


def with_subsample(regression: Regression, subsample: Subsample | None = None) -> Regression:
    """Return the regression of a table in partitions on some rows that stand for them all."""
    table = regression.design
    assert isinstance(table, TallTable)
    rows = table.rows if subsample is None else table.reader.design(subsample.frame)
    own = on_design(regression, rows.pooled(), is_part=subsample is not None)
    weights = (own.likelihood.row_weights * (subsample or table.subsample).weights)[:, None]
    return replace(own, likelihood=replace(own.likelihood, weights=weights))


def on_design(regression: Regression, rows: Design, is_part: bool = False) -> Regression:
    """Return it on these pooled rows. A part keeps what the family derived from the whole."""
    units = regression.units
    X = units.standardised(rows.X)
    likelihood = _on_design(regression.likelihood, rows, units, is_part)
    if likelihood.predictors:
        own = units.by_column(rows.recipe.predictor_of)
        X = np.vstack([X * (own == j) for j in range(1 + len(likelihood.predictors))])
    likelihood, random = _less_centres(likelihood, X, units), regression.random
    random = tuple(block.on(rows.Z) for block in random)
    return replace(regression, X=units.times_roots(X), likelihood=likelihood, random=random)


def with_reduced_rows(regression: Regression, reduced: QRStatistics) -> Regression:
    """Return a quadratic regression on the few rows that keep these sums of squares."""
    units, p = regression.units, len(regression.recipe.terms)
    R = reduced.R if units.first else reduced.uncentred()
    level = np.full((units.first, units.first), regression.likelihood.total**0.5)
    X = np.asfortranarray(block_diag(level, R[:, units.kept] / units.scale[units.kept]))
    y = np.pad(R[:, p:] / units.y_scale, [(units.first, 0), (0, 0)])
    likelihood = replace(regression.likelihood, y=y, weights=None, precisions=None)
    likelihood = _less_centres(likelihood, X, units)
    return replace(regression, X=units.times_roots(X), likelihood=likelihood)


def with_sparse_rows(regression: Regression, rows: Design) -> Regression:
    X = (units := regression.units).sparse(rows.X)
    likelihood = _less_centres(_on_design(regression.likelihood, rows, units), X, units)
    return replace(regression, X=X, likelihood=likelihood)


def _on_design(
    likelihood: Likelihood, rows: Design, units: Units, is_part: bool = False
) -> Likelihood:
    y = rows.y.reshape(len(rows.y), -1)
    weights = None if rows.weights is None else rows.weights[:, None]
    weights, precisions = (None, weights) if rows.weight_type == "precision" else (weights, None)
    by_row: dict[str, Any] = {"offset": None, "weights": weights, "precisions": precisions}
    known = {name: values[:, None] for name, values in rows.known.items()}
    given = likelihood.given | known if is_part else likelihood.family.bind(rows)
    likelihood = replace(likelihood, y=y, given=given, **by_row)
    if rows.offset is not None:
        others = (predictor.offset(rows.offset) for predictor in rows.recipe.predictors)
        likelihood = likelihood.shifted(np.hstack([rows.offset, *others])[:, None])
    return replace(likelihood, y=(likelihood.y - units.level) / units.y_scale)


def _less_centres(likelihood: Likelihood, X: Any, units: Units) -> Likelihood:
    """Return the likelihood of w less the priors' centres."""
    loc = units.by_column(units.loc)
    return likelihood.shifted((X @ loc)[:, None]) if loc.any() else likelihood
