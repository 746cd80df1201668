"""One Python peer of the path benchmark, in a process of its own: `paths.py PEER FOLDER`.

It reads the job from the folder, warms up, and says "ready". For each tolerance on stdin it fits
the path, saves a row of (intercept, w) for each lambda, and prints the seconds taken. An intercept
of NaN means that the peer has none for this job and solved the easier problem without it.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse


def centred(X):
    """The arguments with which scikit-learn and celer centre a sparse X."""
    if not scipy.sparse.issparse(X):
        return {}
    return {"X_offset": np.ravel(X.mean(axis=0)), "X_scale": np.ones(X.shape[1])}


def with_intercept(X, y, W):
    means = np.ravel(X.mean(axis=0)) if scipy.sparse.issparse(X) else np.zeros(X.shape[1])
    return y.mean() - W @ means, W


def fit_sklearn(X, y, lams, job, tol):
    from sklearn.linear_model import LogisticRegression, lasso_path

    if job["family"] == "binomial":
        model = LogisticRegression(l1_ratio=1, solver="liblinear", tol=tol, max_iter=10**4)
        return np.nan, [model.set_params(C=1 / (len(y) * lam)).fit(X, y).coef_[0] for lam in lams]
    if job["standardise"]:
        X = X - X.mean(axis=0)
        X /= np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    W = lasso_path(X, y - y.mean(), alphas=lams, tol=tol, max_iter=10**6, **centred(X))[1]
    return with_intercept(X, y, W.T)


def fit_celer(X, y, lams, job, tol):
    from celer import celer_path

    options = {"tol": tol, "max_iter": 200, "prune": 1}
    if job["family"] == "binomial":
        return np.nan, celer_path(X, 2 * y - 1, "logreg", alphas=len(y) * lams, **options)[1].T
    if (size := job["group"]) > 1:
        options |= {"pb": "grouplasso", "groups": size, "alphas": np.sqrt(size) * lams}
    else:
        options |= {"pb": "lasso", "alphas": lams, **centred(X)}
    return with_intercept(X, y, celer_path(X, y - y.mean(), **options)[1].T)


def fit_skglm(X, y, lams, job, tol):
    import skglm

    options = {"tol": tol * lams[-1], "max_iter": 200, "warm_start": True}
    if job["family"] == "binomial":
        model = skglm.SparseLogisticRegression(**options)
    elif job["family"] == "cox":
        loss, rows = skglm.datafits.Cox(), [np.zeros(X.shape[1])]
        solver = skglm.solvers.ProxNewton(fit_intercept=False, **options)
        loss.initialize(X, y)
        for lam in lams:
            w = rows[-1].copy()
            rows.append(solver.solve(X, y, loss, skglm.penalties.L1(lam), w, X @ w)[0])
        return 0.0, rows[1:]
    elif job["group"] > 1:
        model, lams = skglm.GroupLasso(job["group"], **options), np.sqrt(job["group"]) * lams
    else:
        model = skglm.MCPRegression(gamma=job["gamma"]) if job["gamma"] else skglm.Lasso()
        rows = model.set_params(**options).path(X, y, lams)[1].T
        return rows[:, -1], rows[:, :-1]
    fits = (model.set_params(alpha=lam).fit(X, y) for lam in lams)
    rows = np.array([np.append(fit.intercept_, fit.coef_) for fit in fits])
    return rows[:, 0], rows[:, 1:]


def fit_adelie(X, y, lams, job, tol):
    import adelie

    options = {
        "groups": np.arange(0, X.shape[1], job["group"] if job["family"] != "multinomial" else 1)
    }
    if job["family"] == "cox":
        glm, options["intercept"] = adelie.glm.cox(0 * y[:, 0], *y.T.copy()), False
    elif job["family"] == "multinomial":
        # Its groups always span the classes, and its loss is divided by their number.
        classes = np.eye(int(y.max()) + 1)[y.astype(int)]
        glm, lams = adelie.glm.multinomial(classes), lams / classes.shape[1]
    else:
        glm = getattr(adelie.glm, job["family"])(y)
    state = adelie.grpnet(
        adelie.matrix.sparse(X) if scipy.sparse.issparse(X) else X,
        glm,
        lmda_path=lams,
        tol=tol,
        irls_tol=tol,
        max_iters=10**7,
        early_exit=False,
        progress_bar=False,
        **options,
    )
    return state.intercepts, state.betas.toarray()


PEERS = {"scikit-learn": fit_sklearn, "celer": fit_celer, "skglm": fit_skglm, "adelie": fit_adelie}


def read(folder, job):
    def array(name, dtype=float):
        return np.fromfile(folder / name, dtype)

    shape = job["n"], job["p"]
    if job["sparse"]:
        parts = array("X"), array("indices", np.int32), array("indptr", np.int32)
        return scipy.sparse.csc_matrix(parts, shape), array("y"), array("lams")
    y = array("y").reshape(-1, job["n"]).T.squeeze()
    return array("X").reshape(shape, order="F"), y, array("lams")


def main(peer, folder):
    # Whether a peer converged is judged by the benchmark's own residual.
    warnings.simplefilter("ignore")
    fit, job = PEERS[peer], json.loads((folder / "job.json").read_text())
    X, y, lams = read(folder, job)
    fit(X, y, lams[:3], job, 1e-3)
    print("ready", flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        intercepts, W = fit(X, y, lams, job, float(line))
        seconds = time.perf_counter() - start
        np.column_stack(
            [intercepts if np.ndim(intercepts) else np.full(len(W), intercepts), W]
        ).tofile(folder / "path")
        print(seconds, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
