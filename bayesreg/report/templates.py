"""The pages' templates, which escape all the text that they are given."""

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesreg.errors import listing
from bayesreg.internal import display, wording

TEMPLATES = Environment(
    loader=PackageLoader("bayesreg.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
TEMPLATES.globals |= {"concat": pd.concat, "wording": wording}
TEMPLATES.filters |= {
    "listing": listing,
    "formatted": display.formatted,
    "labels": display.labels,
    "count": "{:,}".format,
}
