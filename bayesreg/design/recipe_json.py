"""A recipe as JSON. This is part of the saved format, and docs/data.md describes it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from bayesreg.design.expressions import Expression
from bayesreg.design.parts import Columns, Factor, Numeric, Part, Product, Source
from bayesreg.design.splines import BSplines, CubicSplines
from bayesreg.design.transforms import Affine, Polynomials, Powers
from bayesreg.errors import InputError

if TYPE_CHECKING:
    from bayesreg.design.recipe import Recipe

VERSION = 1
TRANSFORMS: dict[str, Any] = {
    "affine": Affine,
    "powers": Powers,
    "polynomials": Polynomials,
    "b_splines": BSplines,
    "cubic_splines": CubicSplines,
}
_KINDS = {cls: kind for kind, cls in TRANSFORMS.items()}
_NONE = type(None)


def write(recipe: "Recipe") -> str:
    document = {
        "version": VERSION,
        "formula": recipe.formula,
        "responses": recipe.responses,
        "labels": recipe.labels,
        "intercept": recipe.intercept,
        "offset": recipe.offset,
        "exposure": recipe.exposure,
        "array_columns": recipe.array_columns,
        "parts": [_write_part(part) for part in recipe.parts],
    }
    return json.dumps(document, allow_nan=False)


def read(text: str, cls: type["Recipe"]) -> "Recipe":
    try:
        saved = json.loads(text)
        if saved["version"] != VERSION:
            raise InputError(
                f"The saved recipe has version {saved['version']!r}, and this release reads "
                f"version {VERSION}. Upgrade bayesreg."
            )
        labels, array_columns = saved["labels"], saved["array_columns"]
        return cls(
            parts=tuple(map(_read_part, saved["parts"])),
            responses=_strings(saved["responses"]),
            labels=None if labels is None else tuple(x and _strings(x) for x in labels),
            intercept=_typed(saved["intercept"], bool),
            formula=_typed(saved["formula"], str, _NONE),
            offset=_typed(saved["offset"], str, bool),
            exposure=_typed(saved["exposure"], str, bool),
            array_columns=None if array_columns is None else _strings(array_columns),
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"The saved recipe is damaged ({error!r}). Save the fit again.") from None


def _write_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Columns):
        return {"columns": part.terms}
    return {"group": part.group, "variables": list(map(_write_variable, part.variables))}


def _read_part(saved: dict[str, Any]) -> Part:
    if "columns" in saved:
        return Columns(_strings(saved["columns"]))
    if not saved["variables"]:
        raise ValueError("a part has no variables")
    return Product(_typed(saved["group"], str), tuple(map(_read_variable, saved["variables"])))


def _write_variable(variable: Numeric | Factor) -> dict[str, Any]:
    saved = {"name": variable.name, **_write_source(variable.source), "suffixes": variable.suffixes}
    if isinstance(variable, Factor):
        saved.update(
            levels=variable.levels, baseline=variable.baseline, contrasts=variable.contrasts
        )
    return saved


def _read_variable(saved: dict[str, Any]) -> Numeric | Factor:
    name, source, suffixes = _typed(saved["name"], str), _read_source(saved), saved["suffixes"]
    if "levels" not in saved:
        return Numeric(name, source, None if suffixes is None else _strings(suffixes))
    levels, baseline, contrasts = _strings(saved["levels"]), saved["baseline"], saved["contrasts"]
    if contrasts is None:
        fits = sum(level != baseline for level in levels) == len(suffixes)
    else:
        contrasts = tuple(tuple(map(float, row)) for row in contrasts)
        fits = [len(row) for row in contrasts] == [len(suffixes)] * len(levels)
    if not fits:
        raise ValueError(f"the columns of {name} do not fit its levels")
    return Factor(name, source, levels, _strings(suffixes), baseline, contrasts)


def _write_source(source: Source) -> dict[str, Any]:
    if isinstance(source, str):
        return {"column": source}
    if (part := source.beyond_list()) is not None:
        raise InputError(
            f"This formula cannot be saved: {part} is not among the functions that a saved file "
            "may hold (arithmetic, comparisons, C, I, log, exp, sqrt, scale, poly, bs, cr and "
            "others that docs/data.md lists). Compute it as a column of the data, and fit again."
        )
    learned = [{"kind": _KINDS[type(item)], **asdict(item)} for item in source.learned]  # type: ignore[call-overload]
    return {
        "expression": source.text,
        "columns": source.columns,
        "text_columns": source.text_columns,
        "learned": learned,
    }


def _read_source(saved: dict[str, Any]) -> Source:
    if "column" in saved:
        return _typed(saved["column"], str)
    learned = tuple(
        TRANSFORMS[item["kind"]](**{key: _frozen(item[key]) for key in item if key != "kind"})
        for item in saved["learned"]
    )
    columns = _strings(saved["columns"]), _strings(saved["text_columns"])
    expression = Expression(_typed(saved["expression"], str), *columns, learned)
    if (part := expression.beyond_list()) is not None:
        raise InputError(
            f"The saved formula holds {part}, which is not among the functions that a saved file "
            "may hold. It was not run. bayesreg did not write this file as it stands."
        )
    return expression


def _typed(value: Any, *types: type) -> Any:
    if not isinstance(value, types):
        raise TypeError(f"found {type(value).__name__} in place of {types[0].__name__}")
    return value


def _strings(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
