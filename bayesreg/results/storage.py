"""A posterior as one netCDF file. docs/format.md describes the format."""

import json
import os
import secrets
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.design import Recipe
from bayesreg.errors import InputError
from bayesreg.results import diagnostics, summary
from bayesreg.results.about import About, Wording
from bayesreg.results.mode import Mode
from bayesreg.results.replicas import Replicas

FORMAT_VERSION = 1
_GROUP = "bayesreg"


class Saved(NamedTuple):
    idata: Any
    mode: Mode | None
    about: About
    wording: Wording
    checks: pd.DataFrame
    shrinkage: Floats | None
    replicas: Replicas | None


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    """The file appears whole or not at all: it is written under another name, then renamed."""
    tree = saved.idata.copy()
    tree[_GROUP] = _own_group(saved)
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb"):
            pass
        tree.to_netcdf(draft, engine="h5netcdf")
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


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
    own = tree[_GROUP].to_dataset()
    del tree[_GROUP]
    try:
        if (version := int(own.attrs["format_version"])) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, from a newer bayesreg. This one reads up "
                f"to version {FORMAT_VERSION}: upgrade it."
            )
        return _restored(tree, own)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: part of it is missing or wrong ({error}).") from None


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
    return xr.Dataset(arrays, attrs=attrs | {"model": json.dumps(model)})


def _restored(tree: Any, own: Any) -> Saved:
    recipe, model = Recipe.from_json(own.attrs["recipe"]), json.loads(own.attrs["model"])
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
