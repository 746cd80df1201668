"""Simulation-based calibration (Talts et al., 2018).

Draw a truth from the prior and data given it. The truth is then one more draw from the posterior
of those data, so its rank among independent draws of a correct sampler is uniform. A sampler that
ignores the data would pass on the parameters alone, so the log-likelihood is ranked too
(Modrák et al., 2023).
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.engines import simulation
from bayesreg.engines.choice import Sampler, choose
from bayesreg.engines.describe import describe
from bayesreg.engines.run import Run, whole
from bayesreg.engines.simulation import Truth
from bayesreg.errors import ConvergenceWarning, InputError, warn
from bayesreg.model import Model
from bayesreg.plots import curves
from bayesreg.regression import Regression
from bayesreg.results import diagnostics, display, wording
from bayesreg.results.info import ModelInfo
from bayesreg.workflow import ranks
from bayesreg.workflow.jobs import regression_of, run_jobs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVEL = 0.01
# One draw in this many is ranked. The others show whether that is enough.
_SPACING = 8
_MOST_STICKINESS = 0.5
# A chain that is stickier is run again, with this many times the steps between its draws.
_LONGER = (1, 3, 9, 27)
_THIN = {"ep": 1, "nuts": 1, "gibbs": 4}
_PER_JOB = 20


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(display.Shown):
    """Whether a sampler's posteriors are right, on average over data from the model's prior.

    Attributes:
        ranks: A row for each replicate and a column for each quantity: from 0 to `draws`.
        table: For each quantity, how often the central 50% and 90% intervals held the truth,
            and the `p_value` of uniform ranks, adjusted for the number of quantities.
        sampler: The engine that was checked.
        unmixed: The replicates whose draws were still autocorrelated after the longest run.
        divergent: The replicates in which NUTS diverged.
        skipped: The replicates left out because their data overflowed.
    """

    ranks: pd.DataFrame
    table: pd.DataFrame
    sampler: str
    draws: int
    unmixed: int
    divergent: int
    skipped: int
    _info: ModelInfo

    @property
    def p_value(self) -> float:
        """Of the hypothesis that all the ranks are uniform."""
        return float(self.table["p_value"].min())

    @property
    def passed(self) -> bool:
        """A correct sampler fails at most once in a hundred."""
        return self.p_value >= LEVEL

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each quantity's distribution of ranks less the uniform, inside the test's band."""
        count, columns = self.ranks.shape
        shares = ranks.below(_bins(self.ranks, self.draws)) / count
        names = self.ranks.columns
        band = ranks.band(count, columns, LEVEL) / count
        failing = self.table["p_value"].loc[lambda p: p < LEVEL].sort_values().index
        return curves.rank_curves(pd.DataFrame(shares, columns=names), band, list(failing), ax)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        shown = display.leading(-self.table["p_value"].to_numpy())
        verdict = "Passed: the ranks look" if self.passed else "Failed: the ranks are not"
        notes = [
            f"{verdict} uniform (p = {self.p_value:.2g}) over {len(self.ranks):,} replicates by "
            f"{diagnostics.ENGINES[self.sampler]}."
        ]
        if len(shown) < len(self.table):
            notes.append(f"Showing the {len(shown)} worst of {len(self.table):,} quantities.")
        counts = {
            "stayed autocorrelated": self.unmixed,
            "had divergences": self.divergent,
            "were left out, as their data overflowed": self.skipped,
        }
        notes += [f"{count:,} replicates {what}." for what, count in counts.items() if count]
        return f"Calibration: {wording.heading(self._info)}", self.table.iloc[shown], notes


def calibrate(
    model: Model,
    *,
    replicates: int = 200,
    sampler: str = "auto",
    seed: int | None = None,
    n_jobs: int | None = None,
    draws: int = 19,
    warmup: int = 200,
    thin: int | None = None,
    target_accept: float | None = None,
    max_tree_depth: int | None = None,
    progress: bool | None = None,
) -> Calibration:
    """Check a sampler on data simulated from the model's own prior, at the model's own X.

    Defaults that depend on the data stay as the original data set them. The intercept gets a
    normal prior, both to simulate and to fit; all other priors must be proper.

    Args:
        replicates: How many data sets to simulate and fit, each with one chain.
        n_jobs: How many to fit at once, as in joblib. It does not change the result.
        draws: How many nearly independent draws the truth is ranked among: 19, 39, 59, ...
        thin: The steps for each draw in a chain's first run. It is raised where that is too few.
        sampler, seed, warmup, target_accept, max_tree_depth, progress: As for `Model.sample`.
    """
    regression, count = regression_of(model, "calibrate"), whole("replicates", replicates, 1)
    if (whole("draws", draws, 1) + 1) % ranks.BINS:
        raise InputError(f"draws must be 19, 39, 59, ..., so that ranks fill {ranks.BINS} bins.")
    run = Run(draws * _SPACING, 1, warmup, thin, target_accept, max_tree_depth, seed, False)
    generative = simulation.generative(regression)
    name = choose(generative, run, sampler)[0]
    study = _Study(generative, replace(run, thin=thin or _THIN[name]), name)
    seeds = np.random.SeedSequence(seed)
    truths = simulation.from_prior(generative, count, np.random.default_rng(seeds.spawn(1)[0]))
    streams = seeds.spawn(count)
    starts = range(0, count, _PER_JOB)
    jobs = ((study, truths[i : i + _PER_JOB], streams[i : i + _PER_JOB]) for i in starts)
    batches = run_jobs(
        _Study.batch, jobs, count=len(starts), n_jobs=n_jobs, label="Calibration", progress=progress
    )
    found = [replicate for batch in batches for replicate in batch]
    return _gathered(regression, found, count, name, draws)


class _Replicate(NamedTuple):
    ranks: Ints  # of theta, the scalars and the log-likelihood
    scalars: list[str]
    mixed: bool
    divergent: bool


@dataclass(frozen=True, eq=False)
class _Study:
    regression: Regression
    run: Run
    sampler: str
    engines: dict[int, Sampler] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code stays in its own process."""
        return _Study, (self.regression, self.run, self.sampler)

    def batch(self, truths: list[Truth], streams: list[Any]) -> list[_Replicate]:
        replicates = map(self._replicate, truths, map(np.random.default_rng, streams))
        return [replicate for replicate in replicates if replicate is not None]

    def _replicate(self, truth: Truth, rng: np.random.Generator) -> _Replicate | None:
        drawn = simulation.with_data(self.regression, truth, rng)
        # A choice that looks only at the data leaves each posterior, and so the ranks, as they are.
        if not drawn.family.can_follow(drawn.likelihood.y, drawn.likelihood.given):
            return None
        for times in _LONGER:
            draws = self._engine(times)(drawn, int(rng.integers(2**32)))
            scalars = sorted(set(truth) & set(draws.variables))
            values = {"theta": draws.theta[0]} | {k: draws.variables[k][0] for k in scalars}
            chain = _quantities(drawn, values)
            if mixed := ranks.stickiness(chain, _SPACING, rng) <= _MOST_STICKINESS:
                break
        true = _quantities(drawn, {name: np.array([truth[name]]) for name in values})
        ranked = ranks.rank(true[0], chain[_SPACING - 1 :: _SPACING], rng)
        names = [f"{k}{list(i) or ''}" for k in scalars for i in np.ndindex(truth[k].shape)]
        return _Replicate(ranked, names, mixed, bool(np.any(draws.stats.get("diverging", False))))

    def _engine(self, times: int) -> Sampler:
        if times not in self.engines:
            run = replace(self.run, thin=times * (self.run.thin or 1))
            self.engines[times] = choose(self.regression, run, self.sampler)[1]
        return self.engines[times]


def _quantities(regression: Regression, values: dict[str, Floats]) -> Floats:
    by_term = values | {"theta": regression.by_term(values["theta"])}
    columns = [*by_term.values(), simulation.log_likelihood(regression, values)]
    return np.hstack([column.reshape(len(column), -1) for column in columns])


def _gathered(
    regression: Regression, replicates: list[_Replicate], asked: int, name: str, draws: int
) -> Calibration:
    if not replicates:
        raise InputError("All the simulated data overflowed. Use a prior with a smaller scale.")
    info = describe(regression, sampled=True)
    terms = tuple(regression.names)
    others = [f"({scalar})" for scalar in [*replicates[0].scalars, "log-likelihood"]]
    names = pd.Index(display.labels(info.index(terms)) + others, name="quantity")
    table = pd.DataFrame([replicate.ranks for replicate in replicates], columns=names)
    bins = _bins(table, draws)
    coverage = {f"coverage_{p}": ranks.covered(bins, p / 100) / len(replicates) for p in (50, 90)}
    summary = pd.DataFrame(coverage | {"p_value": ranks.p_values(bins)}, names)
    unmixed = sum(not replicate.mixed for replicate in replicates)
    if unmixed > 0.05 * len(replicates):
        warn(
            f"The draws stayed autocorrelated in {unmixed} of {len(replicates)} replicates, which "
            "piles ranks up at both ends. Calibrate again with a larger thin and more warmup.",
            ConvergenceWarning,
        )
    divergent = sum(replicate.divergent for replicate in replicates)
    skipped = asked - len(replicates)
    return Calibration(table, summary, name, draws, unmixed, divergent, skipped, info)


def _bins(table: pd.DataFrame, draws: int) -> Ints:
    return table.to_numpy() * ranks.BINS // (draws + 1)
