from .base import Prior as Prior
from .base import ScaledPrior as ScaledPrior
from .block import Block as Block
from .elastic_net import ElasticNet as ElasticNet
from .gaussian import Gaussian as Gaussian
from .group_lasso import GroupLasso as GroupLasso
from .horseshoe import Horseshoe as Horseshoe
from .laplace import Laplace as Laplace
from .lkj import LKJ as LKJ
from .mixture import LocalScale as LocalScale
from .mixture import Mixture as Mixture
from .nuclear_norm import NuclearNorm as NuclearNorm
from .r2d2 import R2D2 as R2D2
from .regularized_horseshoe import RegularizedHorseshoe as RegularizedHorseshoe
from .spike_slab import SpikeSlab as SpikeSlab
from .standalone import sample_coefficients as sample_coefficients
from .total_variation import TotalVariation as TotalVariation
from .uniform import Uniform as Uniform

NAMES: list[str]
