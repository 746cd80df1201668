"""The contract between a family and the engines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayesreg import families
from bayesreg.arrays import Bools, Floats, Ints, Traced
from bayesreg.errors import InputError, listing, offers
from bayesreg.families.parameters import Noise, varied
from bayesreg.families.special import namespace
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution, HalfT, Setting
from bayesreg.proximal import Hessian

# Central differences, as a factor for each step. The first keeps twelve digits.
_FIRST = {-2e-3: 1 / 12e-3, -1e-3: -8 / 12e-3, 1e-3: 8 / 12e-3, 2e-3: -1 / 12e-3}
_SECOND = {-1e-2: 1e4, 0.0: -2e4, 1e-2: 1e4}
# Beyond this count, rounding swamps the differences between log-likelihoods.
_LARGEST_COUNT = 1e9
TYPICAL_DISPERSION = 0.765  # the median of its default prior


class ObservationModel(ABC):
    """How a response y depends on the linear predictor eta: all that a fit needs of a `Family`.

    Both have the axes (row, column), and may have a third for the draw. Every method gets whole
    rows, so a family may tie the columns together. Unless it has its own `distribution`, its
    `log_likelihood` must also take JAX's arrays: see `special.namespace`.
    """

    name: ClassVar[str]
    # Its own parameters, which may have any shape. Sigma, if it has one, is in the units of y.
    parameters: ClassVar[tuple[str, ...]] = ()
    # Those of them that may have a formula, and those that have the mean's by default.
    predictors: ClassVar[tuple[str, ...]] = ()
    like_mean: ClassVar[tuple[str, ...]] = ()
    # Those that are never learned, with their defaults. None stands for one of the `estimates`.
    held: ClassVar[Mapping[str, float | None]] = {}
    # The name of its twin in `kernels/densities.py`, if not its own, and the predictors it takes.
    twin: ClassVar[str | None] = None
    twin_predictors: ClassVar[tuple[str, ...]] = ()
    # The loss of a mode is the mean negative log-likelihood times this power of sigma.
    loss_power: ClassVar[int] = 2
    convex: ClassVar[bool] = True
    # Whether it is a model of y. If not, nothing can be simulated.
    generative: ClassVar[bool] = True
    # Whether it takes several responses.
    several: ClassVar[bool] = True
    # Where a plug-in estimate may lie, if not from 1e-6 to 1e3. Sigma's is in sds of y.
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"sigma": (1e-12, 1e3)}
    # Whether y is eta plus an error.
    additive: ClassVar[bool] = False
    # Whether the loss is a sum of squares, so that the rows reduce to a triangular factor.
    quadratic: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    classes: ClassVar[bool] = False
    # Whether large enough coefficients may fit every row perfectly, and that in words.
    separable: ClassVar[bool] = False
    separated: ClassVar[str] = "the classes are perfectly separated"
    # Whether only the differences among the columns of eta count.
    contrasts: ClassVar[bool] = False
    # Whether each row has a density of its own. If not, a row cannot be left out alone.
    pointwise: ClassVar[bool] = True
    # The name of what stands in the intercept's place in a result, if anything does.
    baseline: ClassVar[str | None] = None
    # Which of "precisions", "trials", "strata", "Surv" and "censored" it takes.
    takes: ClassVar[tuple[str, ...]] = ()

    # The density, and its derivatives.

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """log p(y | eta) for each entry, with its constants."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """The derivative of the log-likelihood in eta."""

    @abstractmethod
    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus its second derivative, or a bound where that is negative or is not diagonal."""

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus the log-likelihood, up to terms without eta."""
        return -self.log_likelihood(y, eta, noise)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        """The NumPyro distribution of y."""
        from bayesreg.families.densities import Derived

        return Derived(self, eta, noise)

    def density(self, y: Any, eta: Traced, noise: Noise) -> Traced:
        """Return the `log_likelihood`, for NumPy or for JAX."""
        if namespace(eta)[0] is np:
            return self.log_likelihood(np.asarray(y), eta, noise)
        return self.distribution(eta, noise).log_prob(y)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        """An independent draw of y for each entry of eta, if the family is `generative`."""
        raise NotImplementedError

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def score_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the `score` in the linear predictor of a parameter."""
        return self._difference(_FIRST, name, y, eta, noise)

    def curvature_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.abs(self._difference(_SECOND, name, y, eta, noise))

    def _difference(self, stencil: Any, name: str, y: Floats, eta: Floats, noise: Noise) -> Any:
        moved = ((x, varied(noise, {name: step})) for step, x in stencil.items())
        return sum(x * self.log_likelihood(y, eta, at) for x, at in moved)

    def newton_curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the `curvature` that suits the last, short steps to a mode."""
        return self.curvature(y, eta, noise)

    def information(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the curvature, or for errors about eta a multiple that does not depend on y."""
        return self.curvature(eta if self.additive else y, eta, noise)

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian | None:
        """Return that of the weighted loss in eta, if it is not diagonal."""
        return None

    def is_convex(self, recipe: Recipe) -> bool:
        """Return whether the loss is. A formula for a scale or a dispersion never leaves it so."""
        return self.convex and {*recipe.predictor_names} <= {"", "zero"}

    def is_log_concave_by_row(self, recipe: Recipe) -> bool:
        return self.pointwise and self.is_convex(recipe)

    # The rows.

    def reading(self) -> dict[str, Any]:
        """Return the `Options` with which a table is read for it."""
        return {
            "like_mean": self.like_mean,
            "takes_trials": "trials" in self.takes,
            "quadratic": self.quadratic,
        }

    def code(self, design: Design) -> Design:
        """Return the design with a column of y for each of eta, and a recipe that names those.

        y arrives with two axes, and with labels as their positions. One that does not suit is
        refused.
        """
        recipe = design.recipe
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels:
                name = "binomial" if len(labels) < 3 else "multinomial"
                remedy = f"Use the {name} family ({families.as_option(name)})"
                remedy += ", or the ordinal if they have an order." if len(labels) > 2 else "."
                raise InputError(
                    f"The response {response!r} holds the labels {listing(labels)}, not numbers. "
                    + (remedy if offers("--family") else "Choose a numeric response.")
                )
        return design

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        """Return other rows as `code` would, but with any classes as a fit has them."""
        return self.code(design)

    def bind(self, rows: Design) -> dict[str, Any]:
        """Return the arrays that the family derives from its rows. They join its parameters."""
        return {}

    def reduces(self, recipe: Recipe) -> bool:
        """Return whether the rows of this model count only through their sums of squares."""
        return self.quadratic and not recipe.predictors

    def location(self, centre: Floats) -> Floats:
        """Return what is taken off a y with this centre: nothing, unless y is eta plus an error."""
        return centre * self.additive

    def smoothed(self, y: Floats, n: float) -> Floats:
        """Return y, or its mean, moved off any value at which the link is infinite."""
        return y

    def can_follow(self, y: Floats, given: Noise) -> bool:
        """Return whether simulated values can be fitted: here, whether they leave enough digits."""
        return bool(np.abs(y).max() < (_LARGEST_COUNT if self.discrete else 1e150))

    def check_simulates(self, asked: str) -> None:
        if not self.generative:
            raise InputError(
                f"{asked} simulates y, and a partial likelihood or a working one has no model of "
                "it. To check a fit, use plot_predictive()."
            )

    # Its own parameters, and the scales of the default priors.

    def defaults(self, unit: float) -> dict[str, Setting]:
        """Return the hyperprior of each parameter, given `Likelihood.noise_unit`."""
        return dict.fromkeys(("sigma", "dispersion"), HalfT(3.0, unit))

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        """Return a typical value of each parameter, in its shape, for plug-in estimates."""
        return {"sigma": unit, "dispersion": TYPICAL_DISPERSION * unit}

    def estimates(self, residuals: Floats, terms: int, noise: Noise) -> dict[str, float]:
        """Return those of the `held` parameters that have no default, from a first fit."""
        return {}

    def nuisance(self, given: Noise) -> dict[str, Floats]:
        """Return typical values of any positive parameters that are as free as the intercept."""
        return {}

    def completed(self, y: Floats, eta: Traced, noise: Noise, weights: Floats | None) -> Noise:
        """Return the parameters as the other methods take them, with any nuisance at its best."""
        return noise

    def in_place_of_intercept(self, eta: Floats, noise: Noise, shift: Traced, rng: Any) -> Traced:
        """Return the `baseline` of eta - shift: a draw, or without `rng` an estimate."""
        raise NotImplementedError

    def row_variance(self, mean: float) -> float:
        """Return the variance, over sigma^2, with which a row of this mean measures its eta."""
        return 1.0

    def residual_variance(self, mean: float, noise: Noise) -> float:
        """Return the variance, over sigma^2, that R^2 counts as noise on the scale of eta.

        For a discrete y it follows Nakagawa, Johnson and Schielzeth (2017).
        """
        return 1.0

    # The Gibbs engine.

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        """Return the law of latent precisions that make these rows normal, if they mix well.

        It is "none" if the rows are normal as they are, "gamma", "logistic" or "counts".
        """
        return None

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        """Return what the family's twin in `kernels/densities.py` reads, if it has one."""
        return None

    # The sandwich.

    def row_terms(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return each row's share of the log-likelihood. The sandwich takes them as independent."""
        return self.log_likelihood(y, eta, noise)

    def blurred(self, noise: Noise) -> Noise:
        """Return the parameters at which the likelihood is as smooth as a posterior finds it."""
        return noise

    def sandwich_factor(self, terms: float, n: float, noise: Noise) -> float:
        """Return what multiplies the sandwich's variance in a small sample: inf if too small."""
        return 1.0

    def least_score_variance(self, curvature: Floats) -> Floats:
        """Return what the model vouches for, whatever its noise: a discrete y's curvature."""
        return curvature * self.discrete

    # The directions that the data leave free, and separation.

    def free_columns(self, columns: int) -> int:
        """Return how many combinations of so many columns of eta count."""
        return columns - self.contrasts

    def free_directions(self, flat: int, recipe: Recipe) -> int:
        """Return how many parameters are free, given theta's `flat` rows with the intercept."""
        return flat

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        """Return the way (-1, +1, or 0 for none) that each eta can run off as the fit improves.

        It is NaN in a row that says nothing of this predictor.
        """
        return np.zeros(y.shape)

    def margins(self, y: Floats, noise: Noise) -> Any:
        """Return how eta's entries may run off together: a sparse matrix M, or None.

        The likelihood never falls along a direction v if M v >= 0. v holds eta, column by column,
        and then any further variables.
        """
        return None

    def dichotomies(self, y: Floats) -> Floats:
        """Return a column of 0 and 1 for each split of the rows that has an intercept."""
        return y[:, np.isin(y, (0, 1)).all(axis=0)]

    def separates(self, y: Floats, given: Noise, X: Floats) -> tuple[Bools, Bools]:
        """Return which columns fit every row better as their coefficients rise, and fall."""
        if not self.classes:
            gaps = self.margins(y, given) @ X
            return (gaps > 0).all(axis=0), (gaps < 0).all(axis=0)
        pairs = [(X[x == 1], X[x == 0]) for x in self.dichotomies(y).T]
        sides: Any = [(a.min(0) > b.max(0), a.max(0) < b.min(0)) for a, b in pairs]
        sides = np.reshape(sides, (-1, 2, X.shape[1]))
        return tuple(sides.all(axis=0) if self.baseline else sides.any(axis=0))

    def signed_rows(self, y: Floats, given: Noise, X: Floats) -> list[Floats]:
        """Return matrices, of which a combination that is positive in every row separates y."""
        if self.baseline is None:  # any column of eta may run off on its own
            return [X * (2 * x - 1)[:, None] for x in self.dichotomies(y).T]
        margins = self.margins(y, given)
        return [np.hstack([margins[:, : len(X)] @ X, margins[:, len(X) :].toarray()])]
