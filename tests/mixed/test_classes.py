"""Random effects for classes. Two classes' are the binomial's, times the root of a half."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesreg as br
from tests.monte_carlo import LEVEL, assert_mean, standard_error


def table(classes, rows=240):
    rng, g = np.random.default_rng(0), np.arange(rows) % 12
    x = rng.standard_normal(rows)
    eta = np.outer(x, np.arange(classes)) + rng.standard_normal((12, classes))[g]
    y = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    return pd.DataFrame({"y": np.array(list("abc"))[y], "x": x, "g": g})


def pair(sd):
    def model(family, share):
        prior = {".": br.Uniform(), "1|g": br.Gaussian(sd(share))}
        return br.Model("y ~ x + (1 | g)", table(2), family=family, prior=prior)

    return model("multinomial", 0.5**0.5), model("binomial", 1.0)


def test_the_mode_of_two_classes_is_the_binomials():
    ours, theirs = (model.map() for model in pair(lambda share: 1.3 * share))
    u = ours.random_effects().unstack()
    assert_allclose(u["b"] - u["a"], theirs.random_effects()[u.index], atol=1e-6)
    assert_allclose(ours.predict(table(2))["b"], theirs.predict(table(2)), atol=1e-6)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_the_posterior_of_two_classes_is_the_binomials(sampler):
    classes, binomial = pair(lambda share: dist.LogNormal(np.log(share), 0.7))
    ours = classes.sample(seed=0, sampler=sampler).idata.posterior
    theirs = binomial.sample(seed=0).idata.posterior
    for name in "w", "effects[g]", "sd 1|g":
        own = 2**0.5 * ours[name] if name[0] == "s" else ours[name][..., 1] - ours[name][..., 0]
        for power in 1, 2:
            exact = theirs[name].values ** power
            assert_mean(own**power, exact.mean(axis=(0, 1)), standard_error(exact))


@pytest.mark.long
def test_three_classes_predict_by_their_effects_and_are_saved(tmp_path):
    data = table(3)
    posterior = br.Model("y ~ x + (x | g)", data, family="multinomial").sample(seed=0)
    posterior.save(tmp_path / "fit.nc")
    loaded, draws = br.load(tmp_path / "fit.nc"), posterior.idata.posterior
    u, x = draws["effects[g]"].values[:, :, 0], data["x"][0]
    eta = draws["intercept"].values + u[:, :, 0] + x * (draws["w"].values[:, :, 0] + u[:, :, 1])
    found = loaded.predict(data[:1]).xs("mean", axis=1, level=1)
    assert_allclose(found.iloc[0], special.softmax(eta, axis=-1).mean(axis=(0, 1)))
    pd.testing.assert_frame_equal(loaded.random_effects(), posterior.random_effects())
    pd.testing.assert_frame_equal(loaded.mode.predict(data), posterior.mode.predict(data))
    posterior.report(tmp_path / "fit.html")


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_the_sampler_is_calibrated():
    model = br.Model("y ~ x + (1 | g)", table(3, 48), family="multinomial")
    assert br.calibrate(model, replicates=100, seed=0).p_value > LEVEL
