"""How long a user waits for a whole process, the first time and later."""

import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from statistics import median

from benchmarks.process import PYMC_PYTHON, has_pymc, show

README = """
import bayesreg as br
model = br.Model("y ~ .", br.datasets.diabetes(), prior=br.Laplace())
print(model.map(lam=5.0).coef)
print(model.at(lam=5.0).sample(seed=0))
"""
TABLE = str(files("bayesreg.datasets") / "diabetes.csv")
FIT = [sys.executable, "-m", "bayesreg", "fit", TABLE, "--response", "y"]
JOBS = {
    "import bayesreg": [sys.executable, "-c", "import bayesreg"],
    "from bayesreg import Model": [sys.executable, "-c", "from bayesreg import Model"],
    "bayesreg --help": [sys.executable, "-m", "bayesreg", "--help"],
    "the README's first example": [sys.executable, "-c", README],
    "bayesreg fit": FIT,
    "bayesreg fit --sampler nuts": [*FIT, "--sampler", "nuts"],
}


def run():
    """Each job's first run starts with empty caches of compiled code."""
    jobs = dict(JOBS)
    if has_pymc():
        jobs["Bambi, nutpie"] = [PYMC_PYTHON, "-m", "benchmarks.peers.pymc_fits", "bambi", TABLE]
    rows = []
    for name, command in jobs.items():
        with tempfile.TemporaryDirectory() as cache:
            caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
            caches["XDG_CACHE_HOME"] = cache
            first, *later = (timed(command, os.environ | caches) for _ in range(3))
        rows.append({"job": name, "first": first, "later": median(later)})
    return rows


def timed(command, environment):
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    show(run())
