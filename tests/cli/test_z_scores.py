import numpy as np
import pandas as pd
import pytest

from tests.engines.test_z_scores import locus

FIT = "fit z.csv --z Z --n 50000 --prior spike-slab"


@pytest.fixture
def files(run):
    z, R = locus({50: 45}, 500)
    names = [f"rs{j}" for j in range(100)]
    pd.DataFrame({"chr": 1, "allele": "A", "id": names, "Z": z.round(2)}).to_csv(
        "z.csv", index=False
    )
    np.savetxt("plink.ld", R, "%.6g", "\t")
    pd.DataFrame(R, names, names).iloc[::-1, ::-1].round(4).to_csv("ld.csv")


@pytest.mark.parametrize("ld", ["plink.ld", "ld.csv"])
def test_a_locus_goes_from_files_to_its_sets_and_a_report(run, files, no_figures, ld):
    done = run(f"{FIT} --ld {ld} --panel 500 --out out")
    assert done.status == 0
    assert "rs50" in pd.read_csv("out/credible_sets.csv")["term"].tolist()
    with open("out/report.html", encoding="utf-8") as page:
        assert "a panel of 500" in page.read()


def test_terms_can_be_left_out(run, files, no_figures):
    table = pd.read_csv("z.csv")
    table.assign(Z=table["Z"].mask(table.index == 3)).to_csv("z.csv", index=False)
    line = f"{FIT} --ld plink.ld --panel 500"
    assert "'rs3'" in run(line).refusal
    run(f"{line} --drop-missing --exclude rs7 --out out")
    assert set(table["id"]) - set(pd.read_csv("out/summary.csv")["term"]) == {"rs3", "rs7"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ld plink.ld", "--panel"),
        ("", "needs --ld"),
        ("--ld none.ld", "none.ld"),
        ("--ld z.csv", "R must hold"),
        ("--ld plink.ld --panel 500 --exclude rs999", "rs999"),
        ("--ld plink.ld --panel 500 --select", "--select needs the rows"),
    ],
)
def test_refusals_name_the_flag_or_the_file(run, files, flags, message):
    assert message in run(f"{FIT} {flags}").refusal
