"""Predictions for new rows in partitions: the same work, mapped over them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.dask_arrays import side_by_side
from bayesreg.data.partitions import Partitions
from bayesreg.data.sources import is_dask
from bayesreg.data.table import Table, require
from bayesreg.errors import InputError, listing
from bayesreg.formula import Recipe
from bayesreg.formula.expressions import columns_of
from bayesreg.results.info import ModelInfo

# Takes rows in memory and a `Request`. Gives a frame or a Series.
Predict = Callable[[Any, Any], Any]


def predict(on_rows: Predict, info: ModelInfo, new: Any, request: Any) -> Any:
    """For a Dask frame or array, a lazy Dask frame. For a folder, the predictions themselves."""
    recipe = request.recipe(info)
    given = {k: v for k, v in request._asdict().items() if k != "times"}
    arrays = {f"the {k}": v for k, v in given.items() if not (v is None or np.isscalar(v))}
    if is_dask(new):
        new = _named(recipe, new, arrays)
    elif arrays:
        raise InputError(f"With a folder of files, give {' and '.join(arrays)} as a column's name.")
    request = request._replace(**{k: f"the {k}" for k in given if f"the {k}" in arrays})
    partitions = Partitions.of(new)
    recipe.check_levels_are_given(partitions.columns)
    require(recipe.columns, partitions.columns, "the new rows")
    empty = on_rows(partitions.header, request)
    columns = columns_to_read(partitions, recipe, *request)
    work = partial(_predict_partition, on_rows, request, empty)
    if is_dask(new):
        return partitions.map_frame(work, columns, empty)
    tasks = partitions.map(work, columns)
    labelled = not isinstance(partitions.header.index, pd.RangeIndex)
    return pd.concat(partitions.compute(tasks), ignore_index=not labelled)


def columns_to_read(partitions: Partitions, recipe: Recipe, *others: Any) -> list[str]:
    """Return all that a prediction or its weight may use, and any that the `others` name."""
    trials = (name for x in recipe.counts for name in columns_of(x.source))
    used = *recipe.columns, *recipe.vector_columns, *trials, *others
    names = {name for name in used if isinstance(name, str)}
    return [name for name in partitions.columns if name in names]


def _named(recipe: Recipe, new: Any, arrays: dict[str, Any]) -> Any:
    """A Dask frame. The columns of a Dask array take the names that they had in the fit."""
    frame, names = side_by_side(new, arrays)
    if "x" not in names:
        return frame
    wanted = recipe.array_names()
    if len(names["x"]) != len(wanted):
        raise InputError(
            f"The new rows have {len(names['x'])} columns, but the model needs {listing(wanted)}."
        )
    return frame.rename(columns=dict(zip(names["x"], wanted, strict=True)))


def _predict_partition(
    on_rows: Predict, request: Any, empty: Any, chunks: Iterator[Table], number: int | None
) -> Any:
    return pd.concat([on_rows(chunk, request) for chunk in chunks] or [empty])
