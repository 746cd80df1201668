"""A worksheet's cells keep their types, and what it hides is named."""

import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pytest
import xlwt
from numpy.testing import assert_array_equal

from bayesreg.data import open_table, read_table
from bayesreg.data.columns import as_numbers
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, merged=(), edit=None):
        """`edit` replaces a piece of the sheet's XML, for what openpyxl does not write."""
        book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
        for row in rows:
            book.active.append(row)
        for area in merged:
            book.active.merge_cells(area)
        book.save(path)
        if edit:
            with zipfile.ZipFile(path) as package:
                parts = {name: package.read(name) for name in package.namelist()}
            assert any(edit[0] in part for part in parts.values())
            with zipfile.ZipFile(path, "w") as package:
                for name, part in parts.items():
                    package.writestr(name, part.replace(*edit))
        return path

    return workbook


@pytest.mark.parametrize("decimal", [None, ","])
def test_typed_numbers_ignore_the_decimal_mark_of_text(decimal, workbook):
    rows = [
        ["y", "x", "both"],
        [1, "1.234,50", 1.125],
        [2.125, "2.000,75", "0,5"],
        [3, "980,25", 7],
    ]
    path = workbook(rows)
    as_written = open_table(path, decimal=decimal, text=rows[0])
    for frame in read_table(path, decimal=decimal), as_numbers(as_written, rows[0]).frame:
        assert_array_equal(frame, [[1, 1234.5, 1.125], [2.125, 2000.75, 0.5], [3, 980.25, 7]])


def test_a_typo_leaves_the_numbers_beside_it_typed(workbook):
    path = workbook([["y", "x"], [1, 2.125], [2, "3,5"], [4, "oops"], [5, 1.0]])
    with pytest.warns(DataWarning, match="'oops' in row 3"):
        frame = read_table(path, decimal=",")
    assert_array_equal(from_formula("y ~ x", frame.drop(index=2)).X[:, 0], [2.125, 3.5, 1])


def test_dates_and_booleans_keep_their_types_and_errors_are_missing(workbook):
    day = datetime(2020, 2, 1, 12, 30)
    rows = [["day", "x", "g", "ok"], [day, "#DIV/0!", "a", True], ["#N/A", 1e20, "#REF!", False]]
    frame = read_table(workbook(rows))
    assert "".join(dtype.kind for dtype in frame.dtypes) == "MfOb"
    assert (frame.day[0], frame.x[1]) == (day, 1e20)
    assert_array_equal(frame.isna(), [[0, 1, 0, 0], [1, 0, 1, 0]])


def test_dates_before_1900(workbook):
    days = [datetime(1854, 9, 2), datetime(1920, 1, 1)]
    frame = read_table(workbook([["day", "x"], [days[0], 1], [days[1], "#NUM!"]]))
    assert (frame.day.tolist(), frame.x.count()) == (days, 1)


FORMULAS = [["y", "x", "twice"], [1, 2, "=2*B2"], [2, 5, "=2*B3"], [4, 3, "=2*B4"]]


@pytest.mark.parametrize("edit", [None, (b"<v />", b"<v>0</v>")], ids=["blank", "zero"])
def test_formulas_that_were_never_run_are_refused_where_used(edit, workbook):
    path = workbook(FORMULAS, edit=edit)
    for read in read_table, lambda path: from_formula("y ~ .", path, missing="drop"):
        with pytest.raises(InputError, match="C2 is a formula with no stored value"):
            read(path)
    assert from_formula("y ~ x", path).X.shape == (3, 1)


def test_rows_and_names_wholly_of_formulas_are_not_taken_for_blanks(workbook):
    for rows in [["y", "x"], [1, 2], ["=A2", "=B2"], [3, 5]], [["y", "=A1"], [1, 2], [3, 5]]:
        with pytest.raises(InputError, match="no stored value"):
            from_formula("y ~ .", workbook(rows))


def test_a_formula_gives_its_stored_value(workbook):
    assert read_table(workbook(FORMULAS, edit=(b"<v />", b"<v>4</v>"))).twice.tolist() == [4] * 3
    assert read_table(workbook(FORMULAS, edit=(b'"><f>', b'" t="str"><f>'))).twice.isna().all()


def test_merged_cells_are_refused_in_the_table_and_not_in_its_title(workbook):
    rows = [["Trial"], ["y", "x", "g"], [1, 2, "a"], [2, 5], [4, 3, "b"]]
    path = workbook(rows, ["A1:C1", "C3:C4"])
    with pytest.raises(InputError, match="C3:C4 are merged"):
        from_formula("y ~ .", path, missing="drop")
    assert from_formula("y ~ x", path).X.shape == (3, 1)
    rows = [["y", "dose"], [None, "am", "pm"], [1, 2, 3], [2, 5, 1], [4, 3, 3]]
    with pytest.raises(InputError, match="are merged"):
        read_table(workbook(rows, ["A1:A2", "B1:C1"]))


def test_old_excel_and_a_hidden_sheet(tmp_path):
    book = xlwt.Workbook()
    hidden, sheet = book.add_sheet("lookup"), book.add_sheet("data")
    hidden.visibility = 1
    for page, rows in (hidden, [["a", "b"], [0, 0]]), (sheet, [["y", "x"], [1, 2.125], [2, 3]]):
        for (i, j), value in np.ndenumerate(np.array(rows, dtype=object)):
            page.write(i + 1, j, value)
    book.save(tmp_path / "old.xls")
    frame = read_table(tmp_path / "old.xls")
    assert frame.to_dict("list") == {"y": [1, 2], "x": [2.125, 3]}
    sheet.write_merge(4, 5, 0, 0, 7)
    sheet.write(5, 1, 9)
    book.save(tmp_path / "old.xls")
    with pytest.raises(InputError, match="A5:A6 are merged"):
        read_table(tmp_path / "old.xls")


def test_codes_stored_as_text_keep_their_spelling(workbook):
    ids = [str(10**17 + i) for i in range(3)]
    path = workbook([["y", "g", "id"], [1, "1.10", ids[0]], [2, 1.1, ids[1]], [4, "007", ids[2]]])
    factors = from_formula("y ~ C(g) + C(id)", path).recipe.factors
    assert factors["C(g)"].levels == ("1.1", "1.10", "007")
    assert factors["C(id)"].levels == tuple(ids)


def test_open_document(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        return f'<table:table-cell office:value-type="float" office:value="{value}">'

    rows = [["Trial"], ["y", "x", "g"], [1, 2.125, "a"], [2, ":", "b"], [4, 3, "a"]]
    cells = ("".join(f"{cell(value)}</table:table-cell>" for value in row) for row in rows)
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(path := tmp_path / "trial.ods", "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", f'<manifest xmlns="{urn}:manifest:1.0"/>')
        package.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    frame = read_table(path, sheet="data", na=":").fillna({"x": 0})
    assert frame.to_dict("list") == {"y": [1, 2, 4], "x": [2.125, 0, 3], "g": ["a", "b", "a"]}
