"""The report of a fit, for a reader who was not there."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.errors import InputError, listing
from bayesreg.model import Model
from bayesreg.report import copies, figures, prose
from bayesreg.report.markup import bullets, image, page, paragraph, section, table, tag
from bayesreg.results import Posterior, display
from bayesreg.version import VERSION

_MOST_CHECKS = 4
_HEADINGS = {"p_positive": "P(> 0)", "ess_bulk": "ESS", "ess_tail": "tail ESS", "r_hat": "R-hat"}


def render(
    model: Model,
    posterior: Posterior,
    source: str,
    selection: Any = None,
    reword: Callable[[str], str] = str,
) -> str:
    """One HTML page. `source` names the table, and `reword` puts advice in the caller's terms."""
    about, attrs = posterior._about, posterior._draws.attrs
    title = f"Regression of {listing(about.recipe.responses, most=3)} in {source}"
    seed = f", with seed {attrs['seed']}" if "seed" in attrs else ""
    estimates = "Means and intervals" if posterior.mode is None else "Mode against mean"
    sections = {
        "The model": _model(posterior),
        "Coefficients": _coefficients(posterior),
        estimates: _mode_and_mean(posterior, reword),
        "The path": _path(model, posterior),
        "Selecting terms": _selection(selection, reword),
        "Predictive check": _predictive_check(posterior),
        "Near-copies": _near_copies(model, posterior),
        "How the table was read": [bullets(map(reword, posterior._wording.notes))],
    }
    body = [
        tag("h1", title),
        paragraph(about.heading(), kind="small"),
        _verdict(posterior, reword),
        *(section(name, parts) for name, own in sections.items() if (parts := list(own))),
        paragraph(f"Made by bayesreg {VERSION}{seed}.", kind="small"),
    ]
    return page(title, body)


def _verdict(posterior: Posterior, reword: Callable[[str], str]) -> str:
    figures_of_run = paragraph(posterior._verdict()[0], kind="small")
    if problems := posterior.problems:
        advice = [paragraph("Do not rely on the numbers below."), bullets(map(reword, problems))]
        return section("The sampler has not converged", [*advice, figures_of_run], "bad")
    if posterior._draws.sizes["chain"] == 1:
        advice = [paragraph("One chain may miss what others would find. Sample again with four.")]
        return section(
            "Agreement between chains was not checked", [*advice, figures_of_run], "unsure"
        )
    said = paragraph(
        "The chains agree, and hold enough draws. Whether the model suits the data is another "
        "question: see the predictive check."
    )
    return section("The sampler has converged", [said, figures_of_run], "good")


def _model(posterior: Posterior) -> Iterator[str]:
    about, wording = posterior._about, posterior._wording
    yield paragraph(*prose.sentences(about, wording))
    if about.recipe.formula and about.recipe.formula not in about.heading():
        yield paragraph(f"The formula is {about.recipe.formula}")
    yield tag("pre", "\n".join(prose.equations(about, wording)), "equations")


def _coefficients(posterior: Posterior) -> Iterator[str]:
    about, summary = posterior._about, posterior.summary()
    terms = summary.iloc[: len(about.flat_sd)]
    clear = terms.index[(terms["lower"] > 0) | (terms["upper"] < 0)]
    shown, cut = posterior._leading(summary, terms_only=False)
    yield paragraph(
        prose.meaning_of_coefficients(about),
        f"The 95% interval excludes zero for {len(clear):,} of {np.count_nonzero(about.flat_sd):,} "
        "coefficients" + (", in bold." if len(clear) else "."),
    )
    yield from map(paragraph, posterior._caveats())
    strong = shown.index.isin(clear).tolist()
    yield table(display.formatted(about.marked(shown)).rename(columns=_HEADINGS), "term", strong)
    yield paragraph(
        *cut,
        "The numbers are in the table's own units. lower and upper bound the 95% equal-tailed "
        "interval. ESS is the number of independent draws that the chains are worth, and R-hat "
        "is near 1 when they agree.",
        "inclusion is the probability that the term has any effect." * ("inclusion" in shown),
        kind="small",
    )
    if (ratio := about.family.ratio) and len(terms):
        own = shown.index[shown.index.isin(terms.index)]
        ratios = about.marked(posterior.summary(exp=True).loc[own, ["median", "lower", "upper"]])
        yield paragraph(f"The exponential of a coefficient is its {ratio}, where 1 is no effect.")
        yield table(ratios.rename(columns={"median": f"median {ratio}"}), "term", strong)


def _mode_and_mean(posterior: Posterior, reword: Callable[[str], str]) -> Iterator[str]:
    about, mode = posterior._about, posterior.mode
    if not (count := len(estimated := np.flatnonzero(about.flat_sd))):
        return
    if mode is None:
        yield paragraph(f"The {about.prior_name} prior is no penalty, so it has no mode to show.")
    else:
        zeros = np.count_nonzero(posterior.summary()[["mode", "mean"]].iloc[estimated] == 0, axis=0)
        lam = f", at lambda {mode.lam:.4g}" * (mode.lam > 0)
        yield paragraph(
            f"The mode is the single most probable set of coefficients{lam}.",
            "It holds the learned scales at their medians." * posterior._wording.mode_at_medians,
            "The mean averages over all the sets that the data allow.",
            f"Of {count:,} coefficients, the mode has {zeros[0]:,} at exactly zero and the mean "
            f"has {zeros[1]:,}.",
            *map(reword, mode._zeros_note()),
        )
    yield image(
        figures.forest(posterior), "Each term's mean and 95% interval, per sd of its column"
    )
    if "included" in posterior._draws:
        yield image(figures.by_term(posterior, posterior.plot_inclusion), "Inclusion probabilities")
    elif posterior._shrinkage is not None:
        yield image(figures.by_term(posterior, posterior.plot_shrinkage), "Shrinkage factors")


def _path(model: Model, posterior: Posterior) -> Iterator[str]:
    if posterior.mode is None or not model.prior.has_lambda:
        yield paragraph(f"The {model.prior.name} prior has no lambda, so it has no path.")
        return
    try:
        fits = model.path()
    except InputError as error:
        yield paragraph("This model has no path.", str(error))
        return
    lam = posterior.mode.lam
    yield paragraph(
        "The mode at each strength of the penalty, which weakens from left to right.",
        "The upright line marks the mode above." * (lam > 0),
    )
    yield image(figures.path(fits, {"this fit": lam} if lam else {}), "Coefficients against lambda")


def _selection(selection: Any, reword: Callable[[str], str]) -> Iterator[str]:
    if selection is None:
        return
    _, shown, notes = selection._parts()
    yield paragraph(
        "Terms are added one at a time, and each smaller model is made to predict as nearly like "
        "the full one as it can.",
        *map(reword, notes),
    )
    yield table(shown, str(shown.index.name or ""))
    yield image(figures.png(selection.plot), "Predictive loss against the number of terms")


def _predictive_check(posterior: Posterior) -> Iterator[str]:
    if posterior._replicas is None:
        yield paragraph("The table was reduced as it was read, so no rows are left to check.")
        return
    responses = posterior._about.recipe.responses
    yield paragraph(
        "Each pale line is a data set simulated from the fitted model. Where the dark line of the "
        "observed data leaves them, the model misses something: try another family, a transform "
        "of the response, or more terms.",
        f"The first {_MOST_CHECKS} of {len(responses):,} responses are shown."
        * (len(responses) > _MOST_CHECKS),
    )
    for name in responses[:_MOST_CHECKS]:
        if len(responses) > 1:
            yield tag("h3", name)
        drawn = figures.png(partial(posterior.plot_predictive, response=name), height=3.6)
        yield image(drawn, f"The observed {name} among simulated data sets")


def _near_copies(model: Model, posterior: Posterior) -> Iterator[str]:
    data = model._spec.data
    if len(data.kept) < 2:
        yield paragraph("There are no two columns to compare.")
        return
    pairs, count = copies.near_copies(data, posterior)
    close = f"a correlation beyond ±{copies.LEAST_CORRELATION}"
    close += " (about zero, since there is no intercept)" * (not data.recipe.intercept)
    searched = f"Only pairs with one of the {copies.MOST_SEARCHED} leading terms were examined."
    searched *= len(data.kept) > copies.MOST_SEARCHED
    if not count:
        yield paragraph(f"No two columns were found to have {close}.", searched)
        return
    yield paragraph(
        f"{count:,} {'pair of columns has' if count == 1 else 'pairs of columns have'} {close}. "
        "The data can hardly tell such columns apart, so both intervals may cover zero although "
        "the pair matters. Judge them by their joint effect: that of one sd more in the first, as "
        "the second moves with it."
    )
    yield table(pairs, "pair", _matters(pairs))
    yield paragraph(
        f"Showing the {len(pairs)} pairs with the largest joint effect." * (len(pairs) < count),
        "The last column says which of the two terms' own 95% intervals exclude zero.",
        searched,
        kind="small",
    )


def _matters(pairs: pd.DataFrame) -> list[bool]:
    return ((pairs["lower"] > 0) | (pairs["upper"] < 0)).tolist()
