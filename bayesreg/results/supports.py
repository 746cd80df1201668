"""Which terms matter, from the joint draws: credible sets and the top models."""

from collections import Counter
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.data.table import count
from bayesreg.errors import InputError, option
from bayesreg.results import smooths, summary
from bayesreg.results.info import ModelInfo

# A posterior keeps the correlations among this many of its most often included terms.
MOST_CORRELATED = 1500
SET_COLUMNS = ["terms", "probability", "min_corr"]
_MOST_LISTED = 10


def has_spike(draws: Any) -> bool:
    return any(name.partition("[")[0] == "included" for name in draws)


def spiked(draws: Any) -> list[str]:
    """Return the terms that have a spike-and-slab prior."""
    included = (draws[name] for name in draws if name.partition("[")[0] == "included")
    return [str(term) for values in included for term in values[values.dims[-1]].values]


@dataclass(frozen=True, eq=False)
class Supports:
    """Which groups are in the model in each draw. A group is a term, a factor or a smooth."""

    groups: list[tuple[str, ...]]
    included: csr_array  # of shape (draws, groups)
    names: dict[str, str]  # of the smooths, by their linear terms

    @classmethod
    def of(cls, info: ModelInfo, draws: Any, asked: str) -> "Supports":
        if not (terms := set(spiked(draws))):
            raise InputError(
                f"Under {info.prior_name} no draw holds an exact zero, so {asked} needs "
                f"{option('SpikeSlab()', '--prior spike-slab')}. discoveries() serves any prior."
            )
        members: dict[str, list[int]] = {}
        for j, (term, group) in enumerate(zip(info.recipe.terms, info.recipe.groups, strict=True)):
            if term in terms:
                members.setdefault(group, []).append(j)
        names, every = smooths.names(info), info.recipe.terms
        groups = [tuple(names.get(every[j], every[j]) for j in own) for own in members.values()]
        rows = np.concatenate([*members.values()]) * len(info.recipe.responses)
        starts, included = np.cumsum([0, *map(len, groups)]), smooths.included(info, draws)
        owners = csc_array((np.ones(len(rows)), rows, starts), (included.shape[1], len(groups)))
        return cls(groups, csr_array(included @ owners > 0).sorted_indices(), names)

    @property
    def inclusion(self) -> Floats:
        return self.included.sum(axis=0) / self.included.shape[0]

    def terms(self, groups: Any) -> tuple[str, ...]:
        return tuple(term for group in groups for term in self.groups[group])

    def top_models(self, count: Any) -> pd.DataFrame:
        if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"top_models takes a whole number from 1 up, not {count!r}.")
        models = np.split(self.included.indices, self.included.indptr[1:-1])
        visits = Counter(tuple(model.tolist()) for model in models)
        rows = [
            (terms := self.terms(model), len(terms), times / len(models))
            for model, times in visits.most_common(int(count))
        ]
        return _numbered(rows, ["terms", "size", "probability"], "rank")

    def credible_sets(
        self, correlations: pd.DataFrame | None, prob: float, min_corr: Any
    ) -> pd.DataFrame:
        """Grow a set from each group in turn, the most probable first. No group is in two sets."""
        summary.checked_prob(prob)
        if not (isinstance(min_corr, Real) and 0 <= float(min_corr) <= 1):
            raise InputError(f"min_corr must lie between 0 and 1, not {min_corr!r}.")
        at, likeness = self._likeness(correlations, float(min_corr))
        draws = csr_array(self.included[:, at], dtype=float)
        alike, free, rows = ~(likeness < float(min_corr)), np.ones(len(at), dtype=bool), []
        included, inclusion = draws.T.astype(bool).toarray(), self.inclusion[at]
        for seed in np.flatnonzero(alike @ inclusion >= prob - 1e-9):
            if free[seed] and (members := _grow(draws, included, int(seed), alike, free, prob)):
                free[members] = False
                members.sort(key=lambda j: -inclusion[j])
                least = likeness[np.ix_(members, members)].min() if len(members) > 1 else 1.0
                rows.append((self.terms(at[members]), included[members].any(axis=0).mean(), least))
        return _numbered(sorted(rows, key=lambda row: -row[1]), SET_COLUMNS, "set")

    def _likeness(self, correlations: pd.DataFrame | None, min_corr: float) -> tuple[Ints, Floats]:
        """Return some groups, and for each two the largest absolute correlation of their terms."""
        inclusion = self.inclusion
        most = min(np.count_nonzero(inclusion), MOST_CORRELATED)
        at = np.argsort(-inclusion, kind="stable")[:most]
        if correlations is None:
            if min_corr > 0:
                raise InputError(
                    "This posterior does not hold its columns' correlations, as in a file of "
                    "format version 1. Sample again, or give min_corr=0."
                )
            return at, np.full((len(at), len(at)), np.nan)
        correlations = correlations.rename(index=self.names, columns=self.names)
        terms = list(self.terms(at))
        starts = np.cumsum([0, *(len(self.groups[g]) for g in at)])[:-1]
        sizes = np.abs(correlations.reindex(index=terms, columns=terms).fillna(0).to_numpy(float))
        if len(terms) == len(at):
            return at, sizes
        return at, np.maximum.reduceat(np.maximum.reduceat(sizes, starts, 0), starts, 1)


def _grow(
    draws: Any, included: Bools, seed: int, allowed: Bools, free: Bools, prob: float
) -> list[int]:
    """Add the best substitute for the set until one of its members is in `prob` of the draws.

    A substitute is in the model more often when the set is not. A correlated group that has an
    effect of its own is in either way, and so is left for another set.
    """
    members, covered, open_ = [seed], included[seed].copy(), allowed[seed] & free
    totals = draws.sum(axis=0)
    while (share := covered.mean()) < prob:
        open_[members[-1]] = False
        instead = ~covered @ draws
        if share + instead[open_].sum() / len(covered) < prob:
            return []
        lift = instead / (1 - share) - (totals - instead) / share
        # Lift within its own sampling error counts only once nothing better is left.
        noise = np.sqrt(totals * (1 - totals / len(covered)) / (share * (1 - share)))
        score = np.where(open_ & (instead > 0), lift - 2 * noise, -np.inf)
        if lift[best := int(score.argmax())] < -4 * noise[best]:
            return []
        members.append(best)
        covered, open_ = covered | included[best], open_ & allowed[best]
    for member in sorted(members, key=lambda j: totals[j]):
        others = [j for j in members if j != member]
        members = others if included[others].any(axis=0).mean() >= prob else members
    return members


def in_words(sets: pd.DataFrame) -> list[str]:
    """Return a sentence for each 95% credible set that has more to say than one inclusion does."""
    if sets.empty:
        return ["No term, or set of correlated terms, has a 95% probability of an effect."]
    lines = [f"{count(len(sets), 'credible set')}, each with at least one effect:"]
    for terms, probability, least in sets[SET_COLUMNS].to_numpy()[:_MOST_LISTED]:
        names = ", ".join(terms[:8]) + (f" and {len(terms) - 8} more" if len(terms) > 8 else "")
        alike = f", correlations of at least {least:.2f}" if least < 1 else ""
        lines.append(f"  {names} (probability {probability:.3f}{alike})")
    return [*lines, "  credible_sets() has the others."] if len(sets) > _MOST_LISTED else lines


def _numbered(rows: list[Any], columns: list[str], name: str) -> pd.DataFrame:
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name=name), columns)
