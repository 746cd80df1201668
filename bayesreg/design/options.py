"""The choices that `from_formula` and `from_arrays` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bayesreg.design.weights import checked_type
from bayesreg.errors import InputError


@dataclass(frozen=True)
class Options:
    """`vectors` has those of weights, offset and exposure that were given: names or arrays."""

    vectors: dict[str, Any]
    factors: tuple[str, ...]
    reference: dict[Any, object]
    missing: str
    exclude: tuple[str, ...]
    weight_type: str | None

    @classmethod
    def of(
        cls,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        factors: Any = (),
        reference: Mapping[Any, object] | None = None,
        missing: str = "raise",
        exclude: Any = (),
        weight_type: str | None = None,
    ) -> "Options":
        if not isinstance(reference, Mapping | None):
            raise InputError("reference must map factors to baselines, as in {'region': 'north'}.")
        if missing not in ("raise", "drop"):
            raise InputError(f"missing must be 'raise' or 'drop', not {missing!r}.")
        vectors = {"weights": weights, "offset": offset, "exposure": exposure}
        return cls(
            {role: given for role, given in vectors.items() if given is not None},
            _names(factors),
            {str(name): level for name, level in (reference or {}).items()},
            missing,
            _names(exclude),
            checked_type(weight_type, weights is not None),
        )

    @property
    def named(self) -> list[str]:
        """The columns that serve as weights, offset or exposure."""
        return [given for given in self.vectors.values() if isinstance(given, str)]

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
        """What a recipe keeps of an offset or exposure: its column, or whether there was one."""
        given = self.vectors.get(role)
        return given if isinstance(given, str) else given is not None


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(str, names)) if is_several else (str(names),)
