"""What `make lowest` runs: the README's example, files fitted from the shell, save and load."""

import re
import subprocess
import sys
from contextlib import chdir
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from numpy.testing import assert_allclose

import bayesreg as br


def shell(line):
    return subprocess.check_output([Path(sys.executable).with_name("bayesreg"), *line.split()])


readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})

data = br.datasets.diabetes().rename(columns={"age": "âge"})
with TemporaryDirectory() as folder, chdir(folder):
    data.to_csv("data.csv", index=False, sep=";", encoding="cp1252")
    data.to_excel("data.xlsx", index=False)
    data.to_parquet("data.parquet")
    shell("fit data.csv --response y --out results")
    expected = br.load("results/posterior.nc").predict(data)
    for table in ("data.xlsx", "data.parquet"):
        printed = shell(f"predict results/posterior.nc {table}")
        assert_allclose(pd.read_csv(BytesIO(printed))["mean"], expected["mean"])

    posterior = br.Model("y ~ bmi + log(bp)", data).sample(sampler="nuts", seed=0)
    posterior.save("posterior.nc")
    assert br.load("posterior.nc").predict(data).equals(posterior.predict(data))
print("The lowest versions work.")
