import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    rng, n = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 9, n),
            "x": rng.uniform(1, 2, n),
            "z": rng.normal(size=n),
            "g": rng.choice(list("abc"), n),
            "h": rng.choice(["off", "on"], n),
            "k": rng.integers(1, 4, n),
            "a b": rng.uniform(1, 2, n),
        }
    )
