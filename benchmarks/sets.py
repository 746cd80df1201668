"""Credible sets and discoveries among strongly correlated columns, beside susieR.

    python -m benchmarks.sets [REPLICATES]

Each data set has 400 rows and 200 columns, in blocks of 10 that are AR(1) with correlation 0.98.
Between 1 and 5 columns have normal effects with sd 0.4, against noise with sd 1. Both packages run
at their defaults. RSCRIPT names an Rscript that has susieR; without one it is left out.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesreg as br

N, P, BLOCK, RHO, FDR = 400, 200, 10, 0.98, 0.1


def simulate(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N, P))
    for j in (j for j in range(P) if j % BLOCK):
        X[:, j] = RHO * X[:, j - 1] + np.sqrt(1 - RHO**2) * X[:, j]
    true = rng.choice(P, 1 + seed % 5, replace=False)
    return X, X[:, true] @ rng.normal(0, 0.4, len(true)) + rng.standard_normal(N), set(true)


def ours(data):
    """Yield the sets, the discoveries and the seconds for each data set."""
    for seed, (X, y, _) in enumerate(data):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
            posterior = br.Model.from_arrays(X, y, prior=br.SpikeSlab()).sample(seed=seed)
        found = [*posterior.credible_sets()["terms"], posterior.discoveries(FDR).index]
        *sets, discoveries = ({int(term[1:]) for term in terms} for terms in found)
        yield sets, discoveries, time.perf_counter() - start


def susie(data, rscript):
    """Its discoveries are chosen from its inclusion probabilities by the same rule."""
    with tempfile.TemporaryDirectory() as folder:
        np.array([np.vstack([y, X.T]) for X, y, _ in data]).tofile(path := Path(folder, "data"))
        command = [
            rscript,
            Path(__file__).parent / "peers" / "sets.R",
            path,
            *map(str, (N, P, len(data))),
        ]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for line in lines.splitlines():
        seconds, inclusion, *sets = (np.array(part.split(), float) for part in line.split(";"))
        order = np.argsort(-inclusion)
        rates = np.cumsum(1 - inclusion[order]) / np.arange(1, P + 1)
        yield [set(s - 1) for s in sets if len(s)], set(order[rates <= FDR]), seconds[0]


def scores(data, results):
    sets, hits, rates, power, seconds = [], [], [], [], []
    for (*_, true), (own, discoveries, taken) in zip(data, results, strict=True):
        sets += [(len(s), bool(s & true)) for s in own]
        hits += [any(j in s for s in own) for j in true]
        rates.append(len(discoveries - true) / max(len(discoveries), 1))
        power += [j in discoveries for j in true]
        seconds.append(taken)
    sizes, covered = np.transpose(sets)
    return {
        "sets": len(sets),
        "coverage": covered.mean(),
        "coverage se": covered.std() / len(sets) ** 0.5,
        "power": np.mean(hits),
        "mean size": sizes.mean(),
        "false discovery rate": np.mean(rates),
        "rate se": np.std(rates) / len(rates) ** 0.5,
        "discoveries' power": np.mean(power),
        "median seconds": np.median(seconds),
    }


def run(replicates=300):
    data, rscript = list(map(simulate, range(replicates))), os.environ.get("RSCRIPT", "Rscript")
    rows = {"bayesreg": scores(data, ours(data))}
    if shutil.which(rscript):
        rows["susieR"] = scores(data, susie(data, rscript))
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(run(*map(int, sys.argv[1:])).round(3))
