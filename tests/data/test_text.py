"""Text files: encodings, separators, long cells, R's missing value and amounts."""

import csv
import time
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesreg.data import open_table, read_table
from bayesreg.data.columns import as_numbers, with_types
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula
from bayesreg.formula.levels import near_duplicates

NUMBERS = "".join(f"{50 + 1.5 * i},{170 - i},{20 + 3 * i}\n" for i in range(30))


@pytest.mark.parametrize(
    "names", ["y,x,âge", "y,x,Größe", "y,Größe,Höhe", "£,µg,°C", "população,año,città"]
)
def test_western_text_is_told_from_a_few_names(names, save):
    assert list(read_table(save(f"{names}\n{NUMBERS}".encode("cp1252")))) == names.split(",")


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("체중,키,나이", "cp949"),
        ("体重,身長,年齢", "cp932"),
        ("体重,身高,年龄", "gbk"),
        ("вес,рост,возраст", "cp1251"),
    ],
)
def test_another_encoding_is_asked_for_and_then_read(names, encoding, save):
    path, names = save(f"{names}\n{NUMBERS}".encode(encoding)), names.split(",")
    remedy = rf"(Decoded as \S+;|cannot be decoded).*encoding=.*{encoding}"
    with pytest.raises(InputError, match=remedy):
        from_formula(f"{names[0]} ~ .", path)
    assert list(read_table(path, encoding=encoding)) == names


def test_a_missing_column_names_the_encoding_that_was_guessed(save):
    path = save(f"y,x,βάρος\n{NUMBERS}".encode("cp1253"))
    for source in (path, read_table(path)):
        with pytest.raises(InputError, match=r"no column 'βάρος'.*Decoded as \S+; .*encoding="):
            from_formula("y ~ βάρος", source)
    assert "βάρος" in read_table(path, encoding="cp1253")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("ward name\tdays\nWard 7\t12\nWard 8\t3\n", ["ward name", "days"]),
        ("ward\tkind\nWard 7\tday\nWard 8\tnight\nAnnex\tday\n", ["ward", "kind"]),
        ("street name,n\nRoute 101,1\nRoute 202,2\n", ["street name", "n"]),
        ("body mass\n1\n2\n", ["body mass"]),
        ("net price\n1 234\n2 345\n", ["net price"]),
        ("full name\nAnn Lee\nBo Chen\n", ["full name"]),
        ('"y" "g"\n"1" 0.5 "a b"\n"2" 1.5 "c"\n', ["y", "g"]),
    ],
)
def test_spaces_separate_only_where_nothing_else_does(text, names, save):
    assert list(read_table(save(text))) == names


def test_full_width_digits_do_not_turn_whole_numbers_to_levels(save):
    with pytest.raises(InputError, match="'x' should hold numbers"):
        from_formula("y ~ x", save("y,x\n1,12\n2,\N{FULLWIDTH DIGIT SEVEN}\n4,30\n"))


def test_a_long_cell_is_read_and_one_past_the_limit_is_refused_quickly(save):
    before = csv.field_size_limit()
    for sep, cell in product(",;\t", ["a" * 140_000, "one, two " * 16_000 + "."]):
        text = f'y{sep}note{sep}x\n1{sep}"{cell}"{sep}2\n3{sep}short{sep}5\n'
        frame = read_table(save(text))
        assert (frame.note[0], frame.x.tolist()) == (cell, [2, 5])
    path, start = save(f"y,note\n1,a\n2,{'a' * 1_000_001}\n"), time.process_time()
    with pytest.raises(InputError, match=r"line 3 .* limit of 1,000,000 characters"):
        read_table(path)
    assert time.process_time() - start < 1
    assert csv.field_size_limit() == before


FROM_R = '"","y","g"\n"1",1,"a ""b"""\n"2",2,NA\n"3",4,"NA"\n"4",3,"c"\n"5",NA,""\n'


def test_a_bare_na_among_quoted_levels_is_missing_and_a_quoted_one_is_a_level(save):
    assert read_table(save(FROM_R)).g.fillna("gap").tolist() == ['a "b"', "gap", "NA", "c", "gap"]
    with pytest.raises(InputError, match=r"'g' in row 2 \(line 3"):
        from_formula("y ~ g", save('"y","g"\n1,"north"\n2,NA\n4,"south"\n'))


@pytest.mark.parametrize("mark", ["NA", "?"])
def test_a_mark_among_bare_levels_warns_where_it_is_used(mark, save):
    path = save(f'"y","x","g"\n1,1,north\n2,3,{mark}\n4,2,south\n')
    with pytest.warns(DataWarning, match="counts as a level"):
        assert len(from_formula("y ~ g", path).recipe.terms) == 2
    with pytest.warns(DataWarning, match="counts as a level"):
        assert read_table(path).g[1] == mark
    from_formula("y ~ x", path)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$16,185.00", " $-   ", "$(4,533.75)", "NA"], [16185, 0, -4533.75, np.nan]),
        (["12.5%", "-3%", "100 %"], [12.5, -3, 100]),
        (["1.234,50 €", "-2,00 €", "- €"], [1234.5, -2, 0]),
        (["-£5", "(£6)", "£-7"], [-5, -6, -7]),
        (["R$ 5,25", "R$ 6,50"], [5.25, 6.5]),
    ],
)
def test_a_column_wholly_of_amounts_is_numbers(cells, values, save):
    path = save("y,x\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells)))
    table = open_table(path)
    for frame in read_table(path), with_types(table).frame, as_numbers(table, ["x"]).frame:
        assert_array_equal(frame.x, values)
    assert "without the currency or percent sign: 'x'" in table.notes[-1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "€6", "$7"], "should hold numbers"),
        (["5%", "0.06", "7%"], "should hold numbers, but has '5%'"),
        (["$1,200", "$950"], "'1,200' in row 1.*decimal="),
    ],
)
def test_amounts_in_two_units_or_two_readings_are_refused(cells, message, save):
    path = save("y,x\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells)))
    with pytest.raises(InputError, match=message):
        from_formula("y ~ x", path)


def test_amounts_declared_as_a_factor_keep_their_spelling(save):
    path = save("y,x,stars\n" + "1,5%,$\n2,10%,$$\n" * 4)
    recipe = from_formula("y ~ x + stars", path, factors="x").recipe
    assert recipe.terms == ("x[T.5%]", "stars[T.$$]")
    assert_array_equal(next(recipe.rows(path).chunks(2))[0], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    "pair",
    [
        ["north", "north."],
        ["A", "\N{FULLWIDTH LATIN CAPITAL LETTER A}"],
        ["North", "north "],
        ["north east", "north-east"],
    ],
)
def test_near_duplicate_levels_warn_where_they_are_used(pair):
    data = {"y": [1, 2, 4, 3], "x": [1, 2, 3, 5], "g": [*pair, "south", "south"]}
    with pytest.warns(DataWarning) as caught:
        from_formula("y ~ g", data)
    assert all(repr(level) in str(caught[0].message) for level in pair)
    from_formula("y ~ x", data)


def test_levels_that_only_look_alike_are_left_alone():
    assert near_duplicates(["A+", "A-", "A", "AA", "Aa", "1.5", "15", "1-5", "<5", ">5"]) == []
