import numpy as np
import pytest

import bayesreg as br
from tests.workflow.cases import arrays, conjugate, predictive

RUN = {"chains": 2, "draws": 2000, "seed": 0}
X, Y = arrays()


@pytest.fixture(scope="module")
def fits():
    return {"poor": conjugate(X[:, 2:], Y).sample(**RUN), "good": conjugate(X, Y).sample(**RUN)}


def exact_loo(X):
    rows = np.arange(len(Y))
    return np.array([predictive(X[rows != i], Y[rows != i], X[[i]]).logpdf(Y[i])[0] for i in rows])


def test_signs_and_errors_match_exact_leave_one_out(fits, ax):
    found = br.compare(fits)
    assert list(found.table.index) == ["good", "poor"]
    assert list(found.table) == ["elpd", "se", "elpd_diff", "dse", "method", "warning"]
    good, poor = exact_loo(X), exact_loo(X[:, 2:])
    expected = [
        [good.sum(), good.std(ddof=1) * 60**0.5, 0, 0],
        [
            poor.sum(),
            poor.std(ddof=1) * 60**0.5,
            sum(poor - good),
            np.std(poor - good, ddof=1) * 60**0.5,
        ],
    ]
    # The Monte Carlo error of elpd is about sqrt(p / draws) for each of p directions: under 0.1.
    np.testing.assert_allclose(found.table.iloc[:, :4], expected, atol=0.4)
    assert [label.get_text() for label in found.plot(ax).get_yticklabels()] == ["good", "poor"]


def test_kfold_and_saved_posteriors_join_in(fits, tmp_path):
    fits["poor"].save(tmp_path / "poor.nc")
    held = br.kfold(conjugate(X, Y), folds=3, **RUN)
    found = br.compare({"saved": br.load(tmp_path / "poor.nc"), "held": held})
    assert list(found.table["method"]) == ["kfold", "loo"]
    assert found.table["elpd_diff"].iloc[1] == pytest.approx(fits["poor"].loo().elpd - held.elpd)
    assert "kfold trains on fewer rows" in repr(found)


def test_a_high_pareto_k_is_reported_with_the_model(fits):
    lever = np.column_stack([X, np.eye(60)[:, :8]])
    with pytest.warns(br.ConvergenceWarning, match=r"'lever': Pareto k .* Use kfold") as caught:
        found = br.compare({"good": fits["good"], "lever": conjugate(lever, Y).sample(**RUN)})
    assert len(caught) == 1
    assert found.table["warning"].to_dict() == {"good": False, "lever": True}


@pytest.mark.parametrize(
    ("rows", "y", "weights", "message"),
    [
        (slice(1, None), Y, None, "different observations"),
        (slice(None), Y, np.full(60, 2), "different observations"),
        (slice(None), Y + 1, None, "different responses"),
        (slice(None, None, -1), Y, None, "or different rows"),
    ],
)
def test_other_observations_are_refused(fits, rows, y, weights, message):
    given = {} if weights is None else {"weights": weights, "weight_type": "frequency"}
    other = conjugate(X[rows, :2], y[rows], **given).sample(**RUN)
    with pytest.raises(br.InputError, match=message):
        br.compare({"good": fits["good"], "other": other})


def test_other_things_are_refused(fits):
    with pytest.raises(br.InputError, match="dict of two or more"):
        br.compare(list(fits.values()))
    with pytest.raises(br.InputError, match="'model' is a Model"):
        br.compare({"model": conjugate(X, Y), **fits})
