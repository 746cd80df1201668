import json
import re
from pathlib import Path

import pytest

import bayesreg as br
from bayesreg.cli import main


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = br.datasets.diabetes().head(30)
    data = data.assign(arm=["a", "b", "c"] * 10, one=1.0, gaps=data["bp"].where(data.index != 4))
    data.to_csv("table.csv", index=False)


def data_in(path):
    return json.loads(re.search(r'/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def test_the_example_needs_no_arguments(capsys):
    assert main(["explore"]) == 0
    assert "explore.html" in capsys.readouterr().out
    assert data_in("explore.html")["terms"] == ["bmi", "bp"]


def test_a_formula_with_incomplete_rows_goes_into_a_folder():
    flags = ["--formula", "log(y) ~ bmi + gaps", "--drop-missing", "--out", "new/folder"]
    assert main(["explore", "table.csv", *flags]) == 0
    found = data_in("new/folder/explore.html")
    assert (found["response"], found["terms"], found["n"]) == ("log(y)", ["bmi", "gaps"], 29)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--response y", "Name the table"),
        ("table.csv", "Say what to fit"),
        ("table.csv --response y", "--terms A B, from 'age'"),
        ("table.csv --response y --formula y~bmi+bp", "not both"),
        ("table.csv --response y --terms bmi y", "three different"),
        ("table.csv --response y --terms bmi bpp", "'bpp'"),
        ("table.csv --response y --terms bmi arm", "has 3"),
        ("table.csv --response y --terms bmi one", "'one' does not"),
        ("table.csv --response y --terms bmi gaps", "--drop-missing"),
        ("table.csv --response one --terms bmi bp", "is the same"),
        ("absent.csv --response y", "absent.csv"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, capsys):
    assert main(["explore", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("explore.html").exists()
