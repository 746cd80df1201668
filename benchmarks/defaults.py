"""How often the default prior is right, on simulated data whose truth is known.

    python -m benchmarks.defaults                      # every case
    python -m benchmarks.defaults trial --share 0.1    # one, with a tenth of its replicates

A case measures one replicate, whose seed follows from the case's name, `--seed` and its number.
The exit status is 1 if any mean misses its target.
"""

import argparse
import sys
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayesreg as br

Measures = dict[str, float]
EFFECTS = [2, -1.5, 1, -0.5, 0.3]
# One short chain is enough for a mean over replicates.
RUN = {"chains": 1, "draws": 1000, "thin": 2, "progress": False}


def table(X: np.ndarray, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def fit(rng: np.random.Generator, formula: str, data: pd.DataFrame, **options: Any) -> br.Posterior:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        return br.Model(formula, data, **options).sample(seed=int(rng.integers(2**31)), **RUN)


def covers(rows: Any, truth: Any) -> float:
    return float(np.mean((rows["lower"] <= truth) & (truth <= rows["upper"])))


def linear(rng: np.random.Generator, n: int, w: np.ndarray) -> pd.DataFrame:
    X = rng.standard_normal((n, len(w)))
    return table(X, y=X @ w + rng.standard_normal(n))


def error(posterior: br.Posterior, w: np.ndarray) -> float:
    """The expected squared error on a new row, whose columns are independent standard normals."""
    means = posterior.summary()["mean"]
    return float(1 + np.sum((means.iloc[: len(w)] - w) ** 2) + means["(intercept)"] ** 2)


def false_share(posterior: br.Posterior, w: np.ndarray) -> float:
    found = posterior.discoveries(fdr=0.1).index
    return float(np.mean([w[int(term[1:])] == 0 for term in found])) if len(found) else 0.0


def one_effect(rng: np.random.Generator, n: int = 200, p: int = 1000) -> Measures:
    summary = fit(rng, "y ~ .", linear(rng, n, 2.0 * (np.arange(p) == 0))).summary()
    sigma = summary.loc["(sigma)", "mean"]
    return {"sigma": sigma, "share within 15%": abs(sigma - 1) < 0.15}


def sparse(rng: np.random.Generator) -> Measures:
    data = linear(rng, 100, w := np.pad(EFFECTS, (0, 195)))
    default, horseshoe = (fit(rng, "y ~ .", data, prior=x) for x in (None, br.Horseshoe()))
    return {
        "cover of the three largest": covers(default.summary().iloc[:3], w[:3]),
        "cover of sigma": covers(default.summary().loc["(sigma)"], 1),
        "error over the horseshoe's": error(default, w) / error(horseshoe, w),
        "false discoveries": false_share(default, w),
        "false under the horseshoe": false_share(horseshoe, w),
    }


def other_discoveries(rng: np.random.Generator) -> Measures:
    wide, tall = np.pad(EFFECTS, (0, 195)), np.pad(EFFECTS, (0, 15))
    regularized = fit(rng, "y ~ .", linear(rng, 100, wide), prior=br.RegularizedHorseshoe())
    data = linear(rng, 100, tall)
    return {
        "false under the regularized horseshoe": false_share(regularized, wide),
        "false of 20 from `.`": false_share(fit(rng, "y ~ .", data), tall),
        "false of 20 typed": false_share(fit(rng, typed(data), data), tall),
    }


def dense(rng: np.random.Generator) -> Measures:
    data = linear(rng, 100, w := 0.1 * rng.standard_normal(200))
    default, laplace = (fit(rng, "y ~ .", data, prior=x) for x in (None, br.Laplace()))
    return {
        "error over the Laplace's": error(default, w) / error(laplace, w),
        "cover of the effects": covers(default.summary().iloc[:200], w),
        "cover of sigma": covers(default.summary().loc["(sigma)"], 1),
    }


def typed(data: pd.DataFrame) -> str:
    return f"y ~ {' + '.join(data.columns.drop('y'))}"


def randomised(rng: np.random.Generator, covariates: int) -> pd.DataFrame:
    treat = rng.permutation(200) % 2
    y = 0.4 * treat + rng.standard_normal(200)
    return table(rng.standard_normal((200, covariates)), treat=treat, y=y)


def trial(rng: np.random.Generator) -> Measures:
    data, measures = randomised(rng, 15), {}
    for name, formula in {"`treat + .`": "y ~ treat + .", "typed": typed(data)}.items():
        row = fit(rng, formula, data).summary().loc["treat"]
        measures |= {f"estimate, {name}": row["mean"], f"cover, {name}": covers(row, 0.4)}
    return measures


def wide_trial(rng: np.random.Generator, covariates: int = 1000) -> Measures:
    data = randomised(rng, covariates)
    beside, alone = (
        fit(rng, x, data).summary().loc["treat"] for x in ("y ~ treat + .", "y ~ treat")
    )
    width = (beside["upper"] - beside["lower"]) / (alone["upper"] - alone["lower"])
    return {"width over that of the treatment alone": width, "cover": covers(beside, 0.4)}


def confounded(rng: np.random.Generator, confounders: int = 10) -> Measures:
    """However many confounders there are, they explain as much of t and of y."""
    X = rng.standard_normal((200, 100))
    common = X[:, :confounders].sum(axis=1) * (10 / confounders) ** 0.5
    t = 0.6 * common + rng.standard_normal(200)
    y = 0.3 * t + 0.1 * common + rng.standard_normal(200)
    row = fit(rng, "y ~ t + .", table(X, t=t, y=y)).summary().loc["t"]
    return {"cover": covers(row, 0.3), "bias in sds": (row["mean"] - 0.3) / row["sd"]}


def origins(rng: np.random.Generator) -> Measures:
    """Gaps are the largest between two fits' predictions, in their posterior sds."""
    year, t = np.tile(np.arange(2000.0, 2021), 4), np.arange(84) % 2
    measures, z = {}, (year - 2010) / 10
    for name, right, signal in [
        ("parabola", "+ I({}**2)", z**2),
        ("slopes", "* t", z * (2 * t - 1)),
    ]:
        y = signal + signal.std() * 0.001**0.5 * rng.standard_normal(84)
        data = pd.DataFrame({"year": year, "since": year - 2010, "t": t, "y": y})
        raw, centred = (fit(rng, f"y ~ {x} {right.format(x)}", data) for x in ("year", "since"))
        X = np.column_stack([z**0, z, *([z**2] if name == "parabola" else [t, z * t])])
        least_squares = (np.linalg.lstsq(X, y)[1][0] / (len(y) - X.shape[1])) ** 0.5
        measures[f"gap, {name}"] = gap(raw, centred, data, data)
        measures[f"sigma over OLS's, {name}"] = raw.summary().loc["(sigma)", "mean"] / least_squares
    return measures


def gap(first: br.Posterior, second: br.Posterior, rows: pd.DataFrame, renamed: Any) -> float:
    a, b = first.predict(rows), second.predict(renamed)
    return float((abs(a["mean"] - b["mean"]) / (a["upper"] - a["lower"]) * 3.92).max())


def baselines(rng: np.random.Generator) -> Measures:
    g = np.repeat(list("abcdef"), 8)
    data = pd.DataFrame({"g": g, "y": (g == "a") + rng.standard_normal(48)})
    renamed, measures = data.replace({"g": {"a": "z"}}), {}
    for name, formula in {"named": "y ~ g", "from `.`": "y ~ ."}.items():
        fits = (fit(rng, formula, rows) for rows in (data, renamed))
        measures[f"gap, {name}"] = gap(*fits, data, renamed)
    return measures


def noise(rng: np.random.Generator, family: str, n: int = 60, p: int = 300) -> Measures:
    """Chance gives each of the classes, which are equally likely, the same probability."""
    classes = 2 if family == "binomial" else 4
    data = table(rng.standard_normal((n, p)), y=rng.permutation(n) % classes)
    posterior, new = fit(rng, "y ~ .", data, family=family), table(rng.standard_normal((500, p)))
    shares = posterior.predict_draws(new)["mean"].mean(["chain", "draw"]).values
    shares = np.column_stack([shares, 1 - shares]) if classes == 2 else shares
    w = posterior.idata["posterior"]["w"]
    w = (w - w.mean("response")).isel(response=0) if family == "multinomial" else w
    eta = data.drop(columns="y") @ w.stack(s=["chain", "draw"]).values
    return {
        "sd of the predictor": float(eta.std().median()),
        "log loss over chance": float(-np.log(shares).mean() / np.log(classes)),
    }


class Case(NamedTuple):
    words: str
    measure: Callable[[np.random.Generator], Measures]
    replicates: int
    targets: dict[str, tuple[float, float]]  # by the start of a measure's name


COVER, FALSE = {"cover": (0.88, 1), "bias": (-0.5, 0.5)}, {"false": (0, 0.15)}
# Two runs of 1,000 draws differ by about 0.1 sd at the worst of their rows.
SAME = {"gap": (0, 0.2), "sigma": (0.95, 1.05)}
NOTHING = {"sd": (0, 1.5), "log loss": (0.97, 1.03)}
CASES = {
    "one_effect": Case("200 x 1,000, one effect of 2", one_effect, 20, {"sigma": (0.85, 1.15)}),
    "sparse": Case("100 x 200, five effects", sparse, 150, COVER | FALSE | {"error": (0, 1.07)}),
    "discoveries": Case("The same five effects", other_discoveries, 60, FALSE),
    "dense": Case("100 x 200, all N(0, 0.1²)", dense, 60, {"error": (0, 1.07), "cover": (0.85, 1)}),
    "trial": Case(
        "A trial of 200, 15 null covariates",
        trial,
        400,
        {"estimate": (0.36, 0.44), "cover": (0.92, 0.98)},
    ),
    "wide_trial": Case("The same with 1,000", wide_trial, 20, {"width": (0.85, 1.15)}),
    "confounded": Case("200 x 100, 10 confounders", confounded, 200, COVER),
    "all_confounded": Case(
        "The same, spread over all 100", partial(confounded, confounders=100), 100, COVER
    ),
    "origins": Case("Years 2000 to 2020 against centred, R² 0.999", origins, 10, SAME),
    "baselines": Case("Six levels, one renamed", baselines, 10, SAME),
    "binomial": Case("Binomial noise, 60 x 300", partial(noise, family="binomial"), 20, NOTHING),
    "ordinal": Case("Ordinal noise, 60 x 300", partial(noise, family="ordinal"), 8, NOTHING),
    "multinomial": Case(
        "Four classes of noise, 60 x 300", partial(noise, family="multinomial"), 4, NOTHING
    ),
}


def replicates(measure: Callable[..., Measures], count: int, *seed: int) -> pd.DataFrame:
    return pd.DataFrame([measure(np.random.default_rng([*seed, i])) for i in range(count)])


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--share", type=float, default=1.0, help="of each case's replicates")
    parser.add_argument("--seed", type=int, default=0)
    args, missed = parser.parse_args(argv), 0
    print("| Case | Replicates | Measure | Mean | Standard error |", "|---" * 5 + "|", sep="\n")
    for name in args.cases:
        case = CASES[name]
        count = max(round(args.share * case.replicates), 2)
        found = replicates(case.measure, count, zlib.crc32(name.encode()), args.seed)
        lead = f"{case.words} | {count}"
        for measure, values in found.astype(float).items():
            ranges = [
                ends for start, ends in case.targets.items() if str(measure).startswith(start)
            ]
            missed += (miss := any(not low <= values.mean() <= high for low, high in ranges))
            cells = lead, measure, f"{values.mean():.3f}{' (missed)' * miss}", f"{values.sem():.3f}"
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
            lead = "|"
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
