"""A recipe as JSON, with an object for each dataclass. docs/format.md describes it."""

import json
from contextlib import suppress
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from bayesreg.errors import InputError
from bayesreg.formula.expressions import Expression
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.parts import Product
from bayesreg.formula.transforms import BASES
from bayesreg.formula.variables import Variable

VERSION = 2

T = TypeVar("T")


def write(recipe: object) -> str:
    return json.dumps({"version": VERSION, **_fields(recipe)}, default=_fields, allow_nan=False)


def read(text: str, cls: type[T]) -> T:
    try:
        if (version := (saved := json.loads(text))["version"]) not in (1, VERSION):
            raise InputError(
                f"The saved recipe has version {version!r}, and this release reads "
                f"version {VERSION}. Upgrade bayesreg."
            )
        saved = json.loads(text, object_hook=_from_version_1) if version == 1 else saved
        del saved["version"]
        return _typed(saved, cls)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"The saved recipe is damaged ({error!r}). Save the fit again.") from None


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Expression) and (part := item.unsaved_part()):
        raise InputError(
            f"This formula cannot be saved: {part} is not among the functions that a saved file "
            "may hold (arithmetic, comparisons, C, I, log, exp, sqrt, scale, poly, bs, ns and "
            "others that docs/data.md lists). Compute it as a column of the data, and fit again."
        )
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has a variable's source among its other keys, and calls plain terms `columns`."""
    if "expression" in saved:
        source = {key: saved.pop(key) for key in ("columns", "text_columns", "learned")}
        saved["source"] = {"text": saved.pop("expression"), **source}
    return {{"column": "source", "columns": "terms"}.get(k, k): v for k, v in saved.items()}


def _typed(saved: Any, kind: Any) -> Any:
    """Return JSON as an instance of an annotation, or raise TypeError."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is UnionType:
        for choice in args:
            with suppress(TypeError):
                return _typed(saved, choice)
    elif origin is tuple and isinstance(saved, list):
        return tuple([_typed(item, args[0]) for item in saved])
    elif origin is dict and isinstance(saved, dict):
        return {key: _typed(item, args[1]) for key, item in saved.items()}
    elif is_dataclass(kind) and isinstance(saved, dict) and isinstance(kind, type):
        kinds = {field.name: field.type for field in fields(kind)}
        return _checked(kind(**{key: _typed(item, kinds.get(key)) for key, item in saved.items()}))
    elif origin is None and (kind is Any or isinstance(saved, kind)):
        return saved
    raise TypeError(f"found {type(saved).__name__} in place of {kind}")


def _checked(item: T) -> T:
    match item:
        case Expression() if part := item.unsaved_part():
            raise InputError(
                f"The saved formula holds {part}, which is not among the functions that a saved "
                "file may hold. It was not run. bayesreg did not write this file as it stands."
            )
        case Expression() if not BASES.keys() >= {x["kind"] for x in item.learned}:
            raise ValueError(f"{item.text} has a transform of an unknown kind")
        case Variable(levels=tuple(levels), contrasts=contrasts):
            shown = sum(level != item.baseline for level in levels)
            widths = [shown] * len(levels) if contrasts is None else list(map(len, contrasts))
            if widths != [item.width] * len(levels):
                raise ValueError(f"the columns of {item.name} do not fit its levels")
        case Grouping() if len(item.varying) != len(item.sets) or len(item.levels) < 2:
            raise ValueError(f"the random effects of {item.name} do not fit its levels")
        case Product(variables=()):
            raise ValueError("a part has no variables")
    return item
