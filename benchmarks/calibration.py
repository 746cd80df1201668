"""Simulation-based calibration of every proper prior under each of its engines.

    python -m benchmarks.calibration                  # every row, and their summary
    python -m benchmarks.calibration --sampler gibbs --prior Horseshoe --shape wide

Each row's seed follows from its name alone. The exit status is 1 if the table fails as a whole.
"""

import argparse
import sys
import time
import warnings
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesreg as br
from models import own_priors

SMALL = {"tall": (12, 3), "wide": (4, 6)}
# Enough rows for a normal surrogate of the likelihood.
SHAPES = SMALL | {"long": (600, 3)}
PRIORS = {
    "default": None,
    "Gaussian": br.Gaussian(),
    "Laplace": br.Laplace(),
    "Horseshoe": br.Horseshoe(),
    "RegularizedHorseshoe": br.RegularizedHorseshoe(),
    "SpikeSlab": br.SpikeSlab(),
    "Blocks": {"x0": br.Gaussian(loc=0.5), "x2": br.Laplace(0.5, loc=-1), ".": br.Horseshoe()},
    "Bridge": br.Bridge(),
    "GeneralizedDoublePareto": br.GeneralizedDoublePareto(),
    "SpikeSlabLasso": br.SpikeSlabLasso(),
    "R2D2": br.R2D2(),
    "Uniform": br.Uniform(-1, 2),
    "ElasticNet": br.ElasticNet(),
    "GroupLasso": br.GroupLasso(groups={"x0": "pair", "x1": "pair"}),
    "NuclearNorm": br.NuclearNorm(),
}
GIBBS = [
    "default",
    "Gaussian",
    "Laplace",
    "Horseshoe",
    "RegularizedHorseshoe",
    "SpikeSlab",
    "Blocks",
]
GIBBS += ["Bridge", "GeneralizedDoublePareto", "SpikeSlabLasso", "R2D2", "ElasticNet", "GroupLasso"]
COUNTS = ["Laplace", "Horseshoe", "SpikeSlab"]
OWN = {prior.name: prior for prior in own_priors.PRIORS}
OPTIONS = {"gibbs": {"warmup": 100}, "nuts": {"warmup": 120, "max_tree_depth": 7}}
HEADER = [
    *("Prior", "Engine", "Family", "n, p", "Replicates", "50% cover", "90% cover"),
    *("p-value", "Unmixed", "Divergent", "CPU s"),
]
NUMBERS = {"p-value": float, "Unmixed": int, "Divergent": int}
LEVEL = 0.01


class Row(NamedTuple):
    sampler: str
    family: str
    prior: str
    shape: str


FAMILIES = ["gaussian", "binomial", "student_t"]
COUNTED = ["poisson", "negative_binomial"]
ROWS = [
    Row(*row)
    for table in (
        (["gibbs"], FAMILIES, GIBBS, SMALL),
        (["gibbs"], COUNTED, COUNTS, SMALL),
        (["gibbs"], ["binomial", *COUNTED], COUNTS, ["long"]),
        (["gibbs"], ["gaussian"], OWN, SMALL),
        (["nuts"], ["gaussian"], [p for p in PRIORS if p != "SpikeSlab"], SMALL),
    )
    for row in product(*table)
]


def model(row: Row) -> br.Model:
    """Correlated columns, of which the first two are near-copies. y only sets the defaults."""
    rng = np.random.default_rng(0)
    n, p = SHAPES[row.shape]
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    X[:, 1] = X[:, 0] + 0.3 * rng.normal(size=n)
    y = rng.normal(size=(n, 2) if row.prior == "NuclearNorm" else n)
    y = np.arange(n) % 2 if row.family == "binomial" else y
    y = rng.poisson(3, n) if row.family in COUNTED else y
    if row.prior == "default":  # a named term that a control predicts, beside a shrunk factor
        table = pd.DataFrame(X).add_prefix("x").assign(g=np.resize(list("abc"), n), y=y)
        return br.Model("y ~ x0 + .", table, family=row.family, factors=["g"])
    return br.Model.from_arrays(X, y, prior=(PRIORS | OWN)[row.prior], family=row.family)


def label(row: Row) -> list[str]:
    return [row.prior, row.sampler, row.family, "{}, {}".format(*SHAPES[row.shape])]


def measure(row: Row, replicates: int, n_jobs: int | None) -> list[str]:
    """The cells of one line of the table."""
    start, seed = time.process_time(), zlib.crc32(" ".join(row).encode())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ConvergenceWarning)  # the table has the counts
        found = br.calibrate(
            model(row),
            replicates=replicates,
            sampler=row.sampler,
            seed=seed,
            n_jobs=n_jobs,
            **OPTIONS[row.sampler],
        )
    shares = (found.table[name] for name in ("coverage_50", "coverage_90"))
    return [
        *label(row),
        str(len(found.ranks)),
        *(f"{share.min():.2f} to {share.max():.2f}" for share in shares),
        f"{found.p_value:.2g}",
        str(found.unmixed),
        str(found.divergent),
        f"{time.process_time() - start:.0f}",
    ]


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def resumed(row: Row, args: argparse.Namespace) -> list[str]:
    """The row's cells from the file of finished rows, or else measured and added to it."""
    if args.resume is None:
        return measure(row, args.replicates, args.jobs)
    args.resume.touch()
    for finished in args.resume.read_text().splitlines():
        if finished.startswith(line(label(row))):
            return finished.strip("| ").split(" | ")
    cells = measure(row, args.replicates, args.jobs)
    with args.resume.open("a") as file:
        print(line(cells), file=file)
    return cells


def summary(found: pd.DataFrame) -> Iterator[str]:
    """A line for each engine and family, which names its worst row."""
    header = ["Engine", "Family", "Rows", "90% cover", "Lowest p-value", "Unmixed", "Divergent"]
    yield from (line(header), line(["---"] * len(header)))
    for names, rows in found.groupby(["Engine", "Family"], sort=False):
        ends = rows["90% cover"].str.split(" to ").explode()
        prior, shape, least = rows.loc[rows["p-value"].idxmin(), ["Prior", "n, p", "p-value"]]
        worst = f"{least:.2g} (`{prior}`, {shape.replace(', ', ' x ')})"
        counts = map(str, rows[["Unmixed", "Divergent"]].sum())
        yield line([*names, str(len(rows)), f"{ends.min()} to {ends.max()}", worst, *counts])


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in Row._fields:
        choices = list(dict.fromkeys(getattr(row, name) for row in ROWS))
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--jobs", type=int, help="threads to use")
    parser.add_argument("--resume", type=Path, help="a file that keeps finished rows between runs")
    args = parser.parse_args(argv)
    rows = [row for row in ROWS if all(v in getattr(args, k) for k, v in row._asdict().items())]
    if not rows:
        parser.error("no row has that sampler, family and prior together")
    print(line(HEADER), line(["---"] * len(HEADER)), sep="\n")
    table = []
    for row in rows:
        cells = resumed(row, args)
        table.append(cells)
        print(line(cells), flush=True)
    found = pd.DataFrame(table, columns=HEADER).astype(NUMBERS)
    print("", *summary(found), sep="\n")
    overall = min(1.0, found["p-value"].min() * len(rows))
    print(f"\nOver all {len(rows)} rows, by Bonferroni's bound: p = {overall:.2g}.")
    return int(overall < LEVEL)


if __name__ == "__main__":
    sys.exit(main())
