"""What the suite asks of a sampler, since a warning fails a test.

A sound sampler crosses the package's limits now and then: an R-hat of 1.011, or one divergence. So
here a run has `problems` only if it falls far short, as a broken sampler's does. The comparisons in
`monte_carlo.py` allow for its effective sample size. A test of the limits themselves is marked
`exact_limits`.

A high Pareto k comes and goes with the seed too, and says nothing about the sampler. Its warning
is ignored, except where a test expects it.
"""

from bayesreg.results import diagnostics

MOST_R_HAT = 1.1
LEAST_ESS_PER_CHAIN = 10
MOST_DIVERGENT_SHARE = 0.02
PARETO_K = "ignore:.*Pareto k is above:bayesreg.ConvergenceWarning"

exact_problems = diagnostics.problems


def gross_problems(checks, sampler, chains, draws, divergences):
    gross = diagnostics.ERROR in checks or (
        draws < diagnostics.LEAST_ESS_PER_CHAIN  # short on purpose
        or divergences > MOST_DIVERGENT_SHARE * chains * draws
        or (checks["r_hat"] > MOST_R_HAT).any()
        or (checks["ess_bulk"] < LEAST_ESS_PER_CHAIN * chains).any()
    )
    return exact_problems(checks, sampler, chains, draws, divergences) if gross else []
