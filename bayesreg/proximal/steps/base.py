"""What the Newton loop asks of a step."""

from abc import ABC, abstractmethod

from bayesreg.arrays import Floats
from bayesreg.proximal.quadratic import Quadratic


class Step(ABC):
    """A minimiser of one quadratic plus a penalty, which keeps what it can between calls."""

    exact = False
    """Whether it solves to rounding error, at a cost that is mostly paid once."""

    finished = True
    """Whether the last call met its slack before it ran out of iterations."""

    quadratic: Quadratic

    def fewest(self, lam: float) -> int:
        """How many times to take it, even from a point that passes the check."""
        return 1

    @abstractmethod
    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        """The new w, given the gradient g at w. Each entry's violation may reach its `slack`."""
