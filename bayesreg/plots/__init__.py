"""Arrays and frames in, matplotlib Axes out. matplotlib is imported only to draw."""

from bayesreg.plots.checks import binned_check, predictive_check, survival_check
from bayesreg.plots.curves import evidence_curves
from bayesreg.plots.effects import caterpillar, effect, smooths, surface, survival
from bayesreg.plots.paths import path, posterior_path
from bayesreg.plots.style import coefficient_label
from bayesreg.plots.terms import forest, histogram, shares
