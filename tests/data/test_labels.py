"""Labels that look like numbers keep their spelling, in the fit and in new rows."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.data import read_table
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula
from bayesreg.formula.recipe import Recipe
from bayesreg.workflow.folds import split

VERSIONS = ("1.1", "1.10", "1.2", "1.20")
CODES = [VERSIONS, ("1", "01", "001"), ("007", "20", "1e3"), ("0.50", "2.00", "10.00")]
IDS = [123456789012345678 + i for i in range(3)]
pytestmark = pytest.mark.filterwarnings("ignore:.*one number but two labels")


@pytest.fixture
def write(save):
    """Writes two rows for each label. Those of label k have the mean response 10 k."""

    def write(labels, name="table.csv"):
        rows = (f"{10 * k + e},{g},{k + 3 + e},1\n" for e in (-1, 1) for k, g in enumerate(labels))
        return save("y,g,t,e\n" + "".join(rows), name)

    return write


@pytest.fixture(params=["path", "read_table", "shuffled"])
def read(request):
    def shuffled(path):
        frame = read_table(path)
        return frame.iloc[::-1].reset_index(drop=True).iloc[::-1].reset_index(drop=True)

    return {"path": lambda path: path, "read_table": read_table, "shuffled": shuffled}[
        request.param
    ]


def saved(design):
    return Recipe.from_json(design.recipe.to_json())


def first_chunk(recipe, new):
    return next(recipe.rows(new).chunks(100))


@pytest.mark.parametrize("labels", CODES)
def test_each_label_has_its_own_mean(labels, read, write, save):
    for formula, options, name in ("y ~ g", {"factors": ["g"]}, "g"), ("y ~ C(g)", {}, "C(g)"):
        model = br.Model(formula, read(write(labels)), **options)
        design = from_formula(formula, read(write(labels)), **options)
        assert design.recipe.terms == tuple(f"{name}[T.{label}]" for label in labels[1:])
        mode = model.map(0)
        for k, label in enumerate(labels):
            new = read(save(f"g,t\n{label},1\n", "new.csv"))
            assert_allclose(np.ravel(mode.predict(new)), 10 * k, atol=1e-6)
            assert_array_equal(first_chunk(saved(design), new)[0], np.eye(len(labels))[[k], 1:])


@pytest.mark.parametrize("labels", CODES)
def test_groups_and_strata(labels, read, write, save):
    data, own = read(write(labels)), list(range(len(labels)))
    design = from_formula("y ~ t + (1 | g)", data)
    assert design.recipe.groupings[0].levels == list(labels)
    assert design.Z["g"]["level"].tolist() == own * 2
    stratified = [
        from_formula("Surv(t, e) ~ y", data, strata="g"),
        from_formula("Surv(t, e) ~ y + strata(g)", data),
    ]
    for k, label in enumerate(labels):
        new = read(save(f"g,t,y\n{label},1,1\n", "new.csv"))
        assert first_chunk(saved(design), new)[2]["g"]["level"].tolist() == [k]
        for cox in stratified:
            recipe = saved(cox)
            assert (recipe.strata, cox.strata.tolist()) == (labels, own * 2)
            assert recipe.rows(new).strata(recipe.strata, ["g"], None).tolist() == [k]


def test_strata_of_two_columns(write, save):
    data = read_table(write(["1.1", "1.10", "007"])).assign(h=1)
    recipe = saved(from_formula("Surv(t, e) ~ y + strata(g, h)", data))
    assert set(recipe.strata) == {"1.1, 1", "1.10, 1", "007, 1"}
    news = {"1.10, 1": save("y,g,h\n1,1.10,1.0\n", "new.csv"), "007, 1": {"y": 1, "g": 7, "h": 1}}
    for stratum, new in news.items():
        [at] = recipe.rows(new).strata(recipe.strata, recipe.strata_columns, None)
        assert recipe.strata[int(at)] == stratum


def test_folds_keep_each_group_whole(write):
    path = write(VERSIONS)
    for formula, groups in ("y ~ t + (1 | g)", "g"), ("y ~ t", read_table(path).g):
        folds = split(from_formula(formula, path), 4, 0, False, groups)
        assert sorted(test.rows.tolist() for test in folds.tests) == [[k, k + 4] for k in range(4)]


def test_another_spelling_in_new_rows_is_another_label(read, write, save):
    data, new = read(write(["1.1", "1.2"])), read(save("g,t\n1.10,1\n", "new.csv"))
    with pytest.raises(InputError, match=r"'1\.10'.*no such level"):
        first_chunk(saved(from_formula("y ~ C(g)", data)), new)
    with pytest.warns(DataWarning, match=r"'1\.1' and '1\.10'.*new levels"):
        Z = first_chunk(saved(from_formula("y ~ t + (1 | g)", data)), new)[2]
    assert Z["g"]["level"][0] < 0


def test_a_number_finds_its_label_unless_it_has_two(write):
    recipe = from_formula("y ~ C(g)", write(["1.1", "1.10", "007"]), reference={"g": 7}).recipe
    assert recipe.terms == ("C(g)[T.1.1]", "C(g)[T.1.10]")
    assert first_chunk(recipe, {"g": [7]})[0].tolist() == [[0, 0]]
    assert first_chunk(recipe, {"g": ["1.10"]})[0].tolist() == [[0, 1]]
    with pytest.raises(InputError, match=r"'1\.1' and '1\.10'.*as text"):
        first_chunk(recipe, {"g": [1.1]})


def test_numbers_as_programs_write_them_are_plain_labels(read, write, save):
    recipe = from_formula("y ~ C(g)", read(write(["-0.0", "0.0", "2.0", "10.5"]))).recipe
    assert recipe.factors["C(g)"].levels == ("0", "2", "10.5")
    for label in "2", "2.0":
        assert first_chunk(recipe, read(save(f"g,t\n{label},1\n")))[0].tolist() == [[1, 0]]


def test_2_beside_2_point_0_is_never_merged_in_silence(write):
    path = write(["2", "2.0", "3"])
    with pytest.warns(DataWarning, match=r"'2' and '2\.0'"):
        assert len(from_formula("y ~ C(g)", path).recipe.terms) == 2
    assert read_table(path).g.tolist() == [2, 2, 3] * 2
    with pytest.raises(InputError, match="file's path"):
        from_formula("y ~ C(g)", read_table(path))


def test_decimal_commas_and_gaps(read, save):
    path = save("y;g\n0,5;1,1\n2;1,10\n3;NA\n4;1,10\n")
    with pytest.warns(DataWarning, match="Dropped 1 of 4"):
        design = from_formula("y ~ C(g)", read(path), missing="drop")
    assert (design.recipe.terms, design.X[:, 0].tolist()) == (("C(g)[T.1.10]",), [0, 1, 1])
    assert from_formula("g ~ y", read(save("y;g\n0,5;1,100\n2;1,1\n"))).y.tolist() == [1.1, 1.1]


@pytest.mark.parametrize("labels", CODES)
def test_a_column_that_is_no_factor_is_numbers(labels, read, write):
    data, numbers = read(write(labels)), [float(label) for label in labels] * 2
    design = from_formula("y ~ g + I(2 * g)", data)
    assert design.X.T.tolist() == [numbers, [2 * x for x in numbers]]
    assert_array_equal(first_chunk(saved(design), data)[0], design.X)
    assert from_formula("y ~ t", data, offset="g").offset.tolist() == numbers


def test_a_column_as_labels_and_as_numbers(write):
    design = from_formula("y ~ g + (1 | g)", write(["01", "02", "03"]))
    assert design.X[:, 0].tolist() == [1, 2, 3] * 2
    with pytest.raises(InputError, match="both as labels and as numbers"):
        from_formula("y ~ g + (1 | g)", write(VERSIONS))


def test_stated_levels_and_comparisons(write, save):
    recipe = from_formula("y ~ C(g, levels=[2, 1])", path := write(["01", "02"])).recipe
    assert first_chunk(recipe, path)[0][:, 0].tolist() == [1, 0] * 2
    recipe = from_formula("y ~ I(g == '1.10')", write(["1.10", "old", "new"])).recipe
    assert first_chunk(recipe, save("g,t\n1.10,1\n1.2,1\n"))[0][:, 0].tolist() == [1, 0]


def test_classes_are_not_merged(write):
    with pytest.raises(InputError, match=r"'1\.1' and '1\.10'.*factors="):
        br.Model("g ~ y", write(VERSIONS), family="multinomial")
    assert from_formula("g ~ y", write(VERSIONS), factors="g").recipe.classes == VERSIONS


@pytest.mark.filterwarnings("error")
def test_read_table_gives_numbers_unless_they_would_merge_labels(write, tmp_path):
    frame = read_table(write(["007", "1e3"]))
    assert frame.g.tolist() == [7, 1000] * 2
    frame.drop(columns="g").to_parquet(tmp_path / "out.parquet")
    assert "007" not in str(pq.read_schema(tmp_path / "out.parquet").metadata)
    assert from_formula("y ~ t", frame.assign(t=frame.t.astype(str))).recipe.factors["t"].levels
    with pytest.warns(DataWarning, match=r"'g' has '1\.1' and '1\.10'.*stays text"):
        assert read_table(write(VERSIONS)).g.tolist() == [*VERSIONS] * 2


@pytest.mark.parametrize(
    ("labels", "levels", "codes"),
    [
        (VERSIONS, ["1.1", "1.2"], [0, 0, 1, 1]),
        (["007", "1e3"], ["7", "1000"], [0, 1]),
        ([*IDS[:2], 10**18 + 1], ["123456789012345680", str(10**18)], [0, 0, 1]),
    ],
)
def test_a_recipe_saved_without_verbatim_matches_by_number(labels, levels, codes, read, write):
    data = {"y": [1, 2], "g": pd.Categorical(levels, levels)}
    fields = json.loads(from_formula("y ~ g", data).recipe.to_json())
    del fields["verbatim"]
    X = first_chunk(Recipe.from_json(json.dumps(fields)), read(write(labels)))[0]
    assert X[:, 0].tolist() == codes * 2


@pytest.mark.parametrize(
    "form", ["csv", "read_table", "parquet", "folder", "decimal", "polars", "objects"]
)
def test_long_ids_beside_a_blank_are_exact(form, save, tmp_path):
    columns = {"y": [1.0, 2, 4, 3], "id": [*IDS, None]}
    csv = save(f"y,id\n1,{IDS[0]}\n2,{IDS[1]}\n4,{IDS[2]}\n3,\n")
    decimals = columns | {"id": [*map(Decimal, IDS), None]}
    (folder := tmp_path / "folder").mkdir()
    pq.write_table(pa.table(decimals if form == "decimal" else columns), file := folder / "a.pq")
    data = {
        "csv": csv,
        "read_table": read_table(csv),
        "folder": folder,
        "polars": pl.DataFrame(columns),
        "objects": pd.DataFrame(columns, dtype=object),
    }.get(form, file)
    with pytest.warns(DataWarning, match="Dropped 1 of 4"):
        recipe = saved(from_formula("y ~ C(id)", data, missing="drop"))
    assert recipe.factors["C(id)"].levels == tuple(map(str, IDS))
    for new in csv, file:
        with pytest.warns(DataWarning, match="No prediction for 1"):
            assert first_chunk(recipe, new)[0].tolist() == [[0, 0], [1, 0], [0, 1], [0, 0]]


def test_long_ids_may_be_negative(save):
    recipe = from_formula("y ~ C(id)", save(f"y,id\n1,{-IDS[0]}\n2,{IDS[1]}\n")).recipe
    assert recipe.factors["C(id)"].levels == (str(-IDS[0]), str(IDS[1]))


def test_a_long_id_is_not_its_neighbour():
    recipe = from_formula("y ~ C(id)", {"y": [1, 2], "id": [IDS[0], 10**17]}).recipe
    for unseen in IDS[1], 10**17 + 1, str(10**17 + 1):
        with pytest.raises(InputError, match="no such level"):
            first_chunk(recipe, {"id": [unseen]})


def test_long_ids_that_are_already_floats_are_refused():
    with pytest.raises(InputError, match=r"'id'.*rounding.*Int64"):
        from_formula("y ~ C(id)", {"y": [1, 2, 4], "id": np.array(IDS, float)})
