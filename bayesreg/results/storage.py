"""A posterior as one netCDF file. docs/format.md describes the format."""

import json
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg import atomic, families
from bayesreg.arrays import Floats
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing
from bayesreg.results import diagnostics, summary
from bayesreg.results.about import About, Wording
from bayesreg.results.mode import Mode
from bayesreg.results.replicas import Replicas

FORMAT_VERSION = 1
_GROUP = "bayesreg"
_AXES = ("chain", "draw", "obs", "term", "penalised_term", "response", "check_row", "replica")


class Saved(NamedTuple):
    idata: Any
    mode: Mode | None
    about: About
    wording: Wording
    checks: pd.DataFrame
    shrinkage: Floats | None
    replicas: Replicas | None


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """The file is built in memory, because HDF5 crashes the process if its own write fails."""
    tree = saved.idata.copy()
    tree[_GROUP] = _own_group(saved)
    tree = tree.map_over_datasets(in_model_order, saved.about.recipe)
    tree[_GROUP].attrs["checksums"] = json.dumps(_checksums(tree))
    atomic.write(path, tree.to_netcdf(engine="h5netcdf"))


def read(path: str | os.PathLike[str]) -> Saved:
    import xarray as xr

    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(Path(path), engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is cut off, damaged or not a netCDF file: {error}") from None
    if _GROUP not in tree.children or "format_version" not in tree[_GROUP].attrs:
        raise InputError(f"{path} is a netCDF file, but not one that Posterior.save wrote.")
    attrs = tree[_GROUP].attrs
    try:
        if (version := int(attrs["format_version"])) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, from a newer bayesreg. This one reads up "
                f"to version {FORMAT_VERSION}: upgrade it."
            )
        recipe = Recipe.from_json(attrs["recipe"])
        tree = tree.map_over_datasets(in_model_order, recipe)
        if changed := _changed(tree, json.loads(attrs.get("checksums", "{}"))):
            raise InputError(
                f"{path} is damaged or was edited: the checksum fails for {listing(changed, 3)}. "
                "Load the file as it was saved, and thin or subset its idata afterwards."
            )
        return _restored(tree.drop_nodes(_GROUP), tree[_GROUP].dataset, recipe)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: part of it is missing or wrong ({error}).") from None


def in_model_order(group: Any, recipe: Recipe) -> Any:
    """Return the Dataset with its axes, terms and responses in the model's order, by label."""
    labels = {"term": recipe.terms, "penalised_term": recipe.terms, "response": recipe.responses}
    for dim in labels.keys() & group.indexes.keys():
        found = group.indexes[dim]
        wanted = [name for name in labels[dim] if dim != "penalised_term" or name in found]
        if len(found) != len(wanted) or set(found) != set(wanted):
            raise InputError(
                f"The draws' {dim} labels are not the model's, {listing(labels[dim])}. They may be "
                "reordered, but not dropped or renamed: use the draws as they were sampled."
            )
        if list(found) != wanted:
            group = group.sel({dim: wanted})
    return group.transpose(*_AXES, ..., missing_dims="ignore")


def _checksums(tree: Any) -> dict[str, int]:
    return {
        f"{group}/{name}": _crc(array.values)
        for group, node in tree.children.items()
        for name, array in node.data_vars.items()
        if array.dtype.kind in "biuf"
    }


def _crc(values: Floats) -> int:
    """Return the CRC-32 of the values, whatever their dtype, memory layout and kind of NaN."""
    crc = 0
    for part in np.array_split(np.atleast_1d(values), 16):
        crc = zlib.crc32(np.where(np.isnan(part), np.nan, part).astype("<f8", order="C").data, crc)
    return crc


def _changed(tree: Any, saved: dict[str, int]) -> list[str]:
    """Name the saved arrays that differ or are gone. A posterior can lack its log-likelihood."""
    found = {"log_likelihood/y": saved.get("log_likelihood/y")} | _checksums(tree)
    return [name for name, crc in saved.items() if found.get(name) != crc]


def _own_group(saved: Saved) -> Any:
    import xarray as xr

    about, mode = saved.about, saved.mode
    shape = (len(about.recipe.terms), len(about.recipe.responses))
    arrays: dict[str, Any] = {
        name: ("checked", saved.checks[name].to_numpy()) for name in saved.checks
    }
    arrays["column_sd"] = ("term", about.column_sd)
    model = {"family": about.family_name, "prior": about.prior_name, "n": about.n}
    model |= {
        "wording": asdict(saved.wording),
        "checked": saved.checks.index.to_list(),
        "mode": None,
    }
    if mode is not None:
        arrays["mode_w"] = (("term", "response"), np.asarray(mode.coef).reshape(shape))
        arrays["mode_intercept"] = ("response", np.ravel(mode.intercept))
        model["mode"] = {"lam": mode.lam, "budget": mode.budget, "kkt": mode.kkt}
    if saved.shrinkage is not None:
        arrays["shrinkage"] = (("term", "response"), saved.shrinkage.reshape(shape))
    if saved.replicas is not None:
        for name, values in vars(saved.replicas).items():
            arrays[f"check_{name}"] = (("response", "check_row", "replica")[: values.ndim], values)
    attrs = {"format_version": FORMAT_VERSION, "recipe": about.recipe.to_json()}
    labels = {"term": list(about.recipe.terms), "response": list(about.recipe.responses)}
    coords = {dim: np.array(names, dtype=object) for dim, names in labels.items()}
    return xr.Dataset(arrays, coords, attrs | {"model": json.dumps(model)})


def _restored(tree: Any, own: Any, recipe: Recipe) -> Saved:
    model = json.loads(own.attrs["model"])
    family = families.named(model["family"])
    about = About(recipe, family.name, model["prior"], model["n"], own["column_sd"].values)
    for index, rows in summary.blocks(about, tree["posterior"].dataset):
        if len(index) != rows.shape[-1]:
            raise ValueError("the draws do not match the terms")

    def by_term(name: str) -> Floats:
        return own[name].values if about.several else own[name].values[..., 0]

    mode = model["mode"] and Mode.of(
        about, by_term("mode_w"), by_term("mode_intercept"), **model["mode"]
    )
    labels = pd.Index([tuple(key) if about.several else key for key in model["checked"]])
    checks = pd.DataFrame({name: own[name].values for name in diagnostics.COLUMNS}, labels)
    replicas = None
    if "check_observed" in own:
        replicas = Replicas(*(own[f"check_{name}"].values for name in Replicas.__annotations__))
    shrinkage = by_term("shrinkage") if "shrinkage" in own else None
    return Saved(tree, mode, about, Wording(**model["wording"]), checks, shrinkage, replicas)
