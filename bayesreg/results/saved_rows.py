"""The fitted rows and their model, as arrays and JSON from which a `Regression` is built again.

Only this package's own classes and NumPyro's distributions are recorded, by name and by value.
"""

import inspect
import io
import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from scipy import sparse

from bayesreg import hyper, priors
from bayesreg.arrays import Floats
from bayesreg.data.columns import label
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula import Design, Recipe
from bayesreg.formula.design import BY_ROW
from bayesreg.priors.covariance import Covariance
from bayesreg.priors.curvature import Curvature
from bayesreg.priors.mixture import Beta, GammaPower
from bayesreg.regression import Regression
from bayesreg.regression.arguments import Arguments
from bayesreg.regression.construction import from_arguments
from bayesreg.regression.estimates import with_sigma_each
from bayesreg.results.info import ModelInfo


class Sampled(NamedTuple):
    """What a posterior keeps of its model in the process that sampled it, or with its rows."""

    regression: Regression
    # The draws of those NumPyro sites that the posterior holds in another form.
    sites: dict[str, Floats]


@dataclass(frozen=True)
class Unsaved(priors.Prior):
    """It stands in for all the priors of a model in which some prior was the user's own code."""

    def distribution(self, *_: Any) -> Any:
        raise InputError(
            "This needs the model's priors. One of them is your own code, which a saved file "
            "does not hold: ask before saving."
        )

    def penalty(self, *_: Any) -> Any:
        return self.distribution()


def encoded(fit: Sampled) -> tuple[str, Any, Any]:
    """Return the model as JSON, the arrays as the bytes of an npz, and the table as Arrow's."""
    design, arguments = fit.regression.design, fit.regression.arguments
    assert isinstance(design, Design)
    stated = {name: value for name, value in vars(arguments).items() if name != "family"}
    try:
        model = _plain([stated, [(x.scales, x.partials) for x in fit.regression.random]])
    except TypeError:
        fixed = {k: None if hyper.is_learned(v) else v for k, v in arguments.settings.items()}
        stated |= {"priors": dict.fromkeys(arguments.priors, Unsaved()), "settings": fixed}
        model = _plain([stated | {"random": {}, "named": None, "unstated": ()}, []])
    arrays = {name: v for name in BY_ROW if (v := getattr(design, name)) is not None}
    if isinstance(X := design.X, np.ndarray):
        arrays["X"] = X
    else:
        arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    sites: Any = {f"site{j}": values for j, values in enumerate(fit.sites.values())}
    np.savez(numbers := io.BytesIO(), **arrays, **sites)
    facts = {"model": model, "recipe": design.recipe.to_json(), "sites": list(fit.sites)}
    facts |= {"weight_type": design.weight_type, "has_table": design.table is not None}
    return json.dumps(facts), np.frombuffer(numbers.getbuffer(), np.uint8), _table(design)


def decoded(text: str, numbers: Any, table: Any, info: ModelInfo) -> Sampled:
    facts, arrays = json.loads(text), dict(np.load(io.BytesIO(numbers), allow_pickle=False))
    recipe = Recipe.from_json(facts["recipe"])
    frame = _frame(table)
    if (X := arrays.get("X")) is None:
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        (X := sparse.csc_array(parts, (len(arrays["y"]), len(recipe.terms)))).check_format()
    by_row: Any = {name: arrays.get(name) for name in BY_ROW}
    by_row |= {"weight_type": facts["weight_type"], "notes": tuple(info.notes)}
    by_row["table"] = Table(frame) if facts["has_table"] else None
    stated, covariances = _restored(facts["model"])
    design = Design(X, rows=frame.index, recipe=recipe, **by_row)
    regression = from_arguments(design, Arguments(info.family, **stated))
    pairs = zip(regression.random, covariances, strict=False)
    random = tuple(block.fixed(scales | partials) for block, (scales, partials) in pairs)
    regression = with_sigma_each(replace(regression, random=random or regression.random))
    return Sampled(regression, {x: arrays[f"site{j}"] for j, x in enumerate(facts["sites"])})


def _table(design: Design) -> Any:
    frame = pd.DataFrame(index=design.rows) if design.table is None else design.table.frame
    index = frame.index
    frame = pd.DataFrame({name: _plain_labels(v).array for name, v in frame.items()}, index)
    levels = [_plain_labels(index.get_level_values(j).to_series()) for j in range(index.nlevels)]
    frame.attrs, frame.index = {}, pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
    try:
        table = pa.Table.from_pandas(frame, preserve_index=True)
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write_table(table)
        _frame(stream := np.frombuffer(sink.getvalue(), np.uint8))
    except (pa.ArrowException, TypeError, ValueError, LookupError) as error:
        raise InputError(f"The rows cannot be saved: {error}. Leave rows out.") from None
    return stream


def _frame(stream: Any) -> pd.DataFrame:
    return pa.ipc.open_stream(pa.py_buffer(stream)).read_pandas()


def _plain_labels(values: pd.Series) -> pd.Series:
    """Arrow does not give back intervals or periods as categories, nor labels of mixed types."""
    kinds = "interval", "period", "mixed", "mixed-integer"
    if isinstance(values.dtype, pd.CategoricalDtype):
        is_odd = values.cat.categories.inferred_type in kinds
        return values.cat.rename_categories(label) if is_odd else values
    return values.map(label) if values.dtype == object and infer_dtype(values) in kinds else values


def _classes() -> dict[str, Any]:
    kinds: list[Any] = [hyper.HalfT, hyper.Gamma, hyper.LogUniform, Beta, GammaPower]
    kinds += [Curvature, Covariance, Unsaved, *(getattr(priors, name) for name in priors.NAMES)]
    return {kind.__name__: kind for kind in kinds}


def _plain(value: Any) -> Any:
    """Return JSON in which all but a scalar is [its kind, its parts], or raise TypeError."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple, dict):
        return [kind.__name__, list(map(_plain, value.items() if kind is dict else value))]
    if _classes().get(kind.__name__) is kind:
        return [kind.__name__, _plain(getattr(value, "_asdict", lambda: vars(value))())]
    if kind.__module__.startswith("numpyro.distributions") and kind is _numpyro(kind.__name__):
        names = inspect.signature(kind).parameters.keys() - {"validate_args"}
        return [f"numpyro.{kind.__name__}", _plain({x: getattr(value, x, ...) for x in names})]
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        return _plain(value.to_dict())
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biufUO":
        return ["array", _plain(array.tolist())] if array.ndim else _plain(array.item())
    raise TypeError(kind)


def _restored(saved: Any) -> Any:
    if not isinstance(saved, list):
        return saved
    name, parts = saved
    if name in (containers := {"list": list, "tuple": tuple, "dict": dict}):
        return containers[name](map(_restored, parts))
    if name == "array":
        return np.array(_restored(parts))
    if name.startswith("numpyro."):
        return _numpyro(name.removeprefix("numpyro."))(**_restored(parts))
    if issubclass(kind := _classes()[name], priors.Prior):
        return object.__new__(kind).with_values(**_restored(parts))
    return kind(**_restored(parts))


def _numpyro(name: str) -> Any:
    import numpyro.distributions as dist

    if not issubclass(kind := getattr(dist, name, object), dist.Distribution):
        raise TypeError(f"{name} is none of NumPyro's distributions")
    return kind
