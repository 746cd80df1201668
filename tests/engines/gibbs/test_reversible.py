"""A sweep that serves as a proposal must satisfy detailed balance, which invariance does not show.

Then two successive states x and x' are exchangeable, and f(x) g(x') - g(x) f(x') has mean 0.
"""

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.engines.gibbs import tuning
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.engines.gibbs.corrected import first_curvature
from bayesreg.engines.gibbs.workspace import pose
from tests.engines.gibbs.geweke import long, only, visit_few
from tests.engines.gibbs.prior_draws import PRIORS
from tests.monte_carlo import LIMIT

SWEEPS, BATCHES = 40_000, 200


class ReversibleChain(Chain):
    def subproblem(self):
        return super().subproblem()._replace(reversible=True)


def posed(priors, family="gaussian", signs=None):
    """Four correlated columns. Of two priors, each has two of them."""
    rng, names = np.random.default_rng(0), priors.split(" + ")
    X = rng.standard_normal((10, 4)) + 1.5 * rng.standard_normal((10, 1))
    keys = [("x0", "x1"), "."][-len(names) :]
    prior = {key: PRIORS[name].prior for key, name in zip(keys, names, strict=True)}
    noise = {"sigma": 1.0} if family == "gaussian" else {}
    y = rng.poisson(np.exp(0.5 + 0.4 * X[:, 0]))
    model = br.Model.from_arrays(X, y, prior=prior, family=family, signs=signs, **noise)
    dense = model._regression.dense()
    return pose(dense, None if family == "gaussian" else first_curvature(dense))


def largest_asymmetry(chain):
    """Return it in standard errors, by batch means, over each pair of variables' ranks."""
    chain.is_pilot = False
    chain.warm_up(500)
    draws = chain.draw(SWEEPS + 1)
    kept = (v.reshape(SWEEPS + 1, -1) for k, v in draws.items() if not k.endswith("prior_sd"))
    ranks = stats.rankdata(np.hstack(list(kept)), axis=0) / (SWEEPS + 2) - 0.5
    before, after = (x.reshape(BATCHES, -1, ranks.shape[1]) for x in (ranks[:-1], ranks[1:]))
    lagged = before.mT @ after
    flows = (lagged - lagged.mT)[:, *np.triu_indices(ranks.shape[1], 1)]
    flows = flows[:, ~(flows.std(axis=0) < 1e-6)]  # a group's terms share a local scale
    return np.abs(flows.mean(axis=0) / stats.sem(flows)).max()


@pytest.mark.parametrize(
    ("priors", "moves"),
    [
        ("tabulated", "locals"),
        long("horseshoe", "locals"),
        ("grouped horseshoe", "locals"),
        long("shaped", "locals"),
        ("spike by term", "spikes"),
        long("grouped spike", "spikes"),
        ("horseshoe", "swaps"),
        long("horseshoe", "active"),
        long("regularized", "interweave"),
        ("regularized", "whole"),
        long("gaussian + laplace", "whole"),
        long("net + absolute net", "all"),
        long("gaussian + horseshoe", "all"),
        long("regularized", "all"),
        long("r2d2", "all"),
        long("scaled horseshoe", "locals"),
    ],
)
def test_a_reversible_sweep_satisfies_detailed_balance(priors, moves):
    workspace = posed(priors)
    schedule = tuning.schedule(workspace) if moves == "all" else only(moves)
    assert largest_asymmetry(ReversibleChain(workspace, schedule, 0)) < LIMIT


@pytest.mark.parametrize("priors", ["horseshoe", "spike by term"])
def test_a_sweep_that_visits_few_terms_satisfies_detailed_balance(priors):
    workspace = posed(priors)
    visit_few(chain := ReversibleChain(workspace, tuning.schedule(workspace), 0))
    assert largest_asymmetry(chain) < LIMIT


@pytest.mark.parametrize("priors", ["laplace", long("horseshoe"), long("grouped spike")])
def test_a_corrected_chain_satisfies_detailed_balance(priors):
    workspace = posed(priors, "poisson")
    chain = Chain(workspace, tuning.schedule(workspace), 0)
    assert largest_asymmetry(chain) < LIMIT


@pytest.mark.parametrize(
    "priors", ["gaussian + horseshoe", long("grouped spike"), long("group lasso")]
)
def test_a_sweep_with_signs_satisfies_detailed_balance(priors):
    workspace = posed(priors, signs=[1, 1, 0, -1])
    assert largest_asymmetry(ReversibleChain(workspace, tuning.schedule(workspace), 0)) < LIMIT


def test_the_check_sees_a_scan_in_one_direction():
    assert largest_asymmetry(Chain(posed("spike by term"), only("spikes"), 0)) > LIMIT
