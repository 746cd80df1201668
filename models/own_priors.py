"""How much does a prior from the literature take to write?

    horseshoe+          w ~ N(0, (scale a b)^2), with a and b half-Cauchy       Bhadra et al. (2017)
    normal-gamma        w ~ N(0, scale^2 v), v ~ Gamma(shape, shape)       Griffin and Brown (2010)
    Dirichlet-Laplace   w ~ Laplace(scale t), t ~ Gamma(1 / p, 1 / 2)    Bhattacharya et al. (2015)

Each declares itself a scale mixture of normals, and so runs on the Gibbs engine. The normal-gamma's
shape is learned. The density is optional: it gives NUTS, prior draws and `calibrate`, and the
package checks the mixture against it.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

import bayesreg as br
from bayesreg.priors import GammaPower, HalfT, Mixture, ScaledPrior


@dataclass(frozen=True)
class HorseshoePlus(ScaledPrior):
    tail, has_mean = 1.0, False

    def mixture(self, block):
        local = [HalfT(1, 1), HalfT(1, 1)]
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True)

    def given_scale(self, scale, block):
        a, b = numpyro.sample("halves", dist.HalfCauchy(1).expand([2, block.size]).to_event(2))
        return dist.Normal(0, block.spread(scale * a * b / block.factors))

    def scale_for(self, sd, block):
        return sd / block.size**0.5 / np.log(block.size + 2)


@dataclass(frozen=True)
class NormalGamma(ScaledPrior):
    def mixture(self, block):
        def local(shape):
            return GammaPower(shape, rate=shape, power=2)

        given = self.scale, self.relative, block.factors
        return Mixture(*given, local, sparse=True, shape=dist.Exponential(1))

    def given_scale(self, scale, block):
        shape = numpyro.sample("shape", dist.Exponential(1))
        v = numpyro.sample("v", dist.Gamma(shape, shape).expand([block.size]).to_event(1))
        return dist.Normal(0, block.spread(scale * v**0.5 / block.factors))


@dataclass(frozen=True)
class DirichletLaplace(ScaledPrior):
    """A Dirichlet(a) times a Gamma(p a) is p independent Gamma(a) variables."""

    def mixture(self, block):
        local = [GammaPower(1, rate=0.5, power=2), GammaPower(1 / block.size, rate=0.5, power=1)]
        return Mixture(self.scale, self.relative, block.factors, local, sparse=True)

    def given_scale(self, scale, block):
        t = numpyro.sample("t", dist.Gamma(1 / block.size, 0.5).expand([block.size]).to_event(1))
        return dist.Laplace(0, block.spread(scale * t / block.factors))

    def scale_for(self, sd, block):
        return sd * (block.size / 2) ** 0.5


PRIORS = [HorseshoePlus(), NormalGamma(), DirichletLaplace()]
EFFECTS = [2, -2, 1.5, -1, 1]


def main(quick=False):
    """Five effects among 200 columns, from 100 rows. The Laplace warns that it fits the noise."""
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((100, 200)), np.r_[EFFECTS, np.zeros(195)]
    y, rows = X @ w + rng.standard_normal(100), {}
    for prior in [br.Laplace(), br.Horseshoe(), *PRIORS]:
        posterior = br.Model.from_arrays(X, y, prior=prior).sample(seed=0)
        table, found = posterior.summary()[:200], posterior.discoveries(fdr=0.01).index
        rows[prior.name] = {
            "engine": posterior.sampler,
            "error": np.linalg.norm(table["mean"] - w),
            "true discoveries": found.isin(table.index[:5]).sum(),
            "false ones": found.isin(table.index[5:]).sum(),
            "R-hat": table["r_hat"].max(),
            "prior": prior,
            "means": table["mean"].to_numpy(),
        }
    fits = pd.DataFrame.from_dict(rows, orient="index")
    print(fits.drop(columns=["prior", "means"]).round(3).to_string())
    return fits


def draw(fits):
    figure, (real, zeros) = plt.subplots(1, 2, figsize=(13, 5.8), sharey=True)
    for row, (name, fit) in enumerate(fits.iterrows()):
        colour = "0.25" if fit["prior"] in PRIORS else br.teaching.colour(fit["prior"])
        found, rest = np.split(fit["means"], [len(EFFECTS)])
        for ax, x, size in (real, found / EFFECTS, 9), (zeros, rest, 4):
            ax.plot(
                x, row + np.linspace(-0.25, 0.25, len(x)), "o", color=colour, ms=size, label=name
            )
    for ax, truth in (real, 1), (zeros, 0):
        ax.axvline(truth, color="0.3", lw=1.2, ls="--", zorder=0)
    whose = ["written here" if prior in PRIORS else "built in" for prior in fits["prior"]]
    real.set_yticks(
        range(len(fits)), [f"{a}\n({b})" for a, b in zip(fits.index, whose, strict=True)]
    )
    real.set(title=f"The {len(found)} real effects", xlabel="posterior mean / true value")
    zeros.set(title=f"The {len(rest)} true zeros", xlabel="posterior mean")
    real.set(xlim=(0.6, 1.2), ylim=(len(fits) - 0.5, -0.5))
    zeros.set_xlim(-0.28, 0.28)
    figure.suptitle(
        "A prior that you write in a few lines can do as well as the built-in horseshoe"
    )
    return figure


if __name__ == "__main__":
    from _slides import run

    run(globals())
