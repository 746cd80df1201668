"""Geweke's (2004) joint-distribution check of a move, in its one-step form.

Parameters drawn from the prior are a posterior draw for the data that they generate. So they are
still draws from the prior after any valid move, and no statistic of theirs may drift. Where y is
eta plus an error, the same holds for the errors beside a flat intercept of any value. Poisson
counts beside a flat intercept are multinomial given their total, and its exponential is then gamma.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from scipy.sparse import csc_array

import bayesreg as br
from bayesreg import families
from bayesreg.families.augmentation import Augmentation
from bayesreg.proximal import SparseColumns
from bayesreg.sampling.gibbs import focus, tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.corrected import CorrectedChain
from bayesreg.sampling.gibbs.kernels.corrected import UNCORRECTED
from bayesreg.sampling.gibbs.steps import Schedule
from bayesreg.sampling.gibbs.surrogate import NormalSurrogate
from bayesreg.sampling.gibbs.workspace import observations, pose
from tests.sampling.gibbs.prior_draws import NOISE, PRIORS, REPLICATES, from_the_prior, prior_sd

TALL, WIDE = (8, 4), (6, 24)
TOTAL = 16  # of the Poisson counts
# So low that most counts have a surrogate, and one so poor that its error shows.
SIZE_RATIO = 0.25
# The sd of the surrogate's errors in each row.
SURROGATE_SD = {"binomial": 2.5, "poisson": 1.0, "negative_binomial": 1.3}


def long(*case):
    return pytest.param(*case, marks=pytest.mark.long)


def only(moves):
    return Schedule(*[False] * 6, 0)._replace(**{moves: 1 if moves == "whole" else True})


def posed(names, family, shape, rng, sparse):
    """The last prior has `shape[1]` terms, and each one before it has two more."""
    n, p = shape[0], shape[1] + 2 * (len(names) - 1)
    X = rng.standard_normal((n, p)) + 1.5 * rng.standard_normal((n, 1))
    keys = [(f"x{2 * b}", f"x{2 * b + 1}") for b in range(len(names) - 1)] + ["."]
    factors, intercept = np.linspace(0.7, 1.5, p), "binomial" not in family
    if "group lasso" in names:
        factors[:3] = 0.7
    dense = br.Model.from_arrays(
        X,
        np.arange(n) % 2,
        prior={key: PRIORS[name].prior for key, name in zip(keys, names, strict=True)},
        family=family,
        intercept=intercept,
        penalty_factors=factors,
        **{key: pair[0] for key, pair in NOISE[family].items()},
    )._regression.dense()
    if sparse:
        X = np.where(np.arange(n * p).reshape(n, p) % 5 < 2, 0, X + 1)
    X = np.column_stack([np.ones(n), X]) if intercept else X
    offset = None if dense.family.additive else rng.standard_normal((n, 1))
    weights = np.linspace(0.4, 2, n)[:, None] if family == "poisson" else None
    likelihood = replace(dense.likelihood, y=np.zeros((n, 1)), offset=offset, weights=weights)
    return replace(dense, X=X, likelihood=likelihood)


def predictor(dense, w):
    offset = 0.0 if dense.likelihood.offset is None else dense.likelihood.offset.T
    return np.roll(w, int("binomial" not in dense.family.name), axis=1) @ dense.X.T + offset


def responses(dense, drawn, rng):
    """For the Poisson, this draws the intercept too. A count over its weight has that weight."""
    eta, family = predictor(dense, drawn.w), dense.family.name
    if family == "binomial":
        return 1.0 * (rng.random(eta.shape) < special.expit(eta))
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
        errors = (2 * y - 1) * eta if dense.family.name == "binomial" else np.log(y + 0.5) - eta
    logs = np.log(
        np.column_stack([v + (k == "node") for each in (noise, *scales) for k, v in each.items()])
    )
    arrays = [np.arcsinh(part) for part in (local, 1 / (local + 0.01), np.abs(w), np.abs(errors))]
    arrays += [np.arcsinh(errors), standard, standard**2]
    shown = 2 * len(names)
    summaries = [part[:, :shown] for part in arrays] + [part.mean(axis=1) for part in arrays]
    pairs = logs[:, 1:] * logs[:, :-1]
    return np.column_stack([logs, logs**2, pairs, np.arcsinh(errors.mean(axis=1) ** 2), *summaries])


def set_response(workspace, y):
    """In the Gaussian family any intercept is projected out of it beforehand."""
    if workspace.augmented:
        set_rows(workspace.data, y)
        return
    if len(loadings := workspace.system.loadings):
        loadings[0, -1], y = y.mean() * np.sign(loadings[0, -2]) * len(y) ** 0.5, y - y.mean()
    workspace.system.response[: len(y)] = y


def set_rows(rows, y):
    """The negative binomial's table of counts must have an entry for each row."""
    rows.columns[-1, : len(y)] = y
    if rows.augmentation == Augmentation.NEGATIVE_BINOMIAL:
        rows.counts[0] = y


def with_room_for_counts(rows):
    return rows._replace(counts=np.ones((2, len(rows.weights)))) if rows.counts.size else rows


class Study:
    """Draws from the prior, their responses, and a chain that is put at each draw in turn.

    `moves` is a field of `Schedule`, or else the engine's own sweep: "all", with a "focus", on
    "sparse" columns, on a crude normal "surrogate", or on "capped" counts. `spoil` changes the
    workspace.
    """

    def __init__(self, priors, family, shape, moves, spoil=lambda workspace: workspace):
        self.names, self.family, rng = priors.split(" + "), family, np.random.default_rng(0)
        self.dense = dense = posed(self.names, family, shape, rng, moves == "sparse")
        self.drawn = from_the_prior(self.names, family, dense, rng)
        self.y, self.surrogate = responses(dense, self.drawn, rng), None
        if moves == "sparse":
            plain = np.zeros(dense.shape[0]), np.ones(dense.shape[0])
            dense = replace(dense, X=SparseColumns(csc_array(dense.X), *plain))
        if moves == "surrogate":
            dense = (surrogate := crude_surrogate(dense, family)).normal
            self.surrogate = surrogate
        workspace = pose(dense)
        if moves == "capped" or workspace.corrected:
            data = workspace.data._replace(size_ratio=SIZE_RATIO, centres=np.full(shape[0], 3.0))
            workspace = replace(workspace, data=data, corrected=True)
        workspace = spoil(replace(workspace, data=with_room_for_counts(workspace.data)))
        schedule = only(moves) if moves in Schedule._fields else tuning.schedule(workspace)
        self.chain = self._chain(workspace, schedule)
        self.chain.thin, self.chain.sweeps = 2 if moves == "focus" else 6, UNCORRECTED
        if moves == "focus":
            self.chain.focus = focus.narrowed(workspace, workspace.swappable[[0, 1, 3, 6, 7]])

    def _chain(self, workspace, schedule):
        if self.surrogate:
            rows = with_room_for_counts(observations(self.dense, workspace.order))
            return CorrectedChain(workspace, schedule, 1, rows, self.surrogate)
        if not workspace.corrected:
            return Chain(workspace, schedule, 1)
        return CorrectedChain(workspace, schedule, 1, workspace.data)

    def _set_data(self, y):
        if self.surrogate:
            set_rows(self.chain.rows, y)
            working = 4 * y - 2 if self.family == "binomial" else np.log(y + 0.5)
            y = (working - self.chain.rows.offset) / SURROGATE_SD[self.family]
        for each in filter(None, [self.chain.workspace, self.chain.focus]):
            set_response(each, y)

    def move(self):
        """Replace each draw by the chain's next."""
        state, drawn = self.chain.state, self.drawn
        records = list(zip([state.noise, *state.scales], [drawn.noise, *drawn.scales], strict=True))
        for i in range(REPLICATES):
            self._set_data(self.y[i])
            state.w[:], state.local[:] = drawn.w[i], drawn.local[i]
            for record, scalars in records:
                for key, values in scalars.items():
                    record[key] = values[i]
            self.chain.warm_up(1)
            drawn.w[i], drawn.local[i] = state.w, state.local
            for record, scalars in records:
                for key, values in scalars.items():
                    values[i] = record[key]

    def largest_drift(self):
        """Return it in standard errors."""
        before = statistics(self.names, self.dense, self.y, self.drawn)
        self.move()
        changes = statistics(self.names, self.dense, self.y, self.drawn) - before
        # Larger counts may have been cut off in `responses`. Any choice made from y alone is valid.
        return largest_mean(changes[self.y.max(axis=1) < 1e12])


def crude_surrogate(dense, family):
    """Every row has the same precision, whatever its weight and its response."""
    rows = {"offset": None, "weights": None, "given": {}, "settings": {"sigma": 1.0}}
    likelihood = replace(dense.likelihood, family=families.named("gaussian"), **rows)
    normal = replace(dense, X=dense.X / SURROGATE_SD[family], likelihood=likelihood)
    return NormalSurrogate(normal, dense.likelihood.first_guess(), 3.0)


def largest_mean(changes):
    """Return it in standard errors, over the columns that vary."""
    changes = changes[:, ~(changes.std(axis=0) < 1e-9)]
    assert changes.shape[1] > 8, "the move changed nothing but the intercept"
    return np.abs(changes.mean(axis=0) / stats.sem(changes)).max()
