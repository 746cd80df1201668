"""The limit on large allocations, checked before they are made."""

import math
import os

import psutil

from bayesreg.errors import InputError

VARIABLE = "BAYESREG_MEMORY_GB"
# The limit is on one allocation, and a fit holds working copies beside it.
SHARE_OF_MEMORY = 0.5


def memory_limit() -> float:
    """The limit in bytes: `BAYESREG_MEMORY_GB` if it is set, else half of physical memory."""
    setting = os.environ.get(VARIABLE, "").strip()
    if not setting:
        return SHARE_OF_MEMORY * psutil.virtual_memory().total
    try:
        gigabytes = float(setting)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes > 0:
        raise InputError(f"{VARIABLE} must be a positive number of gigabytes, not {setting!r}.")
    return gigabytes * 1e9


def check_memory(n_bytes: float, what: str, reduce: str) -> None:
    """Refuse to allocate past the limit.

    Both are noun phrases: `what` is to be allocated, and `reduce` is what would make it smaller.
    """
    limit = memory_limit()
    if n_bytes > limit:
        raise InputError(
            f"{what[:1].upper()}{what[1:]} would take {n_bytes / 1e9:.3g} GB of memory, and the "
            f"limit is {limit / 1e9:.3g} GB. Reduce {reduce}, or "
            f"raise the limit with the environment variable {VARIABLE}."
        )
