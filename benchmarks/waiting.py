"""How long a user waits for a whole process, the first time and the second."""

import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files

from benchmarks.process import PYMC_PYTHON, has_pymc, show


def run():
    """Each job's first run starts with empty caches of compiled code."""
    table = str(files("bayesreg.datasets") / "diabetes.csv")
    jobs = {
        "import bayesreg": [sys.executable, "-c", "import bayesreg"],
        "from bayesreg import Model": [sys.executable, "-c", "from bayesreg import Model"],
        "bayesreg --help": [sys.executable, "-m", "bayesreg", "--help"],
        "bayesreg fit": [sys.executable, "-m", "bayesreg", "fit", table, "--response", "y"],
    }
    if has_pymc():
        jobs["Bambi, nutpie"] = [PYMC_PYTHON, "-m", "benchmarks.peers.pymc_fits", "bambi", table]
    rows = []
    for name, command in jobs.items():
        with tempfile.TemporaryDirectory() as cache:
            caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
            times = {which: timed(command, os.environ | caches) for which in ("first", "second")}
        rows.append({"job": name} | times)
    return rows


def timed(command, environment):
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    show(run())
