"""The commands in the manual run, and say what it shows."""

import re
from pathlib import Path

import pandas as pd
import pytest

from bayesreg.cli import _COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def clinic(run):
    """Writes the walk-through's files, and gives the table behind them."""
    names = {}
    exec(blocks("walkthrough.md", "python")[0], names)
    return names["data"]


def without_numbers(text):
    """Draws differ between platforms, so only the words are compared."""
    return re.sub(r"-?\d[\d.]*(e-\d+)?", "", text).split()


def test_the_walkthrough_gives_the_numbers_of_its_clean_twin(run, clinic):
    assert Path("clinic.csv").read_text().startswith(blocks("walkthrough.md", "text")[0])
    for block in blocks("walkthrough.md", "console"):
        command, shown = block.removeprefix("$ bayesreg ").split("\n", 1)
        done = run(command)
        assert done.status == (2 if shown.startswith("error") else 0)
        assert set(done.err.splitlines()) <= set(shown.splitlines())
        results = [line for line in shown.splitlines() if line not in done.err.splitlines()]
        assert without_numbers(done.out) == without_numbers("\n".join(results))
    clinic[:342].dropna().drop(columns="patient").to_csv("clean.csv", index=False)
    clinic[439:].to_csv("clean_new.csv", index=False)
    run("fit clean.csv --response y --out twin")
    pd.testing.assert_frame_equal(
        pd.read_csv("results/summary.csv"), pd.read_csv("twin/summary.csv"), check_exact=True
    )
    assert run("predict twin/posterior.nc clean_new.csv --keep patient").out == done.out
    assert "s1 and s2" in Path("results/report.html").read_text(encoding="utf-8")


def test_the_examples_of_the_reference_run(run, clinic, no_figures):
    commands = "".join(blocks("cli.md", "sh")).replace("\\\n", "").splitlines()
    assert len(commands) >= 5
    for command in commands:
        done = run(command.removeprefix("bayesreg "))
        assert done.status == 0, done.err


@pytest.mark.parametrize("command", _COMMANDS)
def test_the_reference_has_every_flag(run, command):
    flags = re.compile(r"--[a-z][a-z\d-]+")
    documented = flags.findall((DOCS / "cli.md").read_text(encoding="utf-8"))
    assert set(flags.findall(run(f"{command} --help").out)) <= set(documented)
