"""Fits along a sequence of lambdas."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError
from bayesreg.results import classes, diagnostics, display, wording
from bayesreg.results.info import ModelInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_SHOWN = 12
_TERMS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Path(display.Shown):
    """The mode at each lambda, in the user's units.

    Attributes:
        lams: In the order given.
        coef: A row for each lambda, and a column for each term, or (term, response) pair.
        intercept, kkt: Arrays with a row for each lambda.
        cutpoints: In the ordinal family, a frame with a row for each lambda.
    """

    lams: Floats
    coef: pd.DataFrame
    intercept: Floats
    kkt: Floats
    _info: ModelInfo
    _effects: dict[str, Floats] = field(default_factory=dict)  # of shape (levels, q, lams)
    _baseline: dict[str, Floats] = field(default_factory=dict)  # of shape (entries, lams)
    _notes: list[str] = field(default_factory=list)

    @property
    def cutpoints(self) -> pd.DataFrame:
        values = self._baseline.get("cutpoints", np.empty((0, len(self.lams))))
        return pd.DataFrame(values.T, self.coef.index, pd.Index(self._info.cuts, name="term"))

    @property
    def _sizes(self) -> dict[str, Ints]:
        """The numbers of `nonzero` coefficients, and of `terms` if one may have several."""
        nonzero = self.coef.to_numpy()[:, self._info.shown()] != 0
        count = len(self._info.recipe.responses)
        by_term = nonzero.reshape(len(nonzero), nonzero.shape[1] // count, count)
        sizes = {"nonzero": nonzero.sum(axis=1), "terms": by_term.any(axis=2).sum(axis=1)}
        return sizes if self._info.several else {"nonzero": sizes["nonzero"]}

    @property
    def _counted(self) -> list[str]:
        each = "class" if self._info.has_classes else "response"
        note = f"A term has a coefficient for each {each}, and is counted if any is not zero."
        return [note] if self._info.several else []

    def plot(self, ax: "Axes | None" = None, *, standardized: bool = False) -> "Axes":
        """Each coefficient against lambda. `standardized` shows them per sd of their column."""
        coef, size = _for_plot(self.coef, self._info, standardized)
        label = plots.coefficient_label(standardized)
        notes = classes.note(self._info) + wording.set_aside_note(self._info)
        return plots.path(coef, size, ax, label=label, notes=notes)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        table, notes = _excerpt(self.coef, self._info)
        for name, sizes in reversed(self._sizes.items()):
            heading = {"nonzero": "non-zero"}.get(name, name)
            table.insert(0, heading, sizes[_some_rows(len(self.lams))], allow_duplicates=True)
        notes += self._counted
        notes.append(f"Largest optimality residual (kkt): {self.kkt.max():.0e}.")
        notes += classes.note(self._info) + self._notes
        notes += wording.local_note(self._info, self.lams.max())
        notes += wording.zeros_note(self._info, self.coef, self.lams.max())
        notes += wording.prior_notes(self._info)
        return f"Path: {wording.heading(self._info)}", table, notes


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorPath(display.Shown):
    """The mode beside the posterior, at each lambda, in the user's units.

    Attributes:
        mode, mean, lower, upper: A row for each lambda, and a column for each term.
        prob: The probability between `lower` and `upper`, which are NaN where not estimated.
        diagnostics: For each lambda the worst R-hat and ESS, and the number of divergences.
            Under `sampler="ep"` it has the worst `ep_error` instead.
        problems: Where and how the runs fall short, with a remedy. Empty if all converged.
        log_evidence, elpd_loo: Under `sampler="ep"`, a Series by lambda. Otherwise None.
    """

    lams: Floats
    mode: pd.DataFrame
    mean: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    prob: float
    diagnostics: pd.DataFrame
    problems: list[str]
    _info: ModelInfo
    log_evidence: pd.Series | None = None
    elpd_loo: pd.Series | None = None

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        terms: list[str] | None = None,
        standardized: bool = False,
    ) -> "Axes":
        """Mode (dashed), mean and band against lambda, for `terms` or the few leading ones."""
        frames = self.mode, self.mean, self.lower, self.upper
        (mode, size), (mean, _), (lower, _), (upper, _) = (
            _for_plot(frame, self._info, standardized) for frame in frames
        )
        label = plots.coefficient_label(standardized)
        notes = classes.note(self._info, sampled=True) + wording.set_aside_note(self._info)
        notes += wording.approximation_note(diagnostics.ERROR in self.diagnostics)
        return plots.posterior_path(
            mode, mean, lower, upper, size, terms, self.prob, ax, label=label, notes=notes
        )

    def plot_evidence(self, ax: "Axes | None" = None) -> "Axes":
        """`log_evidence` and `elpd_loo` against lambda, each less its largest value."""
        if self._scores.empty:
            raise InputError("The evidence needs sampler='ep', and no sandwich adjustment.")
        return plots.evidence_curves(self._scores, ax, wording.approximation_note(True))

    @property
    def _scores(self) -> pd.DataFrame:
        both = {"log_evidence": self.log_evidence, "elpd_loo": self.elpd_loo}
        return pd.DataFrame({name: values for name, values in both.items() if values is not None})

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        table, notes = _excerpt(self.mean, self._info)
        rows = _some_rows(len(self.lams))
        for name, frame in (("zeros in mean", self.mean), ("zeros in mode", self.mode)):
            frame, _, sd = _sized(frame, self._info)
            zeros = frame.to_numpy()[rows][:, sd > 0] == 0
            table.insert(0, name, zeros.sum(axis=1), allow_duplicates=True)
        notes += wording.zeros_note(self._info, self.mode, self.lams.max())
        notes += classes.note(self._info, sampled=True)
        for name, values in reversed(list(self._scores.items())):
            table.insert(0, str(name), values.to_numpy()[rows], allow_duplicates=True)
        for name, values in self._scores.items():
            is_end = (best := values.idxmax()) in (self.lams.min(), self.lams.max())
            end = ", an end of the path: try lambdas beyond it" if is_end else ""
            notes.append(f"{name} is largest at lam {best:.4g}{end}.")
        checks, run = self.diagnostics, "An approximation, by expectation propagation"
        run = f"{checks['divergences'].sum()} divergences" if "divergences" in checks else run
        notes.append(f"{run}; {diagnostics.in_words(checks)}.")
        notes += [f"{diagnostics.failure(checks)} {problem}" for problem in self.problems]
        return f"Posterior means along the path: {wording.heading(self._info)}", table, notes


def _sized(frame: pd.DataFrame, info: ModelInfo) -> tuple[pd.DataFrame, Floats, Floats]:
    """Return the terms that are shown, with their mean size per sd, and those sds."""
    shown = info.shown()
    if (reference := classes.reference_class(info)) is not None:
        shown = shown & ~frame.columns.isin([reference], level=1)
    frame, sd = frame if shown.all() else frame.loc[:, shown], info.flat_sd[shown]
    return frame, np.abs(frame.to_numpy()).mean(axis=0) * sd, sd


def _for_plot(
    frame: pd.DataFrame, info: ModelInfo, standardized: bool
) -> tuple[pd.DataFrame, Floats]:
    frame, size, sd = _sized(frame, info)
    shown = frame * sd if standardized else frame
    return shown.set_axis(display.labels(frame.columns), axis=1), size


def _some_rows(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _ROWS_SHOWN)).round().astype(int).tolist()


def _excerpt(frame: pd.DataFrame, info: ModelInfo) -> tuple[pd.DataFrame, list[str]]:
    frame, size, _ = _sized(frame, info)
    rows, columns = _some_rows(len(frame)), display.leading(size, _TERMS_SHOWN)
    table = wording.marked(info, frame.iloc[rows, columns].T).T
    table = table.set_axis(display.labels(table.columns), axis=1)
    notes = [f"Showing {len(rows)} of {len(frame)} lambdas."] if len(rows) < len(frame) else []
    notes += display.cut_note(len(columns), frame.shape[1])
    return table, notes + wording.set_aside_note(info)
