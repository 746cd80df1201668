"""A posterior as one netCDF file. docs/format.md describes the format."""

import json
import os
import sys
import zlib
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesreg import atomic, families, priors
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.formula import Recipe
from bayesreg.priors.block import REST
from bayesreg.results import diagnostics, saved_rows, summary
from bayesreg.results.approximation import Approximation, Marginals
from bayesreg.results.inference_data import in_model_order
from bayesreg.results.info import BlockInfo, Check, ModelInfo
from bayesreg.results.mode import Mode
from bayesreg.results.posterior_draws import PosteriorDraws
from bayesreg.results.replicas import Replicas

FORMAT_VERSION = 3
_GROUP = "bayesreg"
# The arrays among the fields of `ModelInfo`.
_BY_TERM = ("column_sd", "standard_errors", "moves")


def write(path: str | os.PathLike[str], saved: PosteriorDraws) -> None:
    """The file is built in memory, because HDF5 crashes the process if its own write fails."""
    tree = saved.idata.copy()
    tree[_GROUP] = _own_group(saved)
    tree = tree.map_over_datasets(in_model_order, saved._info.recipe)
    tree[_GROUP].attrs["checksums"] = json.dumps(_checksums(tree))
    # Beside a Dask client, xarray would ask the cluster for a lock on that memory, and fail.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        content = tree.to_netcdf(engine="h5netcdf")
    atomic.write(path, content)


def read(path: str | os.PathLike[str]) -> PosteriorDraws:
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
        if version > 1 and (changed := _changed(tree, json.loads(attrs["checksums"]))):
            raise InputError(
                f"{path} is damaged or was edited: the checksum fails for {listing(changed, 3)}. "
                "Load the file as it was saved, and thin or subset its idata afterwards."
            )
        model = json.loads(attrs["model"])
        model = _from_version_1(model, recipe) if version == 1 else model
        return _restored(tree.drop_nodes(_GROUP), tree[_GROUP].dataset, recipe, model)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: part of it is missing or wrong ({error}).") from None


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
    actual = {"log_likelihood/y": saved.get("log_likelihood/y")} | _checksums(tree)
    return [name for name, crc in saved.items() if actual.get(name) != crc]


def _own_group(saved: PosteriorDraws) -> Any:
    import xarray as xr

    info, mode = saved._info, saved.mode
    arrays: dict[str, Any] = {
        name: ("checked", saved._checks[name].to_numpy()) for name in saved._checks
    }
    model = asdict(replace(info, recipe=None))  # type: ignore[arg-type]
    del model["recipe"]
    for name in _BY_TERM:
        if (values := model.pop(name)) is not None:
            arrays[name] = (("term", "response")[: values.ndim], values)
    model |= {"checked": saved._checks.index.to_list(), "mode": None}
    if mode is not None:
        arrays["mode_w"] = (("term", "response"), mode._w)
        arrays["mode_intercept"] = ("response", np.ravel(mode.intercept))
        model["mode"] = {"lam": mode.lam, "budget": mode.budget, "kkt": mode.kkt}
        model["mode"] |= {"hyperparameters": mode._hyperparameters}
        for name, values in mode._baseline.items():
            arrays[f"mode_{name}"] = (saved.idata["posterior"][name].dims[-1], values)
        by_response = ["response"] if info.several else []
        for x in info.recipe.groupings:
            arrays[f"mode_{x.site}"] = ((*x.axes, *by_response), mode._effects[x.name])
        if mode._optimality is not None:
            bands = np.moveaxis(mode._optimality, 0, -1)
            arrays["mode_optimality"] = (("term", "response", "band"), bands)
    if saved._correlations is not None:
        arrays["correlations"] = (("correlated", "correlated_with"), saved._correlations.to_numpy())
        model["correlated"] = saved._correlations.index.tolist()
    if (known := saved._approximation) is not None:
        for name, values in known.marginals._asdict().items():
            arrays[f"marginal_{name}"] = (("marginal", "knot")[: values.ndim], values)
        if known.pointwise is not None:
            arrays["pointwise"] = (("given", "observation"), np.asarray(known.pointwise))
        model["log_evidence"] = known.log_evidence
    if saved._shrinkage is not None:
        arrays["shrinkage"] = (("term", "response"), saved._shrinkage)
    if saved._replicas is not None:
        dims = "curve" if info.cuts or info.is_survival else "response", "check_row", "replica"
        for name, values in vars(saved._replicas).items():
            arrays[f"check_{name}"] = (dims[: values.ndim], values)
    attrs = {"format_version": FORMAT_VERSION, "recipe": info.recipe.to_json()}
    for j, (text, numbers, table) in enumerate(map(saved_rows.encoded, saved._fits)):
        attrs[f"rows_{j}"] = text
        arrays |= {f"numbers_{j}": (f"byte_{j}", numbers), f"table_{j}": (f"cell_{j}", table)}
    labels = {"term": list(info.recipe.terms), "response": list(info.recipe.responses)}
    if mode is not None:
        labels |= {dim: names for x in info.recipe.groupings for dim, names in x.axes.items()}
        labels |= {"cut": info.baseline["cut"]} if info.cuts else {}
    coords = {dim: np.array(names, dtype=object) for dim, names in labels.items()}
    return xr.Dataset(arrays, coords, attrs | {"model": json.dumps(model)})


def _restored(tree: Any, group: Any, recipe: Recipe, model: dict[str, Any]) -> PosteriorDraws:
    mode, checked = model.pop("mode"), model.pop("checked")
    correlations = approximation = None
    if "marginal_mean" in group:
        marginals = Marginals(*(group[f"marginal_{name}"].values for name in Marginals._fields))
        pointwise = group["pointwise"].values if "pointwise" in group else None
        approximation = Approximation(marginals, model.pop("log_evidence"), pointwise)
    if (names := model.pop("correlated", None)) is not None:
        correlations = pd.DataFrame(group["correlations"].values, names, names)
    model |= {key: [BlockInfo(**x) for x in model.get(key, ())] for key in ("blocks", "random")}
    model["checks"] = [Check(*each) for each in model.get("checks", ())]
    info = ModelInfo(recipe, **{k: group[k].values for k in _BY_TERM if k in group}, **model)
    for index, rows in summary.sections(info, tree["posterior"].dataset):
        if len(index) != rows.shape[-1]:
            raise ValueError("the draws do not match the terms")
    mode = _mode(info, group, mode) if mode else None
    labels = pd.Index([tuple(key) if info.several else key for key in checked])
    columns = [diagnostics.ERROR] if diagnostics.ERROR in group else diagnostics.COLUMNS
    checks = pd.DataFrame({name: group[name].values for name in columns}, labels)
    replicas = None
    if "check_observed" in group:
        replicas = Replicas(*(group[f"check_{name}"].values for name in Replicas.__annotations__))
    shrinkage = group["shrinkage"].values if "shrinkage" in group else None
    fits = tuple(
        saved_rows.decoded(text, group[f"numbers_{j}"].values, group[f"table_{j}"].values, info)
        for j in range(info.fits)
        if (text := group.attrs.get(f"rows_{j}"))
    )
    needs_rows = len(fits) == 1 and "log_likelihood" not in tree.children
    design: Any = fits[0].regression.design if needs_rows else None
    return PosteriorDraws(
        tree, mode, info, checks, shrinkage, replicas, correlations, design, fits, approximation
    )


def _mode(info: ModelInfo, group: Any, numbers: dict[str, Any]) -> Mode:
    arrays = {k.removeprefix("mode_"): v.values for k, v in group.items() if k.startswith("mode_")}
    fixed, bands = numbers.pop("hyperparameters", {}), arrays.get("optimality")
    return replace(
        Mode.of(info, arrays["w"], arrays["intercept"], **numbers),
        _effects={x.name: arrays[x.site] for x in info.recipe.groupings},
        _hyperparameters=fixed,
        _baseline={name: arrays[name] for name in info.family.variables if name in arrays},
        _optimality=None if bands is None else np.moveaxis(bands, -1, 0),
    )


def _from_version_1(model: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """Version 1 had one prior, beside a list of the unpenalised terms."""
    old, name = model.pop("wording"), model.pop("prior")
    settings = {key.replace("²", "^2"): words for key, words in old["settings"].items()}
    noise = {key: settings.pop(key) for key in families.named(model["family"]).variables}
    free, kind = old["unpenalised"], getattr(priors, name if name in priors.NAMES else "Prior")
    words = name, kind.description, old["equation"], settings, old["standardized"], kind.selects
    flat = "Uniform", priors.Uniform.description, priors.Uniform.equation
    blocks = [BlockInfo(REST, len(recipe.terms) - len(free), *words)]
    blocks.append(BlockInfo(listing(free), len(free), *flat, {}))
    model |= {"family_name": model.pop("family"), "prior_name": name, "noise": noise}
    model |= {key: old[key] for key in ("factors", "signs", "notes", "mode_at_medians")}
    return model | {"blocks": [asdict(block) for block in blocks if block.size]}
