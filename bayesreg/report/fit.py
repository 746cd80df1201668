"""The report of a fit, for a reader who was not there. Its words are in page.html."""

from base64 import b64encode
from functools import partial
from typing import Any

import numpy as np

from bayesreg import internal
from bayesreg.errors import InputError
from bayesreg.model import Model
from bayesreg.report import copies, figures
from bayesreg.report.templates import TEMPLATES
from bayesreg.results import Posterior
from bayesreg.version import VERSION

_MOST_CHECKS = 4


def render(
    model: Model, posterior: Posterior, source: str, selection: internal.Selection | None = None
) -> str:
    """Return one HTML page. `source` names the table."""
    info, summary, mode = internal.info(posterior), posterior.summary(), posterior.mode
    terms = summary.iloc[: info.shown().sum()]
    shown, cut = info.leading(summary, summary["mean"])
    ratios, reference = None, info.predicted[0] if info.family.contrasts else None
    if info.family.ratio:
        ratios = posterior.summary(exp=True, reference=reference)
        ratios = ratios[ratios.index.isin(terms.index.intersection(shown.index))]
    pairs, pair_count = copies.near_copies(internal.regression(model), posterior)
    images, no_path = _images(model, posterior, selection)
    return TEMPLATES.get_template("page.html").render(
        info=info,
        posterior=posterior,
        draws=posterior.idata["posterior"],
        run=internal.run_summary(posterior),
        source=source,
        version=VERSION,
        estimated=terms[info.flat_sd[info.shown()] > 0],
        shown=shown,
        cut=cut,
        ratios=ratios,
        reference=reference,
        zeros_note=info.zeros_note(np.ravel(mode.coef), mode.lam) if mode else [],
        selection=selection and internal.parts(selection),
        pairs=pairs,
        pair_count=pair_count,
        copies=copies,
        no_path=no_path,
        images={name: b64encode(png).decode() for name, png in images.items()},
        checked=info.predicted[:_MOST_CHECKS],
    )


def _images(
    model: Model, posterior: Posterior, selection: internal.Selection | None
) -> tuple[dict[Any, bytes], str]:
    """Return the figures by name, and the reason if there is none of the path."""
    info, mode, possible = internal.info(posterior), posterior.mode, internal.plots(posterior)
    images: dict[Any, bytes] = {"forest": figures.forest(posterior)} if info.flat_sd.any() else {}
    if "inclusion" in possible:
        images["inclusion"] = figures.by_term(posterior, posterior.plot_inclusion)
    elif "shrinkage" in possible:
        images["shrinkage"] = figures.by_term(posterior, posterior.plot_shrinkage)
    for grouping in info.recipe.groupings:
        for term in grouping.varying[:_MOST_CHECKS]:
            draw = partial(posterior.plot_random_effects, grouping.name, term=term)
            images["effects", grouping.name, term] = figures.by_level(len(grouping.levels), draw)
    for name in dict.fromkeys(smooth.group for smooth in info.recipe.smooths):
        images["smooth", name] = figures.png(partial(posterior.plot_smooth, name), 3.6)
    if selection is not None:
        images["selection"] = figures.png(selection.plot)
    for name in info.predicted[:_MOST_CHECKS] if "predictive" in possible else ():
        images["check", name] = figures.png(partial(posterior.plot_predictive, response=name), 3.6)
    regression = internal.regression(model)
    priors = [block.prior for block in regression.blocks if block.prior.penalty(block) is None]
    if priors := priors or [p for p in [regression.arguments.priors["."]] if not p.has_path]:
        return images, f"The {priors[0].name} prior has no lambda, so it has no path."
    try:
        marks = {"this fit": mode.lam} if mode and mode.lam else {}
        return images | {"path": figures.path(model.path(), marks)}, ""
    except InputError as error:
        return images, str(error)
