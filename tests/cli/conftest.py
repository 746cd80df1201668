import io
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from bayesreg.cli import main
from tests.monte_carlo import uncorrelated


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def csv(self):
        return pd.read_csv(io.StringIO(self.out), index_col=0)

    @property
    def refusal(self):
        """The message of a command that was turned down as it should be."""
        errors = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.status, self.out, len(errors)) == (2, "", 1), self
        assert self.err.endswith(errors[0] + "\n")
        return errors[0]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        capsys.readouterr()
        return Outcome(main(shlex.split(line)), *capsys.readouterr())

    return command


@pytest.fixture
def data(run):
    """A small table, which is also saved as data.csv."""
    rng = np.random.default_rng(1)
    order = rng.permutation(90)
    Z = np.vstack([uncorrelated(rng, 30, 4) for _ in range(3)])[order]
    frame = pd.DataFrame(Z[:, :3].round(3), columns=["a", "b", "c"])
    frame["g"] = np.repeat(["north", "south", "west"], 30)[order]
    frame["y"] = (5 + 2 * frame["a"] + 1.5 * (frame["g"] == "west") + Z[:, 3]).round(3)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small fit's time."""
    for kind in "png", "svg":
        monkeypatch.setattr(f"bayesreg.report.figures.{kind}", lambda *_, **__: b"")
