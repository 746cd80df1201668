"""Accelerated failure times: a censored regression, usually of the logarithm of a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing, warn
from bayesreg.families.arguments import check_events
from bayesreg.families.base import Family, Noise, Part
from bayesreg.families.binomial import Binomial
from bayesreg.families.censored import Censored
from bayesreg.formula import Design, Recipe
from bayesreg.formula.responses import log_of_base


class FailureTimes(Censored):
    """A row without an event has its time as its upper limit.

    The other rows' limits are unknown, so only the latent time is predicted or simulated anew.
    """

    takes = ("precisions", "Surv")
    shape_the_mean = ()

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        return eta

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        return {"latent": super().parts(recipe)["latent"]}

    def survival(self, recipe: Recipe, times: Floats) -> Part:
        if (log_base := log_of_base(recipe, recipe.responses[0])) is None:
            raise InputError(f"{recipe.responses[0]} is neither a time nor its logarithm.")
        with np.errstate(divide="ignore"):
            ends = (np.log(times) / log_base if log_base else times)[:, None]

        def log_odds(eta: Floats, noise: Noise) -> tuple[Floats, Noise]:
            z = (ends - eta) / noise["sigma"]
            return self.base.log_tail(z, noise) - self.base.log_tail(-z, noise), {}

        return Part("the probability of surviving beyond each time", Binomial(), log_odds)

    def baseline_axis(self, given: Noise, recipe: Recipe) -> dict[str, list[Any]]:
        """The last time, up to which curves are drawn."""
        log_base = log_of_base(recipe, recipe.responses[0])
        return {"end": [float(np.exp(given["end"] * log_base) if log_base else given["end"])]}

    def bind(self, rows: Design) -> dict[str, Any]:
        return super().bind(rows) | {"end": rows.y.max()}

    def measures(self) -> list[str]:
        return ["c_index"]

    def rankings(self, y: Floats, predicted: Floats) -> list[tuple[Floats, Floats]]:
        return [(-predicted[:, 0], y)]

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        recipe = design.recipe
        if len(recipe.responses) != 2:
            raise InputError(
                f"The {self.name} family takes Surv(time, event), not {listing(recipe.responses)}. "
                f"For late entry, use {families.as_option('cox')}."
            )
        check_events(design)
        time, event = design.y.T
        open_end = np.full(len(time), np.inf)
        return replace(
            design.with_response(time[:, None], responses=recipe.responses[:1], labels=None),
            limits=np.column_stack([-open_end, np.where(event, open_end, time)]),
            follow_up=np.column_stack([-open_end, time]),
        )

    def code(self, design: Design) -> Design:
        recipe = (design := super().code(design)).recipe
        if design.y.min() >= 0 and not log_of_base(recipe, time := recipe.responses[0]):
            warn(
                f"This is a linear regression of {time!r} as it stands. Unless that is a logarithm "
                f"already, write Surv(log({time}), ...) for a model of failure times, or use "
                f"{families.as_option('cox')} for one of hazards."
            )
        return design


def censored(base: Family, recipe: Recipe) -> Family:
    """Return the `base` family as the formula's left side censors it, if it does."""
    kinds = {"censored": Censored, "Surv": FailureTimes}
    return kinds[recipe.joined_by](base) if recipe.joined_by in kinds else base
