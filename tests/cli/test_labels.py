"""Labels, marks for missing values and rows of totals, from the command line."""

from pathlib import Path

import pytest

VERSIONS = ["1,1", "1,10", "1,2", "1,20"]


@pytest.mark.usefixtures("no_figures")
def test_labels_keep_their_spelling_through_a_saved_fit(run):
    rows = [f"{10 * k + e},5;{g}\n" for e in (-1, 0, 1) * 8 for k, g in enumerate(VERSIONS, 1)]
    Path("data.csv").write_text("y;g\n:;1,1\n" + "".join(rows))
    fit = "fit data.csv --response y --factor g --reference g=1.20 --prior ridge --drop-missing"
    assert "--na :" in run(fit).refusal
    assert "g[T.1.10]" in run(f"{fit} --na : --na=-99 --out fit").out
    Path("new.csv").write_text("g;z\n1,10;0,5\n1,20;0,5\n")
    for flags in "", "--keep g":
        outcome = run(f"predict fit new.csv {flags}")
        assert outcome.csv["mean"].tolist() == pytest.approx([20.5, 40.5], abs=0.5)
    assert "\n1,1.10," in outcome.out


def test_a_row_of_totals_is_refused_with_the_flag_that_skips_it(run):
    Path("data.csv").write_text("g,y,x\na,10,1.2\nb,20,2.3\nc,15,3.1\nd,5,9.4\nAll,50,16\n")
    assert "--skip 6" in run("path data.csv --formula 'y ~ x'").refusal
