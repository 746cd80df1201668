"""The default prior of the terms that a formula names."""

from dataclasses import dataclass

from bayesreg.priors.gaussian import Gaussian


@dataclass(frozen=True)
class Weak(Gaussian):
    """A Gaussian prior on uncorrelated columns, whose fixed scale is wider than any effect."""

    target_accept = 0.85
    description = "is weak: it keeps these terms finite, and hardly shrinks them."

    @property
    def name(self) -> str:
        return "Gaussian"

    @property
    def may_be_too_narrow(self) -> bool:
        return False

    def settings(self) -> dict[str, str]:
        return {"scale": f"= {self.scale:.4g}, once the columns are made uncorrelated"}
