"""Telling a row of totals by its numbers, whatever its label."""

from collections.abc import Mapping

import numpy as np

from bayesreg.arrays import Floats

# A printed total is that of the unrounded values.
_TOLERANCE = 0.005


def totalled_columns(numbers: Mapping[str, Floats], row: int) -> list[str]:
    """Return the columns in which this row is the sum of the others, unless chance may explain it.

    Other columns may hold averages there. The fewer the rows, the more columns must agree.
    """
    filled = {name: values for name, values in numbers.items() if np.isfinite(values[row])}
    names = [name for name, values in filled.items() if _is_total(values, row)]
    share = 0.25 if names and len(filled[names[0]]) > 10 else 0.5
    return names if len(names) >= share * len(filled) else []


def _is_total(values: Floats, row: int) -> bool:
    total, sizes = values[row], np.abs(values)
    if np.count_nonzero(sizes >= abs(total)) > 1 or np.count_nonzero(sizes > 0) < 4:
        return False
    return bool(abs(np.nansum(values / total) - 2) <= _TOLERANCE)
