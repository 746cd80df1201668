"""Whether huge ratios come from separation, and so are as large as the prior lets them be."""

from contextlib import suppress

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.regression import Regression, identify
from bayesreg.results.info import ModelInfo

# Separation is looked for among so many leading terms, if an interval reaches so large a ratio.
_MOST_TERMS, _SUSPECT = 12, np.log(100)


def in_words(regression: Regression, info: ModelInfo, w: Floats) -> str:
    """Return a sentence on any separation, or "", from draws of w in the user's units."""
    if info.family.ratio is None or not w.size:
        return ""
    some = w[:, :: 1 + w.shape[1] // 50].reshape(-1, len(info.column_sd), regression.shape[1])
    some = info.family.without_shift(some) * info.ratio_units[:, None]
    by_term = (np.abs(some.mean(axis=0)) + 2 * some.std(axis=0)).max(axis=1)
    reach = regression.units.by_column(by_term)
    if not (reach > _SUSPECT).any():
        return ""
    at = np.argsort(-reach)[: min(_MOST_TERMS, np.count_nonzero(reach))]
    X, names = regression.columns(at), [regression.names[j] for j in at]
    with suppress(InputError):  # too large to check
        for count in sorted({1, min(3, len(at)), len(at)}):  # the fewest terms that do it
            found = identify.obstacle(regression, X[:, :count], names[:count], np.zeros(count, int))
            if found and found.separates:
                return (
                    f"Separation: in some or all rows, {info.family.separated} by "
                    f"{listing(found.terms)}. The data set no limit to those ratios, so their size "
                    "comes from the prior. Read their direction, and the predictions."
                )
    return ""
