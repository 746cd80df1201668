"""The minimax concave penalty of Zhang (2010)."""

from dataclasses import dataclass

from bayesreg.priors.block import Block
from bayesreg.priors.concave import FlatTailedPrior, check_above
from bayesreg.proximal import Penalty
from bayesreg.proximal.penalties.nonconvex import Minimax


@dataclass(frozen=True)
class MCP(FlatTailedPrior):
    """The penalty's slope is max(lam - |w| / gamma, 0), so large coefficients are not shrunk.

    It has a mode and a path. Its posterior needs `at(lam)`, and exists only where `Uniform`'s does.
    """

    gamma: float = 3.0

    description = "pulls small coefficients to zero, and leaves those above gamma lambda alone."
    equation = "penalty'(|w|) = max(lambda - |w| / gamma, 0)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above("gamma", self.gamma, 1)

    def penalty(self, block: Block) -> Penalty:
        return Minimax(self.gamma, factors=block.factors, signs=block.signs)

    def settings(self) -> dict[str, str]:
        return super().settings() | {"gamma": f"= {self.gamma:g}"}
