"""One HTML file in which a slider moves lambda. Python computes every number; the page draws."""

from collections.abc import Callable

from bayesreg import datasets
from bayesreg.model import Model
from bayesreg.priors import Prior
from bayesreg.report.explore.numbers import numbers
from bayesreg.report.templates import TEMPLATES


def example(prior: Prior) -> Model:
    """Few rows, so that the posterior is wide enough to see beside the mode."""
    patients = datasets.diabetes().head(40).rename(columns={"y": "progression"})
    return Model("progression ~ bmi + bp", patients, prior=prior)


def page(under: Callable[..., Model], source: str) -> str:
    """Return the page for a model of two terms, which `under(prior=)` makes.

    `source` says in words where its rows came from.
    """
    data = numbers(under) | {"source": source}
    return TEMPLATES.get_template("explore/page.html").render(data=data)
