"""Expectation propagation: an approximate posterior for log-concave models, with no chains."""

from bayesreg.engines.ep import evidence
from bayesreg.engines.ep.fit import EPFit
from bayesreg.engines.ep.obstacles import obstacle
