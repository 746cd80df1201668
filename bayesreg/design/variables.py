"""Learning a formula's variables from the rows: numbers or levels, baselines and contrasts."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.design.expressions import Expression
from bayesreg.design.formula import Mention
from bayesreg.design.parts import Factor, Numeric, Source, position_of, values_of
from bayesreg.design.syntax import Syntax
from bayesreg.errors import InputError, listing
from bayesreg.tables.columns import is_numeric, label
from bayesreg.tables.table import Table


@dataclass(frozen=True)
class Variable:
    """A variable before it has seen any row. `C(...)` and `factors=` make it `is_factor`."""

    name: str
    source: Source
    is_factor: bool = False
    contrasts: Any = None
    levels: tuple[str, ...] | None = None

    @classmethod
    def of(cls, mention: Mention, known: Collection[str], factors: Collection[str]) -> "Variable":
        if not mention.computed:
            return cls(mention.text, mention.text, mention.text in factors)
        parsed = Syntax.parse(mention.text)
        node, settings = parsed.tree, None
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "C" and node.args:
            settings = _settings_of_c(mention.text, node)
            node = node.args[0]
        source: Source | None = parsed.column(node, known)
        if source is None:
            source = Expression.typed_by_user(parsed.text(node), known)
        if settings is None:
            return cls(mention.text, source, source in factors)
        return cls(mention.text, source, True, *settings)

    def learn(
        self, table: Table, weights: Floats | None, reference: Mapping[str, object]
    ) -> Numeric | Factor:
        source = self.source
        if isinstance(source, Expression):
            source = source.learn(table.frame, weights)
        values = values_of(source, table.frame)
        if np.ndim(values) == 2:
            return Numeric(self.name, source, _suffixes(source, np.shape(values)[1]))
        values = pd.Series(values)
        if is_numeric(values.dtype) and not self.is_factor:
            return Numeric(self.name, source)
        levels = self.levels or levels_of(values)
        factor = indicators(Factor(self.name, source, levels, ()))
        wanted = reference.get(
            self.name, reference.get(source) if isinstance(source, str) else None
        )
        return self._coded(factor, wanted)

    def _coded(self, factor: Factor, baseline: object) -> Factor:
        kind = type(self.contrasts).__name__
        if self.contrasts is not None and kind not in ("TreatmentContrasts", "SASContrasts"):
            if baseline is not None:
                raise InputError(f"{self.name} has contrasts of its own, so it has no baseline.")
            return _with_contrasts(factor, self.contrasts)
        if baseline is None:
            base = getattr(self.contrasts, "base", None)
            default = factor.levels[-1 if kind == "SASContrasts" else 0]
            baseline = base if isinstance(base, str | int | float) else default
        at = position_of(baseline, {level: i for i, level in enumerate(factor.levels)})
        if at is None:
            raise InputError(
                f"The baseline {label(baseline)!r} is not a level of {self.name!r}. "
                f"Its levels are {listing(factor.levels, most=12)}."
            )
        others = (f"T.{level}" for i, level in enumerate(factor.levels) if i != at)
        return replace(factor, baseline=factor.levels[at], suffixes=tuple(others))


def levels_of(values: pd.Series) -> tuple[str, ...]:
    """The values that occur, in the order of their categories, or else sorted."""
    return tuple(dict.fromkeys(map(label, values.dropna().drop_duplicates().sort_values())))


def indicators(factor: Factor) -> Factor:
    """The same factor with a column for every level."""
    return replace(factor, suffixes=factor.levels, baseline=None, contrasts=None)


def _suffixes(source: Source, width: int) -> tuple[str, ...]:
    learned = (
        source.learned[-1].suffixes if isinstance(source, Expression) and source.learned else None
    )
    return tuple(map(str, learned if learned and len(learned) == width else range(width)))


def _settings_of_c(text: str, call: ast.Call) -> tuple[Any, tuple[str, ...] | None]:
    """The contrasts and levels in the user's `C(x, ...)`. Only their results are ever saved."""
    from formulaic.transforms import TRANSFORMS

    def C(_: None, contrasts: Any = None, *, levels: Any = None) -> Any:
        named = None if levels is None else tuple(dict.fromkeys(map(label, levels)))
        return contrasts() if isinstance(contrasts, type) else contrasts, named

    bare = ast.Call(call.func, [ast.Constant(None), *call.args[1:]], call.keywords)
    try:
        return eval(ast.unparse(bare), {**TRANSFORMS, "C": C})
    except Exception as error:  # The user's own Python can raise anything.
        raise InputError(f"{text} cannot be computed: {error}.") from error


def _with_contrasts(factor: Factor, contrasts: Any) -> Factor:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts

    levels = list(factor.levels)
    try:
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        coding = contrasts.get_coding_matrix(levels, reduced_rank=True)
        form = contrasts.get_factor_format(levels, reduced_rank=True)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"The contrasts of {factor.name} do not fit its levels: {error}."
        ) from None
    suffixes = tuple(form.format(name="", field=field)[1:-1] for field in coding.columns)
    matrix = tuple(map(tuple, coding.to_numpy(dtype=float).tolist()))
    return replace(factor, suffixes=suffixes, contrasts=matrix)
