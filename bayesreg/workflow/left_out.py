"""Predictions without each row, and without each pair of rows, by importance sampling.

Pairs are formed within random batches of rows. They only correct the concordance of the fit to all
the rows, which counts every pair, so the batches add little error.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.families.base import Part
from bayesreg.formula import Design
from bayesreg.results import loo
from bayesreg.results.parameters import Parameters, pointwise
from bayesreg.threads import in_threads
from bayesreg.workflow import concordance, measures
from bayesreg.workflow.held_out import HeldOut, tied_together

_LEAST_BATCH, _MOST_BATCH = 16, 256
_BATCH_CELLS = 2**21


def left_out(draws: Parameters, design: Design, part: Part) -> tuple[HeldOut, Floats]:
    """Return the leave-one-out predictions, and each row's Pareto k."""
    family, n, outputs = draws.family, len(design.y), len(draws.info.predicted)
    size = np.clip(_BATCH_CELLS // (draws.count * outputs), _LEAST_BATCH, _MOST_BATCH)
    batches = np.array_split(np.random.default_rng(0).permutation(n), -(-n // size))
    if sparse.issparse(design.X):
        design = replace(design, X=sparse.csr_array(design.X))
    (predicted, fitted, standing), pareto_k = np.empty((3, n, outputs)), np.empty(n)
    # A row of many trials is two observations.
    swaps = np.empty((outputs, 2, 1 if design.trials is None else 2, n))

    def work(at: Ints) -> None:
        rows = design.take(at)
        eta, noise = draws.on(rows)
        log_weights, pareto_k[at] = loo.smoothed(pointwise(family, rows, eta, noise))
        weights, means = np.exp(log_weights), part.expected(eta, noise)
        predicted[at], fitted[at] = np.einsum("ikd,id->ik", means, weights), means.mean(axis=-1)
        for k in range(outputs):
            without_each = weights @ means[:, k].T
            signs = concordance.compared(without_each.diagonal()[:, None], without_each)
            standing[at, k] = signs.mean(axis=1)
        rankings = measures.rankings(part.family, part.outcomes(rows), means)
        for k, (seen, score, y) in enumerate(rankings):
            order = measures.order_of(seen, y)
            each = concordance.swaps(score, weights, order, seen.rows, seen.weights)
            swaps[k][..., at] = each.reshape(2, -1, len(at))

    in_threads(work, batches)
    pairs = measures.LeftOutPairs(fitted, swaps.reshape(outputs, 2, -1))
    tied, noise = tied_together(standing, fitted), draws.typical_noise
    return HeldOut(part.outcomes(design), predicted, None, tied, fitted, pairs, noise), pareto_k
