import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from tests.cases import simulated


@pytest.fixture(scope="session")
def table():
    X, y = simulated("gaussian", p=2)
    columns = {"y": y, "a": X[:, 0], "b": np.exp(X[:, 1] / 3), "g": np.resize([*"pqr"], 60)}
    return pd.DataFrame(columns, index=[f"row {i}" for i in range(60)])


@pytest.fixture(scope="session")
def posterior(table):
    return br.Model("y ~ a + log(b) + g", table, prior=br.Laplace()).sample(seed=0)
