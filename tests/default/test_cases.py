"""A quick form of each case in `benchmarks/defaults.py`, with its target."""

from functools import partial

import pytest
from scipy.stats import norm

from benchmarks import defaults
from tests.monte_carlo import LEVEL

LIMIT = norm.isf(LEVEL)
# Of one replicate's measure, by the start of its name: a little above the benchmark's own.
SDS = {
    "sigma over": 0.01,
    "sigma": 0.09,
    "cover": 0.3,
    "cover of the effects": 0.08,
    "error over the horseshoe's": 0.02,
    "error over the Laplace's": 0.04,
    "false": 0.13,
    "estimate": 0.15,
    "bias": 1.1,
    "width": 0.06,
    "gap": 0.04,
    "sd": 0.35,
    "log loss": 0.015,
}


@pytest.mark.parametrize(
    ("name", "count", "sizes"),
    [
        ("one_effect", 3, {"n": 150, "p": 400}),
        ("sparse", 10, {}),
        ("discoveries", 6, {}),
        ("dense", 4, {}),
        ("trial", 40, {}),
        ("wide_trial", 2, {"covariates": 400}),
        ("confounded", 20, {}),
        ("origins", 2, {}),
        ("baselines", 2, {}),
        ("binomial", 3, {}),
        pytest.param("all_confounded", 20, {}, marks=pytest.mark.long),
        pytest.param("ordinal", 2, {}, marks=pytest.mark.long),
        pytest.param("multinomial", 2, {}, marks=pytest.mark.long),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_mean_is_on_target_within_its_error(name, count, sizes, monkeypatch):
    case = defaults.CASES[name]
    if name not in ("origins", "baselines"):  # whose gaps are Monte Carlo error
        monkeypatch.setattr(
            defaults, "RUN", defaults.RUN | {"draws": 400, "thin": 1, "warmup": 150}
        )
    means = defaults.replicates(partial(case.measure, **sizes), count, 0).mean()
    targeted = [
        (x, ends) for x in means.index for k, ends in case.targets.items() if x.startswith(k)
    ]
    assert targeted
    for measure, (low, high) in targeted:
        sd = SDS[max(filter(measure.startswith, SDS), key=len)]
        assert low - LIMIT * sd / count**0.5 < means[measure] < high + LIMIT * sd / count**0.5
