"""Each move against the joint-distribution check of `geweke.py`."""

from dataclasses import replace

import pytest

from tests.engines.gibbs.geweke import TALL, WIDE, Study, long
from tests.monte_carlo import LIMIT


@pytest.mark.parametrize(
    ("priors", "family", "shape", "moves"),
    [
        ("gaussian", "gaussian", TALL, "whole"),
        ("laplace", "gaussian", WIDE, "whole"),
        ("fixed laplace", "gaussian", WIDE, "whole"),
        ("regularized", "gaussian", WIDE, "whole"),
        ("laplace", "gaussian", TALL, "locals"),
        ("regularized", "gaussian", WIDE, "locals"),
        ("tabulated", "gaussian", WIDE, "locals"),
        ("grouped horseshoe", "gaussian", TALL, "locals"),
        ("horseshoe", "gaussian", TALL, "active"),
        ("horseshoe", "gaussian", TALL, "swaps"),
        ("grouped spike", "gaussian", TALL, "swaps"),
        ("grouped spike", "gaussian", TALL, "spikes"),
        ("absolute horseshoe", "gaussian", WIDE, "interweave"),
        ("regularized", "gaussian", TALL, "interweave"),
        ("regularized", "gaussian", TALL, "sigma"),
        ("fixed laplace", "binomial", TALL, "all"),
        ("regularized", "binomial", TALL, "all"),
        long("absolute horseshoe", "student_t", TALL, "all"),
        long("grouped spike", "student_t", WIDE, "all"),
        long("grouped horseshoe", "student_t", TALL, "all"),
        long("tabulated", "gaussian", TALL, "all"),
        ("spike by term", "gaussian", TALL, "spikes"),
        ("spike by term", "gaussian", TALL, "swaps"),
        ("shaped", "gaussian", TALL, "locals"),
        long("grouped shaped", "gaussian", TALL, "locals"),
        long("shaped", "binomial", WIDE, "all"),
        long("gaussian + shaped", "gaussian", WIDE, "few"),
        long("horseshoe", "gaussian", WIDE, "few"),
        long("grouped spike", "binomial", WIDE, "few lazy"),
        long("gaussian + grouped spike", "student_t", WIDE, "few lazy signs"),
        ("grouped spike", "gaussian", WIDE, "spikes few"),
        ("horseshoe", "gaussian", TALL, "partial few"),
        long("grouped spike", "poisson", WIDE, "few"),
        long("regularized", "multinomial", TALL, "few"),
        ("scaled horseshoe", "gaussian", TALL, "locals"),
        long("scaled horseshoe", "gaussian", TALL, "two signs"),
        long("scaled horseshoe", "poisson", TALL, "all"),
        ("gaussian + horseshoe", "gaussian", TALL, "whole"),
        ("gaussian + horseshoe", "gaussian", TALL, "active"),
        ("gaussian + horseshoe", "gaussian", WIDE, "all"),
        long("relative gaussian + horseshoe", "gaussian", TALL, "all"),
        ("relative gaussian + horseshoe", "gaussian", WIDE, "few"),
        long("relative gaussian + horseshoe", "binomial", TALL, "all"),
        ("fixed gaussian + fixed relative gaussian + laplace", "gaussian", TALL, "whole"),
        long("fixed gaussian + gaussian + regularized", "gaussian", WIDE, "whole"),
        ("fixed relative gaussian + absolute horseshoe + horseshoe", "gaussian", TALL, "all"),
        ("laplace + horseshoe + grouped spike", "student_t", TALL, "all"),
        ("net", "gaussian", TALL, "all"),
        long("net", "gaussian", WIDE, "whole"),
        long("absolute net", "gaussian", WIDE, "locals"),
        long("fixed net", "student_t", TALL, "all"),
        long("absolute net", "binomial", TALL, "all"),
        long("net + horseshoe", "gaussian", WIDE, "few"),
        long("relative gaussian + net + absolute net", "gaussian", TALL, "all"),
        ("group lasso", "gaussian", TALL, "all"),
        long("group lasso", "binomial", WIDE, "all"),
        ("r2d2", "gaussian", TALL, "all"),
        long("r2d2", "binomial", WIDE, "few"),
        long("pareto", "gaussian", TALL, "all"),
        ("laplace", "negative_binomial", TALL, "all"),
        long("grouped spike", "negative_binomial", WIDE, "few lazy"),
        long("regularized", "negative_binomial", TALL, "all"),
        ("horseshoe", "negative_binomial", TALL, "corrected"),
        long("grouped spike", "negative_binomial", WIDE, "corrected"),
        long("laplace", "poisson", TALL, "all"),
        ("horseshoe", "poisson", TALL, "all"),
        long("grouped spike", "poisson", TALL, "all"),
        long("net + regularized", "poisson", WIDE, "all"),
        long("shaped", "poisson", TALL, "all"),
        ("regularized", "binomial", TALL, "reduced"),
        ("laplace", "negative_binomial", TALL, "reduced"),
        long("net + grouped spike", "poisson", TALL, "reduced"),
        long("group lasso", "poisson", TALL, "reduced"),
        ("laplace", "gamma", TALL, "all"),
        long("gaussian + grouped spike", "gamma", WIDE, "all"),
        long("regularized", "binomial", WIDE, "corrected"),
        ("regularized", "multinomial", TALL, "all"),
        ("laplace", "multinomial", TALL, "hessian"),
        long("laplace", "multinomial", TALL, "reduced"),
        ("gaussian + horseshoe", "multinomial", WIDE, "sparse"),
        ("grouped spike", "multinomial", TALL, "all"),
        long("grouped spike", "multinomial", WIDE, "sparse"),
        long("pareto", "multinomial", WIDE, "sparse"),
        long("shaped", "multinomial", TALL, "all"),
        long("group lasso", "multinomial", TALL, "sparse"),
        long("net", "multinomial", TALL, "all"),
        long("r2d2", "multinomial", TALL, "reduced sparse"),
        ("relative gaussian + horseshoe", "gaussian", TALL, "two"),
        long("fixed relative gaussian + net", "student_t", TALL, "two"),
        long("grouped spike", "gaussian", TALL, "two signs"),
        ("gaussian + horseshoe", "gaussian", TALL, "signs"),
        ("grouped spike", "gaussian", TALL, "signs"),
        ("spike by term", "gaussian", TALL, "swaps signs"),
        long("spike by term", "binomial", TALL, "signs"),
        long("laplace", "gaussian", WIDE, "signs"),
        long("regularized", "gaussian", WIDE, "signs sparse"),
        long("shaped", "poisson", TALL, "signs"),
        long("net", "gaussian", TALL, "signs"),
        long("group lasso", "gaussian", TALL, "signs"),
        long("horseshoe", "gaussian", WIDE, "few signs"),
        ("gaussian + horseshoe", "gaussian", TALL, "sparse"),
        long("fixed relative gaussian", "gaussian", WIDE, "sparse"),
        long("laplace", "gaussian", (12, 10), "sparse"),
        long("regularized", "gaussian", WIDE, "sparse"),
        long("grouped spike", "gaussian", WIDE, "sparse"),
        long("group lasso", "gaussian", TALL, "sparse"),
        long("shaped", "gaussian", TALL, "sparse"),
        long("gaussian + horseshoe", "binomial", TALL, "sparse"),
        long("grouped spike", "student_t", WIDE, "sparse"),
        long("regularized", "negative_binomial", WIDE, "sparse"),
        long("gaussian + horseshoe", "poisson", TALL, "sparse"),
    ],
    ids=str,
)
def test_a_move_keeps_the_joint_distribution(priors, family, shape, moves):
    assert Study(priors, family, shape, moves).largest_drift() < LIMIT


@pytest.mark.parametrize("priors", ["gaussian", "gaussian + horseshoe"])
def test_the_check_sees_one_degree_of_freedom_too_few(priors):
    def spoil(workspace):
        return replace(workspace, system=workspace.system._replace(dof=workspace.system.dof - 1))

    assert Study(priors, "gaussian", TALL, "whole", spoil).largest_drift() > LIMIT


@pytest.mark.parametrize(
    ("family", "moves"), [("poisson", "all"), ("binomial", "reduced"), long("multinomial", "all")]
)
def test_the_check_sees_a_correction_by_the_wrong_likelihood(family, moves):
    def spoil(workspace):
        likelihood = workspace.regression.likelihood
        wrong = replace(likelihood, weights=0.3 * likelihood.row_weights[:, None])
        return replace(workspace, regression=replace(workspace.regression, likelihood=wrong))

    assert Study("laplace", family, TALL, moves, spoil).largest_drift() > LIMIT
