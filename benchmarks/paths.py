"""Paths of 100 lambdas, from arrays to coefficients, in a warm process.

    python -m benchmarks.paths [JOB ...]

bayesreg runs at its defaults. Each peer is tightened tenfold at a time until its KKT residual,
recomputed here, is at most 1e-4 of lambda, and that last run is its time. Peers get standardised
columns for free, except scikit-learn on the tall job.

A peer that is not installed is left out. ADELIE_PYTHON names the Python of adelie's environment,
and RSCRIPT an Rscript that has glmnet; the defaults are this Python and the Rscript on PATH.
A peer is stopped after CAP_SECONDS, or after twice our time if that is longer.
"""

import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import bayesreg as br
from benchmarks.simulate import CLASSES, simulate, simulate_sparse

PEERS = Path(__file__).parent / "peers"
TOLERANCE = 1e-4
CAP_SECONDS = float(os.environ.get("CAP_SECONDS", 12))


@dataclass(frozen=True)
class Job:
    """`peers` gives each the tolerance to start from: the loosest power of ten that may pass."""

    title: str
    n: int
    p: int
    peers: dict[str, float]
    k: int = 20
    rho: float = 0.5
    ratio: float = 0.01
    family: str = "gaussian"
    group: int = 1
    sparse: bool = False
    standardise: bool = False
    gamma: float = 0.0  # MCP's, or 0 for the lasso

    def data(self):
        if self.sparse:
            X, y, _ = simulate_sparse(self.n, self.p, self.k, 0.001, self.family)
        else:
            X, y, _ = simulate(self.n, self.p, self.k, self.rho, self.family)
        r = self.scores(y, np.zeros((self.n, self.classes)))
        top = self.lengths(X.T @ (r - r.mean(axis=0))).max() / self.n / np.sqrt(self.group)
        return X, y, top * np.geomspace(1, self.ratio, 100)

    @property
    def classes(self):
        return CLASSES if self.family == "multinomial" else 1

    def scores(self, y, eta):
        """The derivatives of the log-likelihood in eta, of shape (n, classes)."""
        if self.family == "multinomial":
            return np.eye(CLASSES)[y.astype(int)] - softmax(eta, axis=1)
        if self.family == "cox":
            order = np.argsort(y[:, 0])
            event, hazard = y[order, 1], np.exp(eta[order, 0] - eta.max())
            expected = hazard * np.cumsum(event / hazard[::-1].cumsum()[::-1])
            return (event - expected)[np.argsort(order), None]
        return y[:, None] - (expit(eta) if self.family == "binomial" else eta)

    def lengths(self, v):
        return np.linalg.norm(v.reshape(-1, self.group), axis=1)


def _starts(sklearn, celer, skglm, adelie, glmnet):
    names = "scikit-learn", "celer", "skglm", "adelie", "glmnet"
    tolerances = sklearn, celer, skglm, adelie, glmnet
    return {name: tol for name, tol in zip(names, tolerances, strict=True) if tol}


JOBS = {
    "wide": Job("Lasso, 500 x 20,000", 500, 20_000, _starts(1e-6, 1e-7, 1e-4, 1e-13, 1e-13)),
    "mcp": Job("MCP, 500 x 20,000", 500, 20_000, {"skglm": 1e-4}, gamma=3.0),
    "tall": Job(
        "Lasso, 100,000 x 200",
        100_000,
        200,
        _starts(1e-7, 1e-7, 1e-4, 1e-16, 1e-16),
        rho=0.8,
        ratio=0.001,
        standardise=True,
    ),
    "logistic": Job(
        "Logistic lasso, 1,000 x 5,000",
        1000,
        5000,
        _starts(1e-6, 1e-6, 1e-4, 1e-11, 1e-12),
        family="binomial",
    ),
    "group": Job(
        "Group lasso, 500 x 10,000", 500, 10_000, _starts(None, 1e-7, 1e-4, 1e-14, None), group=5
    ),
    "sparse": Job(
        "Sparse lasso, 20,000 x 100,000",
        20_000,
        100_000,
        _starts(1e-5, 1e-5, 1e-4, 1e-13, 1e-14),
        sparse=True,
    ),
    "multinomial": Job(
        "Multinomial lasso, 1,000 x 2,000",
        1000,
        2000,
        _starts(None, None, None, None, 1e-13),
        family="multinomial",
    ),
    "classes": Job(
        "Multinomial group lasso, 1,000 x 2,000",
        1000,
        2000,
        _starts(None, None, None, 1e-10, 1e-10),
        family="multinomial",
        group=CLASSES,
    ),
    "cox": Job(
        "Cox lasso, 1,000 x 2,000",
        1000,
        2000,
        _starts(None, None, 1e-4, 1e-7, 1e-7),
        family="cox",
    ),
}


def residual(job, X, y, lams, rows):
    """The largest violation of optimality along a path of (intercept, w) rows, over lambda."""
    if len(rows) < len(lams):
        return np.inf
    worst = []
    for lam, row in zip(lams, rows, strict=True):
        r = job.scores(y, X @ row[1:] + np.nan_to_num(row[0])) / job.n
        worst.append(np.where(np.isnan(row[0]), 0, np.abs(r.sum(axis=0)) / lam).max())
        lam, w, g = lam * np.sqrt(job.group), row[1:].ravel(), (X.T @ r).ravel()
        size = job.lengths(w)
        direction = w / np.repeat(np.where(size > 0, size, 1), job.group)
        slope = np.maximum(lam - np.abs(w) / job.gamma, 0) if job.gamma else lam
        worst.append((job.lengths(g - slope * direction) / lam - (size == 0)).max())
    return float(np.max(worst))


def time_ours(job, X, y, lams):
    """The median of three runs, or of as many as start within five seconds, and the residual."""
    groups = np.arange(job.p) * job.classes // job.group
    prior = br.GroupLasso(groups=groups) if job.group > 1 else br.Laplace()
    prior, seconds = br.MCP(job.gamma) if job.gamma else prior, []
    br.Model.from_arrays(X, y, prior=prior, family=job.family).path(lams[:20])  # loads the kernels
    while len(seconds) < 3 and sum(seconds) < 5:
        start = time.perf_counter()
        path = br.Model.from_arrays(X, y, prior=prior, family=job.family).path(lams)
        seconds.append(time.perf_counter() - start)
    rows = np.column_stack([path.intercept, path.coef]).reshape(len(lams), -1, job.classes)
    return float(np.median(seconds)), residual(job, X, y, lams, rows)


def peer_command(peer, job, folder):
    """How to start a peer, or None if it is not installed."""
    if peer == "glmnet":
        program = os.environ.get("RSCRIPT", "Rscript")
        probe = ["-e", "library(glmnet)"]
        arguments = [PEERS / "paths.R", folder, job.family, *map(str, (job.n, job.p, job.group))]
    else:
        program = sys.executable
        if peer == "adelie":
            program = os.environ.get("ADELIE_PYTHON", program)
        module = "sklearn" if peer == "scikit-learn" else peer
        probe = ["-c", f"import importlib.util as u; assert u.find_spec({module!r})"]
        arguments = ["-P", PEERS / "paths.py", peer, folder]
    if (
        shutil.which(program)
        and not subprocess.run([program, *probe], capture_output=True).returncode
    ):
        return [program, *arguments]
    return None


def time_peer(command, tol, folder, check, cap):
    """Seconds, residual, tolerance and a note. A peer that is stopped has the cap as its time."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:
        try:
            if process.stdout.readline().strip() != "ready":
                return np.nan, np.nan, tol, "failed"
            while tol > 1e-20:
                print(tol, file=process.stdin)
                if not select.select([process.stdout], [], [], cap)[0]:
                    return cap, np.nan, tol, "stopped unfinished"
                if not (answer := process.stdout.readline()):
                    return np.nan, np.nan, tol, "failed"
                if (kkt := check(np.fromfile(folder / "path"))) <= TOLERANCE:
                    return float(answer), kkt, tol, ""
                tol /= 10
            return float(answer), kkt, 10 * tol, "never reached the residual"
        finally:
            process.kill()


def write(job, X, y, lams, folder):
    """The job as raw arrays, which R and any NumPy can read."""
    arrays = {"X": X.data if job.sparse else X.T, "y": y.T, "lams": lams}
    if job.sparse:
        arrays |= {"indices": X.indices.astype(np.int32), "indptr": X.indptr.astype(np.int32)}
    for name, array in arrays.items():
        array.tofile(folder / name)
    (folder / "job.json").write_text(json.dumps(asdict(job)))


def time_peers(job, X, y, lams, cap):
    """Yield each installed peer's name and its figures."""

    def check(values):
        return residual(job, X, y, lams, values.reshape(-1, job.p + 1, job.classes))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(job, X, y, lams, folder)
        for peer, tol in job.peers.items():
            if command := peer_command(peer, job, folder):
                yield peer, *time_peer(command, tol, folder, check, cap)


def run(names=tuple(JOBS)):
    """A row for each job and package. `ratio` is the package's time over that of bayesreg."""
    columns = "job", "package", "seconds", "kkt", "tolerance", "note"
    rows = []
    for job in (JOBS[name] for name in names):
        data = job.data()
        ours, kkt = time_ours(job, *data)
        peers = time_peers(job, *data, max(CAP_SECONDS, 2 * ours))
        for result in [("bayesreg", ours, kkt, np.nan, ""), *peers]:
            row = dict(zip(columns, (job.title, *result), strict=True))
            rows.append(row | {"ratio": row["seconds"] / ours})
    return rows


if __name__ == "__main__":
    table = pd.DataFrame(run(sys.argv[1:] or JOBS))
    print(table.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
