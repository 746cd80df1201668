"""The claims of the worked models that sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from models import fine_mapping, sparsity_study
from tests.monte_carlo import LIMIT, assert_mean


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
        "Horseshoe": mean_under_mixture(z, stats.halfcauchy.ppf(levels) ** 2, 1),
        "Spike and slab": mean_under_mixture(z, np.array([0, 25.0]), np.array([0.8, 0.2])),
    }
    for name, mean in exact.items():
        assert (np.abs(found["means"][name] - mean) < LIMIT * found["errors"][name]).all(), name
    for name in ["Horseshoe", "Spike and slab"]:
        assert found["means"].loc[1.5, name] < found["means"].loc[1.5, "Laplace"]
        assert found["means"].loc[6.0, name] > found["means"].loc[6.0, "Laplace"]

    # The priors drawn for the shrinkage factor are those that give these means.
    for name, kappa in found["kappa"].items():
        assert_allclose(mean_under_mixture(z, 1 / kappa - 1, 1), exact[name], atol=1e-3)
    assert stats.kstest(found["kappa"]["Horseshoe"], stats.beta(0.5, 0.5).cdf).statistic < 1e-4


def test_only_a_spike_puts_probability_on_zero(worked):
    found, z, w = worked("mode_and_mean"), 1.8, np.linspace(-8, 8, 3201)
    laplace, spike = found["Laplace"], found["Spike and slab"]
    # The Laplace posterior is N(z - 2, 1) above zero and N(z + 2, 1) below, joined at zero.
    above, below = (stats.norm.sf(t) / stats.norm.pdf(t) for t in (2 - z, 2 + z))
    assert_allclose(
        laplace["density"], np.exp(z * w - w**2 / 2 - 2 * abs(w)) / (above + below), rtol=1e-4
    )
    assert_mean(laplace["draws"] > 0, above / (above + below))
    assert laplace["mode"].coef.iloc[0] == w[laplace["density"].argmax()] == laplace["at"] == 0

    slab = 1 / (1 + stats.norm.pdf(z) / stats.norm.pdf(z, scale=np.sqrt(5)))
    assert_allclose(spike["density"], slab * stats.norm.pdf(w, 0.8 * z, np.sqrt(0.8)), rtol=1e-4)
    assert_mean(spike["draws"] == 0, 1 - slab)
    assert_mean(spike["draws"], slab * 0.8 * z)


@pytest.mark.long
def test_the_mode_has_exact_structure_and_no_draw_does(worked):
    found = worked("structure")
    for name, most in {"groups": 5, "steps": 19, "directions": 4}.items():
        counts = found[name]["counts"]
        assert counts["truth"] <= counts["mode"] < most / 2
        assert counts["fewest in a draw"] == most
        mean, mode = found[name]["draws"].mean(axis=0), found[name]["mode"]
        assert np.linalg.norm(mean - mode) < 0.2 * np.linalg.norm(mode)
    # What the figure's notes say of the nuclear norm.
    truth, draws = (np.linalg.svdvals(found["directions"][key]) for key in ["truth", "draws"])
    assert np.quantile(draws[:, 0], 0.975) < truth[0]
    assert 0.5 * 0.7 < truth[0] - draws[:, 0].mean() < 1.5 * 0.7


@pytest.mark.long
def test_sparse_priors_win_only_when_the_truth_is_sparse(worked):
    scores = worked("sparsity_study")["tall"].set_index(["k", "prior", "repeat"]).sort_index()

    def exceeds(k, first, second, score):
        """On the same data sets, by two standard errors of the difference."""
        gap = scores.loc[k, first][score] - scores.loc[k, second][score]
        return gap.mean() > 2 * gap.sem()

    for name in ["Horseshoe", "Spike and slab"]:
        assert exceeds(2, "Gaussian", name, "error")
        assert exceeds(2, name, "Gaussian", "coverage")
        assert exceeds(20, name, "Gaussian", "error")
        assert exceeds(20, "Gaussian", name, "power")
    assert scores.loc[2].groupby("prior")["false selections"].mean().max() < 0.05


@pytest.mark.long
def test_on_wide_data_the_laplace_fits_the_noise_and_a_learned_tail_does_not():
    table = sparsity_study.wide_study([200], 6).set_index(["prior", "repeat"]).sort_index()
    laplace, tail = table.loc["Laplace"], table.loc["Learned tail"]
    assert laplace["noise fitted"].mean() > 0.5 > 1.5 * tail["noise fitted"].mean()
    assert (laplace["noise fitted"] > tail["noise fitted"]).all()
    assert (laplace["error"] > 3 * tail["error"]).all()
    assert tail["coverage"].mean() - laplace["coverage"].mean() > 0.3


def test_exact_draws_lie_on_the_band_of_the_posterior_path(worked):
    path, term, exact = worked("posterior_path").values()
    for name, allowed, error in ("mean", 0.05, 1), ("lower", 0.15, 4.5), ("upper", 0.15, 4.5):
        gap = (getattr(path, name).loc[exact.index, term] - exact[name]).abs() / exact["sd"]
        assert (gap < allowed + LIMIT * error / exact["ess_tail"] ** 0.5).all()


def test_each_set_of_the_fine_mapped_locus_holds_one_effect(worked):
    z, inclusion, _ = worked("fine_mapping").values()
    assert (z.abs() > fine_mapping.SIGNIFICANT).sum() > 24
    for at in fine_mapping.EFFECTS:  # the variants between two hotspots
        assert 0.5 < inclusion.iloc[at // 43 * 43 :][:43].sum() < 2
