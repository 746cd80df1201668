"""What the process has done before a fit: forked, imported lazily, or chosen another generator."""

import os
import subprocess
import sys

import jax
import numpyro
import pytest

import bayesreg as br
from tests.cases import simulated

FORKED = """
import multiprocessing, bayesreg as br, jax

model = br.Model("y ~ bmi", br.datasets.diabetes(), prior=br.Gaussian(1.0), sigma=50)

def work(call):
    try:
        eval(call)
    except br.InputError as error:
        return error
    return "ran"

def forked(*calls):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(work, calls).get(timeout=60), sep="\\n")

forked("model.log_posterior([1.0])")
jax.numpy.ones(2).sum()
forked("model.sample(sampler='nuts')", "br.calibrate(model)", "model.log_posterior([1.0])")
forked("model.map()")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_worker_forked_after_jax_has_run_refuses_only_what_needs_jax():
    printed = subprocess.check_output([sys.executable, "-c", FORKED], text=True)
    before, *refusals, without_jax = printed.splitlines()
    assert before == without_jax == "ran"
    assert ["get_context('spawn')" in refusal for refusal in refusals] == [True] * 3


def test_the_model_runs_after_numpyro_was_registered_as_a_lazy_module():
    script = (
        "import lazy_loader; lazy_loader.load('numpyro')  # as ArviZ 1 does\n"
        "import numpyro.distributions, bayesreg as br\n"
        "rows = br.datasets.diabetes()\n"
        "model = br.Model('y ~ bmi', rows, weights='age', weight_type='frequency').numpyro_model\n"
        "print(*numpyro.handlers.trace(numpyro.handlers.seed(model, 0)).get_trace())"
    )
    assert "y" in subprocess.check_output([sys.executable, "-c", script], text=True).split()


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_the_users_handlers_neither_see_nor_change_a_fit(sampler):
    model = br.Model.from_arrays(*simulated("gaussian", p=2), prior=br.Laplace())

    def run():
        posterior = model.sample(sampler=sampler, chains=2, seed=0)
        return posterior.to_arviz(), model.at(0.1).log_posterior([0.5, 1.0])

    handlers = numpyro.handlers
    with (
        handlers.trace() as sites,
        handlers.seed(rng_seed=1),
        handlers.condition(data={"sigma": 9.0}),
        handlers.scale(scale=3.0),
    ):
        groups, density = run()
        numpyro.deterministic("own", 1.0)
    assert list(sites) == ["own"]
    usual_groups, usual_density = run()
    assert groups.equals(usual_groups)
    assert density == usual_density


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_the_choice_of_generator_changes_no_draw():
    model = br.Model.from_arrays(*simulated("gaussian", p=1), prior=br.Gaussian(1.0), sigma=1)

    def run():
        posterior = model.sample(sampler="nuts", draws=20, warmup=200, chains=1, seed=0)
        return posterior.idata, br.calibrate(model, replicates=20, seed=0).ranks

    with jax.default_prng_impl("rbg"):
        draws, ranks = run()
        assert jax.random.PRNGKey(0).shape == (4,)
    usual_draws, usual_ranks = run()
    assert draws.equals(usual_draws)
    assert ranks.equals(usual_ranks)
