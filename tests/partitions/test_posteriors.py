"""Posteriors of a table in partitions, and what is asked of them, beside the same in memory."""

import warnings

import dask.dataframe as dd
import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special

import bayesreg as br
from bayesreg.workflow import predictive
from tests.monte_carlo import LIMIT
from tests.partitions.cases import MODELS, TERMS, N, both, of_family, table

pytestmark = pytest.mark.filterwarnings("ignore:Failed check")
QUICK = ("negative binomial",)


def assert_same_posterior(tall, short):
    a, b = (x.summary().query("sd > 0") for x in (tall, short))
    error = np.sqrt(1 / a["ess_bulk"] + 1 / b["ess_bulk"])
    assert list(a.index) == list(b.index)
    assert (np.abs(a["mean"] - b["mean"]) / b["sd"] < LIMIT * error).all()
    assert (np.abs(np.log(a["sd"] / b["sd"])) < LIMIT * error).all()


@pytest.mark.parametrize(
    "name", [x if x in QUICK else pytest.param(x, marks=pytest.mark.long) for x in MODELS]
)
def test_every_family_has_the_posterior_of_its_rows(name, passes):
    tall, short = of_family(name)
    posterior = tall.sample(seed=0)
    assert len(passes) <= 12
    assert_same_posterior(posterior, short.sample(seed=1, draws=500))


def test_a_prior_that_moves_the_fit_far_is_followed():
    tall, short = (model.at(0.02) for model in of_family("binomial", prior=br.Laplace()))
    posterior = tall.sample(seed=0)
    assert_same_posterior(posterior, short.sample(seed=1, draws=500))
    assert_allclose(posterior.mode.coef, short.map().coef, atol=1e-6)


@pytest.mark.parametrize(("prior", "sampler"), [(br.SpikeSlab(), "gibbs"), (br.Laplace(), "nuts")])
@pytest.mark.long
def test_any_prior_on_either_sampler(prior, sampler):
    tall, short = of_family("poisson", prior=prior)
    found = tall.sample(seed=0, sampler=sampler).summary()
    expected = short.sample(seed=1, draws=500).summary()
    error = np.hypot(*(x["sd"] / x["ess_bulk"] ** 0.5 for x in (found, expected)))
    assert (np.abs(found["mean"] - expected["mean"]) < LIMIT * error)[["a", "b", "g[T.q]"]].all()


def counts(events):
    data = table().assign(g=np.repeat(["common", "quiet"], [N - 3000, 3000]))
    data.loc[N - 3000 :, "claims"] = 1 * (np.arange(3000) % (3000 // events) == 0)
    return both("claims ~ g - 1", data, family="poisson", prior=br.Uniform())[0]


@pytest.mark.long
def test_the_correction_gives_the_skew_that_the_surrogate_lacks():
    """Under a flat prior the rate is gamma, whose logarithm has a mean below its mode."""
    row = counts(15).sample(seed=0, draws=20_000).summary().loc["g[quiet]"]
    error = row["sd"] / row["ess_bulk"] ** 0.5
    assert abs(row["mean"] - special.digamma(15) + np.log(3000)) < LIMIT * error
    ends = np.log(special.gammaincinv(15, [0.025, 0.975]) / 3000)
    assert_allclose(row[["lower", "upper"]].to_numpy(float), ends, atol=4 * LIMIT * error)


def test_a_level_with_three_events_is_named():
    with pytest.warns(br.DataWarning, match=r"intervals of 'g\[quiet\]' are not reliable"):
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        assert "not reliable" in str(counts(3).sample(seed=0))


@pytest.mark.parametrize("response", ["y", "visits"])
def test_robust_intervals_are_the_sandwichs(response):
    options = {"family": "poisson" if response == "visits" else "gaussian", "robust": True}
    model = both(formula := f"{response} ~ a + b + c", prior=br.Uniform(), **options)[0]
    found = model.sample(seed=0).summary().loc[["a", "b", "c"]]
    oracle = (smf.ols if response == "y" else smf.poisson)(formula, table())
    fit = oracle.fit(cov_type="HC0", **({} if response == "y" else {"disp": 0}))
    error = found["ess_bulk"] ** -0.5
    assert (np.abs(found["mean"] - fit.params[1:]) / found["sd"] < LIMIT * error).all()
    assert (np.abs(np.log(found["sd"] / fit.bse[1:])) < LIMIT * error).all()


@pytest.mark.parametrize(
    "options",
    [{"family": "quantile", "quantile": 0.8}, {"weights": "years", "weight_type": "sampling"}],
)
@pytest.mark.long
def test_other_sandwiches_are_those_in_memory(options):
    models = both(f"y ~ {TERMS}", **options)
    tall, short = (x.sample(seed=0).summary()[:5] for x in models)
    # A quantile's bandwidth follows the subsample's size, and moves its fit by a part of an sd.
    assert (np.abs(tall["mean"] - short["mean"]) < 0.6 * short["sd"]).all()
    assert_allclose(tall["sd"], short["sd"], 0.2)


def test_a_wrong_model_fails_its_check():
    with pytest.warns(br.DataWarning, match="Failed check of overdispersion"):
        both(f"visits ~ {TERMS}", family="poisson")[0].sample(seed=0)


@pytest.fixture
def posterior():
    return of_family("poisson")[0].sample(seed=0)


def test_averages_and_effects_are_over_all_the_rows(posterior, passes):
    new = dd.from_pandas(table(), npartitions=2)
    questions = [
        lambda x: posterior.average(x),
        lambda x: posterior.average(x, at={"a": [0, 1]}),
        lambda x: posterior.effect("b", x),
        lambda x: posterior.effect("g", x, scale="ratio"),
        lambda x: posterior.average(x, by="g"),
    ]
    for ask, most in zip(questions, [1, 1, 1, 1, 2], strict=True):
        expected, before = ask(table()), len(passes)
        found = ask(None)
        assert len(passes) - before == most
        assert (
            np.abs(found - expected)[["mean", "lower"]].max(axis=1) < 0.25 * expected["sd"]
        ).all()
        assert_frame_equal(ask(new), expected, rtol=1e-8)


def test_new_partitions_keep_the_columns_that_weigh_a_row():
    rows = table()[:300]
    new, options = dd.from_pandas(rows, npartitions=2), {"prior": br.Gaussian(1.0)}
    counts = br.Model("cbind(hits, count - hits) ~ a", rows, family="binomial", **options)
    posterior = counts.sample(seed=0)
    assert_frame_equal(posterior.average(new), posterior.average(rows), rtol=1e-8)
    options |= {"weights": "years", "weight_type": "precision"}
    posterior = br.Model("log(cost) ~ a", rows, **options).sample(seed=0)
    found, expected = (posterior.predict(x, back_transform=True) for x in (new, rows))
    assert_allclose(found.compute(), expected)


def test_performance_takes_one_pass(posterior, passes, monkeypatch):
    before, expected = len(passes), br.performance(posterior, table()).table
    assert_allclose(br.performance(posterior).table["estimate"], expected["estimate"], 1e-3)
    assert len(passes) - before == 1
    monkeypatch.setattr(predictive, "_MOST_ROWS", 3000)
    for data in None, dd.from_pandas(table(), npartitions=2):
        found = br.performance(posterior, data).table
        assert (np.abs(found - expected)["estimate"] < LIMIT * found["se"]).all()


def test_pooled_fits_are_not_averaged_over_the_first_table_alone(posterior):
    with pytest.raises(br.InputError, match="Give it the data"):
        br.pool([posterior, posterior]).average()


def test_it_is_saved_and_reported(posterior, tmp_path):
    posterior.save(tmp_path / "posterior.nc")
    assert_frame_equal(br.load(tmp_path / "posterior.nc").summary(), posterior.summary())
    posterior.report(tmp_path / "report.html")
    assert "on the fitted rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_what_would_use_only_the_subsample_is_refused():
    model = of_family("binomial", prior=br.Laplace())[0]
    for ask in (
        lambda: model.at(0.1).log_posterior(np.zeros(5)),
        lambda: model.map(0.1, refit=True),
        lambda: model.sample(sampler="ep"),
        lambda: br.calibrate(model),
        lambda: br.teaching.history(model, 0.1),
        lambda: br.performance(model.map(0.1), dd.from_pandas(table()).query("a > 99")),
        model.sample_prior,
    ):
        with pytest.raises(br.InputError, match=r"rows|partitions"):
            ask()
