"""What a fit gives back. Nothing here runs a solver or a sampler."""

from bayesreg.results.mode import Mode
from bayesreg.results.path import Path, PosteriorPath
from bayesreg.results.posterior import Posterior, load
