"""Why does the lasso give zeros? Its ball has corners, and the loss often meets one first.

    mode = argmin (w - target)' C (w - target)  subject to  R(w) <= budget

The target is the least-squares solution, and C is the correlation matrix of the columns. With
R(w) = Σ a |w| + (1 - a) w² / 2, the corner (1, 0) is the mode of every target in the wedge between
the directions C⁻¹ (1, a) and C⁻¹ (1, -a). Ridge has a = 0, and so no wedge. Correlation tilts the
contours and turns the elastic net's wedge. With two terms it leaves the lasso's where it is.
"""

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

TARGET = (1.5, 0.2)
CORRELATIONS = [0.0, 0.7]
BALLS = {  # the prior and its a
    "Ridge": (br.Gaussian(), 0.0),
    "Elastic net": (br.ElasticNet(l1_ratio=0.5), 0.5),
    "Lasso": (br.Laplace(), 1.0),
}


def case(prior, a, correlation, target=TARGET):
    """Two rows are enough for a model, and the budget puts (1, 0) on the ball."""
    C = np.array([[1, correlation], [correlation, 1]])
    X, budget = np.linalg.cholesky(C).T, (1 + a) / 2
    model = br.Model.from_arrays(X, X @ target, prior=prior, intercept=False, standardize=False)
    w, edges = model.map(budget=budget).coef.to_numpy(), np.linalg.solve(C, [[1, 1], [a, -a]]).T
    return {"model": model, "budget": budget, "mode": w, "edges": edges}


def main(quick=False):
    cases = {(r, name): case(*ball, r) for r in CORRELATIONS for name, ball in BALLS.items()}
    for (correlation, name), found in cases.items():
        print(f"Correlation {correlation}, {name}: {found['mode'].round(4)}")
    return cases


def draw(cases):
    shape = len(CORRELATIONS), len(BALLS)
    figure, axes = plt.subplots(*shape, figsize=(13, 7.3), squeeze=False, sharex=True, sharey=True)
    for ax, ((correlation, name), found) in zip(axes.flat, cases.items(), strict=True):
        br.teaching.geometry(found["model"], budget=found["budget"], ax=ax)
        wedge = np.vstack([(0, 0), 9 * found["edges"]]) + np.array([1, 0])
        ax.fill(*wedge.T, fc="0.92", zorder=0, label="a + in here gives the corner (1, 0)")
        w1, w2 = found["mode"]
        ax.set_title(f"{name}: mode ({w1:.2g}, {w2:.2g})")
        ax.set(xlim=(-1.1, 2.6), ylim=(-1.15, 1.35), xticks=[-1, 0, 1, 2], yticks=[-1, 0, 1])
        ax.set(xlabel="w₁", ylabel=f"Correlation {correlation:g}\nw₂")
        ax.label_outer()
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles[1:], labels[1:], loc="outside lower center", ncols=4)
    figure.suptitle("The mode has a zero where the loss touches the ball at a corner")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
