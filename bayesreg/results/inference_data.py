"""Draws as the DataTree that ArviZ takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.design import Design
from bayesreg.results.about import About
from bayesreg.results.prediction import Parameters, in_pieces
from bayesreg.version import VERSION

# The pointwise log-likelihood is kept if it takes no more than this.
MOST_POINTWISE_BYTES = 2**27
_MOST_OBSERVED = 10**7


def inference_data(
    about: About,
    variables: Mapping[str, Floats],
    stats: Mapping[str, Any],
    attrs: Mapping[str, Any],
    penalised: Sequence[str],
    design: Design | None,
) -> Any:
    import xarray as xr

    recipe = about.recipe
    chains, draws = variables["w"].shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    by_response = ("response",) * about.several
    names = {"term": recipe.terms, "penalised_term": penalised, "response": recipe.responses}
    own = "term" if len(penalised) == len(recipe.terms) else "penalised_term"

    def dims(name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        if name in ("w", "intercept"):
            return ("term",) * (name == "w") + by_response
        if shape == (len(penalised), len(recipe.responses))[: len(shape)]:
            return (own, *by_response)[: len(shape)]
        return tuple(f"{name}_dim_{i}" for i in range(len(shape)))

    def dataset(arrays: Mapping[str, Any]) -> Any:
        found = xr.Dataset(
            {k: (("chain", "draw", *dims(k, v.shape[2:])), v) for k, v in arrays.items()}, coords
        )
        found.attrs = {"inference_library": "bayesreg", **attrs}
        found.attrs["inference_library_version"] = VERSION
        labelled = {k: np.array(v, dtype=object) for k, v in names.items() if k in found.dims}
        return found.assign_coords(labelled)

    groups = {"posterior": dataset(variables), "sample_stats": dataset(stats)}
    if design is not None and about.n <= _MOST_OBSERVED:
        rows = observations(design)
        labels = {"obs": _labels(design.rows[rows])}
        groups["observed_data"] = xr.Dataset(
            {"y": (("obs", *by_response), design.y[rows])},
            labels | {name: groups["posterior"][name] for name in by_response},
        )
        if 8 * chains * draws * len(rows) <= MOST_POINTWISE_BYTES:
            groups["log_likelihood"] = log_likelihood(about, groups["posterior"], design)
    return xr.DataTree.from_dict(groups)


def observations(design: Design) -> Any:
    """The row of each observation: whole weights count as that many copies."""
    rows, weights = np.arange(len(design.y)), design.weights
    if weights is None:
        return rows
    return np.repeat(rows, weights.astype(int)) if _whole(weights) else rows[weights > 0]


def log_likelihood(about: About, posterior: Any, design: Design) -> Any:
    """Of each observation. Where weights are not whole, that is a row times its weight."""
    import xarray as xr

    draws, rows = Parameters(about, posterior), observations(design)
    values = np.empty((len(design.y), draws.count))
    in_pieces(draws.log_likelihood, values, draws.count, design.X, design.y, design.offset)
    if design.weights is not None:
        values = (
            values[rows] if _whole(design.weights) else values[rows] * design.weights[rows, None]
        )
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], len(rows))
    coords = {
        "chain": posterior["chain"],
        "draw": posterior["draw"],
        "obs": _labels(design.rows[rows]),
    }
    return xr.Dataset({"y": (("chain", "draw", "obs"), values.T.reshape(shape))}, coords)


def _whole(weights: Floats) -> bool:
    return bool((weights == np.round(weights)).all())


def _labels(rows: pd.Index) -> Any:
    """The rows' own labels where netCDF and ArviZ can take them, and otherwise 0, 1, 2, ..."""
    if not rows.is_unique:
        return np.arange(len(rows))
    if pd.api.types.is_integer_dtype(rows.dtype):
        return rows.to_numpy(dtype=np.int64)
    return np.array([str(label) for label in rows], dtype=object)
