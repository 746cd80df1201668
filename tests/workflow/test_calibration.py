from dataclasses import dataclass, replace

import numpy as np
import numpyro.distributions as dist
import pytest

import bayesreg as br
from bayesreg.engines.run import Draws
from bayesreg.workflow import calibration
from benchmarks import calibration as benchmark
from tests.monte_carlo import LEVEL, LIMIT
from tests.workflow.cases import SCALE, arrays, conjugate

QUICK = {"seed": 0, "warmup": 20, "thin": 1}


def use_engine(monkeypatch, engine):
    """`engine(dense, run, rng)` gives one chain of theta."""

    def choose(_, run, name):
        def sample(dense, seed):
            return Draws(engine(dense, run, np.random.default_rng(seed))[None, ..., None], {}, [])

        return "gibbs", sample

    monkeypatch.setattr(calibration, "choose", choose)


def exact(dense, run, rng, memory=0.0):
    """Draws from the posterior of `conjugate`, as an autoregression with this `memory`."""
    prior = np.array([dense.blocks[-1].prior.scale] + [SCALE] * dense.rest.size) ** -2.0
    covariance = np.linalg.inv(dense.X.T @ dense.X + np.diag(prior))
    centre = covariance @ dense.X.T @ dense.likelihood.y[:, 0]
    z, rho = rng.normal(size=(run.draws, len(prior))), memory**run.thin
    for i in range(1, len(z)):
        z[i] = rho * z[i - 1] + np.sqrt(1 - rho**2) * z[i]
    return centre + z @ np.linalg.cholesky(covariance).T


@pytest.mark.long
def test_a_right_but_slow_sampler_passes(monkeypatch):
    use_engine(monkeypatch, lambda *given: exact(*given, memory=0.97))
    found = br.calibrate(conjugate(*arrays(n=12, p=2)), replicates=400, **QUICK)
    assert found.p_value > LEVEL
    assert list(found.ranks) == ["(intercept)", "x0", "x1", "(log-likelihood)"]
    assert (abs(found.table["coverage_90"] - 0.9) < LIMIT * np.sqrt(0.09 / 400)).all()


def test_a_stuck_sampler_is_reported(monkeypatch):
    use_engine(monkeypatch, lambda *given: exact(*given, memory=0.9999))
    with pytest.warns(br.ConvergenceWarning, match="stayed autocorrelated in 10 of 10"):
        br.calibrate(conjugate(*arrays(n=12, p=2)), replicates=10, **QUICK)


def test_a_sampler_that_ignores_the_data_fails_on_the_log_likelihood_alone(monkeypatch, ax):
    use_engine(monkeypatch, lambda dense, *rest: exact(replace(dense, X=0 * dense.X), *rest))
    found = br.calibrate(conjugate(*arrays(n=12, p=2)), replicates=100, **QUICK)
    assert list(found.table.index[found.table["p_value"] < LEVEL]) == ["(log-likelihood)"]
    assert "Failed" in repr(found)
    named = [text.get_text() for text in found.plot(ax).get_legend().texts]
    assert named[0] == " (log-likelihood)"
    assert len(named) == np.sum(found.table["p_value"] < calibration.LEVEL)


@dataclass(frozen=True)
class Mistaken(br.Gaussian):
    """It tells the Gibbs engine half of the scale that its density has."""

    def mixture(self, block):
        return replace(super().mixture(block), scale=self.scale / 2)


def test_a_gibbs_sampler_broken_on_purpose_is_caught():
    X, y = arrays(n=4, p=6)
    sound, broken = (
        br.calibrate(br.Model.from_arrays(X, y, prior=prior, sigma=1.0), replicates=100, **QUICK)
        for prior in (br.Gaussian(1.0), Mistaken(1.0))
    )
    assert sound.p_value > LEVEL
    assert not broken.passed
    assert replace(sound, table=sound.table.assign(p_value=0.01)).passed
    assert broken.table["coverage_90"].min() < 0.8


@pytest.mark.long
def test_a_spike_with_weights_and_an_offset_passes():
    X, y = arrays(n=12, p=3, family="binomial")
    rows = np.arange(12)
    model = br.Model.from_arrays(
        X,
        y,
        family="binomial",
        prior=br.SpikeSlab(0.4, scale=1.0),
        weights=rows % 3,
        weight_type="frequency",
        offset=rows / 9,
    )
    assert br.calibrate(model, replicates=150, **QUICK).p_value > LEVEL


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_both_pass_with_signs_and_several_responses(sampler):
    X, y = arrays(n=10, p=2)
    model = br.Model.from_arrays(
        X, np.column_stack([y, -y]), prior=br.Gaussian(1.0), sigma=dist.LogNormal(), signs=[1, 0]
    )
    found = br.calibrate(model, replicates=40, seed=0, sampler=sampler, warmup=100)
    assert found.sampler == sampler
    assert found.p_value > LEVEL
    others = ["(sigma)", "(spreads[0])", "(spreads[1])", "(log-likelihood)"]
    assert list(found.ranks.columns[3 * 2 :]) == others
    assert len(found.ranks) == 40


class Unbounded(br.Prior):
    def distribution(self, block, sigma):
        return dist.ImproperUniform(dist.constraints.real, (), block.shape)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": br.Uniform(lower=0)}, "Uniform is improper"),
        ({"prior": br.TotalVariation()}, "flat in the level"),
        ({"penalty_factors": {"x1": 0}}, "'x1' improper"),
        ({"weights": np.full(60, 0.7), "weight_type": "frequency"}, "whole numbers"),
        ({"prior": Unbounded()}, "improper or has no sample"),
    ],
)
def test_what_cannot_be_simulated_is_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        br.calibrate(br.Model.from_arrays(*arrays(), **options))


@pytest.mark.parametrize("options", [{"draws": 50}, {"replicates": 0}, {"seed": -1}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(br.InputError, match=f"{next(iter(options))} must be"):
        br.calibrate(conjugate(*arrays()), **options)


@pytest.mark.long
def test_the_benchmark_prints_a_row_of_its_table(capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "LEVEL", LEVEL)
    row = ["--sampler", "gibbs", "--family", "gaussian", "--prior", "Horseshoe", "--shape", "wide"]
    assert benchmark.main([*row, "--replicates", "30"]) == 0
    assert "| Horseshoe | gibbs | gaussian | 4, 6 | 30 |" in capsys.readouterr().out
