"""Time and memory to build a model from a large formula, or to refuse one past the limits."""

import json
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.process import measured, peak_bytes, show

# The right side of the formula, and how many columns the frame of 200 rows has.
FORMULAS = {
    "5,000 columns": (".", 5000),
    "2,500 names": (" + ".join(f"v{j}" for j in range(2500)), 2500),
    "5,000 names": (" + ".join(f"v{j}" for j in range(5000)), 5000),
    "(.)**6 on 10 columns": ("(.)**6", 10),
    "(.)**2 on 100 columns": ("(.)**2", 100),
    "(.)**2 on 200 columns": ("(.)**2", 200),
    "(.)**7 on 20 columns": ("(.)**7", 20),
    "(.)**8 on 20 columns, refused": ("(.)**8", 20),
    "(.)**3 on 2,000 columns, refused": ("(.)**3", 2000),
    "400 summands, refused": (f"I({'+'.join(['v0'] * 400)})", 1),
}
LEVELS = ("5,000 levels as a factor", "5,000 levels as a sparse matrix")


def run():
    return [{"job": job} | measured("benchmarks.formulas", job) for job in (*FORMULAS, *LEVELS)]


def measure(job):
    """The time leaves out imports. The memory is the peak of the whole process."""
    from bayesreg import InputError, Model

    rng = np.random.default_rng(0)
    Model("y ~ x", {"x": [0, 1, 2], "y": [0, 2, 1]})
    if job in FORMULAS:
        right, p = FORMULAS[job]
        frame = pd.DataFrame(rng.normal(size=(200, p))).add_prefix("v")
        build, arguments = Model, (f"y ~ {right}", frame.join(frame.v0.rename("y") ** 2))
    else:
        codes, y = rng.permutation(20_000) % 5000, rng.normal(size=20_000)
        build, arguments = Model, ("y ~ g", pd.DataFrame({"y": y, "g": [f"g{k}" for k in codes]}))
        if job == LEVELS[1]:
            X = sparse.eye_array(5000, format="csr")[codes][:, 1:]
            build, arguments = Model.from_arrays, (X, y)
    start = time.perf_counter()
    with suppress(*[InputError] * job.endswith("refused")):
        build(*arguments)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "GB": peak_bytes() / 1e9}


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
    else:
        show(run())
