"""Is a penalty the same as a constraint? Yes, and lambda is the price of the budget.

    penalised:      min loss(w) + lam R(w)
    constrained:    min loss(w)  subject to  R(w) <= budget

Each lam spends some budget, and that budget gives the same fit back. Both trace one curve of
loss against R, and its slope is d loss / d budget = -lam. Here loss = RSS / 2n.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

PRIORS = {"Ridge": (br.Gaussian(), "Σ w² / 2"), "Lasso": (br.Laplace(), "Σ |w|")}


def main(quick=False):
    rng = np.random.default_rng(20260809)
    X = rng.standard_normal((60, 8))
    y = X @ [3, -2, 0, 0, 1.5, 0, 0, 0] + 0.5 * rng.standard_normal(60)

    def describe(mode):
        return {"lam": mode.lam, "budget": mode.budget, "loss": loss(mode)}

    def loss(mode):
        return np.mean((y - X @ mode.coef) ** 2) / 2

    numbers = {}
    for name, (prior, _) in PRIORS.items():
        model = br.Model.from_arrays(X, y, prior=prior, intercept=False, standardize=False)
        lams = np.geomspace(1e-3, 30, 5 if quick else 100)
        penalised = pd.DataFrame(describe(model.map(lam)) for lam in lams)
        budgets = np.linspace(0.1, 0.9, 5) * model.map(0).budget
        constrained = pd.DataFrame(describe(model.map(budget=b)) for b in budgets)
        constrained["slope"] = [
            (loss(model.map(budget=b + 1e-4)) - loss(model.map(budget=b - 1e-4))) / 2e-4
            for b in budgets
        ]
        constrained["loss at that lam"] = [loss(model.map(lam)) for lam in constrained["lam"]]
        print(f"{name}, under five budgets:", constrained.round(4), sep="\n")
        numbers[name] = {"penalised": penalised, "constrained": constrained}
    return numbers


def draw(numbers):
    figure, axes = plt.subplots(1, 2, sharey=True)
    for ax, (name, fits) in zip(axes, numbers.items(), strict=True):
        colour = br.teaching.colour(PRIORS[name][0])
        ax.plot("budget", "loss", data=fits["penalised"], color=colour, label="penalised")
        ax.plot("budget", "loss", "ko", data=fits["constrained"], ms=9, label="constrained")
        lam, budget, loss = fits["constrained"].loc[1, ["lam", "budget", "loss"]]
        step = np.array([-0.9, 1.1]) * budget
        slope = f"tangent where lambda is {lam:.2f}"
        ax.plot(budget + step, loss - lam * step, "k--", lw=1.5, label=slope)
        ax.set(title=name, xlabel=f"budget, {PRIORS[name][1]}")
        ax.legend()
    axes[0].set(ylabel="loss, RSS / 2n", ylim=(-0.3, 8.2))
    figure.suptitle("Penalty and constraint trace one curve, whose slope is minus lambda")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
