"""The density of y under the approximation: of all the rows, and of each given the others."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesreg.arrays import Floats
from bayesreg.engines.ep import shapes
from bayesreg.engines.ep.fit import EPFit
from bayesreg.engines.ep.marginals import Component
from bayesreg.engines.ep.normal import Columns
from bayesreg.engines.ep.sites import Sites
from bayesreg.engines.ep.tilted import tilted_rows
from bayesreg.families.special import log_ways
from bayesreg.formula import Design
from bayesreg.regression import Regression, default
from bayesreg.regression.rows import with_rows
from bayesreg.threads import in_threads


def log_evidence(fit: EPFit) -> float:
    """A flat prior has the density 1 in the user's units."""
    dense, design = fit.dense, fit.dense.design
    units = sum(np.log(b.column_scale[b.prior.flat(b)]).sum() for b in dense.blocks)
    rows = design.copies @ _left_out_of_likelihood(dense) if isinstance(design, Design) else 0.0
    return float(fit.integral.log_mass + rows - units)


def pointwise(regression: Regression, fit: EPFit) -> Floats:
    """Return each observation's log density given the others, and in a second row given all.

    Without its row, the scales' posterior is divided by that first density.
    """
    design: Any = regression.design
    rows, columns = fit.dense, fit.columns
    if rows.likelihood.is_quadratic and design.tall:  # its rows may be reduced
        rows = default.applied(regression, with_rows(regression).dense())
        columns = Columns.of(rows)
    has_weight = design.pooled().weights_or_ones > 0
    copies = design.copies[has_weight]

    def at(component: Component) -> Floats:
        problem, solution, *_ = component
        fixed = replace(problem.fixed, likelihood=rows.likelihood)
        problem = replace(problem, fixed=fixed, columns=columns)
        sites = Sites(*(values / copies for values in problem.row_sites(solution.sites)))
        if problem.has_row_sites:
            own = len(problem.bent)
            mean = solution.cavity.centre[own:]
            variance = solution.sd[own:] ** 2
            cavity = sites.cavity(mean, variance)
            mass = np.log(2 * np.pi / cavity.precision) / 2 + cavity.slope**2 / cavity.precision / 2

            def log_mass(times: int) -> Floats:
                """Return that of each cavity times so many copies of its row's likelihood."""
                power = times / copies[:, None]
                return tilted_rows(
                    lambda eta: problem.log_likelihood(eta) * power, cavity, mean, variance**0.5
                ).log_mass

            one, two = log_mass(1), log_mass(2)
            return np.array([one - mass, two - one])
        normal = component.normal if columns is fit.columns else problem.normal(solution.sites)
        residual = rows.likelihood.y[:, 0] - normal.times(solution.mean)
        leverage = (normal.eta_variances() * sites.precision).clip(max=1 - 1e-15)
        gaps = np.array([residual / (1 - leverage), residual])
        precision = sites.precision * [1 - leverage, 1 / (1 + leverage)]
        return (np.log(precision / (2 * np.pi)) - precision * gaps**2) / 2

    shares = [component.share for component in fit.mixture]
    without, within = np.stack(in_threads(at, fit.mixture), axis=-1)
    values = np.array([-logsumexp(-without, 1, shares), logsumexp(within, 1, shares)])
    if fit.typical.problem.has_row_sites:
        values[0] += shapes.in_left_out(*fit.typical[:2], fit.typical.normal, copies)
    values += _left_out_of_likelihood(rows)[has_weight]
    if rows.likelihood.is_quadratic:  # its rows were multiplied by the roots of their copies too
        values += np.log(copies) / 2
    return values.repeat(copies, axis=1)


def _left_out_of_likelihood(dense: Regression) -> Floats:
    """Return the constants that the engines drop from the log density of each row's y."""
    design: Any = dense.design
    if design.trials is not None:
        return log_ways(design.y, design.trials - design.y + 1)
    if dense.likelihood.is_quadratic and design.precisions is not None:
        return np.log(design.precisions) / 2
    return np.zeros(len(design.y))
