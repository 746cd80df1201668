"""What do kinship, time, seasons and maps have in common? Each is ridge, on other columns.

    f ~ N(0, sd² K)    has the penalty    f' K⁻¹ f,    which for f = L w and K = L L' is    Σ w²

So any structure is plain ridge on the columns of L, a square root of its covariance. Each model
is fitted twice: by its own formula, and as ridge on such columns, which are built by hand. A smooth
also has a few columns that are not penalised: a cycle's first wave, or a surface's plane.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

N, NOISE = 64, 0.5
T = np.arange(N)
GAPS = np.abs(T[:, None] - T)


def root(K):
    """K has many square roots, and ridge gives the same fit on each."""
    values, vectors = np.linalg.eigh(K)
    return (vectors * np.sqrt(values.clip(0)))[:, values > 1e-9]


def ridge(y, K, *free):
    """Lambda is learned by REML, as the formulas' is."""
    X = np.column_stack([*free, root(K)])
    terms = [f"x{j}" for j in range(X.shape[1])]
    data = pd.DataFrame(X, columns=terms)
    prior = {tuple(terms[len(free) :]): br.Gaussian(), ".": br.Uniform()}
    return br.Model("y ~ .", data.assign(y=y), prior=prior, standardize=False).map().predict(data)


def fit(formula, data, **priors):
    return br.Model(formula, data, prior={".": br.Uniform()} | priors).map()


def kinship(rng):
    """Each has the effect of a family of 16, of a household of 4 and of a pair of twins.

    They are drawn as such. NumPy's multivariate normal would use K's eigenvectors, and since its
    eigenvalues repeat, the processor's rounding would choose those, and so the data.
    """
    shared = np.hstack([np.eye(N // size)[T // size] for size in (16, 4, 2)]) / np.sqrt(3)
    K, f = shared @ shared.T, shared @ rng.standard_normal(shared.shape[1])
    data = pd.DataFrame({"t": T, "y": rng.normal(f, NOISE)})
    mode = fit("y ~ (1 | t)", data, **{"1|t": br.Gaussian(covariance=pd.DataFrame(K))})
    return data.assign(formula=mode.predict(data), ridge=ridge(data["y"], K))


def time(rng):
    f = np.linalg.cholesky(0.9**GAPS) @ rng.standard_normal(N)
    data = pd.DataFrame({"t": T, "y": rng.normal(f, NOISE)})
    rho = (mode := fit("y ~ ar1(t)", data)).hyperparameters["(rho ar1)"]
    return data.assign(formula=mode.predict(data), ridge=ridge(data["y"], rho**GAPS))


def season(rng):
    angle = 2 * np.pi * T / 21
    data = pd.DataFrame({"t": T, "y": rng.normal(np.exp(1.3 * np.sin(angle)), NOISE)})
    K = sum(np.cos(m * (angle[:, None] - angle)) / m**4 for m in range(2, 11))
    wave, mode = (np.sin(angle), np.cos(angle)), fit("y ~ s(t, period=21, k=21)", data)
    return data.assign(formula=mode.predict(data), ridge=ridge(data["y"], K, *wave))


def space(rng):
    points = np.column_stack(np.divmod(T, 8))
    data = pd.DataFrame(points, columns=["x", "z"])
    data["y"] = rng.normal(2 * np.sin(data["x"] / 1.5) * np.cos(data["z"] / 3), NOISE)
    squares = np.sum((points[:, None] - points) ** 2, axis=2)
    plane = np.column_stack([T**0, points])
    off = np.eye(N) - plane @ np.linalg.pinv(plane)
    K, mode = off @ (squares * np.log(squares.clip(1))) @ off, fit(f"y ~ s(x, z, k={N})", data)
    return data.assign(formula=mode.predict(data), ridge=ridge(data["y"], K, *points.T))


CASES = {
    "Relatives: Gaussian(covariance=K)": (kinship, "individual, in four families"),
    "Time: ar1(t)": (time, "t"),
    "Seasons: s(t, period=21)": (season, "t"),
    "A map: s(x, z)": (space, "place, in the eight rows of a grid"),
}


def main(quick=False):
    numbers = {title: case(np.random.default_rng(1)) for title, (case, _) in CASES.items()}
    for title, fits in numbers.items():
        print(f"{title} is within {np.abs(fits['formula'] - fits['ridge']).max():.4f} of ridge.")
    return numbers


def draw(numbers):
    figure, axes = plt.subplots(2, 2, figsize=(13, 7.3))
    for ax, (title, fits) in zip(axes.flat, numbers.items(), strict=True):
        ax.plot(fits["y"], "o", color="0.55", ms=4, label="data")
        ax.plot(fits["formula"], color="0.2", lw=1.5, label="the formula's fit")
        colour = br.teaching.colour(br.Gaussian())
        ax.plot(fits["ridge"], "o", color=colour, ms=5, label="ridge on a square root of K")
        ax.set(title=title, xlabel=CASES[title][1], ylabel="y")
    for ax, size in (axes[0, 0], 16), (axes[1, 1], 8):
        for start in T[:: 2 * size]:
            ax.axvspan(start - 0.5, start + size - 0.5, color="0.94", zorder=0)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle("Relatives, time, seasons and maps are all ridge, each with its covariance K")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
