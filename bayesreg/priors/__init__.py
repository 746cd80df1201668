"""The priors, one to a file, and the base classes for one of your own."""

from bayesreg.priors.base import Prior, ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.priors.elastic_net import ElasticNet
from bayesreg.priors.gaussian import Gaussian
from bayesreg.priors.group_lasso import GroupLasso
from bayesreg.priors.laplace import Laplace
from bayesreg.priors.nuclear_norm import NuclearNorm
from bayesreg.priors.total_variation import TotalVariation
from bayesreg.priors.uniform import Uniform

__all__ = [
    "Block",
    "ElasticNet",
    "Gaussian",
    "GroupLasso",
    "Laplace",
    "NuclearNorm",
    "Prior",
    "ScaledPrior",
    "TotalVariation",
    "Uniform",
]
