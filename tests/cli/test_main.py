"""Help, refusals, and the command as a process."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayesreg as br

FIT = "fit data.csv --response y"


def test_help_and_bad_flags_import_nothing_heavy():
    script = """
import sys
from bayesreg.cli import main
for command in "fit", "path", "predict", "explore":
    assert main([command, "--help"]) == 0
assert main("fit none.csv --response y --prior horshoe".split()) == 2
assert "numpy" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--drop-missing" in done.stdout


def test_a_closed_pipe_is_quiet(data):
    br.Model("y ~ a", data).sample(seed=0).save("posterior.nc")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "bayesreg", "predict", "posterior.nc", "data.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert [line[:7] for line in done.stderr.splitlines()] == ["mean is"]


def test_a_closed_pipe_costs_no_file(run, data, no_figures, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        patch.setattr(sys, "stderr", closed)
        assert run(f"{FIT} --out out").status == 0
    assert len(os.listdir("out")) == 4


@pytest.mark.parametrize(
    ("failure", "status", "last"),
    [
        (KeyboardInterrupt(), 130, "Factor 'g'"),
        (MemoryError(), 2, "error: The machine ran out of memory"),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "error: No space left"),
    ],
)
def test_a_fit_that_is_cut_short_has_no_traceback(run, data, monkeypatch, failure, status, last):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(br.Model, "sample", fail)
    done = run(f"{FIT} --out out")
    assert (done.status, done.out) == (status, "")
    assert done.err.splitlines()[-1].startswith(last)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "required: COMMAND"),
        ("fit data.csv", "--response --formula"),
        (f"{FIT} --formula 'y ~ a'", "not allowed with"),
        (f"{FIT} --prior horshoe", "Did you mean horseshoe?"),
        (f"{FIT} --prior 'a=gaussian(b)'", "as in 'age=gaussian(0.2, loc=0.7)'"),
        (
            f"{FIT} --prior 'a=gaussian(mean=1)'",
            "takes the arguments (scale, relative, loc, covariance)",
        ),
        (f"{FIT} --prior 'a=gaussian(-1)'", "scale must be positive"),
        (f"{FIT} --weight-type survey", "Choose from frequency, precision, sampling"),
        (f"{FIT} --family logit", "Choose from gaussian, binomial"),
        (f"{FIT} --draws 1e3", "--draws: needs a whole number from 4 up"),
        (f"{FIT} --seed -1", "--seed: needs a whole number"),
        (f"{FIT} --lam 0", "--prior uniform"),
        (f"{FIT} --lam nan", "--lam: needs one positive number"),
        (f"{FIT} --lam 0,5", "such as 0.5"),
        (f"{FIT} --lam 1 --prior spike-slab", "--prior spike-slab has no lambda"),
        (f"{FIT} --expected 2", "--expected needs --prior regularized-horseshoe or spike-slab"),
        (f"{FIT} --l1-ratio 0.2", "--l1-ratio needs --prior elastic-net"),
        (f"{FIT} --sigma 1 --family poisson", "--sigma needs --family gaussian"),
        (f"{FIT} --sampler gibbs --target-accept 0.9", "--target-accept belongs to NUTS"),
        (f"{FIT} --reference g", "COLUMN=LEVEL"),
        (f"{FIT} --out data.csv", "data.csv is a file"),
        (f"{FIT} --out data.csv/below", "data.csv is a file"),
        (f"{FIT} --out ''", "--out: the path is empty"),
        (f"{FIT} --seed {2**64}", "too large"),
        (f"{FIT} --dra 10", "unrecognized arguments"),
        ("path data.csv --response y --prior uniform", "has no path"),
        ("path data.csv --response y --folds 5", "--folds needs --cv"),
        ("path data.csv --response y --lam 1,-2", "numbers from 0 up"),
    ],
)
def test_bad_flags_are_refused_before_the_table_is_read(run, data, line, said):
    done = run(line)
    assert said in done.refusal
    assert len(done.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("fit none.csv --response y", "none.csv"),
        ("fit data.csv --response Y", "Did you mean 'y'?"),
        (f"{FIT} --prior d=uniform", "--prior names 'd', which is neither"),
        (f"{FIT} --prior a=uniform --prior a=ridge", "'a' is given two priors"),
        (f"{FIT} --weight-type sampling", "give --weights"),
        (f"{FIT} --exclude a,d", "no column 'd'"),
        ("fit data.csv --formula 'y ~ a +'", "cannot be read"),
        ("fit data.csv --formula 'y ~ a + offset(b)' --offset b", "so --offset might count it"),
        (f"{FIT} --reference a=1", "name it in --factor."),
        (f"{FIT} --prior spike-slab --sampler nuts", "Use --sampler gibbs"),
        (f"{FIT} --prior spike-slab --expected 9", "--expected must be below"),
        (f"{FIT} --prior total-variation --sampler gibbs", "Use --sampler nuts"),
        (f"{FIT} --prior nuclear-norm", "as in the formula 'y1 + y2 + y3 ~ .'."),
        ("path data.csv --response y --cv --folds 91", "Give --folds 90"),
        (f"{FIT} --select --draws 10", "--select needs 100 draws"),
        ("predict data.csv data.csv", "not a netCDF file"),
    ],
)
def test_bad_input_gets_one_message_in_flags(run, data, line, said):
    assert said in run(line).refusal


def test_an_exact_fit_names_the_flag_for_sigma(run, data):
    data.assign(y=2 * data["a"] + data["b"]).to_csv("data.csv", index=False)
    assert "or give --sigma." in run(f"{FIT} --prior laplace").refusal


def test_labels_need_the_binomial_family_which_says_what_counts_as_one(run, data):
    data.assign(y=pd.cut(data["y"], 2, labels=["No", "Yes"])).to_csv("data.csv", index=False)
    assert "(--family binomial)" in run("path data.csv --response y").refusal
    assert "'Yes' counts as 1" in run("path data.csv --response y --family binomial").err


def test_files_that_cannot_be_replaced_are_refused(run, data):
    Path("out/report.html").mkdir(parents=True)
    assert "Cannot replace" in run(f"{FIT} --out out").refusal
    data.to_csv("path.csv", index=False)
    assert "would replace the table" in run("path path.csv --response y --out .").refusal


def test_a_folder_without_permission_is_refused(run, data, monkeypatch):
    def denied(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("pathlib.Path.touch", denied)  # root may write anywhere
    assert "Permission denied. Change --out." in run(f"{FIT} --out out").refusal


def test_a_remedy_is_a_flag_only_where_the_subcommand_has_it(run, data):
    assert "use --select or --prior spike-slab" in run(f"{FIT} --lam 0.5").out
    said = run("path data.csv --response y --lam 0.5").out
    assert "use select() in Python or --prior spike-slab" in said
    assert "use select() or SpikeSlab()" in repr(br.Model("y ~ .", data).map(0.5))


def test_the_users_words_are_never_reworded(run, data):
    assert "no column 'Laplace() sigma='" in run(f"{FIT} --exclude 'Laplace() sigma='").refusal
