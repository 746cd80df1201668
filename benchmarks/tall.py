"""A tall table in Parquet: linear and logistic fits, against only reading it and forming X'X.

    python -m benchmarks.tall [--rows 20000000] [--folder DIR]

Each job runs in a fresh process, on local threads, at a tenth of the size, and the quicker ones
at the whole. Its time includes its imports. The full size takes 8 GB of disk, in DIR or the
temporary folder.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, TERMS, ROWS_PER_FILE = 20_000_000, 50, 200_000


def write(folder, rows):
    """Columns correlated 0.5, five of which matter. 8% of the rows are clicks."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir()
    names = [*(f"x{j}" for j in range(TERMS)), "y", "click"]
    for i, start in enumerate(range(0, rows, ROWS_PER_FILE)):
        rng, n = np.random.default_rng(i), min(ROWS_PER_FILE, rows - start)
        X = rng.standard_normal((TERMS, n)) + rng.standard_normal(n)
        y = X[:5].sum(axis=0) + 10 * rng.standard_normal(n)
        click = (X[:5].sum(axis=0) / 5 - 3 + rng.logistic(size=n) > 0).astype(np.int8)
        pq.write_table(
            pa.table([*X, y, click], names), folder / f"{i:05}.parquet", use_dictionary=False
        )


def read_and_multiply(folder):
    import dask
    import numpy as np
    import pyarrow.parquet as pq
    from threadpoolctl import threadpool_limits

    def gram(path):
        A = np.array([column.to_numpy() for column in pq.read_table(path, use_threads=False)])
        return A @ A.T

    with threadpool_limits(1):
        sum(dask.compute(*map(dask.delayed(gram), sorted(folder.iterdir()))))


def modelled(folder, family="binomial"):
    import bayesreg as br

    response, other = ("click", "y") if family == "binomial" else ("y", "click")
    return br.Model(f"{response} ~ .", folder, family=family, exclude=[other], prior=br.Laplace())


def sampled(model, truth):
    posterior = model.sample(seed=0, progress=False)
    summary = posterior.summary()[:5]
    if posterior.problems or not (summary["mean"].sub(truth).abs() < 6 * summary["sd"]).all():
        raise SystemExit("The posterior misses the true coefficients.")


def path_and_posterior(folder):
    (model := modelled(folder, "gaussian")).path()
    sampled(model, 1.0)


def gap_from_memory(folder):
    """The largest between the modes, on ten of the files."""
    import dask.dataframe as dd

    part = dd.read_parquet(sorted(folder.iterdir())[:10])
    tall, short = (modelled(data).map(1e-4).coef for data in (part, part.compute()))
    return {"gap": float((tall - short).abs().max())}


JOBS = {
    "read and form X'X": read_and_multiply,
    "Gaussian path and posterior": path_and_posterior,
    "logistic posterior": lambda folder: sampled(modelled(folder), 0.2),
    "logistic path": lambda folder: {"kkt": modelled(folder).path().kkt.max()},
    "logistic mode, and in memory": gap_from_memory,
}


def measure(job, folder):
    command = [sys.executable, "-m", "benchmarks.tall", "--job", job, "--folder", str(folder)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run(rows=ROWS, folder=None):
    """A row for each size and job. `ratio` is the job's time over that of reading."""
    results = []
    for size in (rows // 10, rows):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            table = Path(scratch) / "table"
            write(table, size)
            if not results:
                measure("Gaussian path and posterior", table)  # Fills Numba's cache.
            jobs = list(JOBS)[: 3 if results else None]
            found = [{"rows": size, "job": job, **measure(job, table)} for job in jobs]
        results += [row | {"ratio": row["seconds"] / found[0]["seconds"]} for row in found]
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--folder", type=Path, help="where to write the data")
    parser.add_argument("--job", choices=JOBS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        from dask.callbacks import Callback

        from benchmarks.process import peak_bytes

        start, passes = time.perf_counter(), []
        with Callback(start=passes.append):
            found = JOBS[args.job](args.folder) or {}
        found |= {"seconds": time.perf_counter() - start, "passes": len(passes)}
        print(json.dumps(found | {"peak_gb": peak_bytes() / 1e9}))
        return
    import pandas as pd

    table = pd.DataFrame(run(args.rows, args.folder))
    print(table.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
