"""A smooth is listed and ranked as a whole, and not by the slope of its straight part."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
RUN = {"seed": 0, "chains": 2, "draws": 500}


def table(rows=300, bend=1.0):
    """Each z has its mirror image, so y has no trend in z. It has none in the others either."""
    rng = np.random.default_rng(0)
    half = pd.DataFrame({"z": rng.uniform(0, 2, rows // 2), "e": rng.normal(size=rows // 2)})
    data = pd.concat([half, half.assign(z=-half["z"])], ignore_index=True)
    data["x"], data["u"] = np.tile([-1.0, 1.0], rows // 2), rng.uniform(size=rows)
    noise = rng.normal(size=rows)
    others = np.column_stack([np.vander(data["u"], 6), data[["x", "z"]]])
    noise -= others @ np.linalg.lstsq(others, noise)[0]
    return data.assign(y=bend * data["z"] ** 2 + noise).drop(columns="e")


DATA = table()


@pytest.fixture(scope="module")
def spiked():
    return br.Model("y ~ x + s(u) + s(z)", DATA, prior=br.SpikeSlab(inclusion=0.2)).sample(**RUN)


def leading(posterior, tmp_path):
    """The names in the report's table of coefficients, and whether each stands out."""
    posterior.report(tmp_path / "report.html")
    details = (tmp_path / "report.html").read_text().partition('id="details"')[2]
    first = re.split(r"\[linear\]</th>|\(intercept\)", details)[0].rpartition("<tr")[0]
    return {
        name: bool(bold)
        for bold, name in re.findall(r'<tr( class="strong")?><th scope="row">([^<]*)', first)
    }


def test_under_a_spike_the_curve_is_in_the_model_and_a_flat_one_is_not(spiked, tmp_path):
    spiked.save(tmp_path / "fit.nc")
    for posterior in spiked, br.load(tmp_path / "fit.nc"):
        models = posterior.top_models()
        assert models["terms"][1] == ("s(z)",) and all("s(z)" in terms for terms in models["terms"])
        assert list(posterior.credible_sets()["terms"]) == [("s(z)",)]
        assert list(posterior.discoveries().index) == ["s(z)"]
    ax = spiked.plot_inclusion()
    bars = dict(
        zip((x.get_text() for x in ax.get_yticklabels()), ax.containers[0].datavalues, strict=True)
    )
    assert bars["s(z)"] == 1 and bars["s(u)"] < 0.5


def test_the_report_leads_with_it(spiked, tmp_path):
    rows = leading(spiked, tmp_path)
    assert next(iter(rows)) == "s(z)" and rows == {"s(z)": True, "s(u)": False, "x": False}


def test_under_a_continuous_prior_it_is_ranked_by_the_size_of_its_curve(tmp_path):
    data = DATA.assign(y=DATA["y"] + 0.5 * DATA["x"])
    posterior = br.Model("y ~ x + s(u) + s(z)", data, prior=br.Gaussian(1.0)).sample(**RUN)
    found = posterior.discoveries(0.01)
    assert set(found.index) == {"s(z)", "x"}
    curve = posterior.predict(data.assign(x=0, u=0.5))["mean"]
    assert_allclose(found["mean"]["s(z)"], curve.std(ddof=0), rtol=1e-6)
    assert list(leading(posterior, tmp_path)) == ["s(z)", "x", "s(u)"]


@pytest.mark.parametrize("bend", [0, 0.2, 0.5])
def test_its_probability_is_near_that_of_the_exact_bayes_factor(bend):
    """The exact one integrates over the curve's scale, which is half-t(3), with sigma known."""
    data = table(200, bend)
    model = br.Model("y ~ s(z)", data, prior=br.SpikeSlab(inclusion=1e-6), sigma=1.0)
    U, sizes, _ = np.linalg.svd(model._regression.design.X[:, 1:], full_matrices=False)
    e = np.outer(stats.t(3).ppf(np.linspace(0.5, 1, 4001)[:-1]), sizes) ** 2
    logs = np.sum((U.T @ data["y"].to_numpy()) ** 2 * e / (1 + e) - np.log1p(e), axis=1) / 2
    exact = special.logsumexp(logs) - np.log(len(logs))
    models = model.sample(**RUN).top_models()
    ours = models["probability"][models["size"] > 0].sum()
    # Schwarz's penalty is right to within a term of order 1, which is less than log n.
    lower, upper = special.expit([exact - np.log(200) * 2 / 3, exact + np.log(200) / 3])
    assert lower - 0.05 < ours < upper + 0.05


@pytest.mark.long
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_curves_by_level_and_by_class_are_wholes_too(family, tmp_path):
    data = DATA.assign(g=np.where(DATA["x"] > 0, "a", "b"))
    data["y"] = np.searchsorted([1.2] if family == "binomial" else [0.5, 2], data["y"])
    right = "u + s(z, k=10, by=g)" if family == "binomial" else "u + s(z, k=10)"
    posterior = br.Model(f"y ~ {right}", data, family=family, prior=br.Gaussian(1.0)).sample(**RUN)
    first, bold = next(iter(leading(posterior, tmp_path).items()))
    assert first.startswith("s(z)") and "linear" not in first and bold
