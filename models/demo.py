"""What does the lasso's posterior say that its mode does not?

    mode:       minimise  RSS / (2 n) + lam R(w)
    posterior:  p(w | y) is proportional to exp(-n (RSS / (2 n) + lam R(w)) / sigma^2)

The diabetes data are fitted under a flat, a Gaussian and a Laplace prior, with NUTS. The Laplace
mode has exact zeros. Its posterior mean has none.
"""

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

LAM = 5.0


def main(quick=False):
    data = br.datasets.diabetes()
    lasso = br.Model("y ~ .", data, prior=br.Laplace())
    models = {
        "Uniform prior: the mode is least squares": br.Model("y ~ .", data, prior=br.Uniform()),
        "Gaussian prior: the mode is ridge": br.Model("y ~ .", data, prior=br.Gaussian()).at(0.3),
        "Laplace prior: the mode is the lasso": lasso.at(LAM),
    }
    posteriors, run = {}, {"sampler": "auto" if quick else "nuts", "seed": 0}
    for title in list(models)[-1:] if quick else models:
        posteriors[title] = posterior = models[title].sample(**run)
        print(f"== {title} ==\n{posterior}\n")

    zeros = (posterior.summary().loc[lasso.terms, ["mode", "mean"]] == 0).sum()
    print("Exact zeros under the Laplace prior:", end=" ")
    print(f"{zeros['mode']} in the mode, {zeros['mean']} in the mean.")
    along = lasso.posterior_path(np.geomspace(60, 0.5, 3 if quick else 20), draws=2000, **run)
    return {"posteriors": posteriors, "lasso": posterior, "along": along}


def draw(numbers):
    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 6))
    numbers["along"].plot(left, terms=["bmi", "s6", "sex"], standardized=True)
    left.axvline(LAM, color="0.4", lw=1, ls=":")
    left.set_title("The mode sticks at zero. The mean does not.")
    numbers["lasso"].plot(right, standardized=True)
    right.set_title(f"Every term at lambda {LAM:g}")
    figure.suptitle("The lasso beside its posterior, on the diabetes data")
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
