"""Work on top of a model: cross-validation, selection, comparison, pooling and calibration."""

from bayesreg.workflow.calibration import calibrate
from bayesreg.workflow.comparison import compare
from bayesreg.workflow.cross_validation import cross_validate
from bayesreg.workflow.held_out import kfold
from bayesreg.workflow.pooling import pool
from bayesreg.workflow.predictive import performance
from bayesreg.workflow.selection import select

__all__ = ["calibrate", "compare", "cross_validate", "kfold", "performance", "pool", "select"]
