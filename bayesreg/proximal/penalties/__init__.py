"""Penalties: each is a value, a prox and the traits that open a faster way to its minimiser."""

from bayesreg.proximal.penalties.base import Penalty
from bayesreg.proximal.penalties.group import GroupL2
from bayesreg.proximal.penalties.nuclear import Nuclear
from bayesreg.proximal.penalties.separable import L1, L1L2, L2, Box, Separable
from bayesreg.proximal.penalties.variation import Variation

__all__ = ["L1", "L1L2", "L2", "Box", "GroupL2", "Nuclear", "Penalty", "Separable", "Variation"]
