"""How a table became a design, in a form that repeats it on new rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayesreg.design import recipe_json
from bayesreg.design.new_rows import NewRows, new_rows
from bayesreg.design.parts import Columns, Factor, Numeric, Part, Product, columns_of
from bayesreg.errors import InputError, listing

# Rows that results add to the terms.
RESERVED = ("(intercept)", "(sigma)", "(df)", "(dispersion)", "(scale)")

Labels = tuple[tuple[str, ...] | None, ...]


@dataclass(frozen=True, repr=False)
class Recipe:
    """It holds no row of the fitted data.

    `labels` has, for each response, the labels coded 0, 1, ... or None, and is itself None when
    all are numeric. `offset` and `exposure` are a column's name, True for an array, or False.
    `array_columns` names the columns of an array of new rows, where those are not simply the terms.
    """

    parts: tuple[Part, ...]
    responses: tuple[str, ...]
    labels: Labels | None = None
    intercept: bool = True
    formula: str | None = None
    offset: str | bool = False
    exposure: str | bool = False
    array_columns: tuple[str, ...] | None = None

    @property
    def terms(self) -> tuple[str, ...]:
        """A name for each column of the design. One that would clash is put in back-quotes."""
        return self._names[0]

    @property
    def groups(self) -> tuple[str, ...]:
        """For each term, its part of the formula."""
        return self._names[1]

    @property
    def parents(self) -> dict[str, list[str]]:
        """For each interaction, the parts of the formula that have only some of its variables."""
        made_of: dict[str, set[object]] = {}
        start = 0
        for part in self.parts:
            if isinstance(part, Columns):
                groups = self.groups[start : start + part.width]
                made_of |= {group: {name} for group, name in zip(groups, part.terms, strict=True)}
            else:
                # An expression is kept apart from a column that has its text for a name.
                keys = (
                    v.source if isinstance(v.source, str) else (v.name,) for v in part.variables
                )
                made_of.setdefault(part.group, set()).update(keys)
            start += part.width
        return {
            group: [other for other, theirs in made_of.items() if theirs < own]
            for group, own in made_of.items()
            if len(own) > 1
        }

    @property
    def variables(self) -> list[Numeric | Factor]:
        """All that is not a plain column."""
        return [v for part in self.parts if isinstance(part, Product) for v in part.variables]

    @property
    def baselines(self) -> dict[str, str]:
        factors = (v for v in self.variables if isinstance(v, Factor))
        return {factor.name: factor.baseline for factor in factors if factor.baseline is not None}

    @property
    def columns(self) -> list[str]:
        """The columns that the terms are made from."""
        plain = (name for part in self.parts if isinstance(part, Columns) for name in part.terms)
        others = (name for variable in self.variables for name in columns_of(variable.source))
        return list(dict.fromkeys([*plain, *others]))

    @property
    def numeric_columns(self) -> set[str]:
        """Those of the `columns` that must hold numbers."""
        found = {name for part in self.parts if isinstance(part, Columns) for name in part.terms}
        for variable in self.variables:
            if not isinstance(source := variable.source, str):
                found.update(set(source.columns) - set(source.text_columns))
            elif isinstance(variable, Numeric):
                found.add(source)
        return found

    @property
    def text_columns(self) -> list[str]:
        """The other `columns`, which serve only as labels."""
        numeric = self.numeric_columns
        return [name for name in self.columns if name not in numeric]

    def for_arrays(self, columns: list[str]) -> "Recipe":
        """The same recipe, for which an array of new rows has these columns."""
        are_terms = not self.variables and self.columns == columns
        return self if are_terms else replace(self, array_columns=tuple(columns))

    def array_names(self) -> list[str]:
        """What the columns of an array of new rows stand for."""
        if self.array_columns is not None:
            return list(self.array_columns)
        if self.variables:
            raise InputError(
                f"The new rows must be a frame or a file with the columns {listing(self.columns)}, "
                "because the formula makes its terms from them."
            )
        return self.columns

    def rows(self, new: Any, *, offset: Any = None, exposure: Any = None) -> NewRows:
        """New rows, from a frame, a file or an array, ready to be turned into terms."""
        return new_rows(self, new, offset, exposure)

    def to_json(self) -> str:
        """Plain JSON. Refused if the formula goes beyond the functions that can be saved."""
        return recipe_json.write(self)

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        """Read `to_json`'s text. Nothing in it is ever run as code."""
        return recipe_json.read(text, cls)

    def __repr__(self) -> str:
        return f"<Recipe: {self.formula or 'arrays'}, {len(self.terms)} terms>"

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        products = [part for part in self.parts if isinstance(part, Product)]
        taken = set(RESERVED)
        # Terms that the formula made keep their names, and a column that imitates one gives way.
        made = iter([_unique(part.terms, taken) for part in products])
        taken.update(part.group for part in products)
        terms: list[str] = []
        groups: list[str] = []
        for part in self.parts:
            names = next(made) if isinstance(part, Product) else _unique(part.terms, taken)
            terms += names
            groups += [part.group] * len(names) if isinstance(part, Product) else names
        return tuple(terms), tuple(groups)


def _unique(names: tuple[str, ...], taken: set[str]) -> list[str]:
    unique = []
    for name in names:
        while name in taken:
            name = f"`{name}`"
        taken.add(name)
        unique.append(name)
    return unique
