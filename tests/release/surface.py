"""The public names, signatures and flags of the installed package, as plain data.

`python tests/release/surface.py > tests/release/COMMIT.json` pins a release.
"""

import dataclasses
import importlib
import inspect
import io
import json
import re
from contextlib import redirect_stdout
from operator import attrgetter

import bayesreg as br
from bayesreg.cli import main

MODULES = ["", ".priors", ".estimators", ".teaching"]
RESULTS = {
    "cross_validate": "CrossValidation",
    "kfold": "KFold",
    "compare": "Comparison",
    "select": "Selection",
    "calibrate": "Calibration",
    "performance": "Performance",
    "Model.sample_prior": "PriorDraws",
}
# Of a block, a user's prior may read these. It never makes one.
BLOCK = ["size", "shape", "terms", "groups", "factors", "signs", "n", "spread", "gram"]
# Of the other classes in `priors`, these are documented beside the constructor's arguments.
PRIOR = ["distribution", "given_scale", "mixture", "penalty", "name", "scale_for", "power"]
PENALTY = ["value", "prox", "cost", "slope"]


def parameters(function):
    """The name, kind and default of each."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default).split("(")[0]]
        for p in inspect.signature(function).parameters.values()
    ]


def members(kind):
    own = (vars(base) for base in kind.__mro__ if base.__module__.startswith("bayesreg"))
    names = {name for namespace in own for name in namespace}
    fields = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    names |= fields
    if kind is br.priors.Block:
        return names & {*BLOCK}
    if kind.__name__ in br.priors.__all__:
        documented = PRIOR if issubclass(kind, br.Prior) else PENALTY
        return names & {*documented, *inspect.signature(kind).parameters}
    return {name for name in names if name[0] != "_" and name != "of"}


def flags(command):
    with redirect_stdout(io.StringIO()) as printed:
        main([command, "--help"])
    return re.findall(r"^  (--[\w-]+)", printed.getvalue(), re.MULTILINE)


def surface():
    """For each name, its parameters if it is to be called, and otherwise None."""
    things = {"datasets.diabetes": br.datasets.diabetes}
    for suffix in MODULES:
        module = importlib.import_module(f"bayesreg{suffix}")
        things |= {f"{suffix}.{name}".lstrip("."): getattr(module, name) for name in module.__all__}
    returned = {
        kind: getattr(inspect.getmodule(attrgetter(name)(br)), kind)
        for name, kind in RESULTS.items()
    }
    never_made = [br.Mode, br.Path, br.Posterior, br.PosteriorPath, br.priors.Block]
    found = {}
    for name, thing in (things | returned).items():
        is_class = inspect.isclass(thing)
        made = is_class and not issubclass(thing, Exception) and name not in returned
        called = inspect.isfunction(thing) or (made and thing not in never_made)
        found[name] = parameters(thing) if called else None
        for member in sorted(members(thing)) if is_class else ():
            value = getattr(thing, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            found[f"{name}.{member}"] = parameters(value) if is_method else None
    for command in ("fit", "path", "predict", "explore"):
        found |= {f"bayesreg {command} {flag}": None for flag in flags(command)}
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in surface().items())
    print("{", ",\n".join(lines), "}", sep="\n")
