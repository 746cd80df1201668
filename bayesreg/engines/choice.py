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
    """Return the form of `for_sampling`, unless the Gibbs engine will keep its X sparse."""
    may_be_gibbs = name in ("auto", "gibbs") and not run.is_for_nuts
    if may_be_gibbs and isinstance(regression.X, SparseColumns):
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
        return "ep", lambda given, seed: ep.EPFit(given).draws(replace(run, seed=seed))
    from bayesreg.engines import costs, gibbs

    needs_gibbs = [block.prior.name for block in dense.blocks if not block.prior.has_nuts]
    advice, use_gibbs = _advice(dense, run), option("sampler='gibbs'", "--sampler gibbs")
    if name == "nuts" and needs_gibbs:
        raise InputError(
            f"{needs_gibbs[0]} has no smooth density, so NUTS cannot sample it. Use {use_gibbs}, "
            f"or a continuous prior such as {option('Horseshoe()', '--prior horseshoe')}."
        )

    def by_gibbs(given: Regression, seed: int | None) -> Draws:
        return gibbs.sample(given, replace(run, seed=seed), advice)

    obstacle = gibbs.obstacle(dense)
    if name == "gibbs" or needs_gibbs:
        if obstacle or run.is_for_nuts:
            raise InputError(obstacle or f"{setting} belongs to NUTS, not to Gibbs.")
        return "gibbs", by_gibbs
    if obstacle is None and not costs.nuts_is_quicker(dense):
        if name == "auto" and not run.is_for_nuts:
            return "gibbs", by_gibbs
        advice = f"{use_gibbs} is likely to be quicker. "
    from bayesreg.engines.nuts import Nuts

    return "nuts", Nuts(run, advice).sample


def _advice(dense: Regression, run: Run) -> str:
    """Return what gives a first look sooner, as sentences."""
    choices = [option("draws=250", "--draws 250")] if run.draws > 250 else []
    if dense.arguments.priors[REST].has_path:
        choices.append(f"the mode by {option('cross_validate(model)', 'bayesreg path --cv')}")
    return f"For a first look, use {', or '.join(choices)}. " if choices else ""
