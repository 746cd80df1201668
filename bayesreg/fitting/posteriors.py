"""Samples a model, and gathers the draws into a `Posterior`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats
from bayesreg.design import check_memory
from bayesreg.errors import ConvergenceWarning, warn
from bayesreg.fitting import modes, proper, shared_sigma, targets
from bayesreg.fitting.spec import Spec
from bayesreg.priors import ScaledPrior
from bayesreg.results import Mode, Posterior
from bayesreg.results.about import Wording
from bayesreg.results.inference_data import inference_data
from bayesreg.sampling.target import Draws, Run, Target


def sample(spec: Spec, run: Run, sampler: str) -> Posterior:
    posterior = quietly(spec, run, sampler)
    if mismatch := shared_sigma.mismatch(spec, posterior._parameters):
        posterior.idata["posterior"].attrs["sigma_warning"] = mismatch  # to be saved with the draws
        warn(mismatch)
    if problems := posterior.problems:
        warn(" ".join(problems), ConvergenceWarning)
    return posterior


def quietly(spec: Spec, run: Run, sampler: str) -> Posterior:
    """The posterior, leaving it to the caller to report its `problems`."""
    posed, name, draws = draw(spec, run, sampler)
    variables = dict(draws.variables)
    shrinkage = _shrinkage(spec, variables.pop("prior_sd", None), variables, posed)
    w, intercept = coefficients(spec, draws)
    fixed = {k: np.full(w.shape[:2], v) for k, v in spec.noise.items() if not hyper.is_learned(v)}
    named = {"w": w} | ({"intercept": intercept} if posed.intercept else {}) | fixed | variables
    attrs = {"sampler": name} | draws.attrs
    if run.seed is not None:
        attrs["seed"] = run.seed if run.seed < 2**63 else str(run.seed)  # netCDF's largest integer
    about = spec.about()
    design = spec.data.design if spec.data.has_rows else None
    idata = inference_data(about, named, draws.stats, attrs, spec.penalised.terms, design)
    return Posterior.of(idata, about, _wording(spec), _mode(spec, named), shrinkage, design)


def draw(spec: Spec, run: Run, sampler: str) -> tuple[Target, str, Draws]:
    """The target, the engine's name and its draws, on the standardised scale."""
    cells = run.chains * run.draws * len(spec.recipe.terms) * len(spec.recipe.responses)
    check_memory(3 * 8 * cells, "The draws", "draws, chains or the number of terms")
    posed = targets.target(spec)
    proper.check(spec, posed)
    name, engine = targets.choose(posed, run, sampler)
    draws = engine(posed, run.seed)
    proper.check_draws(spec, draws)
    return posed, name, draws


def coefficients(spec: Spec, draws: Draws) -> tuple[Floats, Floats]:
    """w and the intercept in the user's units. Overwrites the draws of theta."""
    theta, first = draws.theta, int(spec.recipe.intercept)
    intercept = theta[:, :, 0].copy() if first else np.zeros_like(theta[:, :, 0])
    return spec.to_user(theta[:, :, first:], intercept)


def _mode(spec: Spec, draws: dict[str, Floats]) -> Mode | None:
    """The mode of w, given the posterior medians of whatever scales were learned."""
    prior = spec.resolved
    noise = {name: float(np.median(draws[name])) for name in spec.noise}
    if spec.penalty is None:
        return None
    if not prior.has_lambda or spec.penalised.size == 0:
        lam = 0.0
    elif isinstance(prior, ScaledPrior):
        scale = float(np.median(draws["scale"])) if hyper.is_learned(prior.scale) else prior.scale
        lam = prior.lam(scale, noise.get("sigma", 1.0), spec.data.n)
    else:
        return None
    return modes.as_mode(spec, proximal.solve(spec.rows.problem(spec.penalty, noise), lam))


def _shrinkage(
    spec: Spec, prior_sd: Floats | None, draws: dict[str, Floats], posed: Target
) -> Floats | None:
    """The posterior mean of 1 / (1 + n var(x) prior_sd^2 / sigma^2) for each penalised term."""
    if prior_sd is None:
        return None
    block = spec.penalised
    sigma = np.broadcast_to(({"sigma": 1.0} | posed.noise | draws)["sigma"], prior_sd.shape[:2])
    precision = block.spread(np.sqrt(block.n) * block.column_sd / block.noise_sd)
    total: Any = 0.0
    for index in np.ndindex(sigma.shape):
        total += 1 / (1 + (prior_sd[index] * precision / sigma[index]) ** 2)
    every = np.full((len(spec.recipe.terms), *block.shape[1:]), np.nan)
    every[block.positions] = total / sigma.size
    return every


def _wording(spec: Spec) -> Wording:
    settings = spec.resolved.settings() if spec.penalised.size else {}
    if "sigma" not in spec.noise:
        settings = {name.removesuffix(" / sigma"): words for name, words in settings.items()}
    settings |= {name: hyper.describe(setting) for name, setting in spec.noise.items()}
    terms = spec.recipe.terms
    return Wording(
        equation=spec.prior.equation,
        settings=settings,
        standardized=spec.data.standardize,
        unpenalised=[terms[j] for j in np.flatnonzero(spec.factors == 0)],
        factors={terms[j]: float(f) for j, f in enumerate(spec.factors) if f not in (0, 1)},
        signs={terms[j]: int(spec.signs[j]) for j in np.flatnonzero(spec.signs)},
        notes=list(spec.data.design.notes),
        mode_at_medians=modes.fixed_lam(spec) is None
        or (not spec.family.quadratic and any(map(hyper.is_learned, spec.settings.values()))),
    )


def with_seed(run: Run, stream: np.random.SeedSequence) -> Run:
    return replace(run, seed=int(stream.generate_state(1)[0]))
