"""Checks that a regression has a posterior, and has an engine find it."""

from functools import partial

from bayesreg.engines import approximations, modes, prior_forms, surrogates
from bayesreg.engines.chains import CutShort
from bayesreg.engines.choice import Sampler, choose, for_engine
from bayesreg.engines.gathering import gathered
from bayesreg.engines.run import Run
from bayesreg.errors import ConvergenceWarning, InputError, Interrupted, warn
from bayesreg.formula.weights import require_type
from bayesreg.regression import Regression, estimates, proper
from bayesreg.results import Posterior, checks
from bayesreg.threads import holding_interrupt


def sample(regression: Regression, run: Run, sampler: str) -> Posterior:
    regression = estimates.with_sigma_each(regression)
    name, engine, dense = prepared(regression, run, sampler)
    if name == "ep":
        posterior = approximations.posterior(regression, run, dense)
    else:
        posterior = _until_interrupted(regression, run, name, engine, dense)
    for warning in posterior._info.warnings + checks.failures(posterior._info, posterior._replicas):
        warn(warning)
    if problems := posterior.problems:
        warn(" ".join(problems), ConvergenceWarning)
    return posterior


def _until_interrupted(
    regression: Regression, run: Run, name: str, engine: Sampler, dense: Regression
) -> Posterior:
    try:
        draws, is_cut = engine(dense, run.seed), False
    except CutShort as cut:
        draws, is_cut = cut.draws, True
    with holding_interrupt() as held:
        posterior = gathered(regression, run, name, draws, dense)
    if (count := draws.theta.shape[1]) < run.draws:
        note = f"Sampling was stopped after {count:,} of the {run.draws:,} draws in each chain."
        posterior._info.warnings.append(note)
    if is_cut or held:
        raise Interrupted(posterior)
    return posterior


def sample_without_warning(regression: Regression, run: Run, sampler: str) -> Posterior:
    """Return the posterior, leaving it to the caller to report its `problems`."""
    regression = estimates.with_sigma_each(regression)
    name, engine, dense = prepared(regression, run, sampler)
    if name == "ep":
        return approximations.posterior(regression, run, dense)
    return gathered(regression, run, name, engine(dense, run.seed), dense)


def prepared(regression: Regression, run: Run, sampler: str) -> tuple[str, Sampler, Regression]:
    """Return the engine's name, the engine, and the form of the regression that it takes."""
    require_type(regression.design.untyped)
    if fault := getattr(regression.design, "fault", ""):
        raise InputError(fault)
    if sampler != "ep":  # whose draws may never be asked for
        run.check_memory(regression)
    for block in regression.blocks:
        if not block.prior.has_distribution and block.prior.mixture(block) is None:
            raise InputError(
                f"{block.prior.name} has no density and no mixture, so it has no posterior. "
                "Define distribution() or mixture(). A penalty alone gives map() and path()."
            )
    if surrogates.are_needed(regression):
        surrogate = surrogates.Surrogate.of(regression, run, sampler)
        name, engine = choose(dense := surrogate.dense, run, sampler)
        engine = partial(surrogate.corrected, engine)
    else:
        proper.check(regression, dense := for_engine(regression, run, sampler))
        name, engine = choose(dense, run, sampler)
    for block in (block for block in regression.blocks if prior_forms.is_users(block.prior)):
        if name == "gibbs":
            prior_forms.check_mixture(block)
        if block.prior.penalty(block) is not None and not block.prior.overrides_density("penalty"):
            prior_forms.check_penalty(block)
            modes.check_prior_forms([block])
    return name, engine, dense
