"""Stata, SPSS, SAS, Parquet, polars and Dask give the terms of the frame that was saved."""

import sys
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from bayesreg.data import read_table
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_arrays, from_formula

CODED = pd.DataFrame({"y": [1.5, 2, 4, 3], "dose": [3.0, 1, 2, np.nan], "age": [30, 99, 41, 52]})
LABELS = {"dose": {1: "low", 2: "mid", 3: "high"}, "age": {99: "refused"}}
MONTHS = pd.DataFrame({"y": np.sin(np.arange(24)), "month": np.arange(24) % 12 + 1})


def terms(formula, data):
    return from_formula(formula, data).recipe.terms


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels_are_levels_in_the_order_of_their_codes(suffix, tmp_path):
    path = tmp_path / f"survey{suffix}"
    if suffix == ".dta":
        CODED.to_stata(path, write_index=False, value_labels=LABELS)
    else:
        pyreadstat.write_sav(CODED, path, variable_value_labels=LABELS)
    with pytest.warns(DataWarning, match="Dropped 1 of 4"):
        design = from_formula("y ~ dose", path, missing="drop")
    assert design.recipe.terms == ("dose[T.mid]", "dose[T.high]")
    assert design.X.tolist() == [[0, 1], [0, 0], [1, 0]]
    with pytest.warns(DataWarning, match="'age' is read as numbers.*99 = refused"):
        assert terms("y ~ age", path) == ("age",)


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_two_codes_with_one_label_are_one_level(suffix, tmp_path):
    path, labels = tmp_path / f"survey{suffix}", LABELS | {"dose": {1: "some", 2: "some", 3: "all"}}
    if suffix == ".dta":
        CODED.to_stata(path, write_index=False, value_labels=labels)
    else:
        pyreadstat.write_sav(CODED, path, variable_value_labels=labels)
    for na in 99, "refused":
        frame = read_table(path, na=na)
        assert frame.age.fillna(0).tolist() == [30, 0, 41, 52]
    assert frame.dose.cat.categories.tolist() == ["some", "all"]
    assert frame.dose.cat.codes.tolist() == [1, 0, 0, -1]
    assert "'some'" in frame.attrs["bayesreg.notes"][0]


def test_a_blank_in_a_labelled_string_is_missing(tmp_path):
    frame, path = CODED.assign(sex=["m", "", "f", "x"]), tmp_path / "survey.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels={"sex": {"f": "woman", "m": "man"}})
    with pytest.warns(DataWarning, match="'sex' in row 1"):
        design = from_formula("y ~ sex", path, missing="drop")
    assert design.recipe.factors["sex"].levels == ("woman", "man", "x")
    assert design.X.tolist() == [[1, 0], [0, 0], [0, 1]]


def test_sas(save):
    """ReadStat 1.1.8 converted the file from an SPSS file of these values."""
    frame = read_table(path := Path(__file__).with_name("doses.sas7bdat"))
    assert frame.y.tolist() == [1.5, 2, 4, 3]
    assert frame.dose.fillna(0).tolist() == [10, 20, 0, 40]
    assert frame.site.fillna("gap").tolist() == ["Köln", "Bonn", "gap", "Köln"]
    # ReadStat understates the length of the text that holds the names, which may cut them off.
    before, signature, after = path.read_bytes().partition(b"\xfd" + b"\xff" * 7)
    with pytest.raises(InputError, match="names of the columns"):
        read_table(save(before + signature + b"\x1c" + after[1:], "cut.sas7bdat"))


@pytest.mark.parametrize("ordered", [True, False])
def test_arrow_backed_labels_keep_their_order(ordered, tmp_path):
    y = pd.Categorical(["well", "ill", "ill", "well", "ill", "ill"], ["well", "ill"], ordered)
    dose = pd.Categorical(["low", "mid", "high"] * 2, ["low", "mid", "high"], ordered)
    pd.DataFrame({"y": y, "dose": dose, "z": np.arange(6.0)}).to_parquet(path := tmp_path / "a.pq")
    frame = pd.read_parquet(path, dtype_backend="pyarrow")
    for design in from_formula("y ~ dose", frame), from_arrays(frame[["dose"]], frame.y):
        assert (design.recipe.events, design.recipe.ordered) == (["ill"], ordered)
        assert design.y.tolist() == [0, 1, 1, 0, 1, 1]
        assert design.recipe.terms == ("dose[T.mid]", "dose[T.high]")
        assert next(design.recipe.rows(frame).chunks(6))[0].tolist() == design.X.tolist()
    parts = dd.read_parquet(path, dtype_backend="pyarrow")
    assert terms("z ~ dose", parts) == ("dose[T.mid]", "dose[T.high]")
    if ordered:
        assert from_formula("z ~ I(dose >= 'mid')", frame).X[:, 0].tolist() == [0, 1, 1] * 2


def test_a_missing_optional_reader_is_named(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match="pip install pyreadstat"):
        read_table(save("", "survey.sav"))


@pytest.mark.parametrize(
    "month",
    [
        MONTHS.month,
        MONTHS.month.astype("category"),
        MONTHS.month.astype(str),
        MONTHS.month.map("{:02}".format),
        MONTHS.month / 4,
        MONTHS.month > 6,
    ],
    ids=["integer", "category", "text", "padded", "real", "boolean"],
)
def test_folders_give_the_column_that_was_saved(month, tmp_path):
    frame = MONTHS.assign(month=month)
    frame.to_parquet(tmp_path, partition_cols=["month"])
    assert terms("y ~ .", tmp_path) == terms("y ~ .", frame) == terms("y ~ .", read_table(tmp_path))
    saved = read_table(tmp_path).sort_values("y")
    assert saved.month.tolist() == frame.sort_values("y").month.tolist()


def test_folders_from_polars_and_dask(tmp_path):
    pl.from_pandas(MONTHS).write_parquet(tmp_path / "polars", partition_by="month")
    dd.from_pandas(MONTHS, npartitions=1).to_parquet(tmp_path / "dask", partition_on=["month"])
    for name in "polars", "dask":
        assert terms("y ~ .", tmp_path / name) == ("month",)
        assert terms("y ~ C(month)", tmp_path / name) == terms("y ~ C(month)", MONTHS)


def test_a_broken_link_in_a_folder_is_not_passed_over(tmp_path):
    MONTHS.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").symlink_to(tmp_path / "gone")
    with pytest.raises(InputError, match=r"b\.parquet cannot be read"):
        read_table(tmp_path)


def test_whole_decimals_are_numbers_through_dask(tmp_path):
    frame = MONTHS.assign(month=[Decimal(int(month)) for month in MONTHS.month])
    frame.to_parquet(tmp_path / "a.parquet")
    whole = dd.from_pandas(frame, npartitions=2)
    delayed = dd.from_delayed([dask.delayed(frame)], frame[:0])
    for source in tmp_path, dd.read_parquet(tmp_path), whole, whole[whole.y > -2], delayed:
        assert terms("y ~ .", source) == ("month",)


def test_a_polars_categorical_is_sorted_and_an_enum_keeps_its_order(tmp_path):
    levels = ["c", "a", "b"] * 3
    frame = pl.DataFrame({"y": np.arange(9.0), "g": levels, "e": levels})
    frame = frame.cast({"g": pl.Categorical, "e": pl.Enum(["b", "c", "a"])})
    frame.write_parquet(tmp_path / "a.parquet")
    for source in frame, tmp_path / "a.parquet", tmp_path:
        assert terms("y ~ .", source) == ("g[T.b]", "g[T.c]", "e[T.c]", "e[T.a]")


def test_a_column_of_an_unreadable_type_matters_only_where_it_is_used(tmp_path, tmp_path_factory):
    path, plain = tmp_path / "a.parquet", {"y": [1.0, 2, 4], "x": [1, 3, 2]}
    pq.write_table(pa.table(plain | {"odd": pa.array([10**8, 1, 2], pa.date32())}), path)
    wide = pl.DataFrame(plain | {"odd": pl.Series([1, 2, 3], dtype=pl.Int128)})
    wide.write_parquet(saved := tmp_path_factory.mktemp("polars") / "a.parquet")
    for source in path, tmp_path, wide, saved:
        assert terms("y ~ x", source) == ("x",)
        with pytest.raises(InputError, match="'odd' is of a type that cannot be read"):
            terms("y ~ .", source)
    for file in path, saved:
        with pytest.warns(DataWarning, match="'odd' is of a type .* left out"):
            assert list(read_table(file)) == ["y", "x"]


def test_a_type_that_pandas_wrote_and_cannot_read_back(tmp_path):
    tags = pd.array([[1], [2], []], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    frame = pd.DataFrame({"y": [1.0, 2, 4], "x": [1, 3, 2], "tags": tags}, index=[*"abc"])
    frame.to_parquet(tmp_path / "a.parquet")
    assert list(from_formula("y ~ x", tmp_path / "a.parquet").rows) == [*"abc"]
    assert terms("y ~ . - tags", tmp_path) == ("x",)
