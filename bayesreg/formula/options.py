"""The choices that `from_formula` and `from_arrays` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from bayesreg.errors import InputError
from bayesreg.formula.roles import ROLES, columns_named
from bayesreg.formula.weights import checked_type


@dataclass(frozen=True)
class Options:
    """`vectors` has those of the `ROLES` that were given, each a column's name or an array."""

    vectors: dict[str, Any]
    factors: tuple[str, ...]
    reference: dict[Any, object]
    missing: str
    exclude: tuple[str, ...]
    weight_type: str | None
    predictors: dict[str, str]
    like_mean: tuple[str, ...] = ()  # other predictors, which have the mean's formula
    robust: bool = False
    # Of the family: whether it reads cbind() as trials, and whether its loss is a sum of squares.
    takes_trials: bool = False
    quadratic: bool = True

    @classmethod
    def of(
        cls,
        *,
        factors: Any = (),
        reference: Mapping[Any, object] | None = None,
        missing: str = "raise",
        exclude: Any = (),
        weight_type: str | None = None,
        predictors: Mapping[str, str] | None = None,
        like_mean: tuple[str, ...] = (),
        robust: bool = False,
        takes_trials: bool = False,
        quadratic: bool = True,
        **vectors: Any,
    ) -> "Options":
        if not isinstance(reference, Mapping | None):
            raise InputError("reference must map factors to baselines, as in {'region': 'north'}.")
        if not isinstance(robust, bool | np.bool_):
            raise InputError(
                f"robust is True or False, not {robust!r}. For clusters give cluster=."
            )
        if missing not in ("raise", "drop"):
            raise InputError(f"missing must be 'raise' or 'drop', not {missing!r}.")
        predictors = {} if predictors is None else predictors
        is_mapping = isinstance(predictors, Mapping)
        if not (is_mapping and all(isinstance(x, str) for x in chain(*predictors.items()))):
            raise InputError(
                "predictors must map a parameter to the right side of a formula, as in "
                "{'sigma': 'x + z'}."
            )
        return cls(
            {role: vectors[role] for role in ROLES if vectors.get(role) is not None},
            _names(factors),
            {str(name): level for name, level in (reference or {}).items()},
            missing,
            _names(exclude),
            checked_type(weight_type, vectors.get("weights") is not None),
            dict(predictors),
            tuple(name for name in like_mean if name not in predictors),
            bool(robust) or vectors.get("cluster") is not None,
            takes_trials,
            quadratic,
        )

    @property
    def named(self) -> list[str]:
        """The columns that serve as vectors."""
        return [name for given in self.vectors.values() for name in columns_named(given)]

    def by_position(self) -> "Options":
        """For columns without names, which are x0, x1, ...: 2 stands for x2."""

        def name(given: str) -> str:
            return f"x{given}" if given.isdecimal() else given

        return replace(
            self,
            factors=tuple(map(name, self.factors)),
            exclude=tuple(map(name, self.exclude)),
            reference={name(key): level for key, level in self.reference.items()},
        )

    def recalled(self, role: str) -> str | bool:
        """What a recipe keeps of a vector: its column, or whether there was one."""
        given = self.vectors.get(role)
        return given if isinstance(given, str) else given is not None


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(str, names)) if is_several else (str(names),)
