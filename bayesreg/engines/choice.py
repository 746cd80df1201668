"""A regression made ready for sampling, and the choice of its engine."""

from collections.abc import Callable
from dataclasses import replace

from bayesreg.engines import ep
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import InputError, option
from bayesreg.formula import TallTable
from bayesreg.priors.block import REST
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression, default, intercepts, passes, sandwich
from bayesreg.regression.rows import with_reduced_rows

# Draws from a dense regression, given a seed. Those after the first may differ only in their data.
Sampler = Callable[[Regression, int | None], Draws]


def for_sampling(regression: Regression) -> Regression:
    """Return the dense form that the samplers take, on as few rows as give the same posterior."""
    design = regression.design
    if not regression.shape[0]:
        raise InputError("The model has no term and no intercept, and sampling needs one of them.")
    if passes.are_needed(regression) or (isinstance(design, TallTable) and design.recipe.robust):
        raise InputError("This needs the rows themselves: read the table into memory.")
    is_sparse, rows = isinstance(regression.X, SparseColumns), regression
    if is_sparse and regression.likelihood.is_quadratic and design.tall and not regression.random:
        rows = with_reduced_rows(regression, design.triangle())
    dense = rows.dense()
    if sandwich.is_asked(regression):
        dense = sandwich.adjusted(regression, dense)
    return intercepts.scaled(regression, default.applied(regression, dense))


def for_engine(regression: Regression, run: Run, name: str) -> Regression:
    """Return that form, or one that is not dense if Gibbs will keep its X sparse."""
    if (
        isinstance(regression.X, SparseColumns)
        and name in ("auto", "gibbs")
        and not run.is_for_nuts
    ):
        from bayesreg.engines.gibbs.obstacles import keeps_sparse

        if keeps_sparse(sampled := default.applied(regression)):
            return intercepts.scaled(regression, sampled)
    return for_sampling(regression)


def choose(dense: Regression, run: Run, name: str) -> tuple[str, Sampler]:
    """Return the engine that the user named. "auto" is the one that is likely to be quicker."""
    setting = option("target_accept or max_tree_depth", "--target-accept")
    if name not in ("auto", "nuts", "gibbs", "ep"):
        raise InputError(f"sampler must be 'auto', 'nuts', 'gibbs' or 'ep', not {name!r}.")
    if name == "ep":
        if obstacle := ep.obstacle(dense):
            raise InputError(obstacle)
        if run.is_for_nuts:
            raise InputError(f"{setting} belongs to NUTS, not to expectation propagation.")
        return "ep", lambda given, seed: ep.Fit(given).draws(replace(run, seed=seed))
    from bayesreg.engines import costs, gibbs

    rough = [block.prior.name for block in dense.blocks if not block.prior.has_nuts]
    for_nuts, advice = run.is_for_nuts, _advice(dense, run)
    if name == "nuts" and rough:
        instead = option("sampler='gibbs'", "--sampler gibbs")
        raise InputError(
            f"{rough[0]} has no smooth density, so NUTS cannot sample it. Use {instead}, or a "
            f"continuous prior such as {option('Horseshoe()', '--prior horseshoe')}."
        )
    if name == "gibbs" or rough or (name == "auto" and not for_nuts):
        obstacle = gibbs.obstacle(dense)
        if obstacle is None and for_nuts:
            raise InputError(f"{setting} belongs to NUTS, not to Gibbs.")
        if obstacle is None and (name == "gibbs" or rough or not costs.nuts_is_quicker(dense)):
            return "gibbs", lambda given, seed: gibbs.sample(given, replace(run, seed=seed), advice)
        if name == "gibbs" or rough:
            raise InputError(obstacle)
    from bayesreg.engines.nuts import Nuts

    is_chosen = name == "nuts" or for_nuts
    if is_chosen and gibbs.obstacle(dense) is None and not costs.nuts_is_quicker(dense):
        advice = option("sampler='gibbs'", "--sampler gibbs") + " is likely to be quicker. "
    return "nuts", Nuts(run, advice).sample


def _advice(dense: Regression, run: Run) -> str:
    """Return what gives a first look sooner, as sentences."""
    choices = [option("draws=250", "--draws 250")] if run.draws > 250 else []
    if dense.arguments.priors[REST].has_path:
        choices.append(f"the mode by {option('cross_validate(model)', 'bayesreg path --cv')}")
    return f"For a first look, use {', or '.join(choices)}. " if choices else ""
