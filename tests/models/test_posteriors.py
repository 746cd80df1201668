"""The claims of the worked models that sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats


def mean_under_mixture(z, variances, masses):
    """E(w | z) for z ~ N(w, 1), when w is a mixture of centred normals."""
    weights = masses * stats.norm.pdf(z[:, None], scale=np.sqrt(1 + variances))
    return z * (weights @ (variances / (1 + variances))) / weights.sum(axis=1)


def test_each_shrinkage_rule_matches_its_formula(worked):
    found = worked("shrinkage_rules")
    z = found["means"].index.to_numpy()
    assert_allclose(found["modes"]["Gaussian"], z / 2, atol=1e-12)
    assert_allclose(found["modes"]["Laplace"], np.sign(z) * np.maximum(np.abs(z) - 1, 0))

    levels = (np.arange(100_000) + 0.5) / 100_000
    exact = {
        "Gaussian": z / 2,
        "Laplace": mean_under_mixture(z, stats.expon(scale=2).ppf(levels), 1),
        "horseshoe": mean_under_mixture(z, stats.halfcauchy(scale=0.3).ppf(levels) ** 2, 1),
        "spike and slab": mean_under_mixture(z, np.array([0, 25.0]), np.array([0.8, 0.2])),
    }
    for name, mean in exact.items():
        assert (np.abs(found["means"][name] - mean) < 4 * found["errors"][name]).all(), name
    for name in ["horseshoe", "spike and slab"]:
        assert found["means"].loc[1.5, name] < found["means"].loc[1.5, "Laplace"]
        assert found["means"].loc[6.0, name] > found["means"].loc[6.0, "Laplace"]


def test_only_a_spike_puts_probability_on_zero(worked):
    found = worked("mode_and_mean")
    lasso, at_zero = found["lasso"], found["at_zero"]
    assert list(lasso.index[lasso["mode"] == 0]) == ["age", "s1", "s2", "s4", "s6"]
    assert lasso.loc["s6", "mean"] > 1
    assert (at_zero["Laplace"] == 0).all()
    assert at_zero.loc["age", "spike and slab"] > 0.5
    assert at_zero.loc["bmi", "spike and slab"] < 0.01


@pytest.mark.long
def test_the_mode_has_exact_structure_and_no_draw_does(worked):
    found = worked("structure")
    for name, most in {"groups": 5, "steps": 19, "directions": 4}.items():
        counts = found[name]["counts"]
        assert counts["truth"] <= counts["mode"] < most / 2
        assert counts["fewest in a draw"] == most
        mean, mode = found[name]["draws"].mean(axis=0), found[name]["mode"]
        assert np.linalg.norm(mean - mode) < 0.2 * np.linalg.norm(mode)


@pytest.mark.long
def test_sparse_priors_win_only_when_the_truth_is_sparse(worked):
    scores = worked("sparsity_study").drop(columns="short").groupby(["k", "prior"]).mean()
    sparse, dense = scores.loc[2], scores.loc[25]
    for name in ["Horseshoe", "SpikeSlab"]:
        assert sparse.loc[name, "error"] < sparse.loc["Gaussian", "error"] / 2
        assert sparse.loc[name, "coverage"] > sparse.loc["Gaussian", "coverage"]
        assert dense.loc[name, "error"] > dense.loc["Gaussian", "error"]
    selected = sparse["false selections"]
    assert selected.drop("Laplace's mode").max() < 0.05 < selected["Laplace's mode"]
