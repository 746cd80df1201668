"""A covariance matrix that the user gives, with its labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.columns import label
from bayesreg.errors import InputError, listing

# A matrix that was written with four decimals has errors of about this share of its diagonal.
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    matrix: Floats
    labels: tuple[str, ...] | None

    @classmethod
    def of(cls, given: Any) -> "Covariance":
        """Take a frame, a square array, or a CSV file with labels in its first row and column."""
        if isinstance(given, Covariance):
            return given
        try:
            if isinstance(given, str | os.PathLike):
                given = pd.read_csv(given, dtype=str, keep_default_na=False)
                given = given.set_index(given.columns[0])
            K = np.array(given.toarray() if hasattr(given, "toarray") else given, dtype=float)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"covariance must be a matrix of numbers: {error}") from None
        if K.ndim != 2 or len(K) != K.shape[1] or not np.isfinite(K).all() or not K.any():
            raise InputError(
                f"covariance must be square, finite and not 0. Its shape is {K.shape}."
            )
        names = None
        if isinstance(given, pd.DataFrame):
            names, columns = (pd.Index(map(label, axis)) for axis in given.axes)
            if odd := [*names[names.duplicated()], *names.symmetric_difference(columns)]:
                raise InputError(
                    "covariance needs the same labels, each once, on its rows and its columns: see "
                    f"{listing(odd)}."
                )
            K = K[:, columns.get_indexer(names)]
        skew = np.abs(K - K.T) / np.sqrt(np.abs(np.outer(K.diagonal(), K.diagonal()))).clip(1e-300)
        if skew.max() > 10 * _ROUNDING:
            i, j = np.unravel_index(skew.argmax(), K.shape)
            pair = listing([i, j] if names is None else names[[i, j]])
            raise InputError(f"covariance is not symmetric: {pair} have {K[i, j]} and {K[j, i]}.")
        return cls((K + K.T) / 2, None if names is None else tuple(names))

    def root(self, wanted: Sequence[str]) -> Floats:
        """Return a square root of the part with these labels. Without labels it is all, in order.

        It is found from the correlations, so that a small variance is not lost beside a large one.
        """
        from scipy.sparse.csgraph import connected_components

        if self.labels is None and len(wanted) != len(self.matrix):
            raise InputError(f"covariance has {len(self.matrix)} rows for {listing(wanted)}.")
        at = pd.Index(self.labels or wanted).get_indexer(pd.Index(wanted))
        if (at < 0).any():
            raise InputError(
                f"covariance lacks {listing(np.array(wanted)[at < 0].tolist())}. Its labels are "
                f"{listing(self.labels or ())}."
            )
        K = self.matrix[np.ix_(at, at)]
        sd = np.sqrt(np.abs(K.diagonal()))
        values, V = np.linalg.eigh(K / np.outer(sd, sd).clip(1e-300))
        if values[0] < -_ROUNDING * len(K) ** 0.5:
            raise InputError(
                f"covariance has a negative eigenvalue ({values[0]:.3g}, among its correlations), "
                "so it is no covariance. Check it, or set its negative eigenvalues to 0."
            )
        root = sd[:, None] * V * np.sqrt(values * (values > 1e-13 * len(K))) @ V.T
        # Unrelated families stay exactly so, which tells the sandwich that each is in one cluster.
        family = connected_components(K != 0, directed=False)[1]
        return root * (family[:, None] == family)

    def __repr__(self) -> str:
        return f"<{len(self.matrix):,} x {len(self.matrix):,}>"
