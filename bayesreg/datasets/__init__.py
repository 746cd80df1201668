"""Sample data."""

from importlib.resources import files

import pandas as pd

__all__ = ["diabetes"]


def diabetes() -> pd.DataFrame:
    """Ten baseline measurements of 442 patients, and `y`, their disease progression a year on.

    The columns are in their raw units: `age`, `sex` (1 or 2), `bmi`, `bp` (blood pressure) and
    six serum measurements, `s1` to `s6`. From Efron, Hastie, Johnstone and Tibshirani (2004),
    "Least Angle Regression", as carried by scikit-learn (BSD-3-Clause).
    """
    with files(__name__).joinpath("diabetes.csv").open("rb") as stream:
        return pd.read_csv(stream)
