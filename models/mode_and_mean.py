"""The lasso sets a coefficient to zero. Does its posterior believe that it is zero? No.

One effect is observed as z ~ N(w, 1), and the posterior is the prior times that likelihood.

    Laplace prior       p(w) = exp(-|w| / scale) / (2 scale)
    spike and slab      p(w) = (1 - inclusion) δ(w) + inclusion N(w; 0, scale²)

While |z| < 1 / scale, the Laplace posterior peaks in a cusp at zero. But it is a density, so the
single point w = 0 has probability 0, and most of its mass is on the side of z. To get
P(w = 0 | z) > 0, the prior must put mass on zero, as the spike does.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import bayesreg as br

Z = 1.8
LAPLACE, SPIKE = br.Laplace(scale=0.5), br.SpikeSlab(inclusion=0.5, scale=2.0)
CASES = {  # the prior, its mass at zero, and the distribution of the rest
    "Laplace": (LAPLACE, 0.0, stats.laplace(0, LAPLACE.scale)),
    "Spike and slab": (SPIKE, 1 - SPIKE.inclusion, stats.norm(0, SPIKE.scale)),
}
W = np.linspace(-8, 8, 3201)


def main(quick=False):
    numbers, plain = {}, {"sigma": 1.0, "intercept": False, "standardize": False}
    for name, (prior, mass, rest) in CASES.items():
        model = br.Model.from_arrays([[1.0], [0.0]], [Z, 0.0], prior=prior, **plain)
        posterior = model.sample(draws=2000 if quick else 10_000, seed=0)
        draws = posterior.idata.posterior["w"].to_numpy()[..., 0]
        joint = (1 - mass) * rest.pdf(W) * stats.norm.pdf(Z, W)
        density = joint / (np.trapezoid(joint, W) + mass * stats.norm.pdf(Z))
        shares = {
            "below": np.mean(draws < 0),
            "at": np.mean(draws == 0),
            "above": np.mean(draws > 0),
        }
        print(f"{name}: mean {draws.mean():.2f};", *(f"{v:.1%} {k} 0" for k, v in shares.items()))
        numbers[name] = {"mode": posterior.mode, "draws": draws, "density": density, **shares}
    return numbers


def draw(numbers):
    figure, axes = plt.subplots(1, 2, figsize=(13, 6), sharex=True, sharey=True)
    pointer = {"textcoords": "offset points", "arrowprops": {"arrowstyle": "->"}}
    for ax, (name, found) in zip(axes, numbers.items(), strict=True):
        colour, density = br.teaching.colour(CASES[name][0]), found["density"]
        ax.plot(W, density, color=colour)
        for side, where, alpha, x in [("below", W <= 0, 0.15, -1.4), ("above", W >= 0, 0.4, 3.5)]:
            ax.fill_between(W, density, where=where, color=colour, alpha=alpha, lw=0)
            ax.text(x, 0.2, f"{found[side]:.0%}\n{side} zero", ha="center")
        mean = found["draws"].mean()
        ax.vlines(mean, 0, height := np.interp(mean, W, density), color="0.15", ls="--", lw=1.5)
        ax.annotate(f"mean {mean:.2f}", (mean, height), (5, 45), **pointer)
        if found["mode"] is None:
            ax.plot([0, 0], [0, 0.88], "-^", color=colour, lw=4, ms=12, markevery=[1])
            ax.text(0.2, 0.75, f"a point mass of {found['at']:.0%}")
        else:
            mode = found["mode"].coef.iloc[0]
            ax.annotate(f"mode {mode:g}", (mode, density.max()), (30, 25), **pointer)
        ax.set(title=f"{name} prior: P(w = 0 | z) = {found['at']:.2g}", xlabel=f"w, given z = {Z}")
    axes[0].set(xlim=(-2.2, 4.8), ylim=(0, 0.9), ylabel="posterior density")
    figure.suptitle("The lasso's posterior peaks at zero, but only a spike puts probability there")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
