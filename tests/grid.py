"""Every family with every structure under every engine. `python -m tests.grid` prints the table."""

import re
import warnings

import numpy as np
import pandas as pd

import bayesreg as br
from tests.families.cases import table

DATA = table(120).assign(g=np.arange(120) % 8, t=np.arange(120) % 30, w=np.linspace(1, 2, 120))
KINSHIP = pd.DataFrame(np.eye(8) + np.kron(np.eye(2), np.ones((4, 4)))) / 2
DATA["count"] = DATA["k"] // 4 * DATA["event"]
RESPONSES = {
    "gaussian": "log(amount)",
    "student_t": "log(amount)",
    "binomial": "event",
    "poisson": "k",
    "negative_binomial": "k",
    "gamma": "amount",
    "beta": "I(amount / (amount + 300))",
    "zero_inflated_poisson": "count",
    "zero_inflated_negative_binomial": "count",
    "hurdle_poisson": "count",
    "hurdle_negative_binomial": "count",
    "hurdle_gamma": "I(amount * event)",
    "quantile": "log(amount)",
    "gaussian, censored": "censored(log(amount), lower=5, upper=7)",
    "student_t, Surv": "Surv(log(stop), event)",
    "multinomial": "kind",
    "ordinal": "grade",
    "cox": "Surv(stop, event)",
}
STRUCTURES = {
    "Flat": {"prior": br.Uniform()},
    "Lasso": {"prior": br.Laplace()},
    "Horseshoe": {"prior": br.Horseshoe()},
    "Spike": {"prior": br.SpikeSlab()},
    "Signs": {"prior": br.Laplace(), "signs": {"x0": 1}},
    "Bounds": {"prior": br.Uniform(-1, 0.4)},
    "Smooth": {"more": "s(x2, k=8)"},
    "Random effects": {"more": "(1 | g)"},
    "AR(1)": {"more": "ar1(t)"},
    "Covariance": {"more": "(1 | g)", "prior": {"1|g": br.Gaussian(covariance=KINSHIP)}},
    "Predictor": {"predictors": "x1"},
    "Sandwich": {"weights": "w", "weight_type": "sampling", "cluster": "t"},
}
ENGINES = {"M": "mode", "G": "gibbs", "N": "nuts"}
# The cause that each refusal must name, and the mathematics behind it.
REASONS = {
    "has no penalty": "The density of a horseshoe or a spike is infinite at 0, so it has no mode.",
    "no smooth density": "A spike has no gradient for NUTS to follow.",
    "only the differences between classes": "Only differences between classes count, so one "
    "class's coefficient cannot have a sign or a bound.",
    "takes no formula": "A predictor needs a sigma, a dispersion or a zero in a true likelihood.",
}


def model(family, structure):
    options = dict(STRUCTURES[structure])
    formula = f"{RESPONSES[family]} ~ x0 + x1 + {options.pop('more', 'x3')}"
    family = family.partition(",")[0]
    if "predictors" in options:
        name = "sigma" if family in ("gaussian", "student_t") else "dispersion"
        name = "zero" if family.startswith(("zero", "hurdle")) else name
        options["predictors"] = {name: options["predictors"]}
    return br.Model(formula, DATA, family=family, **options)


def fit(family, structure, engine, **run):
    """Return the fit, or else the reason for its refusal."""
    try:
        made = model(family, structure)
        if engine == "mode":
            return made.map(0 if structure in ("Flat", "Bounds") else 0.01)
        return made.sample(sampler=engine, seed=0, **run)
    except br.InputError as error:
        if causes := [cause for cause in REASONS if cause in str(error)]:
            return REASONS[causes[0]]
        raise


def runs(family, structure, engine):
    """Every refusal comes before an engine starts, so a stub stands in for the samplers."""
    from unittest.mock import patch

    started = {"side_effect": StopIteration}
    with (
        patch("bayesreg.engines.gibbs.sample", **started),
        patch("bayesreg.engines.nuts.Nuts.sample", **started),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            return not isinstance(fit(family, structure, engine), str)
        except StopIteration:
            return True


def markdown():
    def cell(family, structure):
        return " ".join(x for x, name in ENGINES.items() if runs(family, structure, name)) or "-"

    rows = [["Family", *STRUCTURES], ["---"] * (1 + len(STRUCTURES))]
    alike = {}
    for name in RESPONSES:
        cells = tuple(cell(name, x) for x in STRUCTURES)
        alike.setdefault(cells, []).append(re.sub(r"^(\w+)", r"`\1`", name))
    commonest = max(alike.values(), key=len)
    rows += [["The others" if x is commonest else "; ".join(x), *key] for key, x in alike.items()]
    rows[2:] = sorted(rows[2:], key=lambda row: row[0] == "The others")
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", *(f"- {reason}" for reason in REASONS.values())])


if __name__ == "__main__":
    print(markdown())
