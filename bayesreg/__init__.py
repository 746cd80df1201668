"""Regularised regression in which a prior is a penalty.

One prior gives the mode (ridge, the lasso and their kin) and the whole posterior:

    model = bayesreg.Model("y ~ .", bayesreg.datasets.diabetes(), prior=bayesreg.Laplace())
    model.map(lam=5.0).coef
    model.at(lam=5.0).sample(seed=0).summary()

Names are imported when first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesreg.version import VERSION

if TYPE_CHECKING:
    from bayesreg import datasets, estimators
    from bayesreg.design import read_table
    from bayesreg.errors import ConvergenceWarning, DataWarning, InputError
    from bayesreg.model import Model
    from bayesreg.priors import (
        R2D2,
        ElasticNet,
        Gaussian,
        GroupLasso,
        Horseshoe,
        Laplace,
        NuclearNorm,
        Prior,
        RegularizedHorseshoe,
        SpikeSlab,
        TotalVariation,
        Uniform,
    )
    from bayesreg.results import Mode, Path, Posterior, PosteriorPath, load
    from bayesreg.workflow import calibrate, compare, cross_validate, kfold, select

__version__ = VERSION

_SUBMODULES = ("datasets", "estimators", "priors", "teaching")
_NAMES = {
    "design": "read_table",
    "errors": "ConvergenceWarning DataWarning InputError",
    "model": "Model",
    "priors": "ElasticNet Gaussian GroupLasso Horseshoe Laplace NuclearNorm Prior R2D2 "
    "RegularizedHorseshoe SpikeSlab TotalVariation Uniform",
    "results": "Mode Path Posterior PosteriorPath load",
    "workflow": "calibrate compare cross_validate kfold select",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

__all__ = ["datasets", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bayesreg.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bayesreg.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bayesreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES})
