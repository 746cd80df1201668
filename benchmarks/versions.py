"""This version's times over another's, in alternating runs.

    python -m benchmarks.versions CHECKOUT [ROW ...] [--rounds 3]

A row is chosen by the start of its name. Each figure is a median over seeds, and for a posterior
it is the seconds for 1,000 effective draws.
"""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import growth, paths, posteriors, tall, waiting
from benchmarks.process import measured

ROOT = Path(__file__).parents[1]
PATHS = "wide", "tall", "logistic", "group", "sparse"


def path(name, _):
    job = paths.JOBS[name]
    return paths.time_ours(job, *job.data())[0]


def posterior(name, seed):
    found = posteriors.one_run(name, "bayesreg", seed, None)
    return 1000 * found["seconds"] / min(found["ess"])


def grown(job, n, p, seed):
    return growth.one_run(job, n, p, seed)["seconds"]


def process(name, _):
    return waiting.timed(waiting.JOBS[name], os.environ)


def folder(_):
    with tempfile.TemporaryDirectory() as scratch:
        tall.write(table := Path(scratch) / "table", tall.ROWS // 10)
        return tall.measure("path and posterior", table)["seconds"]


ROWS = {
    **{f"path {name}": partial(path, name) for name in PATHS},
    **{f"posterior {name}": partial(posterior, name) for name in posteriors.JOBS},
    **{
        f"growth {job.__name__} {n} x {p}": partial(grown, job, n, p)
        for job, sizes in growth.SIZES.items()
        for n, p in sizes
    },
    **{f"waiting {name}": partial(process, name) for name in waiting.JOBS},
    "folder": folder,
}


def compared(row, other, rounds):
    def seconds(checkout, seed):
        environment = os.environ | {"BAYESREG_CHECKOUT": str(checkout)}
        return measured("benchmarks.versions", checkout, row, "--one", seed, env=environment)

    runs = [[seconds(checkout, seed) for checkout in (other, ROOT)] for seed in range(rounds)]
    before, now = map(median, zip(*runs, strict=True))
    return f"{row:40} {before:8.3g} {now:8.3g} {now / before:8.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("rows", nargs="*", default=[""])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one is not None:
        print(json.dumps(ROWS[args.rows[0]](args.one)))
    else:
        print(f"{'':40} {'other':>8} {'this':>8} {'ratio':>8}")
        for row in (row for row in ROWS if row.startswith(tuple(args.rows))):
            print(compared(row, args.checkout.absolute(), args.rounds), flush=True)
