import csv
import html
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.errors import in_subcommand

FIT = "fit data.csv --response y"


def summary(folder="out"):
    return pd.read_csv(f"{folder}/summary.csv", index_col=0)


def test_the_table_and_the_files_are_those_of_the_library(run, data):
    done = run(f"{FIT} --seed 3 --draws 900 --chains 3 --out out/new")
    expected = br.Model("y ~ .", data).sample(seed=3, draws=900, chains=3)
    with in_subcommand(["--prior", "--select"]):
        assert (done.status, done.out) == (0, f"{expected!r}\n")
    assert "90 rows and 5 terms.\n" in done.err
    assert "baseline 'north'" in done.err
    assert "warning" not in done.err
    pd.testing.assert_frame_equal(summary("out/new"), expected.summary(), check_exact=True)
    pd.testing.assert_frame_equal(br.load("out/new/posterior.nc").summary(), expected.summary())
    assert Path("out/new/posterior.png").read_bytes().startswith(b"\x89PNG")
    assert len(os.listdir("out/new")) == 4


def test_lam_gives_the_posterior_whose_mode_is_the_lasso(run, no_figures):
    x = np.tile([-1.0, -1.0, 1.0, 1.0], 5)
    pd.DataFrame({"x": x, "y": 2 * x}).to_csv("data.csv", index=False)
    assert run(f"{FIT} --prior lasso --lam 0.5 --sigma 0.3 --out out").status == 0
    assert summary().loc["x", "mode"] == pytest.approx(1.5)
    assert summary().loc["(sigma)", "mean"] == 0.3


@pytest.fixture
def asked(monkeypatch):
    """The model and the options that a command would sample with."""
    seen = {}

    def stop(model, **options):
        seen.update(options, model=model)
        raise KeyboardInterrupt

    monkeypatch.setattr(br.Model, "sample", stop)
    return seen


@pytest.mark.parametrize(
    "name", [*(x for x in br.priors.NAMES if x != "LKJ"), "spike-slab", "elastic_net"]
)
def test_every_prior_is_reached(run, data, asked, name):
    run(f"fit data.csv --formula 'y + c ~ a + b' --prior {name}")
    assert asked["model"].prior.name.lower() == name.lower().replace("-", "").replace("_", "")


def test_flags_reach_the_prior_and_the_sampler(run, data, asked):
    run(f"{FIT} --prior elastic-net --l1-ratio 0.2 --family student-t")
    assert (asked["model"].prior, asked["model"].family) == (br.ElasticNet(None, 0.2), "student_t")
    flags = "--sampler nuts --warmup 7 --thin 2 --target-accept 0.97 --seed 5"
    run(f"{FIT} --prior regularized-horseshoe --expected 2 {flags}")
    assert asked.pop("model").prior.expected == 2
    assert asked == {"sampler": "nuts", "warmup": 7, "thin": 2, "target_accept": 0.97, "seed": 5}


def test_a_short_run_warns_of_each_problem_in_flags(run):
    """There are enough terms for the diagnostics to run in threads."""
    wide = np.random.default_rng(0).normal(size=(30, 200))
    pd.DataFrame(wide).add_prefix("x").to_csv("data.csv", index=False)
    done = run("fit data.csv --response x0 --draws 20 --warmup 10 --thin 1")
    r_hat, ess = (line for line in done.err.splitlines() if line.startswith("warning: "))
    assert done.status == 0
    assert r_hat.startswith("warning: The chains disagree")
    assert "more --draws" in ess
    assert "more --draws" in done.out
    assert ".py" not in done.err


@pytest.mark.parametrize("prior", ["spike-slab", "lasso"])
def test_fdr_lists_the_true_terms(prior, run, data, no_figures):
    done = run(f"{FIT} --prior {prior} --fdr 0.001 --out out")
    assert "share of false discoveries up to 0.001:" in done.out
    found = pd.read_csv("out/discoveries.csv", index_col=0)
    assert "a" in found.index
    assert "b" not in found.index
    pd.testing.assert_frame_equal(found, br.load("out/posterior.nc").discoveries(0.001))


def test_select_finds_the_true_terms(run, data, no_figures):
    done = run(f"{FIT} --select --draws 400 --out out")
    assert done.status == 0
    assert "Suggested size 2: 'a' and 'g'." in done.out
    assert pd.read_csv("out/selection.csv")["added"][1:3].tolist() == ["a", "g"]
    assert "Suggested size 2" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_formula_that_cannot_be_saved_costs_nothing_else(run, data, no_figures):
    assert run(f"{FIT} --out out").status == 0
    before = Path("out/posterior.nc").read_bytes()
    done = run("fit data.csv --formula 'y ~ np.sinc(a)' --out out")
    assert done.status == 1
    assert "error: posterior.nc was not written." in done.err
    assert "Left from an earlier run: posterior.nc." in done.err
    assert summary().index[0] == "np.sinc(a)"
    assert "np.sinc(a)" in Path("out/report.html").read_text(encoding="utf-8")
    assert Path("out/posterior.nc").read_bytes() == before


def test_a_later_step_that_fails_loses_neither_table_nor_draws(run, data, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no ink")

    monkeypatch.setattr("bayesreg.report.figures._figure", fail)
    done = run(f"{FIT} --out out")
    assert done.status == 1
    assert "(intercept)" in done.out
    assert "error: report.html was not written. RuntimeError: no ink" in done.err
    assert sorted(os.listdir("out")) == ["posterior.nc", "summary.csv"]


def test_names_stay_text_on_any_terminal_and_in_a_spreadsheet(run, data, no_figures, monkeypatch):
    names = {"a": "=1+1", "b": "체중, kg", "c": "\x1b[2J", "g": "@g"}
    data.rename(columns=names).to_csv("data.csv", index=False)
    screen = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", screen)
        assert run(f"{FIT} --out out").status == 0
    assert b"\\x1b[2J" in screen.buffer.getvalue()
    assert b"\x1b" not in screen.buffer.getvalue()
    with open("out/summary.csv", encoding="utf-8", newline="") as file:
        terms = [row[0] for row in csv.reader(file)]
    assert terms[1:5] == ["'=1+1", "체중, kg", "\x1b[2J", "'@g[T.south]"]


def test_the_report_repeats_the_terminals_warnings(run, data, no_figures):
    data.assign(a=data["a"].mask(data.index == 3)).to_csv("data.csv", index=False)
    done = run("fit data.csv --response y --drop-missing --out out")
    warning = done.err.splitlines()[0].removeprefix("warning: ")
    first_screen = Path("out/report.html").read_text("utf-8").partition("Which terms")[0]
    assert warning.startswith("Dropped 1 of 90") and warning in html.unescape(first_screen)


def test_test_rows_discoveries_and_saved_rows_reach_their_files(run, data, no_figures):
    data[:40].to_csv("test.csv", index=False)
    done = run("fit data.csv --response y --test test.csv --fdr 0.1 --save-rows --out results")
    loaded, page = br.load("results/posterior.nc"), Path("results/report.html").read_text("utf-8")
    r2 = br.performance(loaded, data[:40]).table["estimate"]["r2"]
    assert f"{r2:#.4g}" in done.out and f"{r2:#.4g}" in page and "Discoveries" in page
    assert loaded.effect("a")["mean"].item() == pytest.approx(loaded.summary()["mean"]["a"])
    data[["a", "y"]].to_csv("test.csv", index=False)
    assert "'b'" in run("fit data.csv --response y --test test.csv").refusal


def test_a_font_that_is_missing_here_leaves_the_verdict_green(run, data, monkeypatch):
    monkeypatch.setattr("bayesreg.plots.fonts.cover", lambda _: False)
    monkeypatch.setattr("bayesreg.report.figures.svg", lambda *_, **__: b"")
    assert "No installed font" in run("fit data.csv --response y --out results").err
    assert 'class="good"' in Path("results/report.html").read_text("utf-8")
