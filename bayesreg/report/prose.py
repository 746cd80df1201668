"""A fitted model in words and in equations."""

from bayesreg.errors import listing
from bayesreg.results.about import About, Wording

_FAMILIES = {
    "gaussian": "a linear regression of {}, with normal errors",
    "student_t": "a linear regression of {}, with heavy-tailed errors that discount outliers",
    "binomial": "a logistic regression of {}",
    "poisson": "a Poisson regression of {}",
    "negative_binomial": "a regression of the counts in {}, which may vary more than a Poisson's",
}
_PRIORS = {
    "Laplace": "pulls each coefficient towards zero. Its mode is the lasso.",
    "Gaussian": "shrinks every coefficient and sets none to zero. Its mode is ridge regression.",
    "Uniform": "is flat, so nothing is shrunk. Its mode is the maximum-likelihood fit.",
    "ElasticNet": "pulls coefficients towards zero, and keeps correlated columns together.",
    "GroupLasso": "pulls a group of terms, such as a factor's levels, towards zero as a whole.",
    "TotalVariation": "pulls each coefficient towards its neighbours, in the order of the terms.",
    "NuclearNorm": "favours a few patterns of coefficients that all the responses share.",
    "Horseshoe": "shrinks small effects to nearly nothing, and leaves large ones alone.",
    "RegularizedHorseshoe": "shrinks small effects to nearly nothing, and large ones a little.",
    "R2D2": "is set on the share of variance explained, which it then divides among the terms.",
    "SpikeSlab": "gives each term, or factor, a chance of having no effect at all.",
}
_LINKS = {"binomial": "log-odds", "poisson": "log of the expected count"}
_LINKS["negative_binomial"] = _LINKS["poisson"]


def sentences(about: About, wording: Wording) -> list[str]:
    recipe = about.recipe
    kind = _FAMILIES[about.family_name].format(listing(recipe.responses))
    said = [f"This is {kind}. It predicts {about.scale_of_predictions()}."]
    if about.prior_name in _PRIORS:
        said.append(f"The {about.prior_name} prior {_PRIORS[about.prior_name]}")
    said += wording.inclusion_note()
    if wording.standardized:
        said.append("The prior sees each column divided by its standard deviation (sd).")
    if wording.unpenalised:
        said.append(f"It leaves out {listing(wording.unpenalised)}, where the prior is flat.")
    if wording.factors:
        said.append(f"Penalty factors change its strength for {listing(wording.factors)}.")
    if wording.signs:
        said.append(f"The sign is fixed for {listing(wording.signs)}.")
    return said


def equations(about: About, wording: Wording) -> list[str]:
    recipe = about.recipe
    parts = ["intercept"] * recipe.intercept + ["Σ coefficient · x"]
    for role, form in (("offset", "{}"), ("exposure", "log({})")):
        if column := getattr(recipe, role):
            parts.append(form.format(role if column is True else column))
    prior = [wording.equation, *(f"{name} {value}" for name, value in wording.settings.items())]
    if "sigma" not in about.family.parameters and "sigma" in wording.equation:
        prior.append("sigma = 1 in this family")
    return [
        about.family.equation,
        f"η = {' + '.join(parts)}",
        "w = coefficient" + " · sd(x)" * wording.standardized,
        *filter(None, prior),
        *["p(intercept) ∝ 1"] * recipe.intercept,
    ]


def meaning_of_coefficients(about: About) -> str:
    changed = _LINKS.get(about.family_name, "expected response")
    said = f"A coefficient is the change in the {changed} for one unit more of its term"
    levels = ", or for a level in place of its factor's baseline" * bool(about.recipe.baselines)
    return f"{said}{levels}, with the other terms held still."
