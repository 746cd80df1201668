"""A regression is a matrix, a likelihood and blocks: how it is built, and when it is improper."""

from bayesreg.regression.construction import build, on_rows
from bayesreg.regression.regression import Regression
