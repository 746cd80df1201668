"""A formula's variables, learned from the rows: numbers or levels, baselines and contrasts."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import label
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula import levels, syntax, transforms
from bayesreg.formula.expressions import Source, numbers
from bayesreg.formula.parsing import Mention
from bayesreg.formula.smooths import PLAIN
from bayesreg.formula.splines import check_basis


@dataclass(frozen=True)
class Variable:
    """One column of numbers, or with `suffixes` several.

    A factor has `levels`. Its columns indicate all of them but the `baseline`, or else each level
    has a row of `contrasts`.
    """

    name: str
    source: Source
    suffixes: tuple[str, ...] | None = None
    levels: tuple[str, ...] | None = None
    baseline: str | None = None
    contrasts: tuple[tuple[float, ...], ...] | None = None

    @property
    def terms(self) -> list[str]:
        suffixes = self.suffixes
        return [self.name] if suffixes is None else [f"{self.name}[{x}]" for x in suffixes]

    @property
    def width(self) -> int:
        return 1 if self.suffixes is None else len(self.suffixes)

    @property
    def entries_per_row(self) -> int:
        indicates = self.levels is not None and self.contrasts is None
        return min(self.width, 1) if indicates else self.width

    @property
    def is_smooth(self) -> bool:
        suffixes = self.suffixes or ()
        return self.levels is None and any(suffixes[: len(x)] == x for x in PLAIN.values())

    def part_across_rows(self) -> str | None:
        return None if isinstance(self.source, str) else self.source.part_across_rows()

    def check_row_wise(self) -> None:
        if part := self.part_across_rows():
            raise InputError(
                f"{self.name} depends on other rows, as far as can be told from {part}, so on new "
                "rows it would not mean what it did in the fit. Use center() or scale(), write in "
                "the number, or compute it as a column of the data."
            )

    def values(self, table: Table) -> Any:
        source = self.source
        return table.frame[source] if isinstance(source, str) else source.evaluate(table)

    def entries(self, table: Table) -> tuple[Floats, Ints]:
        """Return the values that may not be 0, of shape (n, m), and their columns: (n or 1, m)."""
        values, every = self.values(table), np.arange(self.width)[None]
        if self.levels is None:
            return numbers(values).reshape(len(table), self.width), every
        codes = levels.codes(self.name, pd.Series(values), self.levels, table)
        if self.contrasts is not None:
            return np.vstack([self.contrasts, np.full(self.width, np.nan)])[codes], every
        shown = np.array([level != self.baseline for level in self.levels])
        rows = codes[:, None][:, : self.entries_per_row]
        return np.append(shown, np.nan)[rows], (np.cumsum(shown) - 1).clip(0)[rows]

    def with_positions(self, labels: Sequence[str]) -> "Variable":
        """Return it as a response whose numbers are the positions of its labels."""
        positions = tuple((float(i),) for i in range(len(labels)))
        return replace(self, levels=tuple(labels), contrasts=positions)

    def with_every_level(self) -> "Variable":
        return replace(self, suffixes=self.levels, baseline=None, contrasts=None)


def predictor(
    mention: Mention, table: Table, weights: Floats | None, is_factor: bool, baseline: object
) -> Variable:
    """Return the variable as these rows show it. Only a factor takes the `baseline`."""
    variable, values = evaluated(mention, table, weights)
    if np.ndim(values) == 2 or (values.dtype.kind in "fiubM" and not is_factor):
        return variable
    contrasts, names = _settings_of_c(mention.name) if mention.wrapper == "C" else (None, None)
    variable = replace(variable, levels=(names := names or levels.levels_of(values)))
    kind = type(contrasts).__name__
    if contrasts is not None and kind not in ("TreatmentContrasts", "SASContrasts"):
        if baseline is not None:
            raise InputError(f"{mention.name} has contrasts of its own, so it has no baseline.")
        return _with_contrasts(variable, list(names), contrasts)
    if baseline is None:
        base = getattr(contrasts, "base", None)
        default = names[-1 if kind == "SASContrasts" else 0]
        baseline = base if isinstance(base, str | int | float) else default
    first = names[levels.position(mention.name, baseline, names)]
    return replace(variable, baseline=first, suffixes=tuple(f"T.{x}" for x in names if x != first))


def response(
    mention: Mention, table: Table, weights: Floats | None, is_factor: bool, baseline: object
) -> Variable:
    """Return a response. If it has labels, or a `baseline`, its numbers are their positions."""
    variable, values = evaluated(mention, table, weights)
    if np.ndim(values) != 1:
        raise InputError(f"The response {mention.name} must be a single column.")
    if values.dtype.kind in "fiuM" and not is_factor and baseline is None:
        return variable
    labels = list(("False", "True") if values.dtype.kind == "b" else levels.levels_of(values))
    if isinstance(values.dtype, pd.CategoricalDtype) and len(values.dtype.categories) == 2:
        labels = list(map(label, values.dtype.categories))
    if mention.wrapper == "C" and (stated := _settings_of_c(mention.name)[1]):
        name = mention.source if isinstance(mention.source, str) else mention.name
        variable, labels = replace(variable, name=name), list(stated)
    if baseline is not None:
        labels.insert(0, labels.pop(levels.position(mention.name, baseline, labels)))
    return variable.with_positions(labels)


def is_ordered(mention: Mention, table: Table) -> bool:
    """Return whether a response's values have an order other than that of the alphabet."""
    if mention.wrapper == "C" and _settings_of_c(mention.name)[1]:
        return True
    dtype = evaluated(mention, table, None)[1].dtype
    return dtype.kind in "fiub" or bool(getattr(dtype, "ordered", False))


def evaluated(mention: Mention, table: Table, weights: Floats | None) -> tuple[Variable, Any]:
    """Return the variable without any levels, and its values: a Series, or of shape (n, k)."""
    if isinstance(mention.source, str):
        return Variable(mention.name, mention.source), table.frame[mention.source]
    source, values = mention.source.learn(table, weights)
    if np.ndim(values) == 1:
        return Variable(mention.name, source), pd.Series(values)
    if np.asarray(values).dtype.kind not in "fiub":
        raise InputError(f"{mention.name} gives several columns, so they must hold numbers.")
    width = np.shape(values)[1]
    suffixes = tuple(map(str, range(width)))
    last = source.learned[-1] if source.learned else None
    empty = np.empty((0, 2) if last and last["kind"] == "surface" else 0)
    if last and transforms.basis(empty, **last).shape == (0, width):
        suffixes = transforms.suffixes(last, width)
    return Variable(mention.name, source, suffixes), values


def _settings_of_c(text: str) -> tuple[Any, tuple[str, ...] | None]:
    """Return the contrasts and levels in the user's `C(x, ...)`. Only their results are saved."""
    from formulaic.transforms import TRANSFORMS

    def C(_: None, contrasts: Any = None, *, levels: Any = None) -> Any:
        named = None if levels is None else tuple(dict.fromkeys(map(label, levels)))
        return contrasts() if isinstance(contrasts, type) else contrasts, named

    call: Any = syntax.parse(text)
    call.args[0] = ast.Constant(None)
    try:
        return eval(ast.unparse(call), {**TRANSFORMS, "C": C})
    except Exception as error:  # The user's own Python can raise anything.
        raise InputError(f"{text} cannot be computed: {error}.") from error


def _with_contrasts(factor: Variable, names: list[str], contrasts: Any) -> Variable:
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts

    try:
        check_basis(0, len(names) - 1)
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        coding = contrasts.get_coding_matrix(names, reduced_rank=True)
        form = contrasts.get_factor_format(names, reduced_rank=True)
    except (ValueError, TypeError, IndexError) as error:
        reason = str(error).rstrip(".")
        raise InputError(
            f"The contrasts of {factor.name} do not fit its levels: {reason}."
        ) from None
    suffixes = tuple(form.format(name="", field=field)[1:-1] for field in coding.columns)
    matrix = tuple(map(tuple, coding.to_numpy(dtype=float).tolist()))
    return replace(factor, suffixes=suffixes, contrasts=matrix)
