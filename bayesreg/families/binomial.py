"""Yes-or-no outcomes, one in a row or counted over its trials: logistic regression."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc, expit, log_expit, logit

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, listing, option, quoted
from bayesreg.families.arguments import refuse_rows, refuse_values
from bayesreg.families.base import LOGISTIC_VARIANCE, NO_TABLES, Family, Noise, even_shares
from bayesreg.families.special import log_ways, logistic_density
from bayesreg.formula import Design, Recipe
from bayesreg.formula.weights import counts_trials
from bayesreg.hyper import Distribution

# Polya-Gamma steps are short where one outcome is this rare (Johndrow et al., 2019).
_RARE = 0.02


class Binomial(Family):
    """y is 1 with probability 1 / (1 + exp(-eta)), and otherwise 0.

    The engines see a row of many trials as its share of successes, with their number as its weight.
    Where the parameters hold `trials`, y is instead the count.
    """

    name = "binomial"
    equation = "y ~ Binomial(trials, 1 / (1 + exp(-η)))"
    ratio = "odds ratio"
    description = "a logistic regression of {}"
    remedies = "more terms, an interaction, or a smooth such as s(x)"
    predictor = "log-odds"
    discrete = classes = separable = stratified = is_linear_in_y = True
    takes = ("trials",)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import numpyro.distributions as dist

        from bayesreg.families.densities import Logistic

        if "trials" in noise:
            return dist.BinomialLogits(eta, noise["trials"].astype(int))
        return Logistic(eta)

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if (n := noise.get("trials")) is not None:
            return y * log_expit(eta) + (n - y) * log_expit(-eta) + log_ways(y, n - y + 1)
        return y * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        with np.errstate(over="ignore"):  # three times as fast as expit
            return y - 1 / (1 + np.exp(-eta))

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return logistic_density(eta)

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        is_rare = abs(np.average(y[:, 0], weights=weights) - 0.5) > 0.5 - _RARE
        return None if (weights % 1).any() or (is_rare and weights.mean() > 1) else "logistic"

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return NO_TABLES

    def event(self, recipe: Recipe) -> str:
        return f" (event {listing(recipe.events, 3)})" if recipe.labels else ""

    def measures(self) -> list[str]:
        return ["auc", "brier", "calibration_slope", "accuracy"]

    def mean_slope(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if (n := noise.get("trials")) is None:
            return np.maximum(y, expit(-eta))
        return np.where(y < n, betainc(np.maximum(n - y, 1), y + 1, expit(-eta)), 1.0)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        if "trials" in noise:
            return rng.binomial(noise["trials"].astype(int), expit(eta)).astype(float)
        return (rng.random(eta.shape) < expit(eta)).astype(float)

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        if "trials" in noise:
            return super().replicate(eta, noise)
        return (logit(even_shares(eta.shape[-1])) < eta).astype(float)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def link(self, mean: Floats) -> Floats:
        return logit(mean)

    def row_variance(self, mean: float) -> float:
        return 1 / (mean * (1 - mean))

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return LOGISTIC_VARIANCE

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        return 1.0 * (y == 1) - (y == 0)

    def smoothed(self, y: Floats, n: float) -> Floats:
        return (y * n + 0.5) / (n + 1)

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        if recipe.trials is not False:
            return f"the odds that a trial counts towards {quoted(recipe.responses[k])}"
        return f"the odds that {quoted(recipe.responses[k])} is {listing([recipe.events[k]])}"

    def predicts(self, recipe: Recipe) -> str:
        if recipe.trials is not False:
            return f"the probability that a trial counts towards {quoted(recipe.responses[0])}"
        pairs = zip(recipe.responses, recipe.events, strict=True)
        events = (f"{listing([name])} is {listing([event])}" for name, event in pairs)
        return f"the probability that {', '.join(events)}"

    def code(self, design: Design) -> Design:
        recipe, y = design.recipe, design.y
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels and len(labels) != 2:
                raise InputError(
                    f"The binomial family needs two labels, and the response {response!r} has "
                    f"{len(labels):,}: {listing(labels)}. For more, use the multinomial or ordinal."
                )
        if recipe.joined_by or design.trials is not None:
            return _of_trials(design)
        if design.weight_type == "frequency" and counts_trials(design.weights, y):
            assert design.weights is not None
            counted = design.with_response((y * design.weights[:, None]).round(), trials=True)
            return replace(counted, weights=None, trials=design.weights, untyped=False)
        name = recipe.responses[0]
        call = f"'I(({name} * n).round()) ~ ...'" if 0 <= y.min() <= y.max() <= 1 else f"{name!r}"
        remedy = f"for successes in n trials, fit {call} with {option('trials=', '--trials')}"
        needs = f"0 and 1, booleans or two labels ({remedy})"
        refuse_values(self.name, needs, (y != 0) & (y != 1), design)
        return design


def _of_trials(design: Design) -> Design:
    """Return the design with y as the successes, from `trials` or cbind(successes, failures)."""
    recipe, y = design.recipe, design.y
    if y.shape[1] != (1 if design.trials is not None else 2) or recipe.labels:
        raise InputError(
            f"Give one count of successes with {option('trials=', '--trials')}, or else "
            f"cbind(successes, failures), and not {listing(recipe.responses)}."
        )
    if design.weight_type == "sampling":
        raise InputError("Sampling weights need a row for each trial, or for each outcome of it.")
    needs = "whole numbers of successes and failures, from 0 up (for a share, multiply by n)"
    refuse_values("binomial", needs, (y < 0) | (y != y.round()), design)
    trials, successes = y.sum(axis=1) if design.trials is None else design.trials, y[:, 0]
    refuse_rows(
        "The trials must be 0, 1, 2, ...", (trials < 0) | (trials != trials.round()), design
    )
    too_many = f"{recipe.responses[0]!r} counts more successes than there are trials"
    refuse_rows(too_many, successes > trials, design)
    if not (trials * design.weights_or_ones).any():
        raise InputError("No row has a trial, so there is nothing to fit.")
    if not trials.all():  # such a row is no observation
        design = replace(design, weights=design.weights_or_ones * (trials > 0))
    named = {"responses": recipe.responses[:1], "trials": recipe.trials or True}
    return replace(design.with_response(y[:, :1], **named), trials=trials)
