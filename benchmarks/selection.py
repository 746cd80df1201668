"""Sparse priors on wide data, beside susieR and millipede.

    python -m benchmarks.selection [susie | wide | largest | panels ...]

Times are of the whole call at the defaults, with `summary()`, and with compilation warm. Simulated
columns are AR(1) with correlation 0.9, and ten have effects. RSCRIPT has susieR, whose own data are
used, and MILLIPEDE_PYTHON names a Python with `millipede-regression`. Both run at their defaults.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import bayesreg as br
from benchmarks.mixed import RSCRIPT
from benchmarks.process import measured, peak_bytes, show
from benchmarks.simulate import simulate

PEERS = Path(__file__).parent / "peers"
SPIKE = {"prior": br.SpikeSlab()}


def timed(work):
    start, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - start, time.process_time() - cpu


def fitted(X, y, seed=0, **options):
    def work():
        return br.Model.from_arrays(X, y, **options).sample(seed=seed, progress=False).summary()

    br.Model.from_arrays(X[:30, :600], y[:30], **options).sample(draws=8, warmup=0, thin=1)
    table, seconds, cpu = timed(work)
    checks = {"r_hat": table["r_hat"].max(), "ess": table["ess_bulk"].min()}
    return table, {"seconds": seconds, "cpu": cpu} | checks


def peers(X, y):
    """Yield each one's name, seconds and inclusion probabilities."""
    commands = {
        "susieR": (RSCRIPT, PEERS / "sets.R"),
        "millipede": (os.environ.get("MILLIPEDE_PYTHON"), PEERS / "millipede_fit.py"),
    }
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, X.T]).tofile(path := Path(folder, "data"))
        for name, command in commands.items():
            if command[0]:
                given = [*command, path, *map(str, (*X.shape, 1))]
                printed = subprocess.run(given, capture_output=True, text=True, check=True).stdout
                seconds, inclusion = printed.split(";")[:2]
                yield name, float(seconds), np.array(inclusion.split(), float)


def from_susie(name, *parts):
    values = f"with({name}, c({', '.join(parts)}))"
    code = f"data({name}, package = 'susieR'); cat(sprintf('%.17g', {values}))"
    return np.array(subprocess.check_output([RSCRIPT, "-e", code]).split(), float)


def susie():
    """The gap is the largest in inclusion from a run that is twenty times as long."""
    values = from_susie("N3finemapping", "Y[, 1]", "X").reshape(-1, 574)
    X, y = values[1:].T, values[0]
    long = br.Model.from_arrays(X, y, **SPIKE).sample(draws=20_000, seed=99).summary()["inclusion"]
    for seed in range(5):
        table, row = fitted(X, y, seed, **SPIKE)
        yield {
            "job": f"N3finemapping, seed {seed}",
            "gap": (table["inclusion"] - long).abs().max(),
        } | row
    for name, seconds, inclusion in peers(X, y):
        yield {"job": name, "seconds": seconds, "gap": np.abs(inclusion - long.dropna()).max()}
    values = from_susie("FinemappingConvergence", "Xty", "XtX").reshape(-1, 200)
    model = br.Model.from_statistics(values[1:], values[0], 49_999, 50_000, **SPIKE)
    yield {"job": f"FinemappingConvergence: {[*model.sample(seed=0).credible_sets()['terms']]}"}


def wide():
    X, y, _ = simulate(500, 5000, 10, 0.9)
    for prior in br.SpikeSlab(), br.Horseshoe(), None:
        yield {"job": f"500 x 5,000, {prior.name if prior else 'default'}"} | fitted(
            X, y, prior=prior
        )[1]
    yield from ({"job": name, "seconds": seconds} for name, seconds, _ in peers(X, y))


def largest():
    """The peak is that of a new process, less what it holds before it has X, over X's size."""
    for family in "gaussian", "binomial":
        yield {"job": f"1,000 x 50,000, {family}"} | measured("benchmarks.selection", "--", family)


def in_own_process(family):
    fitted(*simulate(30, 600, 10, 0.9, family)[:2], family=family, **SPIKE)
    before = peak_bytes()
    X, y, _ = simulate(1000, 50_000, 10, 0.9, family)
    row = fitted(X, y, family=family, **SPIKE)[1]
    row["peak"] = (peak_bytes() - before) / X.nbytes
    br.Model.from_arrays(X[:, :600], y, family=family).path()
    return row | {"path": timed(lambda: br.Model.from_arrays(X, y, family=family).path())[1]}


def panels(replicates=100):
    """Sets from z-scores of 50,000 rows and 100 terms, one to three of which have a z of 6 to 45.

    The correlations are AR(1), or those of a run of N3finemapping's variants, resampled.
    """
    genotypes = from_susie("N3finemapping", "X").reshape(-1, 574).T
    for kind, panel in ("AR(1)", 500), ("AR(1)", 80), ("genotypes", 500):
        hits, sizes, refused, effects = [], [], 0, 0
        for seed in range(replicates):
            rng = np.random.default_rng(seed)
            X = simulate(5000, 100, 1, 0.9, seed=seed)[0]
            X = genotypes[:, (at := rng.integers(900)) : at + 100] if kind == "genotypes" else X
            X, b = (X - X.mean(axis=0)) / X.std(axis=0) / len(X) ** 0.5, np.zeros(100)
            true = rng.choice(100, k := 1 + seed % 3, replace=False)
            b[true] = rng.uniform(6, 45, k) * rng.choice([-1, 1], k)
            z = (X @ b + rng.standard_normal(len(X))) @ X
            R = np.corrcoef(X[rng.integers(len(X), size=panel)].T)
            try:
                model = br.Model.from_z_scores(
                    z / (1 - z**2 / 5e4) ** 0.5, R, 50_000, panel=panel, **SPIKE
                )
                sets = model.sample(draws=500, chains=2, seed=seed).credible_sets()["terms"]
            except br.InputError:
                refused += 1
                continue
            hits += [any(f"x{j}" in terms for j in true) for terms in sets]
            sizes, effects = [*sizes, *map(len, sets)], effects + k
        found = {
            "sets": len(hits),
            "effects": effects,
            "coverage": np.mean(hits),
            "size": np.mean(sizes),
        }
        yield {"job": f"{kind}, panel of {panel}", "refused": refused} | found


def run(jobs=("susie", "wide", "largest")):
    with warnings.catch_warnings(action="ignore"):
        return [
            row for job in jobs if RSCRIPT or job in ("wide", "largest") for row in globals()[job]()
        ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--"]:
        print(json.dumps(in_own_process(sys.argv[2])))
    else:
        show(run(*[sys.argv[1:]] * (len(sys.argv) > 1)))
