"""Files as people save them give the same table as the clean CSV, or a clear error."""

import bz2
import gzip
import io
import lzma
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from bayesreg.data import open_table, read_table
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula

CLEAN = """y,größe,n,city,ok
1.5,1234.25,3,São Paulo,True
-2.25,0.125,10,Köln,False
3.0,1e-05,7,None,True
0.5,12.0,3,Köln,True
8.125,7.5,4,None,False
4.0,2.5,5,São Paulo,True
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1234,", "1.234,"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "spaced thousands": EUROPEAN.replace("1234,", "1\N{NARROW NO-BREAK SPACE}234,"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("Köln", unicodedata.normalize("NFD", "Köln"), 1),
    "no-break space": CLEAN.replace("o P", "o\N{NO-BREAK SPACE}P", 1),
    "nul": CLEAN.replace("Köln", "Köln\0", 1),
    "minus sign": CLEAN.replace("-2", "\N{MINUS SIGN}2"),
    "title": "Survey of 2024, second wave\n\n" + EUROPEAN,
    "padded title": "Survey,,,,\nExported,2024,,,\n,,,,\n" + CLEAN,
    "wordy title": "Heights, weights, and more\n" + CLEAN,
    "comment": "# a, b, c, d, e\n" + CLEAN,
    "lone hashes": "#\n# Heights, weights, and more, of 2024, by post, twice\n#\n" + CLEAN,
    "comments as wide as the data": "# a,b,c,d,e\n# 1,2,3,4,5\n#\n" + CLEAN,
    "comments with another separator": "# one, two, three\n" * 200 + EUROPEAN,
    "comment with a lone quote": '# pipes,"2 inch\n' + FRAME.to_csv(index=False, quoting=2),
    "comments under a title": "Survey\n# a, b, c, d, e, f, g\n" + CLEAN,
    "comments under the header": CLEAN.replace("\n", "\n#\n# in m, kg, and so, on, too, yes\n", 1),
    "comments over tabs": "# a, b\r#\r" + CLEAN.replace(",", "\t").replace("\n", "\r"),
    "comments over spaces": "# of the second survey by\n" + FRAME.to_csv(index=False, sep=" "),
    "excel's hint": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator": CLEAN.replace("e\n", "e,\n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "footnote": CLEAN + "Source: the survey\n",
    "padded footnote": CLEAN + ",,,,\nSource: a survey, by post,,,\n",
    "runs of blanks": CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "  \t "),
    "single spaces": FRAME.to_csv(index=False, sep=" "),
    "spaces and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=","),
    "aligned": "Results of the second survey by post\n "
    + FRAME.to_csv(index=False, sep=" ").replace("5 ", "5    "),
    "spaces and one tab": FRAME.to_csv(index=False, sep=" ")
    .replace(" ok", "\tok")
    .replace(" True", "\tTrue")
    .replace(" False", "\tFalse"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "quotes": FRAME.to_csv(index=False, quoting=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_same_as_the_clean_csv(form, save):
    assert_frame_equal(read_table(save(FORMS[form])), FRAME, check_exact=True)


@pytest.mark.parametrize(
    ("suffix", "packer"), [("gz", gzip), ("GZ", gzip), ("bz2", bz2), ("xz", lzma)]
)
def test_packed_text(suffix, packer, save):
    path = save(packer.compress(EUROPEAN.encode()), f"t[1].csv.{suffix}")
    assert_frame_equal(read_table(path), FRAME)


def test_other_containers(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), FRAME)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Remarks": ["see next"]}).to_excel(book, sheet_name="about", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), FRAME)
    assert list(read_table(tmp_path / "t.xlsx", sheet="about")) == ["Remarks"]
    with pytest.raises(InputError, match="sheets are 'about' and 'data'"):
        read_table(tmp_path / "t.xlsx", sheet="other")


def test_options_override_detection(save):
    path = save("вес рост\n1,234 5\n2,500 6\n".encode("cp1251"))
    for decimal, values in [(",", [1.234, 2.5]), (".", [1234, 2500])]:
        frame = read_table(path, encoding="cp1251", sep=" ", decimal=decimal)
        assert frame["вес"].tolist() == values


def test_what_was_assumed_reaches_the_notes(save):
    path = save(("Title\n" + EUROPEAN + "\nSource: us\n").encode("cp1252"))
    for source in (path, read_table(path)):
        notes = " ".join(from_formula("y ~ .", source).notes)
        for phrase in ("1252", "1 line above", "'Source: us'", "decimal marks", "baseline 'Köln'"):
            assert phrase in notes


@pytest.mark.parametrize("header", [",y,x", '"","y","x"', "y,x", "Unnamed: 0,y,x"])
def test_an_unnamed_first_column_labels_the_rows(header, save):
    design = from_formula("y ~ .", save(f"{header}\n007,1,2\n8,3,5\n9,4,4\n"))
    assert design.recipe.terms == ("x",)
    assert list(design.rows) == ["007", "8", "9"]
    assert "not a predictor" in design.notes[0]


def test_row_labels_that_pandas_has_read_are_no_predictor_either():
    frame = pd.read_csv(io.StringIO(FRAME[["y", "n"]].to_csv()))
    assert from_formula("y ~ .", frame).recipe.terms == ("n",)


@pytest.mark.parametrize("mark", ["?", "NA", ".", "", "n/a", "NaN", "#N/A"])
def test_marks_in_a_column_of_numbers_are_missing(mark, save):
    path = save(CLEAN.replace("7.5", mark))
    assert_array_equal(read_table(path)["größe"], FRAME["größe"].replace(7.5, np.nan))
    with pytest.raises(InputError, match=r"'größe' in row 5 \(line 6 of the file\)"):
        from_formula("y ~ .", path)


@pytest.mark.parametrize(
    "typo", ["7.5x", "7..5", "7,5", "1,234", "$7.5", "#DIV/0!", "\N{FULLWIDTH DIGIT SEVEN}"]
)
def test_a_typo_is_an_error_only_where_it_is_used(typo, save):
    path = save("Title\n" + CLEAN.replace("7.5", f'"{typo}"'))
    with pytest.raises(InputError) as caught:
        from_formula("y ~ .", path)
    assert all(part in str(caught.value) for part in ("'größe'", repr(typo), "row 5 (line 7"))
    assert from_formula("y ~ n", path).X.shape == (6, 1)
    with pytest.warns(DataWarning, match="stays text"):
        frame = read_table(path)
    with pytest.raises(InputError, match="'größe'"):
        from_formula("y ~ .", frame)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y;x\n1;1,234\n2;5,678\n", "1,234"),
        ("y;x\n1;1.234\n2;12\n", "1.234"),
        ("y;x\n1,5;12\n2;1.234\n", "1.234"),
        ('y,x\n1.5,12\n2,"1,234"\n', "1,234"),
    ],
)
def test_thousands_or_decimals_is_never_guessed(text, value, save):
    with pytest.raises(InputError, match=rf"'x' has '{value}' in row \d.*decimal="):
        from_formula("y ~ x", save(text))
    with pytest.warns(DataWarning, match="decimal="), pytest.raises(InputError, match="decimal="):
        from_formula("y ~ x", read_table(save(text)))


def test_other_columns_settle_the_decimal_mark(save):
    assert read_table(save("y;x\n1,5;1,234\n2;5,678\n")).x.tolist() == [1.234, 5.678]
    assert read_table(save("y;x\n0.5;1.234\n2;5.678\n")).x.tolist() == [1.234, 5.678]


def test_columns_kept_as_written_still_serve_as_numbers(save):
    table = open_table(save("y;id;x\n1,5;007;1,250\n2;010;3\n"), text=["id", "x", "absent"])
    assert table.frame["id"].tolist() == ["007", "010"]
    recipe = from_formula("y ~ id + x", {"y": [1, 2], "id": [3, 4], "x": [5, 6]}).recipe
    assert_array_equal(next(recipe.rows(table).chunks(2))[0], [[7, 1.25], [10, 3]])


def test_small_and_odd_tables(save):
    assert read_table(save("weight\n1\n2\n")).weight.tolist() == [1, 2]
    assert list(read_table(save("y,400,410\n1,2,3\n"))) == ["y", "400", "410"]
    assert list(read_table(save(",g,h\nr1,u,a\nr2,v,b\nr3,1,b\n"))) == ["g", "h"]
    assert read_table(save("x\n1,5\n2,5\n"), sep=";").x.tolist() == [1.5, 2.5]
    assert read_table(save("g,h\na,\nb,c\n")).shape == (2, 2)
    assert read_table(save("g,x\na,1\nb,2\nc,\n")).shape == (3, 2)
    assert read_table(save(f"id,x\n{2**60},1\n{2**60 + 1},2\n")).id.nunique() == 2
    assert open_table(save('y,g\n1,"a\nb"\n2,c\n')).lines.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "message", "shape"),
    [
        ("g,y\na,1\nb,2\nTotal,3\n", "row of totals", (2, 2)),
        ("y,x,\n1,2,\n3,4,check\n", "no name: column 3", (2, 2)),
        ("y,x,z\n1,2,3\n4,5\n6,7,8\n", "Fewer cells than the header on line 3", (3, 3)),
    ],
)
def test_what_is_left_out_or_filled_in_warns(text, message, shape, save):
    with pytest.warns(DataWarning, match=message):
        assert read_table(save(text)).shape == shape


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "t.csv", {}, "empty"),
        (CLEAN.split("\n", 1)[1], "t.csv", {}, "Add a header row"),
        (CLEAN.replace("7.5", "7,5"), "t.csv", {}, "line 6 has 6 cells and the header has 5"),
        (CLEAN.replace("7.5", '"7.5'), "t.csv", {}, "line 6 .* never closed"),
        (CLEAN, "t.csv", {"encoding": "ascii"}, "encoding="),
        (CLEAN, "t.csv", {"sep": "::"}, "one character"),
        (CLEAN, "t.csv", {"decimal": ";"}, "decimal mark"),
        (gzip.compress(CLEAN.encode())[:40], "t.csv.gz", {}, "not a readable text file: Compr"),
        (CLEAN, "t.xlsx", {}, "not a readable xlsx"),
        (CLEAN, "t.parquet", {}, "as Parquet"),
        (CLEAN, "t.numbers", {}, "Save the table as"),
        (CLEAN, "t.ods", {}, "not a readable ods"),
        (CLEAN, "t.sas7bdat", {}, "not a readable SAS"),
        (CLEAN, "t.csv", {"na": {"y": 1}}, "list of marks"),
        (CLEAN, "t.xls", {}, "not a readable xls"),
        (CLEAN, "t.dta", {}, "not a readable Stata"),
        (CLEAN, "t.sav", {}, "not a readable SPSS"),
        (CLEAN, "t.csv", {"header": 0}, "from 1 up, not 0"),
        (CLEAN, "t.csv", {"skip": "2"}, "from 1 up, not '2'"),
        (CLEAN, "t.csv", {"header": 9}, "line 9 has no names"),
        (CLEAN, "t.csv", {"skip": [2, 9]}, "no row starts on line 9"),
        (CLEAN, "t.parquet", {"header": 1}, "names its own columns"),
        (bytes(range(256)) * 4, "t.bin", {}, "not text"),
    ],
    ids=range(23),
)
def test_refusals(content, name, options, message, save):
    with pytest.raises(InputError, match=message):
        read_table(save(content, name), **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv cannot be read: No such file"):
        read_table(tmp_path / "nothing.csv")
