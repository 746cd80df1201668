import json
import re
from pathlib import Path

import pytest

import bayesreg as br
from bayesreg.cli import main
from bayesreg.report.explore import slider


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = br.datasets.diabetes().head(30)
    data = data.assign(arm=["a", "b", "c"] * 10, one=1.0, gaps=data["bp"].where(data.index != 4))
    data = data.assign(twice=2 * data["bmi"], id=[f"p{i}" for i in range(30)], code=[1, 2, 3] * 10)
    data = data.assign(empty=None, typo=[*data["s1"][1:], "3o"], old=1 * (data["age"] > 50))
    data.to_csv("table.csv", index=False)


def data_in(path):
    return json.loads(re.search(r'/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


@pytest.fixture
def few_stops(monkeypatch):
    """The numbers are tested elsewhere, and all 61 stops take seconds."""
    monkeypatch.setattr(slider, "through_snap", lambda *_: [1.0, 2.0])
    monkeypatch.setattr(slider, "over_path", lambda *_: [1.0, 2.0])


def test_terms_keep_the_order_given(few_stops):
    assert main(["explore", "table.csv", "--response", "y", "--terms", "bmi", "sex"]) == 0
    found, data = data_in("explore.html"), br.datasets.diabetes().head(30)
    assert found["terms"] == ["bmi", "sex"]
    assert found["column_sd"] == pytest.approx(data[["bmi", "sex"]].std(ddof=0).tolist())


@pytest.mark.parametrize(
    ("arguments", "terms"),
    [
        ("commas.csv --terms bp,bmi", ["bp", "bmi"]),
        ("commas.csv --terms bp --terms bmi", ["bp", "bmi"]),
        ("commas.csv --terms bmi,bp age", ["bmi,bp", "age"]),
        ("commas.csv --terms dose(mg,kg),age", ["dose(mg,kg)", "age"]),
        ("--terms bp bmi commas.csv", ["bp", "bmi"]),
        ("--terms bp,bmi commas.csv", ["bp", "bmi"]),
    ],
)
def test_terms_are_listed_as_for_the_other_commands(few_stops, arguments, terms):
    data = br.datasets.diabetes().head(30)
    data.rename(columns={"s1": "bmi,bp", "s2": "dose(mg,kg)"}).to_csv("commas.csv", index=False)
    assert main(["explore", "--response", "y", *arguments.split()]) == 0
    assert data_in("explore.html")["terms"] == terms


@pytest.mark.parametrize(
    ("formula", "units", "baselines"),
    [
        ("y ~ bmi + C(sex)", ["per unit", "for 2 against 1"], ["1"]),
        ("y ~ arm", ["for b against a", "for c against a"], ["a"]),
        ("y ~ old + sex", ["for 1 against 0", "per unit"], []),
    ],
)
def test_a_level_is_set_against_its_baseline(few_stops, formula, units, baselines):
    assert main(["explore", "table.csv", "--formula", formula]) == 0
    found = data_in("explore.html")
    assert (found["units"], [*found["baselines"].values()]) == (units, baselines)


def test_without_an_intercept_the_page_says_what_an_sd_is(few_stops):
    assert main(["explore", "table.csv", "--formula", "y ~ bmi + bp - 1"]) == 0
    squares = br.datasets.diabetes().head(30)[["bmi", "bp"]] ** 2
    assert data_in("explore.html")["column_sd"] == pytest.approx([*squares.mean() ** 0.5])
    assert "root mean square" in Path("explore.html").read_text("utf-8")


def test_the_example_needs_no_arguments(few_stops, capsys):
    assert main(["explore"]) == 0
    assert "explore.html" in capsys.readouterr().out
    assert data_in("explore.html")["terms"] == ["bmi", "bp"]


def test_a_formula_with_incomplete_rows_goes_into_a_folder(few_stops):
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
        ("table.csv --response y --terms bmi,y", "three different"),
        ("table.csv --response y --terms bmi", "has 1: 'bmi'"),
        ("table.csv --response y --terms bmi,bp age", "has 3: 'bmi'"),
        ("table.csv --response y --terms bmi bpp", "'bpp'"),
        ("table.csv --response y --terms bmi arm", "has 3"),
        ("table.csv --response y --terms bmi one", "'one' does not"),
        ("table.csv --response y --terms bmi gaps", "--drop-missing"),
        ("table.csv --response one --terms bmi bp", "is the same"),
        (
            "table.csv --response y --terms bmi twice",
            "dependent. Leave some of these out.",
        ),
        ("table.csv --response arm --terms bmi bp", "not numbers. Choose a numeric response."),
        ("table.csv --response y --terms bmi id", "ids or dates. Leave it out"),
        ("table.csv --response twice --terms bmi code", "almost exactly"),
        ("table.csv --formula y+s1~bmi+bp", "one response"),
        ("table.csv --formula y~bmi+bp+(1|arm)", "random effects"),
        ("table.csv --formula y~bmi+bp+strata(arm)", "no strata. Leave that out of the formula."),
        ("table.csv --response y --terms bmi empty", "missing. Leave it out."),
        ("table.csv --response y --terms bmi typo", "'3o'"),
        ("table.csv --formula y~bmi+bp+(1|id)", "Leave them out."),
        ("absent.csv --response y", "absent.csv"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, capsys):
    assert main(["explore", *arguments.split()]) == 2
    said = capsys.readouterr().err
    assert message in said
    assert not Path("explore.html").exists()
    assert main(["explore", "--help"]) == 0
    flags = re.compile(r"--[a-z-]+")
    assert set(flags.findall(said)) <= set(flags.findall(capsys.readouterr().out))
    assert not re.search(r"Python|\w=", said)
