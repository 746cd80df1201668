"""Regularised regression in which a prior is a penalty.

One prior gives the mode (ridge, the lasso and their kin) and the whole posterior:

    model = bayesreg.Model("y ~ .", bayesreg.datasets.diabetes(), prior=bayesreg.Laplace())
    model.map(lam=5.0).coef
    model.at(lam=5.0).sample(seed=0).summary()

Names are imported when first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import bayesreg.forks  # it must see every fork
from bayesreg import hooks
from bayesreg.version import VERSION

if TYPE_CHECKING:
    from bayesreg import datasets, estimators, priors, teaching
    from bayesreg.data import read_table
    from bayesreg.errors import ConvergenceWarning, DataWarning, InputError, Interrupted
    from bayesreg.model import Model
    from bayesreg.priors import *
    from bayesreg.results import Mode, Path, Posterior, PosteriorPath, load
    from bayesreg.workflow import (
        calibrate,
        compare,
        cross_validate,
        kfold,
        performance,
        pool,
        select,
    )

__version__ = VERSION

# lazy_loader would do what follows, but importing it makes `import bayesreg` a quarter slower.
_SUBMODULES = ("datasets", "estimators", "priors", "teaching")
_NAMES = {
    "data": ["read_table"],
    "errors": ["ConvergenceWarning", "DataWarning", "InputError", "Interrupted"],
    "model": ["Model"],
    "results": ["Mode", "Path", "Posterior", "PosteriorPath", "load"],
    "workflow": [
        "calibrate",
        "compare",
        "cross_validate",
        "kfold",
        "performance",
        "pool",
        "select",
    ],
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bayesreg.{name}")
    exported = _NAMES | {"priors": ["Prior", *import_module("bayesreg.priors").NAMES]}
    homes = {export: home for home, names in exported.items() for export in names}
    if name == "__all__":
        return ["datasets", *homes]
    if name in homes:
        return getattr(import_module(f"bayesreg.{homes[name]}"), name)
    raise AttributeError(f"module 'bayesreg' has no attribute {name!r}")


def _lazily(module: str, name: str) -> Any:
    return lambda *arguments: getattr(import_module(f"bayesreg.{module}"), name)(*arguments)


hooks.PROVIDED |= {
    "report": _lazily("report.fit", "with_test_rows"),
    "arviz": _lazily("engines.arviz_groups", "completed"),
}


def __dir__() -> list[str]:
    return sorted({*__getattr__("__all__"), *_SUBMODULES})
