from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("script", sorted(ROOT.glob("models/[!_]*.py")), ids=lambda path: path.stem)
def test_each_script_has_a_small_figure(script):
    assert (ROOT / "figures" / f"{script.stem}.png").stat().st_size < 300_000
