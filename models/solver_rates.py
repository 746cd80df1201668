"""How fast can a gradient method fit the lasso, and what does momentum buy?

    proximal gradient    w <- prox(w - gradient(w) / C)       gap <= C |w*|² / 2k
    FISTA                the same step, from a point ahead    gap <= 2 C |w*|² / (k + 1)²

The gap is the objective's distance from its least value after k steps from zero, w* is the
solution, and C is the largest eigenvalue of X'X / n (Beck and Teboulle, 2009). Those rates are for
the worst case, and show when the eigenvalues spread evenly over many powers of ten. On ordinary
data both methods soon converge linearly: the gap falls by a constant factor every so many steps.
"""

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

EIGENVALUES = np.geomspace(1, 1e-8, 100)
RATES = {"proximal gradient": 1, "FISTA": 2}


def hard(lam=0.001):
    """Orthogonal columns, and the y for which the lasso's solution is (1, 0, 1, 0, ...)."""
    n = len(EIGENVALUES)
    lengths, w = np.sqrt(n * EIGENVALUES), 1 - np.arange(n) % 2
    y = (lengths + n * lam / lengths) * w
    return br.Model.from_arrays(np.diag(lengths), y, intercept=False, standardize=False), lam


def main(quick=False):
    numbers = {
        "hard": br.teaching.history(*hard(), iterations=1000),
        "ordinary": br.teaching.history(
            br.Model("y ~ .", br.datasets.diabetes()), 1, iterations=150
        ),
    }
    for name, gaps in numbers["hard"].loc[10:].items():
        slope = np.polyfit(np.log(gaps.index), np.log(gaps), 1)[0]
        print(f"On the hard problem, the gap of {name} falls as k^{slope:.2f}.")
    print("On the diabetes data:", numbers["ordinary"].iloc[24::25], sep="\n")
    return numbers


def draw(numbers):
    figure, (hard, ordinary) = plt.subplots(1, 2, figsize=(13, 5.8))
    for (name, power), colour in zip(RATES.items(), ["0.15", "C0"], strict=True):
        gaps, k = numbers["hard"][name], np.array([20, 300, 1000])
        hard.loglog(gaps, color=colour, label=name)
        guide = 2 * gaps[100] * (100 / k) ** power
        hard.plot(k, guide, ":", color=colour, lw=1.5)
        hard.text(350, 1.2 * guide[1], f"slope \N{MINUS SIGN}{power}", color=colour)
        ordinary.semilogy(numbers["ordinary"][name], color=colour, label=name)
    hard.set(title="A hard problem: 1 / k and 1 / k²", xlabel="iteration k, on a log scale")
    ordinary.set(title="The diabetes data: linear convergence, in the end", xlabel="iteration k")
    for ax in (hard, ordinary):
        ax.set_ylabel("objective above its least value")
        ax.yaxis.set_major_formatter(lambda gap, _: f"$10^{{{np.log10(gap):.0f}}}$")
        ax.legend(loc="lower left")
    figure.suptitle("Momentum turns 1 / k into 1 / k² where the problem is hard")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
