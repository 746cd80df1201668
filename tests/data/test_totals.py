"""A row of totals is told by its numbers, and is never fitted."""

import numpy as np
import pandas as pd
import pytest

from bayesreg.data import read_table
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import from_formula

BODY = "a,10,1.2,0.5\nb,20,2.3,0.25\nc,15,3.1,0.75\nd,5,9.4,0.5\n"
# One sum is rounded, and the last column is an average.
HEADER, TOTALS = "g,n,x,share\n", "All,50,16.05,0.5\n"


@pytest.mark.parametrize("label", ["All", "합계", ""])
@pytest.mark.parametrize("line", [2, 6])
def test_totals_of_the_response_and_a_predictor_are_refused(label, line, save):
    totals = TOTALS.replace("All", label)
    path = save(HEADER + (totals + BODY if line == 2 else BODY + totals))
    finding = rf"Line {line} .* in 'n' and 'x'.*skip={line}"
    with pytest.raises(InputError, match=f"{finding}.*to keep it"):
        from_formula("n ~ x + share", path)
    with pytest.warns(DataWarning, match=finding):
        frame = read_table(path)
    with pytest.raises(InputError, match=r"row \(.* in 'n' and 'x'.*iloc"):
        from_formula("log(n) ~ x", frame)
    for data in read_table(path, skip=line), frame.iloc[1:] if line == 2 else frame.iloc[:-1]:
        assert from_formula("n ~ x", data).y.tolist() == [10, 20, 15, 5]


@pytest.mark.parametrize("formula", ["x ~ share + offset(log(n))", "cbind(x, n) ~ share"])
def test_an_exposure_or_a_second_count_has_totals_too(formula, save):
    with pytest.raises(InputError, match="Line 6"):
        from_formula(formula, save(HEADER + BODY + TOTALS))


def test_the_row_is_kept_between_others_and_is_harmless_if_dropped(save):
    assert len(from_formula("n ~ x", save(HEADER + BODY.replace("c,", TOTALS + "c,"))).y) == 5
    path = save(HEADER + BODY + "All,50,16,\n")
    with pytest.warns(DataWarning, match="Dropped 1 of 5"):
        assert len(from_formula("n ~ x + share", path, missing="drop").y) == 4


def test_a_sum_in_one_column_gives_a_warning(save):
    with pytest.warns(DataWarning, match="Line 6 .* in 'n'"):
        from_formula("n ~ share", save(HEADER + BODY + TOTALS))
    with pytest.warns(DataWarning, match="Line 5 .* sum of the other rows in 'cost'"):
        read_table(save("g,cost\na,$1.50\nb,$2.00\nc,$4.25\nAll,$7.75\n"))


@pytest.mark.parametrize("step", [1, -1])
def test_doubling_doses_are_no_totals(step, save):
    doses = np.append(0, 2 ** np.arange(10))[::step]
    path = save(pd.DataFrame({"y": 3 * doses, "dose": doses}).to_csv(index=False))
    for data in path, read_table(path):
        assert from_formula("y ~ dose", data).X[:, 0].tolist() == doses.tolist()


def test_a_sum_by_chance_is_no_total(save):
    read_table(save("y,x\n1,2\n2,4\n3,6\n"))
    read_table(save("y,x,z\n1,5,2\n2,4,7\n3,6,1\n6,5,3\n"))
    wide = pd.DataFrame(np.random.default_rng(0).poisson(0.4, (12, 400))).add_prefix("x")
    wide["y"] = [1] * 11 + [11]
    assert len(from_formula("y ~ .", save(wide.to_csv(index=False))).y) == 12
