"""Which observations each fold holds out, and which it trains on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.run import whole
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.families.base import Family
from bayesreg.formula import Design
from bayesreg.formula import weights as types

# Up to this many observations are dealt one by one. Beyond it, each row's count is split at random.
_MOST_DEALT = 10**7
# With more to a row on average, nearly every held-out observation has a copy among those fitted.
_MOST_COPIES = 3
_FORMS = (
    "folds must be a number of folds, a label for each row, (train, test) pairs of row positions, "
    "or a scikit-learn splitter"
)


class Share(NamedTuple):
    """Some rows, and how much of the weight of each."""

    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, weights: Floats) -> "Share":
        return cls(np.flatnonzero(weights), weights[weights > 0].astype(float))

    def __or__(self, other: "Share") -> "Share":
        rows, weights = np.append(self.rows, other.rows), np.append(self.weights, other.weights)
        return Share.of(1.0 * np.bincount(rows, weights))

    def taken(self, design: Design) -> Design:
        plain = design.weights is None and (self.weights == 1).all()
        return replace(design.take(self.rows), weights=None if plain else self.weights)


@dataclass(frozen=True, eq=False)
class Folds:
    """Without `trains`, the `tests` part the observations and a fold trains on all the rest."""

    weights: Floats
    tests: list[Share]
    trains: list[Share] | None = None
    random: bool = False  # if not, the user may have kept together rows that are alike
    groups: Ints | None = None  # of each row, where those were dealt whole

    def __len__(self) -> int:
        return len(self.tests)

    def __iter__(self) -> Iterator[tuple[Share, Share]]:
        """Each fold's training share and its held-out share."""
        for k, test in enumerate(self.tests):
            left = self.weights.copy()
            left[test.rows] -= test.weights
            yield Share.of(left) if self.trains is None else self.trains[k], test


def split(
    design: Design, folds: Any, seed: int | None, family: Family, groups: Any = None
) -> Folds:
    """Random folds keep any `groups` whole, or else the clusters, or may be stratified by y."""
    weights = design.weights_or_ones
    is_default = groups is None and isinstance(folds, int | np.integer)
    names_clusters = isinstance(groups, str) and groups == design.recipe.cluster
    if design.clusters is not None and (is_default or names_clusters):
        groups = design.clusters
    if groups is not None:
        chosen = _by_groups(folds, groups, design, weights, seed)
    elif hasattr(folds, "get_n_splits"):
        chosen = _from_pairs(_splits(folds, design), weights)
    elif isinstance(folds, str | dict):
        raise InputError(f"{_FORMS}, not {folds!r}.")
    elif not isinstance(folds, Iterable):
        chosen = _at_random(whole("folds", folds, 2), design, weights, family.stratified, seed)
    else:
        given = folds if isinstance(folds, np.ndarray | pd.Series) else list(folds)
        paired = isinstance(given, list) and given and isinstance(given[0], tuple | list)
        chosen = _from_pairs(given, weights) if paired else _from_labels(given, design, weights)
    if len(chosen) < 2:
        raise InputError(
            f"Cross-validation needs two or more folds, but folds gives {len(chosen)}."
        )
    return chosen


@contextmanager
def in_fold(number: int) -> Iterator[None]:
    """Say which fold a refusal is about, since the whole table may be free of its fault."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"In the training rows of fold {number}: {error}") from None


def _at_random(
    count: int, design: Design, weights: Floats, stratified: bool, seed: int | None
) -> Folds:
    """Shuffle each stratum and deal it round the folds, like cards."""
    rng, copies = np.random.default_rng(seed), design.copies
    if count > copies.sum():
        remedy = option(f"folds={copies.sum()}", f"--folds {copies.sum()}")
        raise InputError(
            f"{copies.sum()} observations cannot fill {count} folds. Give {remedy} "
            "to leave out one at a time, or fewer."
        )
    if design.untyped and copies.sum() > _MOST_COPIES * design.sums.rows:
        warn(
            "The weights are taken as counts, so the folds share out each row, and most rows are "
            f"both fitted and held out. {types.remedy()} If they are counts, say 'frequency'."
        )
    if copies.sum() > max(_MOST_DEALT, len(copies)):
        dealt: Any = rng.multinomial(copies, np.full(count, 1 / count)).T
    else:
        rows = rng.permutation(design.observations())
        rows = rows[np.lexsort(_strata(design)[rows].T[::-1])] if stratified else rows
        dealt = (np.bincount(rows[k::count], minlength=len(copies)) for k in range(count))
    each = weights / np.maximum(copies, 1)
    return Folds(weights, [Share.of(counts * each) for counts in dealt], random=True)


def _strata(design: Design) -> Floats:
    """Return each row's class, or for amounts and shares its quintile, in one or more columns."""
    y = design.pooled().y.reshape(len(design.y), -1)
    if design.recipe.labels or np.isin(y, (0, 1)).all():
        return y
    return np.searchsorted(np.quantile(y[:, 0], [0.2, 0.4, 0.6, 0.8]), y[:, :1]) * 1.0


def _by_groups(folds: Any, groups: Any, design: Design, weights: Floats, seed: int | None) -> Folds:
    """Shuffle the groups, and give each in turn, the largest first, to the lightest fold."""
    if isinstance(folds, Iterable) or hasattr(folds, "get_n_splits"):
        raise InputError("With groups, folds must be a number of folds.")
    if isinstance(groups, str):
        # An autoregression's groups are its series.
        known = {
            ":".join(x.name for x in each.factors) if each.time else each.name: each
            for each in design.recipe.groupings
            if each.factors
        }
        if design.Z is None or groups not in known:
            raise InputError(
                f"{option('groups', '--groups')} names a grouping factor of the formula "
                f"({listing(known) or 'there is none'}), not {groups!r}. In Python it may instead "
                "hold a label for each row."
            )
        groups = design.Z[known[groups].name]["series" if known[groups].time else "level"]
    codes, count = _codes("groups", groups, design), whole("folds", folds, 2)
    sizes = np.bincount(codes, weights)
    if count > (filled := np.count_nonzero(sizes)):
        remedy = option(f"folds={filled}", f"--folds {filled}")
        raise InputError(f"{filled} groups cannot fill {count} folds. Give {remedy}, or fewer.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    fold, loads = np.empty(len(sizes), dtype=int), np.zeros(count)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        fold[group] = loads.argmin()
        loads[fold[group]] += sizes[group]
    return replace(_from_labels(fold[codes], design, weights), groups=codes)


def _from_labels(labels: Any, design: Design, weights: Floats) -> Folds:
    if np.ndim(labels) != 1:
        raise InputError(f"{_FORMS}.")
    codes = _codes("folds", labels, design)
    return Folds(weights, [Share.of(weights * (codes == k)) for k in np.unique(codes[weights > 0])])


def _codes(name: str, labels: Any, design: Design) -> Ints:
    """Return a label for each of the model's rows as 0, 1, ..., in sorted order."""
    rows = design.rows
    indexed = isinstance(labels, pd.Series) and labels.index.is_unique
    if indexed and not labels.index.equals(rows) and rows.isin(labels.index).all():
        if len(labels) == len(rows):
            raise InputError(
                f"The index of {name} is in another order than that of the data. Match them by "
                "label with .loc[data.index], or by position with .to_numpy()."
            )
        labels = labels.loc[rows]
    if np.shape(labels) != (len(rows),):
        raise InputError(
            f"{name} has {np.size(labels)} labels for the model's {len(rows)} rows. If rows were "
            "dropped, give a pandas Series with the data's index."
        )
    codes = pd.factorize(pd.Series(labels), sort=True)[0]
    if (codes < 0).any():
        raise InputError(f"{name} has no label for row {rows[np.argmin(codes)]!r}.")
    return codes


def _splits(splitter: Any, design: Design) -> list[Any]:
    try:
        return list(splitter.split(design.X, design.y))
    except ValueError as error:
        raise InputError(
            f"{type(splitter).__name__} could not split the rows: {error} If it needs groups, "
            "give folds=splitter.split(X, y, groups)."
        ) from None


def _from_pairs(pairs: Any, weights: Floats) -> Folds:
    trains, tests = [], []
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"{_FORMS}.")
        train, test = (weights * _times_listed(part, len(weights), number) for part in pair)
        if not (train.any() and test.any()):
            raise InputError(f"Fold {number} needs rows both to train on and to hold out.")
        if len(both := np.flatnonzero((train > 0) & (test > 0))):
            raise InputError(
                f"Fold {number} both trains on and holds out the row at position {both[0]}, "
                "which would flatter the fit."
            )
        trains.append(Share.of(train))
        tests.append(Share.of(test))
    return Folds(weights, tests, trains)


def _times_listed(part: Any, rows: int, number: int) -> Ints:
    part = np.asarray(part)
    if part.dtype == bool and part.shape == (rows,):
        return part.astype(int)
    listed = part.ndim == 1 and (part.dtype.kind in "iu" or part.size == 0)
    if not listed or ((part < 0) | (part >= rows)).any():
        raise InputError(
            f"Fold {number} must list positions from 0 to {rows - 1}, among the rows that the "
            "model kept."
        )
    return np.bincount(part.astype(np.intp), minlength=rows)
