"""Proximal gradient and FISTA as the textbooks give them, to show their rates."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.quadratic import largest_eigenvalue


def history(problem: Problem, lam: float, iterations: int, accelerate: bool) -> Floats:
    """The objective after each iteration from w = 0 (Beck and Teboulle, 2009).

    The step is one over the largest eigenvalue of the Hessian at the start, and is halved whenever
    the loss outgrows that bound. There is no restart, so FISTA's objective may ripple.
    """
    X, loss, (penalty, lam) = problem.X, problem.loss, problem.penalty.at(lam)

    # The last row of x is the intercept, which stays at 0 if the problem has none.
    def predictor(x: Floats) -> Floats:
        return X @ x[:-1] + x[-1] * problem.intercept

    def adjoint(r: Floats) -> Floats:
        return np.concatenate([X.T @ r, [r.sum(axis=0) * problem.intercept]])

    x = ahead = np.zeros((X.shape[1] + 1, *problem.shape[1:]))
    h = loss.curvature(predictor(x))
    t = 1 / (largest_eigenvalue(lambda v: adjoint(h * predictor(v)), x.shape) or 1.0)
    momentum, objectives = 1.0, np.empty(iterations)
    for i in range(iterations):
        eta = predictor(ahead)
        before, g = loss.value(eta), adjoint(loss.gradient(eta))
        while True:
            new = ahead - t * g
            new[:-1] = penalty.prox(new[:-1], t * lam)
            after, d = loss.value(predictor(new)), new - ahead
            if after <= before + np.vdot(g + d / (2 * t), d) + 1e-12 * abs(before) or t == 0:
                break
            t /= 2
        objectives[i] = after + lam * penalty.value(new[:-1])
        momentum, previous = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
        x, ahead = new, new + accelerate * (previous - 1) / momentum * (new - x)
    return objectives
