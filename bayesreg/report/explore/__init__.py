"""One HTML file in which a slider moves lambda. Python computes every number; the page draws."""

import json
from importlib.resources import files
from string import Template

from bayesreg import datasets
from bayesreg.model import Model
from bayesreg.report.explore.numbers import numbers

__all__ = ["example", "page"]


def example() -> Model:
    """Few rows, so that the posterior is wide enough to see beside the mode."""
    return Model("y ~ bmi + bp", datasets.diabetes().head(40))


def page(model: Model, source: str) -> str:
    """The page for a model of two terms. `source` says in words where its rows came from."""
    data = json.dumps(numbers(model) | {"source": source}, allow_nan=False, separators=(",", ":"))
    html, css, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    # With no "<" in the data, no name can end the element that holds them.
    return Template(html).substitute(css=css, script=script, data=data.replace("<", "\\u003c"))
