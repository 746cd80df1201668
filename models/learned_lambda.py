"""What are a random effect and a smooth? Each is ridge, with a lambda that the data choose.

    y ~ (1 | group)    ridge on the groups' indicators      lam = sigma² / (n sd²)
    y ~ s(x)           ridge on a spline's curvature        R = ∫ f''(x)² dx, up to a constant

Ridge moves the mean of a group of m rows towards the overall mean, by the share L / (m + L) with
L = n lam, so small groups move most. That is partial pooling. In both models the prior's scale is
a parameter like any other, and a mode holds it at its restricted maximum likelihood (REML) value.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

SIZES = [2, 2, 3, 3, 5, 5, 10, 10, 30, 30]
SMOOTHS = {  # the scale of the prior on the curvature: a large scale is a small lambda
    "lambda too large": br.Gaussian(0.02),
    "lambda learned": br.Gaussian(),
    "lambda too small": br.Gaussian(50.0),
}


def pooling(rng):
    group = np.repeat(np.arange(len(SIZES)), SIZES)
    data = pd.DataFrame({"group": group, "y": rng.normal(rng.normal(0, 0.6, len(SIZES))[group])})
    mode = br.Model("y ~ (1 | group)", data, prior=br.Uniform()).map()
    sigma, sd = mode.hyperparameters[["(sigma)", "(sd 1|group)"]]
    lam, X = sigma**2 / (len(data) * sd**2), np.eye(len(SIZES))[group]
    ridge = br.Model.from_arrays(X, data["y"], prior=br.Gaussian(), standardize=False).map(lam)
    means = data.groupby("group")["y"].agg(rows="size", own="mean")
    means["mixed model"] = mode.intercept + mode.random_effects().to_numpy()
    means["ridge"] = ridge.intercept + ridge.coef.to_numpy()
    print(f"sigma {sigma:.2f} and sd {sd:.2f} give lam {lam:.3f}.", means.round(3), sep="\n")
    return {"data": data, "means": means, "lam": lam, "overall": mode.intercept}


def smoothing(rng, n=40):
    x, grid = np.linspace(0, 1, n), pd.DataFrame({"x": np.linspace(0, 1, 10 * n - 9)})
    data, curves, edf = pd.DataFrame({"x": x, "y": rng.normal(np.sin(8 * x), 0.35)}), {}, {}
    for name, prior in SMOOTHS.items():
        mode = br.Model(f"y ~ s(x, k={n})", data, prior={"s(x)": prior, ".": br.Uniform()}).map()
        curves[name], edf[name] = mode.predict(grid), mode.hyperparameters["(edf s(x))"]
        print(f"With {name}, the curve has {edf[name]:.1f} effective degrees of freedom.")
    return {"data": data, "curves": pd.DataFrame(curves).set_axis(grid["x"]), "edf": edf}


def main(quick=False):
    rng = np.random.default_rng(0)
    return {"pooling": pooling(rng), "smoothing": smoothing(rng)}


def draw(numbers):
    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 6.8))
    groups, smooth = numbers["pooling"], numbers["smoothing"]
    means, ridge = groups["means"], br.teaching.colour(br.Gaussian())
    left.vlines(means.index, means["own"], means["ridge"], color="0.6", lw=1.5)
    left.plot(
        means["own"], "o", color="0.3", mfc="white", ms=9, label="the group's own mean: lambda 0"
    )
    left.plot(means["ridge"], "o", color=ridge, ms=7, label="ridge, lambda learned")
    left.axhline(groups["overall"], color="0.2", ls="--", lw=1.5, label="the overall mean")
    moved = (means["own"] - means["ridge"]) / (means["own"] - groups["overall"])
    left.set_xticks(means.index, [f"{m}\n{s:.0%}" for m, s in zip(SIZES, moved, strict=True)])
    left.set(title="Small groups are pooled most", ylabel="the group's estimate")
    left.set_xlabel("rows in the group, and share of the way moved")
    right.plot("x", "y", "o", data=smooth["data"], color="0.45", ms=5, label="_data")
    looks = [("0.2", "--", 1.5), (ridge, "-", 3), ("0.6", "-", 1.2)]
    for (name, curve), (colour, dashes, width) in zip(smooth["curves"].items(), looks, strict=True):
        label = f"{name}: {smooth['edf'][name]:.1f} degrees of freedom"
        right.plot(curve, color=colour, ls=dashes, lw=width, label=label)
    right.set(title="The data choose how smooth a curve is", xlabel="x", ylabel="y")
    for ax in (left, right):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
    figure.suptitle("Partial pooling and smoothing are ridge with a learned lambda")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
