"""The report of a fit, for a reader who was not there. Its words are in page.html."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import Any
from warnings import catch_warnings

import numpy as np

from bayesreg import internal
from bayesreg.errors import ConvergenceWarning, DataWarning, InputError, option
from bayesreg.internal import wording
from bayesreg.model import Model
from bayesreg.report import copies, figures
from bayesreg.report.ranking import Ranking
from bayesreg.report.templates import TEMPLATES
from bayesreg.results import Posterior
from bayesreg.version import VERSION
from bayesreg.workflow import performance

_MOST_CHECKS = 4
_MOST_SCORED = 10_000


def render(
    posterior: Posterior,
    source: str | None = None,
    selection: internal.Selection | None = None,
    warnings: Sequence[str] = (),
    discoveries: Any = None,
    tested: Any = None,
) -> str:
    """Return one HTML page. `source` names the table, and `warnings` are those of its command.

    `discoveries` is their table and its rate, and `tested` the performance on test rows.
    """
    info, mode, model = internal.info(posterior), posterior.mode, internal.model(posterior)
    ranking, checked = Ranking.of(posterior, selection), info.predicted[:_MOST_CHECKS]
    images = _images(posterior, ranking, checked)
    try:
        measured, no_performance = tested or internal.performance(posterior, _MOST_SCORED), ""
    except InputError as error:
        measured, no_performance = None, str(error)
    if measured and info.predictive_check in ("values", "bands"):
        for name in checked:
            images["calibration", name] = figures.svg(partial(measured.plot, response=name), 3.8)
    if selection is not None:
        images["selection"] = figures.svg(selection.plot)
    try:
        # The default's posterior is at no point of the lasso's path, whose pitfalls it lacks.
        strict = catch_warnings(action="error", category=DataWarning)
        with strict if info.default else nullcontext():
            images["path"], no_path = _path(model, mode.lam if mode and not info.default else 0), ""
    except (InputError, DataWarning) as error:
        no_path = str(error)
    doubts = (
        internal.faults(posterior) + info.warnings + ([info.separation] if info.separation else [])
    )
    said = {*doubts, *posterior.problems}
    return TEMPLATES.get_template("page.html").render(
        info=info,
        posterior=posterior,
        draws=posterior.idata["posterior"],
        run=internal.run_summary(posterior),
        source=source,
        version=VERSION,
        ranking=ranking,
        against=internal.classes.note(info, sampled=True),
        sets=internal.credible_sets(posterior),
        doubts=doubts + [text for text in warnings if text not in said],
        passed=list(posterior.checks().query("passed").index),
        performance=measured,
        discoveries=discoveries,
        no_performance=no_performance,
        zeros_note=wording.zeros_note(info, np.ravel(mode.coef), mode.lam) if mode else [],
        selection=selection and internal.parts(selection),
        near=model and copies.near_copies(internal.regression(model), posterior),
        copies=copies,
        no_path=no_path,
        images={name: b64encode(svg).decode() for name, svg in images.items()},
        checked=checked,
        most=_MOST_CHECKS,
    )


def with_test_rows(posterior: Posterior, data: Any) -> str:
    with catch_warnings(action="ignore", category=ConvergenceWarning):  # the page says it
        return render(posterior, tested=None if data is None else performance(posterior, data))


def forest(posterior: Posterior, ranking: Ranking, exp: bool = False) -> figures.Draw:
    """Return how to draw the leading terms per sd, or their ratios."""
    rows, among = ranking.leading, len(ranking.terms)
    if exp and ranking.ratios is not None:
        rows, among = ranking.slopes.loc[ranking.ratios.index], len(ranking.slopes)
    return partial(internal.forest, posterior, rows, among, exp)


def _images(posterior: Posterior, ranking: Ranking, checked: Sequence[str]) -> dict[Any, bytes]:
    info, possible = internal.info(posterior), internal.plots(posterior)
    images: dict[Any, bytes] = {}
    if len(ranking.terms):
        images["forest"] = figures.svg(forest(posterior, ranking))
    if ranking.ratios is not None:
        images["ratios"] = figures.svg(forest(posterior, ranking, exp=True))
    for name in sorted(possible - {"predictive"})[:1]:
        draw = partial(internal.bars, posterior, name, ranking.leading.index)
        images[name] = figures.svg(draw)
    for grouping in info.recipe.groupings:
        for term in grouping.varying[:_MOST_CHECKS]:
            draw = partial(posterior.plot_random_effects, grouping.name, term=term)
            images["effects", grouping.name, term] = figures.svg(draw)
    responses = checked[:1]
    if info.several:
        responses = [x for x in info.recipe.responses if x != ranking.reference]
    curves = product(dict.fromkeys(x.group for x in info.recipe.smooths), responses[:_MOST_CHECKS])
    for curve in dict.fromkeys([*curves, *(lead.curve for lead in ranking.leads if lead.curve)]):
        draw = partial(internal.smooth, posterior, *curve, ranking.reference)
        images["smooth", *curve] = figures.svg(draw, 3.9)
    if "time" in info.baseline:
        images["survival"] = figures.svg(partial(internal.typical_survival, posterior))
    for name in checked if "predictive" in possible else ():
        images["check", name] = figures.svg(partial(posterior.plot_predictive, response=name), 3.9)
    return images


def _path(model: Model | None, lam: float) -> bytes:
    """The path reaches the fit's own lambda, wherever that is."""
    if model is None:
        raise InputError(
            "A posterior that is pooled, or loaded without its rows, has no table for a path."
        )
    regression = internal.regression(model)
    priors = [block.prior for block in regression.blocks if block.prior.penalty(block) is None]
    if priors := priors or [p for p in [regression.arguments.priors["."]] if not p.has_path]:
        raise InputError(f"The {priors[0].name} prior has no lambda, so it has no path.")
    if internal.needs_passes(regression):
        raise InputError(
            "A path takes more passes over the partitions than the fit did, so it is left to "
            f"{option('model.path()', 'bayesreg path')}."
        )
    path = model.path()
    if lam and not path.lams.min() <= lam <= path.lams.max():
        beyond = np.geomspace(np.clip(lam, path.lams.min(), path.lams.max()), lam, 10)
        path = model.path(np.append(path.lams, beyond[1:]))
    return figures.svg(figures.path(path, {"this fit": lam} if lam else {}))
