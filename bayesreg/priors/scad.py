"""The smoothly clipped absolute deviation of Fan and Li (2001)."""

from dataclasses import dataclass

from bayesreg.priors.block import Block
from bayesreg.priors.concave import FlatTailedPrior, check_above
from bayesreg.proximal import Penalty
from bayesreg.proximal.penalties.nonconvex import Clipped


@dataclass(frozen=True)
class SCAD(FlatTailedPrior):
    """The penalty is the lasso's up to |w| = lam, and its slope then falls to 0 at gamma lam.

    It has a mode and a path. Its posterior needs `at(lam)`, and exists only where `Uniform`'s does.
    """

    gamma: float = 3.7

    description = "pulls small coefficients to zero, and leaves those above gamma lambda alone."
    equation = "penalty'(|w|) = (gamma lambda - |w|) / (gamma - 1), cut to between 0 and lambda"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("gamma", self.gamma, 2)

    def penalty(self, block: Block) -> Penalty:
        return Clipped(self.gamma, factors=block.factors, signs=block.signs)

    def settings(self) -> dict[str, str]:
        return super().settings() | {"gamma": f"= {self.gamma:g}"}
