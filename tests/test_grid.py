"""Each cell of `grid.py` runs, or is refused for one of its reasons."""

from pathlib import Path

import numpy as np
import pytest

from bayesreg import families
from tests import grid
from tests.monte_carlo import assert_mean, standard_error

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning", "ignore:The basis")
CELLS = {
    (family, structure): i + j
    for i, family in enumerate(grid.RESPONSES)
    for j, structure in enumerate(grid.STRUCTURES)
}
SOME = [cell for cell, diagonal in CELLS.items() if not diagonal % 3]


@pytest.mark.long
def test_the_docs_have_the_table_of_every_family():
    assert set(grid.RESPONSES) >= set(families.NAMES)
    assert grid.markdown() in (Path(__file__).parents[1] / "docs/families.md").read_text()


@pytest.mark.parametrize(
    ("family", "structure"),
    [pytest.param(*cell, marks=[pytest.mark.long] * (cell not in SOME)) for cell in CELLS],
)
def test_the_mode_and_gibbs_run_or_are_refused(family, structure):
    mode = grid.fit(family, structure, "mode")
    posterior = grid.fit(family, structure, "gibbs", chains=1, draws=30, warmup=10, thin=1)
    assert isinstance(mode, str) or mode.kkt <= 1e-6
    assert isinstance(posterior, str) or np.isfinite(posterior.summary()["mean"]).all()


@pytest.mark.long
@pytest.mark.parametrize(("family", "structure"), SOME)
def test_the_two_samplers_agree(family, structure):
    fits = [grid.fit(family, structure, engine) for engine in ("gibbs", "nuts")]
    if reasons := {fit for fit in fits if isinstance(fit, str)}:
        assert reasons <= set(grid.REASONS.values())
        return
    gibbs, nuts = (fit.idata.posterior["w"].values[:, :, :2] for fit in fits)
    centre = nuts.mean(axis=(0, 1))
    for ours, theirs in (gibbs, nuts), (np.abs(gibbs - centre), np.abs(nuts - centre)):
        assert_mean(ours, theirs.mean(axis=(0, 1)), standard_error(theirs))
