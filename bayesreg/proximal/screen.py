"""The check of all terms after each solve, which on a wide X is limited by reading memory."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Selecting
from bayesreg.proximal.problem import Problem


class Screen:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def entries(self, r: Floats, lam: float) -> Floats:
        return self._problem.penalty.entry(self._problem.X.T @ r)
