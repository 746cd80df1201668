"""The latent variables that make a likelihood normal in eta, for the Gibbs engine."""

import math
from enum import IntEnum

# Of the latent error behind a logit.
LOGISTIC_VARIANCE = math.pi**2 / 3


class Augmentation(IntEnum):
    """Given a precision omega for each row, a working response is N(eta, sigma^2 / omega)."""

    # omega is 1 and the working response is y.
    NONE = 0
    # omega ~ Gamma(df / 2, df / 2) and the working response is y.
    GAMMA = 1
    # omega ~ PG(1, eta), the working response is (y - 1/2) / omega, and sigma is 1.
    POLYA_GAMMA = 2
    # With r = 1 / dispersion, it is the binomial's for y + r trials at log odds eta - log(r).
    NEGATIVE_BINOMIAL = 3
    # It is the negative binomial's for a large r, which makes a sweep only a proposal.
    POISSON = 4
