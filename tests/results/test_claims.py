"""A result claims no more than its evidence supports, and says what a reader needs to know."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesreg as br
from bayesreg import report
from bayesreg.cli import main
from bayesreg.engines import gibbs
from bayesreg.results import loo

SHORT = {"draws": 50, "warmup": 50, "thin": 1, "seed": 0}
short_runs = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")


@pytest.fixture
def page(monkeypatch):
    """Gives the words of a report."""
    monkeypatch.setattr("bayesreg.report.figures.svg", lambda *_, **__: b"")

    def words(model, posterior):
        html = report.render(posterior, "table.csv").partition("<main>")[2]
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())

    return words


def reloaded(posterior, folder):
    posterior.save(folder / "fit.nc")
    return br.load(folder / "fit.nc")


@pytest.mark.parametrize("draws", [4, 7])
def test_too_few_draws_to_check_are_a_problem(table, page, tmp_path, draws):
    model, run = br.Model("y ~ a + b", table), {"draws": draws, "seed": 0}
    fits = []
    for fit in (
        lambda: model.sample(**run),
        lambda: model.posterior_path([0.1], **run),
        lambda: br.kfold(model, folds=2, **run),
    ):
        with pytest.warns(br.ConvergenceWarning, match="cannot be checked"):
            fits.append(fit())
    for found in (*fits, reloaded(fits[0], tmp_path)):
        assert "cannot be checked" in found.problems[0]
        assert "Not converged" in repr(found)
        assert "nan" not in repr(found)
    assert "has not converged" in page(model, fits[0])


@pytest.mark.parametrize("name", ["a", "(intercept)", "(sigma)", "(scale)"])
def test_a_learned_variable_that_never_moves_is_a_problem(table, monkeypatch, tmp_path, name):
    formula = "y ~ 1" if name == "(intercept)" else "y ~ a"
    engine, model = gibbs.sample, br.Model(formula, table, prior=br.Laplace())

    def stuck(*arguments):
        draws = engine(*arguments)
        values = {"(intercept)": draws.theta[..., 0], "a": draws.theta[..., -1]}
        (values[name] if name in values else draws.variables[name[1:-1]])[:] = name != "a"
        return draws

    monkeypatch.setattr(gibbs, "sample", stuck)
    with pytest.warns(br.ConvergenceWarning, match=re.escape(f"stuck at one value for {name!r}")):
        posterior = model.sample(seed=0)
    assert reloaded(posterior, tmp_path).problems == posterior.problems
    if name == "a":
        with pytest.warns(br.ConvergenceWarning, match="At lam 0.1: The sampler is stuck"):
            model.posterior_path([0.1], seed=0)


def test_true_constants_are_no_false_alarm(table):
    data = table.assign(y=table["y"] + 100 * table["a"])
    prior = br.SpikeSlab(inclusion=1e-12, scale=100.0)
    posterior = br.Model("y ~ a + g", data, prior=prior, sigma=5.0).sample(seed=0)
    assert posterior.summary()["inclusion"][:3].tolist() == [1, 0, 0]
    assert posterior.problems == []


@short_runs
def test_one_chain_is_compared_with_itself(table):
    posterior = br.Model("y ~ a", table).sample(chains=1, seed=0)
    w, squares = posterior.idata.posterior["w"].values.ravel(), []
    for values in (w, np.abs(w - np.median(w))):
        halves = stats.norm.ppf((stats.rankdata(values) - 3 / 8) / 1000.25).reshape(2, 500)
        squares.append(499 / 500 + halves.mean(1).var(ddof=1) / halves.var(1, ddof=1).mean())
    assert posterior.summary().loc["a", "r_hat"] == pytest.approx(max(squares) ** 0.5)
    assert "only be compared with itself" in repr(posterior)


@short_runs
def test_loo_refuses_too_few_draws(table, posterior):
    model = br.Model("y ~ a", table)
    few = model.sample(draws=24, chains=1, seed=0)
    for call in (few.loo, lambda: br.compare({"few": few, "many": posterior})):
        with pytest.raises(br.InputError, match=r"at least 25 draws.* has 24"):
            call()
    assert np.isfinite(model.sample(draws=25, chains=1, seed=0).loo().elpd)


def test_the_binary_check_keeps_ties_together_in_any_order_of_rows():
    ones = {"p": 10, "q": 32, "r": 80}
    rows = [(g, int(i < count)) for g, count in ones.items() for i in range(100)]
    data = pd.DataFrame(rows, columns=["g", "y"])
    for ordered in (
        data.sort_values("y"),
        data.sample(frac=1, random_state=np.random.default_rng(0)),
    ):
        posterior = br.Model("y ~ g", ordered, family="binomial").sample(seed=0)
        ax = posterior.plot_predictive(Figure().subplots())
        assert_allclose(ax.lines[-1].get_ydata(), [0.10, 0.32, 0.80])


EMPTY = "g[T.r]:h[T.v]"


@pytest.fixture(scope="module")
def empty_cell(table):
    data = table.assign(h=np.resize([*"uv"], 60)).query("not (g == 'r' and h == 'v')")
    with pytest.warns(br.DataWarning, match="Constant"):
        model = br.Model("y ~ a + g * h", data).at(0.01)
    return model, model.sample(seed=0), model.posterior_path([1e3, 0.01], seed=0)


def test_an_empty_cell_has_no_interval(empty_cell, tmp_path):
    _, posterior, along = empty_cell
    for found in (posterior, reloaded(posterior, tmp_path)):
        assert found.summary().loc[EMPTY].dropna().to_dict() == {"mode": 0, "mean": 0, "median": 0}
        assert not found.idata.posterior["w"].sel(term=EMPTY).any()
    for end in (along.lower, along.upper):
        assert end.columns[end.isna().any()].tolist() == [EMPTY]
    assert along.mean[EMPTY].tolist() == [0, 0]


def test_an_empty_cell_is_marked_and_is_no_exact_zero(empty_cell, page):
    model, posterior, along = empty_cell
    path, projection = model.path([1e3]), br.select(model, posterior, max_size=1).project(1)
    for found in (posterior, model.map(1e3), path, along, projection):
        assert f"not estimated: {EMPTY!r}" in repr(found)
        assert "not estimated" in found._repr_html_()
    for text in (repr(posterior), repr(model.map(1e3)), page(model, posterior)):
        assert re.search(re.escape(EMPTY) + " +not estimated", text)
    assert "5 of 5 coefficients are exactly zero" in repr(model.map(1e3))
    assert re.search(r"^1000 +5 +0 ", repr(along), re.MULTILINE)
    assert "Of 5 coefficients" in page(model, posterior)
    assert "the mean has 0" in page(model, posterior)
    for found in (posterior, path, along, projection):
        assert EMPTY in found.plot(Figure().subplots()).get_title("right")
    forest = posterior.plot(Figure().subplots())
    assert forest.get_yticklabels()[-1].get_text() == f"{EMPTY} (not estimated)"
    assert np.isnan([line.get_xdata()[-1] for line in forest.lines[1:]]).all()


def test_the_command_line_marks_a_constant_column(table, tmp_path, capsys):
    table.assign(k=1).to_csv(tmp_path / "data.csv", index=False)
    assert main(["path", str(tmp_path / "data.csv"), "--response", "y", "--cv"]) == 0
    assert re.search("^k +not estimated$", capsys.readouterr().out, re.MULTILINE)


@pytest.fixture(scope="module")
def trial():
    """Of the untreated 10 in 40 died, and of the treated 30: the odds ratio of death is 9."""
    died = np.arange(80) % 40 < np.repeat([10, 30], 40)
    outcome = np.where(died, "died", "survived")
    return pd.DataFrame({"x": np.repeat([0.0, 1.0], 40), "outcome": outcome, "alive": ~died})


def test_reference_chooses_the_event(trial):
    X, labels, logistic = trial[["x"]], trial["outcome"].to_numpy(), {"family": "binomial"}

    def formula(response, baseline):
        return br.Model(f"{response} ~ x", trial, reference={response: baseline}, **logistic)

    def arrays(X, y, /, **reference):
        return br.Model.from_arrays(X, y, reference=reference, **logistic)

    for model, event, odds_ratio in [
        (br.Model("outcome ~ x", trial, **logistic), "survived", 1 / 9),
        (formula("outcome", "died"), "survived", 1 / 9),
        (formula("outcome", "survived"), "died", 9),
        (formula("alive", True), "False", 9),
        (formula("alive", "True"), "False", 9),
        (arrays(X, trial["outcome"], outcome="survived"), "died", 9),
        (arrays(X.to_numpy(), labels, y="survived"), "died", 9),
        (arrays(sparse.csc_array(X), labels, y="survived"), "died", 9),
        (arrays(X, 1 + trial["alive"].to_numpy(), y=2), "1", 9),
    ]:
        assert np.exp(model.map(0).coef.iloc[0]) == pytest.approx(odds_ratio, rel=1e-5)
        for found in (model, model.map(0), model.path([0.1])):
            assert f"(event {event!r})" in repr(found)
    with pytest.raises(br.InputError, match=r"'dead' is not a level.*'died' and 'survived'"):
        formula("outcome", "dead")


def test_the_event_is_saved_and_the_report_leads_with_the_median_ratio(trial, page, tmp_path):
    model = br.Model("outcome ~ x", trial, family="binomial", reference={"outcome": "survived"})
    loaded = reloaded(model.sample(seed=0), tmp_path)
    assert "(event 'died')" in repr(loaded)
    assert loaded.predict(trial)["mean"].iloc[-1] > 0.5
    median = np.median(np.exp(loaded.idata.posterior["w"]))
    assert f"in place of 0 goes with {median:#.4g} (" in page(model, loaded)


@short_runs
def test_responses_are_told_when_they_share_a_sigma(diabetes):
    posterior = br.Model("s1 + s2 ~ age", diabetes, sigma=30).sample(seed=0)
    assert "share one sigma" in repr(posterior)


def test_only_a_mode_that_can_have_zeros_warns_against_selecting(table, posterior, page):
    said = "no way to select terms"
    lasso, ridge = (br.Model("y ~ a + b", table, prior=p) for p in (br.Laplace(), br.Gaussian()))
    for text in (
        repr(lasso.map(0.1)),
        repr(lasso.path()),
        repr(posterior),
        page(lasso, lasso.sample(seed=0)),
    ):
        assert said in text
    fit = ridge.sample(seed=0)
    for text in (repr(lasso.map(0)), repr(ridge.map(0.1)), repr(fit), page(ridge, fit)):
        assert said not in text


@short_runs
@pytest.mark.parametrize(
    ("expected", "setting", "how"), [(None, "~ Beta(1, 1)", "learned"), (5, "= 0.5", "fixed")]
)
def test_the_inclusion_probability_in_force_is_printed(diabetes, expected, setting, how):
    posterior = br.Model("y ~ .", diabetes, prior=br.SpikeSlab(expected=expected)).sample(**SHORT)
    [line] = [line for line in repr(posterior).splitlines() if f"inclusion {setting}" in line]
    assert f"inclusion {setting} ({how})" in line


@short_runs
def test_every_kind_of_result_prints_in_ascii(table, posterior, empty_cell):
    model, fit, along = empty_cell
    selection, folds = br.select(model, fit, max_size=1), br.kfold(model, folds=2, **SHORT)
    results = [model, model.map(), model.path(), fit, along, selection, selection.project(1), folds]
    plain = br.Model("y ~ a + b", table, prior=br.Laplace(1.0), sigma=1.0)
    results += [br.cross_validate(plain), br.compare({"a": posterior, "b": posterior})]
    results += [
        br.calibrate(plain, replicates=20, seed=0),
        br.load(Path(__file__).with_name("version_1.nc")),
    ]
    for prior in (br.RegularizedHorseshoe(expected=1), br.R2D2(), br.SpikeSlab()):
        results += [prior, br.Model("y ~ a + b", table, prior=prior).sample(**SHORT)]
    assert [text for text in map(repr, results) if not text.isascii()] == []


def test_loo_weights_survive_a_run_of_rejected_proposals():
    """Of 800 draws the tail has 85, and these ties span its cutoff."""
    values = np.sort(np.random.default_rng(0).normal(size=800))
    values[50:120] = values[50]
    log_weights, k = loo.smoothed(values[None])
    assert np.isfinite(k).all() and np.exp(log_weights).sum() == pytest.approx(1)
