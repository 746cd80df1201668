"""The models that expectation propagation does not take, and why."""

from bayesreg.errors import option
from bayesreg.priors import ElasticNet, Gaussian, Laplace, Uniform
from bayesreg.priors.block import REST
from bayesreg.regression import Regression


def obstacle(sampled: Regression) -> str | None:
    """Return the reason, if it does not take this model, to which any default prior is applied."""
    likelihood, family = sampled.likelihood, sampled.family
    exact = f"Leave {option('sampler', '--sampler')} out, for exact draws."
    if likelihood.shape != (len(likelihood.y), 1):
        if likelihood.predictors == ("zero",):
            constant = option("predictors={'zero': '1'}", "--predictor zero=1")
            exact += f" A hurdle has only one with {constant}."
        return (
            "Expectation propagation needs one linear predictor, and this model has one for each "
            f"response, class or parameter with a formula. {exact}"
        )
    if not family.is_log_concave_by_row(sampled.recipe):
        return (
            "Expectation propagation needs a log-concave likelihood for each row alone, which the "
            f"{family.name} family lacks. {exact}"
        )
    for block in sampled.blocks:
        prior = block.prior
        is_known = isinstance(prior, Gaussian | Laplace | ElasticNet | Uniform)
        if is_known and not prior.overrides_density("penalty"):
            continue
        if block.key == REST and sampled.arguments.named is not None:
            return (
                "The default prior has heavy tails, under which expectation propagation can be "
                f"badly wrong. Name one, as in {option('prior=Laplace()', '--prior laplace')}. "
                f"Or: {exact}"
            )
        penalty = prior.penalty(block)
        reason = (
            "is not one of them"
            if penalty is not None and penalty.convex
            else "is not log-concave, so its posterior may have several modes, which one normal "
            "cannot follow"
        )
        return (
            "Expectation propagation takes Gaussian, Laplace, ElasticNet and Uniform priors, which "
            f"are log-concave and treat each term alone. {prior.name} {reason}. {exact}"
        )
    return None
