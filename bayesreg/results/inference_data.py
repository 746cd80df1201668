"""Draws as the DataTree that ArviZ takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.formula import Design, Recipe
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.version import VERSION

# The pointwise log-likelihood is kept if it takes no more than this.
MOST_POINTWISE_BYTES = 2**27
_MOST_OBSERVED = 10**7


def inference_data(
    info: ModelInfo,
    variables: Mapping[str, Floats],
    stats: Mapping[str, Any],
    attrs: Mapping[str, Any],
    terms_of: Mapping[str, tuple[str, Sequence[str]]],
    design: Design | None,
) -> Any:
    """`terms_of` gives, for each variable of a block's prior, the name and labels of its terms."""
    import xarray as xr

    from bayesreg.results.lazy import for_xarray

    recipe = info.recipe
    chains, draws = variables["w"].shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    by_response = ("response",) if info.several else ()
    names = {"term": recipe.terms, "response": recipe.responses} | dict(terms_of.values())
    effects = {grouping.site: (*grouping.axes, *by_response) for grouping in recipe.groupings}
    names |= {dim: labels for x in recipe.groupings for dim, labels in x.axes.items()}
    names |= {"cut": info.baseline.get("cut", ())}

    def dims(name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        if name == "w":
            return ("term", *by_response)
        if name == "intercept" or (name == "sigma" and shape):
            return by_response
        if name in info.family.variables and info.baseline.keys() & {"cut", "time"}:
            return ("cut",) if info.cuts else ("event_time",)
        if name in effects:
            return effects[name]
        dim, terms = terms_of.get(name, ("", ()))
        if shape == (len(terms), len(recipe.responses))[: len(shape)]:
            return (dim, *by_response)[: len(shape)]
        return tuple(f"{name}_dim_{i}" for i in range(len(shape)))

    def variable(name: str, values: Any) -> tuple[tuple[str, ...], Any]:
        return ("chain", "draw", *dims(name, values.shape[2:])), for_xarray(values)

    def dataset(arrays: Mapping[str, Any]) -> Any:
        group = xr.Dataset({name: variable(name, v) for name, v in arrays.items()}, coords)
        group.attrs = {"inference_library": "bayesreg", **attrs}
        group.attrs["inference_library_version"] = VERSION
        labelled: dict[str, Any] = {
            k: np.array(v, dtype=object) for k, v in names.items() if k in group.dims
        }
        if "event_time" in group.dims:
            strata = np.array(recipe.strata or [""], dtype=object)[info.baseline["stratum"]]
            labelled["time"] = ("event_time", info.baseline["time"])
            labelled |= {"stratum": ("event_time", strata)} if recipe.strata else {}
        return group.assign_coords(labelled)

    groups = {"posterior": dataset(variables), "sample_stats": dataset(stats)}
    if design is not None and design.copies.sum() <= _MOST_OBSERVED:
        rows = design.observations()
        labels = {"obs": _labels(design.rows[rows])}
        groups["observed_data"] = xr.Dataset(
            {"y": (("obs", *by_response), design.y[rows])},
            labels | {name: groups["posterior"][name] for name in by_response},
        )
        if 8 * chains * draws * len(rows) <= MOST_POINTWISE_BYTES:
            groups |= log_likelihood(info, groups["posterior"], design)
    return xr.DataTree.from_dict(groups)


def log_likelihood(info: ModelInfo, posterior: Any, design: Design) -> dict[str, Any]:
    """Return the group with that of each observation, if each has one. It is made when read."""
    import xarray as xr

    from bayesreg.results.lazy import lazy

    if not info.family.pointwise:
        return {}
    rows = design.observations()
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], len(rows))

    def values() -> Floats:
        by_row = Parameters(info, posterior).log_likelihood(design)
        return (by_row if design.weights is None else by_row[rows]).T.reshape(shape)

    coords = {name: posterior[name] for name in ("chain", "draw")}
    coords["obs"] = _labels(design.rows[rows])
    return {"log_likelihood": xr.Dataset({"y": (tuple(coords), lazy(values, shape))}, coords)}


def predictive_groups(
    source: str, draws: Parameters, parameters: Any, rows: Design, rng: np.random.Generator
) -> dict[str, Any]:
    """Return a new y for each row and draw, and the observed one. A class is its position."""
    import xarray as xr

    family, info = draws.family, draws.info
    if not family.generative:
        return {}
    y = np.moveaxis(family.positions(family.simulate(rng, *draws.on(rows))), -1, 0)
    observed = family.positions(rows.y.reshape(len(rows.y), -1))
    observed = observed if observed.shape[1] > 1 else observed[:, 0]
    coords = {"obs": _labels(rows.rows), "response": list(info.recipe.responses)}
    coords = dict(list(coords.items())[: observed.ndim])
    y = family.as_observed(y.reshape(*parameters["w"].shape[:2], *observed.shape))
    by_draw = {name: parameters[name] for name in ("chain", "draw")} | coords
    return {
        f"{source}_predictive": xr.Dataset({"y": (tuple(by_draw), y)}, by_draw),
        "observed_data": xr.Dataset({"y": (tuple(coords), observed.astype(y.dtype))}, coords),
    }


def in_model_order(group: Any, recipe: Recipe) -> Any:
    """Return the Dataset with its axes, terms and responses in the model's order, by label."""
    of_blocks = [dim for dim in group.dims if dim.partition("[")[0] == "penalised_term"]
    labels: dict[str, Any] = {"term": recipe.terms, "response": recipe.responses}
    labels |= {"cut": recipe.cuts}
    of_effects = {dim: names for x in recipe.groupings for dim, names in x.axes.items()}
    labels |= dict.fromkeys(of_blocks, recipe.terms) | of_effects
    for dim in labels.keys() & group.indexes.keys():
        present = group.indexes[dim]
        wanted = [name for name in labels[dim] if dim not in of_blocks or name in present]
        if len(present) != len(wanted) or set(present) != set(wanted):
            raise InputError(
                f"The draws' {dim} labels are not the model's, {listing(labels[dim])}. They may be "
                "reordered, but not dropped or renamed: use the draws as they were sampled."
            )
        if list(present) != wanted:
            group = group.sel({dim: wanted})
    axes = "chain", "draw", "obs", "term", *of_blocks, *of_effects, "cut", "event_time", "response"
    return group.transpose(*axes, "curve", "check_row", "replica", ..., missing_dims="ignore")


def _labels(rows: pd.Index) -> Any:
    """The rows' own labels where netCDF and ArviZ can take them, and otherwise 0, 1, 2, ..."""
    if not rows.is_unique:
        return np.arange(len(rows))
    if pd.api.types.is_integer_dtype(rows.dtype):
        return rows.to_numpy(dtype=np.int64)
    return np.array([str(label) for label in rows], dtype=object)
