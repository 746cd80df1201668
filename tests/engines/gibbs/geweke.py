"""Geweke's (2004) joint-distribution check of a move, in its one-step form.

Parameters drawn from the prior are a posterior draw for the data that they generate. So they are
still draws from the prior after any valid move, and no statistic of theirs may drift. Where y is
eta plus an error, the same holds for the errors beside a flat intercept of any value. Poisson
counts beside a flat intercept are multinomial given their total, and its exponential is then gamma.
"""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy import special, stats
from scipy.sparse import csc_array

import bayesreg as br
from bayesreg.engines.gibbs import corrected, rows, tuning
from bayesreg.engines.gibbs import workspace as workspaces
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.engines.gibbs.steps import Schedule
from bayesreg.proximal import SparseColumns
from tests.engines.gibbs.prior_draws import (
    NOISE,
    PARITIES,
    PRIORS,
    REPLICATES,
    from_the_prior,
    prior_sd,
)

TALL, WIDE = (8, 4), (6, 24)
TOTAL = 16  # of the Poisson counts
# Of each row in a working Gaussian, which is crude enough for its error to show.
CURVATURE = {"binomial": 0.16, "multinomial": 0.16, "negative_binomial": 0.6}
WITHOUT_INTERCEPT = ("binomial", "negative_binomial", "gamma", "multinomial")


def long(*case):
    return pytest.param(*case, marks=pytest.mark.long)


def only(moves):
    return Schedule(*[False] * 6, 0)._replace(
        **{moves: 1 if moves in ("whole", "partial") else True}
    )


def visit_few(chain):
    """Each small group then has its own chance of a visit, of about a quarter."""
    chances, is_spike = chain.visits.chances, "spike" in repr(chain.workspace.blocks).lower()
    chances[:] = np.resize([0.2, 3.0, 0.5, 1.0], len(chances)) * (0.003 if is_spike else 0.03)
    chain.schedule = chain.schedule._replace(partial=3, rounds=int(any(chain.schedule[:7])))


def posed(names, family, shape, rng, traits):
    """The last prior has `shape[1]` terms, and each one before it has two more."""
    n, p, k = shape[0], shape[1] + 2 * (len(names) - 1), 2 if "two" in traits else 1
    X = rng.standard_normal((n, p)) + 1.5 * rng.standard_normal((n, 1))
    keys = [(f"x{2 * b}", f"x{2 * b + 1}") for b in range(len(names) - 1)] + ["."]
    factors, intercept = np.linspace(0.7, 1.5, p), family not in WITHOUT_INTERCEPT
    if "group lasso" in names:
        factors[:3] = 0.7
    y = np.arange(n) % (3 if family == "multinomial" else 2) + (family == "gamma")
    dense = br.Model.from_arrays(
        X,
        y if k == 1 else np.column_stack([y, y**2 + X[:, 0]]),
        prior={key: PRIORS[name].prior for key, name in zip(keys, names, strict=True)},
        family=family,
        intercept=intercept,
        penalty_factors=factors,
        signs=np.resize([1, 0, -1, 1], p) if "signs" in traits else None,
        **{key: pair[0] for key, pair in NOISE[family].items()},
    )._regression.dense()
    if "sparse" in traits and dense.shape[1] == 1:
        X = np.where(np.arange(n * p).reshape(n, p) % 5 < 2, 0, X + 1)
    X = np.column_stack([np.ones(n), X]) if intercept else X
    offset = None if dense.family.additive else rng.standard_normal((n, 1))
    weights = np.linspace(0.4, 2, n)[:, None] if family == "poisson" else None
    y = np.full((n, dense.shape[1]), 1.0 * (family == "gamma"))
    return replace(
        dense, X=X, likelihood=replace(dense.likelihood, y=y, offset=offset, weights=weights)
    )


def predictor(dense, w):
    """Return eta, with the classes one after another."""
    offset = 0.0 if dense.likelihood.offset is None else dense.likelihood.offset
    theta = np.roll(w.reshape(-1, *dense.shape), dense.family.name not in WITHOUT_INTERCEPT, axis=1)
    return (dense.X @ theta + offset).mT.reshape(len(w), -1)


def responses(dense, drawn, rng):
    """For the Poisson, this draws the intercept too. A count over its weight has that weight."""
    eta, family = predictor(dense, drawn.w), dense.family.name
    if family == "binomial":
        return 1.0 * (rng.random(eta.shape) < special.expit(eta))
    if family == "multinomial":
        utility = (eta + rng.gumbel(size=eta.shape)).reshape(len(eta), 3, -1)
        return 1.0 * (utility == utility.max(axis=1, keepdims=True)).reshape(eta.shape)
    if family == "gamma":
        dispersion = drawn.noise["dispersion"][:, None]
        return np.exp(eta.clip(-40, 40)) * rng.gamma(1 / dispersion, dispersion, eta.shape)
    if family == "negative_binomial":
        dispersion = drawn.noise["dispersion"][:, None]
        return 1.0 * rng.poisson(
            np.exp(eta.clip(max=40)) * rng.gamma(1 / dispersion, dispersion, eta.shape)
        )
    if family == "poisson":
        weights = dense.likelihood.weights.T
        logs = eta + np.log(weights)
        drawn.w[:, -1] = np.log(rng.gamma(TOTAL, size=REPLICATES)) - special.logsumexp(logs, axis=1)
        return rng.multinomial(TOTAL, special.softmax(logs, axis=1)) / weights
    df = drawn.noise.get("df")
    errors = (
        rng.standard_normal(eta.shape) if df is None else rng.standard_t(df[:, None], eta.shape)
    )
    return eta + drawn.noise["sigma"][:, None] * errors


def statistics(names, dense, y, drawn):
    """Light-tailed functions of the parameters alone, and of how they fit each other and y."""
    noise, scales, local, w = drawn
    sd, eta = prior_sd(names, dense, drawn), predictor(dense, w)
    w = w[:, : sd.shape[1]]
    standard = np.abs(w) / np.where(sd > 0, sd, 1)
    if "sigma" in noise:
        errors = (y - eta) / noise["sigma"][:, None]
    else:
        errors = (2 * y - 1) * eta if dense.family.classes else np.log(y + 0.5) - eta
    logs = np.log(
        np.column_stack([v + (k == "node") for each in (noise, *scales) for k, v in each.items()])
    )
    arrays = [np.arcsinh(part) for part in (local, 1 / (local + 0.01), np.abs(w), np.abs(errors))]
    arrays += [np.arcsinh(errors), standard, standard**2]
    shown = 2 * len(names) * dense.shape[1]
    summaries = [part[:, :shown] for part in arrays] + [part.mean(axis=1) for part in arrays]
    pairs = logs[:, 1:] * logs[:, :-1]
    return np.column_stack([logs, logs**2, pairs, np.arcsinh(errors.mean(axis=1)) ** 2, *summaries])


def set_response(workspace, y):
    """In the Gaussian family any intercept is projected out of it beforehand."""
    if workspace.correction:
        likelihood = workspace.regression.likelihood
        likelihood.y[:] = y.reshape(likelihood.y.shape[::-1]).T
        vars(likelihood).pop("tables", None)
    elif workspace.data.augmented:
        workspace.data.columns[-1, : len(y)] = y
        workspace.data.counts[0] = y
    else:
        if len(loadings := workspace.system.loadings):
            loadings[0, -1], y = y.mean() * np.sign(loadings[0, -2]) * len(y) ** 0.5, y - y.mean()
        workspace.system.response[: len(y)] = y


class Lazy(workspaces.Workspace):
    is_lazy = True


class Study:
    """Draws from the prior, their responses, and a chain that is put at each draw in turn.

    `moves` starts with a field of `Schedule`, or else it is the engine's own sweep. It may name
    scans with "few" visits, "sparse" or "lazy" columns, "signs", "two" responses, and a working
    Gaussian that is "corrected" though the family has an augmentation, "reduced", or from a
    "hessian". `spoil` changes the workspace.
    """

    def __init__(self, priors, family, shape, moves, spoil=lambda workspace: workspace):
        self.names, self.family, rng = priors.split(" + "), family, np.random.default_rng(0)
        self.dense = dense = posed(self.names, family, shape, rng, traits := moves.split())
        self.drawn = from_the_prior(self.names, family, dense, rng)
        self.y, curvature = responses(dense, self.drawn, rng), None
        if "sparse" in traits and dense.shape[1] == 1:
            plain = np.zeros(dense.shape[0]), np.ones(dense.shape[0])
            dense = replace(dense, X=SparseColumns(csc_array(dense.X), *plain))
        if corrected.is_corrected(dense) or {"corrected", "reduced"} & set(traits):
            by_row = CURVATURE.get(family, 1.0) * np.linspace(0.6, 1.5, shape[0])
            curvature = np.tile(by_row[:, None], dense.shape[1])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rows, "is_reduced", lambda _: "reduced" in traits)
            patch.setattr(workspaces, "_MOST_DENSE", 0 if "sparse" in traits else 1000)
            if "hessian" in traits:
                patch.setattr(corrected, "is_reduced", lambda _: True)
                curvature = corrected.first_curvature(dense, (np.eye(*dense.shape), {}))
            workspace = workspaces.pose(dense, curvature)
        # A negative binomial's table of counts then has an entry for each row.
        data = workspace.data._replace(counts=np.ones((2, shape[0])))
        workspace = spoil(replace(workspace, data=data))
        schedule = only(traits[0]) if traits[0] in Schedule._fields else tuning.schedule(workspace)
        if "lazy" in traits:
            workspace = Lazy(*(getattr(workspace, x.name) for x in fields(workspace) if x.init))
        self.chain = Chain(workspace, schedule, 1)
        self.chain.thin = 6
        self.chain.tuning["hits"] = 0.6  # so that reduced rows get both kinds of proposal
        if "few" in traits:
            visit_few(self.chain)

    def move(self):
        """Replace each draw by the chain's next."""
        state, drawn, indices = self.chain.state, self.drawn, self.chain.workspace.parameters
        places = [(state.w, slice(None), drawn.w), (state.local, slice(None), drawn.local)]
        for record, scalars in zip(state.scales, drawn.scales, strict=True):
            places += [(record, key, v) for key, v in scalars.items() if key not in PARITIES]
        grouped = [drawn.scales[-1][key] for key in PARITIES if key in drawn.scales[-1]]
        parity = np.arange(len(state.local)) // self.dense.shape[1] % 2
        for key, values in drawn.noise.items():
            places += [(state.noise, key, values)] * (key == "sigma")
            places += [(state.parameters, indices[key], values)] if key in indices else []
        for i in range(REPLICATES):
            set_response(self.chain.workspace, self.y[i])
            if grouped:
                own = np.array([values[i] for values in grouped])[parity]
                state.grouped[:] = own, own**2 * self.chain.workspace.hierarchy.multipliers
            for array, key, values in places:
                array[key] = values[i]
            self.chain.warm_up(1)
            for array, key, values in places:
                values[i] = array[key]
            for at, values in enumerate(grouped):
                values[i] = state.grouped[0, parity == at][0]

    def largest_drift(self):
        """Return it in standard errors."""
        before = statistics(self.names, self.dense, self.y, self.drawn)
        self.move()
        changes = statistics(self.names, self.dense, self.y, self.drawn) - before
        # Extremes may have been cut off in `responses`. Any choice made from y alone is valid.
        least = 1e-12 if self.family == "gamma" else -1e12
        is_kept = (self.y.max(axis=1) < 1e12) & (self.y.min(axis=1) > least)
        return largest_mean(changes[is_kept])


def largest_mean(changes):
    """Return it in standard errors, over the columns that vary."""
    changes = changes[:, ~(changes.std(axis=0) < 1e-9)]
    assert changes.shape[1] > 8, "the move changed nothing but the intercept"
    return np.abs(changes.mean(axis=0) / stats.sem(changes)).max()
