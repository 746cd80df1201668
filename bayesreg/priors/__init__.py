"""The priors, one to a file, and the base classes for one of your own.

`__init__.pyi` is the one list of them. The package's exports and the command line follow it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_TOOLKIT = {"Block", "Prior", "ScaledPrior", "Penalty", "ConcavePenalty", "sample_coefficients"}
_TOOLKIT |= {"Mixture", "LocalScale", "GammaPower", "HalfT"}
NAMES = [name for name in __all__ if name[0].isupper() and name not in _TOOLKIT]
__all__ = [*NAMES, *sorted(_TOOLKIT)]
