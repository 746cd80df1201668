"""The priors, one to a file, and the base classes for one of your own."""

from bayesreg.priors.base import Prior, ScaledPrior
from bayesreg.priors.block import Block
from bayesreg.priors.elastic_net import ElasticNet
from bayesreg.priors.gaussian import Gaussian
from bayesreg.priors.group_lasso import GroupLasso
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.laplace import Laplace
from bayesreg.priors.mixture import LocalScale, Mixture
from bayesreg.priors.nuclear_norm import NuclearNorm
from bayesreg.priors.r2d2 import R2D2
from bayesreg.priors.regularized_horseshoe import RegularizedHorseshoe
from bayesreg.priors.spike_slab import SpikeSlab
from bayesreg.priors.standalone import sample_coefficients
from bayesreg.priors.total_variation import TotalVariation
from bayesreg.priors.uniform import Uniform

__all__ = [
    "R2D2",
    "Block",
    "ElasticNet",
    "Gaussian",
    "GroupLasso",
    "Horseshoe",
    "Laplace",
    "LocalScale",
    "Mixture",
    "NuclearNorm",
    "Prior",
    "RegularizedHorseshoe",
    "ScaledPrior",
    "SpikeSlab",
    "TotalVariation",
    "Uniform",
    "sample_coefficients",
]
